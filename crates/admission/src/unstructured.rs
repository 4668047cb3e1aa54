//! Reads objects that are held as untyped JSON, where what is absent counts as empty.

use serde_json::Value;

/// The items of a list. Anything else has none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The content of a string. Anything else is empty.
pub fn text(string: &Value) -> &str {
    string.as_str().unwrap_or_default()
}

/// The strings in a list.
pub fn texts(list: &Value) -> impl Iterator<Item = &str> {
    items(list).iter().filter_map(Value::as_str)
}
