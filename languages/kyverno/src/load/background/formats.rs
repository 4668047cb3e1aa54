//! The parts of background rules as their authors write them. An unknown key is an error.

use admission_policy::{Propagation, Schedule};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::load::formats::{ContextEntry, MatchResources};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CleanupPolicy {
    #[serde(default, rename = "match")]
    pub matches: MatchResources,
    #[serde(default)]
    pub exclude: MatchResources,
    #[serde(default)]
    pub context: Vec<ContextEntry>,
    pub conditions: Option<Value>,
    pub schedule: Schedule,
    pub deletion_propagation_policy: Option<Propagation>,
}

/// A rule's `generate`, or an entry of its `foreach`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Generation {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub data: Value,
    pub clone: Source,
    pub clone_list: Sources,
    pub foreach: Vec<Generation>,
    pub list: String,
    pub context: Vec<ContextEntry>,
    pub preconditions: Option<Value>,
    /// These two are read with the rule's action.
    #[serde(rename = "synchronize")]
    _synchronize: bool,
    #[serde(rename = "generateExisting")]
    _generate_existing: bool,
    /// Removing a rule never deletes its objects.
    #[serde(rename = "orphanDownstreamOnPolicyDelete")]
    _orphans: bool,
    #[serde(rename = "uid")]
    _uid: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Source {
    pub namespace: String,
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sources {
    pub namespace: String,
    pub kinds: Vec<String>,
    pub selector: Value,
}

/// An entry of `mutate.targets`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Target {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub selector: Value,
    pub context: Vec<ContextEntry>,
    pub preconditions: Option<Value>,
    #[serde(rename = "uid")]
    _uid: IgnoredAny,
}
