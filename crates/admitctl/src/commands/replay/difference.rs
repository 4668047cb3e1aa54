//! Tells two answers apart, in words.

use std::collections::BTreeSet;

use admission_policy::HIDDEN;
use serde_json::Value;

/// An answer to `review`. If that is for a Secret, its patch and its messages may hold values.
pub fn without_secret_values(mut answer: Value, review: &Value) -> Value {
    let kind = &review["request"]["kind"];
    if kind["kind"] != "Secret" || kind["group"].as_str().is_some_and(|it| !it.is_empty()) {
        return answer;
    }
    let operations = answer.get_mut("patch").and_then(Value::as_array_mut);
    for operation in operations.into_iter().flatten() {
        if let Some(value) = operation.get_mut("value") {
            *value = HIDDEN.into();
        }
    }
    for pointer in ["/status/message", "/warnings", "/auditAnnotations/message"] {
        match answer.pointer_mut(pointer) {
            Some(Value::Array(texts)) => texts.fill(HIDDEN.into()),
            Some(text) => *text = HIDDEN.into(),
            None => {}
        }
    }
    answer
}

/// A headline such as `allow -> deny`, and the fields that differ as `-` and `+` lines.
pub fn describe(before: Option<&Value>, after: &Value) -> (String, Vec<String>) {
    let Some(before) = before else {
        let message = after["status"]["message"].as_str().map(str::to_owned);
        return (verdict(after).to_owned(), Vec::from_iter(message));
    };
    let headline = match (verdict(before), verdict(after)) {
        (before, after) if before == after => format!("still {after}, with another answer"),
        (before, after) => format!("{before} -> {after}"),
    };
    let answers = [before, after].into_iter().filter_map(Value::as_object);
    let mut fields = BTreeSet::from_iter(answers.flat_map(|answer| answer.keys()));
    fields.retain(|&field| field != "allowed" && before[field] != after[field]);
    let mut lines = Vec::new();
    for field in fields {
        for (sign, answer) in [('-', before), ('+', after)] {
            lines.extend(answer.get(field).map(|it| format!("{sign} {field}: {it}")));
        }
    }
    (headline, lines)
}

fn verdict(answer: &Value) -> &'static str {
    match (answer["allowed"] == true, answer.get("patch")) {
        (false, _) => "deny",
        (true, Some(_)) => "patch",
        (true, None) => "allow",
    }
}
