//! Edits to a template on its way to `sam deploy`.

use admission_catalog::webhooks::Hook;
use jiff::Timestamp;
use serde_json::Value;

use crate::parameters::logical_id;

/// The template to go back to, after a deploy of these functions.
///
/// Release 5123743 keeps its old versions, and Lambda may refuse to publish one of those again.
/// A variable that nothing reads makes it another.
pub fn restorable(previous: &Value, deployed: &[&Hook]) -> Value {
    let mut template = previous.clone();
    for hook in deployed {
        let pointer = format!("/Resources/{}/Properties", logical_id(hook));
        if let Some(function) = template.pointer_mut(&pointer)
            && function["VersionDeletionPolicy"] != "Delete"
        {
            let now = Timestamp::now().as_millisecond().to_string();
            function["Environment"]["Variables"]["RESTORED_AT"] = now.into();
        }
    }
    template
}
