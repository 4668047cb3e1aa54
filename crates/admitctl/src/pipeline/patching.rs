//! Applies a webhook's patch to an object as its author wrote it.

use admission::PatchOperation;
use admission::internal::Verb;
use anyhow::{Context, Result};
use serde_json::{Value, json};

/// The patch may be for `defaulted`, the same object with the API server's defaults. Of those, the
/// `written` one gets only what an operation needs, so that it still shows what the webhook did.
pub fn apply(
    patch: &[PatchOperation],
    written: &mut Value,
    mut defaulted: Option<Value>,
) -> Result<()> {
    for operation in patch {
        if let Some(defaulted) = &mut defaulted {
            let parents = operation
                .path
                .match_indices('/')
                .map(|(end, _)| &operation.path[..end]);
            let mut needed =
                parents.chain((operation.verb != Verb::Add).then_some(&*operation.path));
            if let Some(missing) = needed.find(|it| written.pointer(it).is_none_or(Value::is_null))
            {
                let verb = if written.pointer(missing).is_some() {
                    "replace"
                } else {
                    "add"
                };
                perform(
                    written,
                    json!({"op": verb, "path": missing, "value": defaulted.pointer(missing)}),
                )?;
            }
            perform(defaulted, json!(operation))?;
        }
        perform(written, json!(operation))?;
    }
    Ok(())
}

fn perform(object: &mut Value, operation: Value) -> Result<()> {
    json_patch::patch(object, &[serde_json::from_value(operation)?])
        .context("a webhook's patch does not apply")
}
