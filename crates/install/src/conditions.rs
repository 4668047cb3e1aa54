//! The `matchConditions` of a webhook entry, or of a native policy's `spec`.
//!
//! Kubernetes merges that list by name, so `kubectl apply` keeps a condition that it did not write.

use serde_json::{Value, json};

/// The condition that `disable` adds.
pub const DISABLED: &str = admission_background::DISABLED_CONDITION;
/// The API server refuses more.
const MOST: usize = 64;

pub fn of(holder: &Value) -> impl Iterator<Item = &Value> {
    holder["matchConditions"].as_array().into_iter().flatten()
}

pub fn expression<'a>(holder: &'a Value, name: &str) -> Option<&'a str> {
    of(holder).find(|it| it["name"] == name)?["expression"].as_str()
}

/// Adds, replaces or removes one. A list that is full gets no more.
pub fn set(holder: &mut Value, name: &str, wanted: Option<&str>) {
    if expression(holder, name) == wanted {
        return;
    }
    let mut list = Vec::from_iter(of(holder).filter(|it| it["name"] != name).cloned());
    if let Some(expression) = wanted.filter(|_| list.len() < MOST) {
        list.push(json!({"name": name, "expression": expression}));
    }
    holder["matchConditions"] = list.into();
}
