//! What changes between two documents, and from what to what.

use std::collections::BTreeSet;

use serde_json::Value;

/// A line such as `mode: "warn" -> "deny"` for each field that differs.
pub fn lines(before: &Value, after: &Value) -> Vec<String> {
    let mut found = Vec::new();
    compare("", before, after, &mut found);
    found
}

/// Without what the API server fills in or drops, so that what was sent equals what it stores.
pub fn essence(value: &Value) -> Value {
    let is_default = |key: &str, value: &Value| match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::String(text) => {
            text.is_empty()
                || [("matchPolicy", "Equivalent"), ("scope", "*")].contains(&(key, text))
        }
        _ => false,
    };
    match value {
        Value::Array(items) => items.iter().map(essence).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, it)| (key, essence(it)))
            .filter(|(key, it)| !is_default(key, it))
            .collect(),
        scalar => scalar.clone(),
    }
}

fn compare(path: &str, before: &Value, after: &Value, found: &mut Vec<String>) {
    let shown = |it: &Value| {
        if it.is_null() {
            "(none)".to_owned()
        } else {
            it.to_string()
        }
    };
    match (before, after) {
        _ if before == after => {}
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            let keys = [before, after]
                .into_iter()
                .filter_map(Value::as_object)
                .flat_map(|it| it.keys());
            for key in BTreeSet::from_iter(keys) {
                let dot = if path.is_empty() { "" } else { "." };
                compare(
                    &format!("{path}{dot}{key}"),
                    &before[key],
                    &after[key],
                    found,
                );
            }
        }
        (Value::Array(_) | Value::Null, Value::Array(_) | Value::Null) => {
            compare_lists(path, before, after, found)
        }
        _ => found.push(format!("{path}: {} -> {}", shown(before), shown(after))),
    }
}

/// An item that has only moved is no news, unless that is all that has happened.
fn compare_lists(path: &str, before: &Value, after: &Value, found: &mut Vec<String>) {
    fn only_in<'a>(one: &'a Value, other: &Value) -> Vec<(usize, &'a Value)> {
        let items = one.as_array().into_iter().flatten().enumerate();
        items
            .filter(|(_, it)| other.as_array().is_none_or(|theirs| !theirs.contains(it)))
            .collect()
    }
    let (gone, new) = (only_in(before, after), only_in(after, before));
    if gone.is_empty() && new.is_empty() {
        found.push(format!("{path}: {before} -> {after}"));
    } else if gone.len() == new.len() {
        for ((_, old), (place, new)) in gone.into_iter().zip(new) {
            compare(&format!("{path}[{place}]"), old, new, found);
        }
    } else {
        found.extend(gone.iter().map(|(_, it)| format!("{path}: - {it}")));
        found.extend(new.iter().map(|(_, it)| format!("{path}: + {it}")));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_each_change_once() {
        let before = json!({"same": 1, "a": {"b": 1}, "edited": [0, {"c": 1}], "grown": [1], "turned": [1, 2]});
        let after = json!({"same": 1, "a": {"d": "x"}, "edited": [0, {"c": 2}], "grown": [0, 1], "turned": [2, 1]});
        assert_eq!(
            lines(&before, &after),
            [
                "a.b: 1 -> (none)",
                r#"a.d: (none) -> "x""#,
                "edited[1].c: 1 -> 2",
                "grown: + 0",
                "turned: [1,2] -> [2,1]"
            ]
        );
        assert!(lines(&after, &after).is_empty());
    }
}
