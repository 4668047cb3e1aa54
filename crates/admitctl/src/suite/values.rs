//! The variables that a test's values give to each rule.

use admission::RuleName;
use admission_policy::{PolicySet, TestValues};
use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::value::to_raw_value;
use serde_json::{Map, Value, json};

use super::files::{Operation, PolicyValues, UserFile, Values};

/// What the values say of the request for one object and one policy.
pub struct RequestValues {
    pub operation: Operation,
    /// To be [merged](merge) into the request's objects.
    pub object: Value,
    pub old_object: Value,
}

/// In `values`, the first to say something wins.
pub fn of_request(values: &[Values], policy: &str, object: &str) -> Result<RequestValues> {
    let mut request = variables(values, policy, object)["request"].take();
    let operation = Option::deserialize(&request["operation"]).context("request.operation")?;
    Ok(RequestValues {
        operation: operation.unwrap_or(Operation::Create),
        object: request["object"].take(),
        old_object: request["oldObject"].take(),
    })
}

/// The rest of the values, for each rule of `sets`.
pub fn of_rules(
    values: &[Values],
    user: &UserFile,
    sets: &[PolicySet],
    object: &str,
) -> Result<TestValues> {
    let of_rule = |name: &RuleName| {
        let mut all = variables(values, name.name(), object);
        if let Some(request) = all["request"].as_object_mut() {
            request.retain(|key, _| !["operation", "object", "oldObject"].contains(&key.as_str()));
        }
        for (key, roles) in [("roles", &user.roles), ("clusterRoles", &user.clusterroles)] {
            if !roles.is_empty() && all["request"][key].is_null() {
                merge(&mut all, &json!({"request": {key: roles}}));
            }
        }
        let rules = of_policy(values, name.name()).flat_map(|it| &it.rules);
        for rule in rules.filter(|it| it.name == name.rule()) {
            add(&mut all, &rule.values);
            // Kyverno gives every element of a `foreach` the first of these.
            for (key, for_each) in &rule.foreachvalues {
                for_each.first().inspect(|first| set(&mut all, key, first));
            }
        }
        Ok((name.clone(), to_raw_value(&all)?))
    };
    let rules = sets.iter().flat_map(PolicySet::rules);
    rules.map(|rule| of_rule(&rule.name)).collect()
}

/// Maps are merged, and any other value replaces what was there.
pub fn merge(target: &mut Value, values: &Value) {
    match (target, values) {
        (Value::Object(target), Value::Object(values)) => {
            for (key, value) in values {
                merge(target.entry(key).or_insert(Value::Null), value);
            }
        }
        (target, value) => *target = value.clone(),
    }
}

/// The global values, and over them those for this policy and object.
fn variables(values: &[Values], policy: &str, object: &str) -> Value {
    let mut all = json!({"request": {}});
    values
        .iter()
        .rev()
        .for_each(|it| add(&mut all, &it.globalvalues));
    let resources = of_policy(values, policy).flat_map(|it| &it.resources);
    resources
        .filter(|it| it.name == object)
        .for_each(|it| add(&mut all, &it.values));
    all
}

fn of_policy<'v>(values: &'v [Values], policy: &str) -> impl Iterator<Item = &'v PolicyValues> {
    let policies = values.iter().rev().flat_map(|it| &it.policies);
    policies.filter(move |it| it.name == policy)
}

fn add(all: &mut Value, values: &Map<String, Value>) {
    values.iter().for_each(|(key, value)| set(all, key, value));
}

/// `key` is a path with dots, in which a part that has dots of its own is in double quotes.
fn set(all: &mut Value, key: &str, value: &Value) {
    let mut is_quoted = false;
    let parts = key.rsplit(|character| {
        is_quoted ^= character == '"';
        character == '.' && !is_quoted
    });
    let nested = parts.fold(
        value.clone(),
        |inner, part| json!({part.trim_matches('"'): inner}),
    );
    merge(all, &nested);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_a_path() {
        let mut all = json!({"a": {"kept": 1}});
        set(&mut all, r#"a.labels."example.com/team".b"#, &json!(2));
        assert_eq!(
            all,
            json!({"a": {"kept": 1, "labels": {"example.com/team": {"b": 2}}}})
        );
    }
}
