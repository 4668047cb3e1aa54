//! What a document may have that says nothing.

use serde_json::Value;

/// The keys whose values are the author's own JSON, in which a null has a meaning.
const FREE_FORM_KEYS: [&str; 7] = [
    "anyPattern",
    "data",
    "default",
    "key",
    "patchStrategicMerge",
    "pattern",
    "value",
];

/// As the API server stores it.
pub fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(items) => items
            .iter()
            .filter(|it| !it.is_null())
            .map(without_nulls)
            .collect(),
        Value::Object(fields) => (fields.iter().filter(|(_, value)| !value.is_null()))
            .map(
                |(key, value)| match FREE_FORM_KEYS.contains(&key.as_str()) {
                    true => (key.as_str(), value.clone()),
                    false => (key.as_str(), without_nulls(value)),
                },
            )
            .collect(),
        scalar => scalar.clone(),
    }
}

/// Whether it has nothing but empty maps and lists. Older releases of Kyverno export those for
/// what a rule leaves out.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Array(items) => items.is_empty(),
        other => other.is_null(),
    }
}
