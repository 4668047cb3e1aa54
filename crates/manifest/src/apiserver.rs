//! What the API server would make of an object.

pub mod defaults;
pub mod deployment;
pub mod kinds;
mod metadata;
pub mod schema;
pub mod update;

use serde_json::Value;

/// Kubernetes takes a null anywhere, as if nothing were there.
pub fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(items) => items
            .iter()
            .filter(|item| !item.is_null())
            .map(without_nulls)
            .collect(),
        Value::Object(fields) => (fields.iter().filter(|(_, value)| !value.is_null()))
            .map(|(key, value)| (key.as_str(), without_nulls(value)))
            .collect(),
        scalar => scalar.clone(),
    }
}
