//! JSON Patch (RFC 6902).

use serde::ser::{Serialize, SerializeStruct, Serializer};
use serde_json::{Map, Value};

use crate::field::Path;

/// One operation. A [`Webhook`](crate::Webhook)'s is always an `add`, which replaces the value of a
/// member that exists.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PatchOperation {
    /// A JSON Pointer.
    pub path: String,
    /// The value to set.
    pub value: Value,
    /// Whether it is [bookkeeping](crate::Evaluation::stamp).
    pub is_bookkeeping: bool,
    /// Its `op`.
    pub verb: Verb,
}

/// An operation's `op`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the variants are the RFC's own words")]
pub enum Verb {
    Add,
    Replace,
    Remove,
}

impl PatchOperation {
    /// One that is not bookkeeping.
    pub fn new(verb: Verb, path: String, value: Value) -> Self {
        Self {
            path,
            value,
            is_bookkeeping: false,
            verb,
        }
    }
}

impl Serialize for PatchOperation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let has_value = self.verb != Verb::Remove;
        let mut fields =
            serializer.serialize_struct("PatchOperation", 2 + usize::from(has_value))?;
        fields.serialize_field("op", &self.verb)?;
        fields.serialize_field("path", &self.path)?;
        if has_value {
            fields.serialize_field("value", &self.value)?;
        }
        fields.end()
    }
}

/// Appends what it takes to set `path`, creating each missing parent once.
pub(crate) fn set(patch: &mut Vec<PatchOperation>, path: &Path<'_>, value: Value) {
    if let Some(parent) = path.missing_parent() {
        let pointer = parent.pointer();
        if !patch.iter().any(|operation| operation.path == pointer) {
            set(patch, parent, Map::new().into());
        }
    }
    patch.push(PatchOperation::new(Verb::Add, path.pointer(), value));
}
