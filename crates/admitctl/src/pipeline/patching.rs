//! Applies a webhook's patch to an object as its author wrote it.

use admission::{PatchOperation, Verb};
use admission_compiler::review::Subject;
use anyhow::{Context, Result};
use serde_json::{Value, json};

pub fn apply(patch: &[PatchOperation], object: &mut Value) -> Result<()> {
    patch.iter().try_for_each(|it| perform(object, json!(it)))
}

/// The patch is for `sent`, which is `subject` with the API server's defaults. If it can, `subject`
/// stays as its author wrote it, so that it still shows what the webhook did.
pub fn apply_to_written<'a>(
    patch: &[PatchOperation],
    subject: &mut Subject<'a>,
    mut sent: Subject<'a>,
    with_defaults: impl Fn(&Subject<'_>) -> Value,
) -> Result<()> {
    if patch.is_empty() {
        return Ok(());
    }
    let outcome = apply_with_needed_defaults(patch, &mut subject.object, sent.object.clone());
    apply(patch, &mut sent.object)?;
    // It cannot where the two differ in form: in a Secret's `stringData`, or a Pod's tolerations.
    if outcome.is_err() || with_defaults(subject) != with_defaults(&sent) {
        subject.object = sent.object;
    }
    Ok(())
}

/// Of the defaults, `written` gets only what an operation needs.
fn apply_with_needed_defaults(
    patch: &[PatchOperation],
    written: &mut Value,
    mut defaulted: Value,
) -> Result<()> {
    for operation in patch {
        let path = operation.path.as_str();
        let parents = path.match_indices('/').map(|(end, _)| &path[..end]);
        let mut needed = parents.chain((operation.verb != Verb::Add).then_some(path));
        if let Some(missing) = needed.find(|it| written.pointer(it).is_none_or(Value::is_null)) {
            let verb = written.pointer(missing).map_or("add", |_null| "replace");
            let value = defaulted.pointer(missing);
            perform(
                written,
                json!({"op": verb, "path": missing, "value": value}),
            )?;
        }
        perform(&mut defaulted, json!(operation))?;
        perform(written, json!(operation))?;
    }
    Ok(())
}

fn perform(object: &mut Value, operation: Value) -> Result<()> {
    json_patch::patch(object, &[serde_json::from_value(operation)?])
        .context("a webhook's patch does not apply")
}
