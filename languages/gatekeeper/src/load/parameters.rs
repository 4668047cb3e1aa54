//! A constraint's parameters, as the API server would store them under its template's schema.

use admission_go::regex::Regex;
use admission_manifest::apiserver::custom::fill_in_defaults;
use admission_policy::{Document, Purpose};
use serde_json::Value;

use super::Loader;
use super::templates::Template;

const PATH: &str = "spec.parameters";
const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];

/// A field's path, and what is wrong there.
type Problems = Vec<(String, String)>;

impl Loader<'_> {
    /// They are null if the constraint has none.
    pub(super) fn parameters(&mut self, constraint: &Document, template: &Template<'_>) -> Value {
        let (mut parameters, schema) = (
            constraint.value()["spec"]["parameters"].clone(),
            template.schema,
        );
        if parameters.is_null() {
            parameters = schema["default"].clone();
        }
        // gator has no API server to drop anything.
        if !template.has_legacy_schema && self.purpose != Purpose::Test {
            for path in prune(&mut parameters, schema, PATH) {
                let problem = "the template's schema has no such field, so it is dropped, as the \
                               API server would drop it";
                self.warn(constraint, &path, problem);
            }
        }
        fill_in_defaults(&mut parameters, schema);
        if !parameters.is_null() {
            for (path, problem) in problems(&parameters, schema, PATH) {
                self.refuse(
                    constraint,
                    &path,
                    format!("{problem}, by the template's schema"),
                );
            }
        }
        parameters
    }
}

fn schema_of_member<'s>(schema: &'s Value, key: &str) -> &'s Value {
    (schema["properties"].get(key)).unwrap_or(&schema["additionalProperties"])
}

/// Removes the fields that the schema does not name, and gives their paths.
fn prune(value: &mut Value, schema: &Value, path: &str) -> Vec<String> {
    let mut pruned = Vec::new();
    match value {
        Value::Object(members) if schema["type"] == "object" => members.retain(|key, member| {
            let (schema_of_it, path) = (schema_of_member(schema, key), format!("{path}.{key}"));
            let is_kept =
                !schema_of_it.is_null() || schema["x-kubernetes-preserve-unknown-fields"] == true;
            pruned.extend(if is_kept {
                prune(member, schema_of_it, &path)
            } else {
                vec![path]
            });
            is_kept
        }),
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                pruned.extend(prune(item, &schema["items"], &format!("{path}[{index}]")));
            }
        }
        _ => {}
    }
    pruned
}

fn problems(value: &Value, schema: &Value, path: &str) -> Problems {
    if value.is_null() && schema["nullable"] == true {
        return Vec::new();
    }
    let mut all = Vec::from_iter(own_problem(value, schema).map(|it| (path.to_owned(), it)));
    for (key, member) in value.as_object().into_iter().flatten() {
        let (schema, path) = (schema_of_member(schema, key), format!("{path}.{key}"));
        match schema {
            Value::Bool(false) => all.push((path, "it is not allowed".to_owned())),
            _ => all.extend(problems(member, schema, &path)),
        }
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        all.extend(problems(
            item,
            &schema["items"],
            &format!("{path}[{index}]"),
        ));
    }
    all.extend(
        list(schema, "allOf")
            .iter()
            .flat_map(|it| problems(value, it, path)),
    );
    all
}

fn list<'s>(schema: &'s Value, key: &str) -> &'s [Value] {
    schema[key].as_array().map_or(&[], Vec::as_slice)
}

fn has_type(value: &Value, name: &str) -> bool {
    match name {
        "array" => value.is_array(),
        "boolean" => value.is_boolean(),
        "integer" => value.as_f64().is_some_and(|it| it.fract() == 0.0),
        "number" => value.is_number(),
        "object" => value.is_object(),
        _ => value.is_string(),
    }
}

/// What is wrong with the value itself, apart from what it holds.
fn own_problem(value: &Value, schema: &Value) -> Option<String> {
    let fits = |schema: &&Value| problems(value, schema, "").is_empty();
    let [any_of, one_of, allowed] = ["anyOf", "oneOf", "enum"].map(|key| list(schema, key));
    let mut required = list(schema, "required").iter().filter_map(Value::as_str);
    let pattern = schema["pattern"].as_str().zip(value.as_str());
    Some(
        if let Some(name) = schema["type"]
            .as_str()
            .filter(|it| TYPES.contains(it) && !has_type(value, it))
        {
            format!("it must be of type {name}")
        } else if schema["x-kubernetes-int-or-string"] == true
            && !value.is_string()
            && !has_type(value, "integer")
        {
            "it must be an integer or a string".to_owned()
        } else if !allowed.is_empty() && !allowed.contains(value) {
            format!("it must be one of {}", schema["enum"])
        } else if let Some(key) = required.find(|key| value.is_object() && value.get(key).is_none())
        {
            format!("{key} is required")
        } else if let Some((regex, _)) =
            pattern.filter(|(regex, text)| !Regex::new(regex).is_ok_and(|it| it.is_match(text)))
        {
            format!("it must match {regex}")
        } else if !any_of.is_empty() && !any_of.iter().any(|it| fits(&it)) {
            "it must fit one of `anyOf`".to_owned()
        } else if !one_of.is_empty() && one_of.iter().filter(fits).count() != 1 {
            "it must fit exactly one of `oneOf`".to_owned()
        } else if schema.get("not").is_some_and(|it| fits(&it)) {
            "it must not fit `not`".to_owned()
        } else {
            return broken_limit(value, schema);
        },
    )
}

fn broken_limit(value: &Value, schema: &Value) -> Option<String> {
    let (size, least, most) = match value {
        Value::Number(number) => (number.as_f64()?, "minimum", "maximum"),
        Value::String(text) => (text.chars().count() as f64, "minLength", "maxLength"),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems"),
        Value::Object(members) => (members.len() as f64, "minProperties", "maxProperties"),
        Value::Null | Value::Bool(_) => return None,
    };
    let limits = [
        (least, "exclusiveMinimum", 1.0),
        (most, "exclusiveMaximum", -1.0),
    ];
    limits.into_iter().find_map(|(key, exclusive, side)| {
        let limit = schema[key].as_f64()?;
        let is_broken = (size - limit) * side < 0.0 || size == limit && schema[exclusive] == true;
        is_broken.then(|| format!("it breaks {key}: {limit}"))
    })
}
