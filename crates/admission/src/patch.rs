//! JSON Patch (RFC 6902) that only ever adds or sets.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::field::Path;

/// One `add` operation. On a member that exists, `add` replaces the value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "op", rename = "add")]
#[non_exhaustive]
pub struct PatchOperation {
    /// A JSON Pointer.
    pub path: String,
    /// The value to set.
    pub value: Value,
    /// Whether it is [bookkeeping](crate::Judgement::stamp).
    #[serde(skip)]
    pub is_stamp: bool,
}

/// Appends what it takes to set `path`, creating each missing parent once.
pub(crate) fn set(patch: &mut Vec<PatchOperation>, path: &Path<'_>, value: Value) {
    if let Some(parent) = path.missing_parent() {
        let pointer = parent.pointer();
        if !patch.iter().any(|operation| operation.path == pointer) {
            set(patch, parent, Map::new().into());
        }
    }
    let path = path.pointer();
    patch.push(PatchOperation {
        path,
        value,
        is_stamp: false,
    });
}
