//! What the API server would make of an object.

pub mod creation;
pub mod custom;
pub mod defaults;
mod deployment;
mod field_errors;
mod go_types;
pub mod kinds;
mod metadata;
pub mod review;
pub mod schema;
mod spelling;
pub mod update;

use serde_json::Value;

const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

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

/// Adds what `value` lacks of `defaults`, at every level. A null in `defaults` adds nothing.
fn add_missing(value: &mut Value, defaults: &Value) {
    if let (Value::Object(fields), Value::Object(defaults)) = (value, defaults) {
        for (key, default) in defaults.iter().filter(|(_, it)| !it.is_null()) {
            add_missing(
                fields.entry(key).or_insert_with(|| default.clone()),
                default,
            );
        }
    }
}

/// The items of the list at a JSON pointer, if there is one.
fn items<'a>(parent: &'a Value, pointer: &str) -> &'a [Value] {
    let list = parent.pointer(pointer).and_then(Value::as_array);
    list.map_or(&[], Vec::as_slice)
}

/// The same, to change them.
fn items_mut<'a>(parent: &'a mut Value, pointer: &str) -> &'a mut [Value] {
    let list = parent.pointer_mut(pointer).and_then(Value::as_array_mut);
    list.map_or(&mut [], Vec::as_mut_slice)
}
