//! What a test makes of a background rule's changes.

use admission_policy::{Change, Document};
use anyhow::Result;
use serde_json::Value;

use super::files::Verdict;
use super::patched;

/// A verdict that replaces a pass, with its message and its diff.
pub type Finding = (Verdict, String, Option<String>);

/// As in `kyverno test`, a cleanup policy passes for an object that it deletes, and fails for one
/// that it matches and keeps.
pub fn check_deletion(changes: &[Change]) -> Option<Finding> {
    let message = "its conditions do not hold, so it is not deleted";
    (!changes.contains(&Change::Delete)).then(|| (Verdict::Fail, message.to_owned(), None))
}

/// Each generated object must be among the `expected` ones, if the test has any.
pub fn check_generated(
    changes: &[Change],
    expected: Option<&[Document]>,
) -> Result<Option<Finding>> {
    if changes.is_empty() {
        return Ok(Some((
            Verdict::Skip,
            "it generates nothing".to_owned(),
            None,
        )));
    }
    for change in changes {
        let diff = match (change, expected) {
            (Change::MissingSource(source), _) => {
                let message = format!("there is no {source} to clone: give a cloneSourceResource");
                return Ok(Some((Verdict::Error, message, None)));
            }
            (Change::Generate { object, .. }, Some(expected)) => {
                let expected = expected
                    .iter()
                    .map(|it| Document::new("", without_kyvernos_labels(it.value()), |_| 0));
                patched::diff(&Vec::from_iter(expected), &without_kyvernos_labels(object))?
            }
            _ => None,
        };
        if diff.is_some() {
            let message = "the generated object differs from generatedResource";
            return Ok(Some((Verdict::Fail, message.to_owned(), diff)));
        }
    }
    Ok(None)
}

/// What `changes` make of `target`, if they change it.
pub fn patched_target(changes: Vec<Change>, target: &Value) -> Option<Value> {
    changes.into_iter().find_map(|change| match change {
        Change::Update { before, after } if before == *target => Some(after),
        _ => None,
    })
}

/// The worker adds those when it writes the object.
fn without_kyvernos_labels(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Object(labels)) = object.pointer_mut("/metadata/labels") {
        labels.retain(|key, value| {
            !key.starts_with("generate.kyverno.io/")
                && (key != "app.kubernetes.io/managed-by" || value != "kyverno")
        });
    }
    object
}
