//! Holds a mutated object to a test's `patchedResources`.

use admission_policy::{Document, HIDDEN};
use anyhow::{Context, Result};
use serde_json::{Value, json};
use similar::TextDiff;

/// `None` if they are the same, but for what Kyverno overlooks too.
pub fn diff(patched: &[Document], mutated: &Value) -> Result<Option<String>> {
    let mutated = tidy(mutated);
    let candidates = Vec::from_iter(
        patched
            .iter()
            .flat_map(Document::flattened)
            .map(|it| tidy(it.value())),
    );
    let is_it = |it: &&Value| {
        ["/kind", "/metadata/name", "/metadata/namespace"]
            .iter()
            .all(|key| it.pointer(key) == mutated.pointer(key))
    };
    let expected = candidates
        .iter()
        .find(is_it)
        .or(candidates.first().filter(|_| candidates.len() == 1));
    let expected = expected.with_context(|| {
        format!(
            "its expected objects have no {} named {}",
            mutated["kind"], mutated["metadata"]["name"]
        )
    })?;
    if *expected == mutated {
        return Ok(None);
    }
    let (expected, mutated) = (
        serde_saphyr::to_string(&without_secret_values(expected, expected))?,
        serde_saphyr::to_string(&without_secret_values(&mutated, expected))?,
    );
    Ok(Some(
        TextDiff::from_lines(&expected, &mutated)
            .unified_diff()
            .header("expected", "mutated")
            .to_string(),
    ))
}

/// It still shows which of a Secret's values differ from the `expected` one's.
fn without_secret_values(object: &Value, expected: &Value) -> Value {
    let mut shown = object.clone();
    let is_secret = object["apiVersion"] == "v1" && object["kind"] == "Secret";
    for pointer in [
        "/data",
        "/stringData",
        "/metadata/annotations",
        "/metadata/labels",
    ] {
        let values = shown.pointer_mut(pointer).and_then(Value::as_object_mut);
        for (key, value) in values.filter(|_| is_secret).into_iter().flatten() {
            let wanted = expected.pointer(pointer).and_then(|it| it.get(key));
            *value = if wanted == Some(value) {
                HIDDEN.into()
            } else {
                format!("another value {HIDDEN}").into()
            };
        }
    }
    shown
}

fn tidy(object: &Value) -> Value {
    let mut object = without_empties(object);
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|key, value| key != "namespace" || value != "default");
    }
    object
}

fn without_empties(value: &Value) -> Value {
    let is_something = |it: &Value| !it.is_null() && *it != json!({}) && *it != json!([]);
    match value {
        Value::Array(items) => items
            .iter()
            .map(without_empties)
            .filter(is_something)
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, it)| (key.clone(), without_empties(it)))
            .filter(|(_, it)| is_something(it))
            .collect(),
        scalar => scalar.clone(),
    }
}
