//! What the API server checks by itself: a custom resource's schema, and a Deployment's types.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

pub use super::field_errors::FieldError;
use super::field_errors::{FieldErrors, Path};
use super::kinds::Kind;
use super::{deployment, metadata};

/// The schemas of the built-in webhooks' CRDs, by the name of the CRD.
pub struct Schemas(HashMap<String, Schema>);

impl Schemas {
    /// Reads the first version of each CRD, from YAML.
    pub fn of(crds: &[&str]) -> Result<Self> {
        let mut schemas = HashMap::new();
        for crd in crate::documents(&crds.join("\n---\n"))? {
            let name = crd["metadata"]["name"]
                .as_str()
                .context("a CRD has no name")?;
            let mut schema =
                Schema::deserialize(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"])?;
            // The API server has rules of its own for the first, and ignores the second in a write.
            for field in ["metadata", "status"] {
                let anything = Schema {
                    keeps_unknown_fields: true,
                    ..Schema::default()
                };
                schema.properties.insert(field.to_owned(), anything);
            }
            schemas.insert(name.to_owned(), schema);
        }
        Ok(Self(schemas))
    }

    fn get(&self, kind: &Kind) -> Option<&Schema> {
        self.0.get(&format!("{}.{}", kind.resource, kind.group))
    }

    /// Drops nulls and unknown fields. kubectl asks for the latter to be refused.
    pub fn prune(&self, kind: &Kind, object: &mut Value) -> Vec<FieldError> {
        let mut errors = FieldErrors::default();
        if let Some(schema) = self.get(kind) {
            schema.prune(object, &Path::Root, &mut errors);
        }
        errors.0
    }

    /// What the API server would refuse in an object that has been pruned.
    pub fn validate(&self, kind: &Kind, object: &Value) -> Vec<FieldError> {
        let mut errors = FieldErrors::default();
        metadata::validate(kind, &object["metadata"], &mut errors);
        if let Some(schema) = self.get(kind) {
            schema.validate(object, &Path::Root, &mut errors);
        } else if kind.group == "apps" && kind.name == "Deployment" {
            deployment::validate(object, &mut errors);
        }
        errors.0
    }
}

/// The keywords that the shipped CRDs use. Any other is an error, so none is silently ignored.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Schema {
    r#type: Option<String>,
    properties: BTreeMap<String, Schema>,
    additional_properties: Option<Box<Schema>>,
    items: Option<Box<Schema>>,
    required: Vec<String>,
    r#enum: Vec<String>,
    minimum: Option<i64>,
    min_items: usize,
    format: Option<String>,
    #[serde(rename = "x-kubernetes-int-or-string")]
    is_int_or_string: bool,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    keeps_unknown_fields: bool,
    #[serde(rename = "x-kubernetes-map-type")]
    _map_type: Option<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
}

impl Schema {
    fn field(&self, key: &str) -> Option<&Schema> {
        self.properties
            .get(key)
            .or(self.additional_properties.as_deref())
    }

    fn prune(&self, value: &mut Value, path: &Path<'_>, errors: &mut FieldErrors) {
        match (value, &self.items) {
            (Value::Object(fields), _) => fields.retain(|key, value| {
                let path = Path::Field(path, key);
                let Some(schema) = self.field(key) else {
                    if !self.keeps_unknown_fields {
                        errors.add(&path, "unknown field", "correct its spelling, or remove it");
                    }
                    return self.keeps_unknown_fields;
                };
                schema.prune(value, &path, errors);
                !value.is_null()
            }),
            (Value::Array(items), Some(schema)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    schema.prune(item, &Path::Item(path, index), errors);
                }
            }
            _ => {}
        }
    }

    fn validate(&self, value: &Value, path: &Path<'_>, errors: &mut FieldErrors) {
        if let Some(expected) = self.expectation_not_met_by(value) {
            let fix = format!("make it {expected}");
            return errors.add(path, format!("must be {expected}"), &fix);
        }
        if let Value::Object(fields) = value {
            for key in self.required.iter().filter(|it| !fields.contains_key(*it)) {
                errors.add(Path::Field(path, key), "Required value", "add it");
            }
            for (key, value) in fields {
                if let Some(schema) = self.field(key) {
                    schema.validate(value, &Path::Field(path, key), errors);
                }
            }
        }
        if let (Value::Array(items), Some(schema)) = (value, &self.items) {
            for (index, item) in items.iter().enumerate() {
                schema.validate(item, &Path::Item(path, index), errors);
            }
        }
    }

    fn expectation_not_met_by(&self, value: &Value) -> Option<String> {
        let actual = match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.is_i64() => "integer",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        let allowed = &self.r#enum;
        let expected = match (value.as_i64(), self.minimum, value.as_array()) {
            _ if let Some(wanted) = self.r#type.as_ref().filter(|it| *it != actual) => {
                format!("of type {wanted}")
            }
            _ if self.is_int_or_string && !matches!(actual, "integer" | "string") => {
                "an integer or a string".to_owned()
            }
            _ if !allowed.is_empty() && !allowed.iter().any(|it| value == it) => {
                format!("one of {}", allowed.join(", "))
            }
            (Some(integer), Some(minimum), _) if integer < minimum => format!("at least {minimum}"),
            (Some(integer), ..)
                if self.format.as_deref() == Some("int32") && i32::try_from(integer).is_err() =>
            {
                "a 32-bit integer".to_owned()
            }
            (.., Some(items)) if items.len() < self.min_items => {
                format!("a list of at least {}", self.min_items)
            }
            _ => return None,
        };
        Some(expected)
    }
}
