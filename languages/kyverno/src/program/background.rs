//! What a background rule does, parsed: `generate`, `mutate.targets`, or a cleanup policy.

use serde::{Deserialize, Serialize};

use super::{ForEach, Mutation};
use crate::conditions::Conditions;
use crate::context::ContextEntry;
use crate::template::{Template, Text};

/// The variable for the object that is patched, or that may be deleted.
pub const TARGET: &str = "target";

#[derive(Deserialize, Serialize)]
pub enum Work {
    Generate(Box<Generation>),
    GenerateForEach(Vec<ForEach<Generation>>),
    Mutate(Vec<Target>, Mutation),
    /// A cleanup policy's `conditions`.
    Delete(Option<Conditions>),
}

/// One `generate`, or one entry of its `foreach`.
#[derive(Deserialize, Serialize)]
pub struct Generation {
    pub namespace: Text,
    pub content: Content,
}

#[derive(Deserialize, Serialize)]
pub enum Content {
    Data {
        kind: ObjectKind,
        name: Text,
        data: Template,
    },
    Clone {
        name: Text,
        source: Objects,
    },
    /// One for each of its kinds.
    CloneList(Vec<Objects>),
}

/// An entry of `mutate.targets`.
#[derive(Deserialize, Serialize)]
pub struct Target {
    pub objects: Objects,
    pub context: Vec<ContextEntry>,
    pub preconditions: Option<Conditions>,
}

/// The stored objects that a rule clones or patches.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Objects {
    pub kind: ObjectKind,
    pub namespace: Text,
    pub name: Text,
    pub selector: Template,
    /// Whether `namespace` is a pattern, or is left out. A variable's value is never a pattern.
    pub is_in_many_namespaces: bool,
    /// Whether the objects are listed, and `name` is a pattern or is left out.
    pub is_listed: bool,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectKind {
    pub api_version: String,
    pub kind: String,
    pub resource: String,
    pub is_namespaced: bool,
}

impl Work {
    /// Those of its loops and targets.
    pub fn context_entries(&self) -> Vec<&ContextEntry> {
        match self {
            Self::GenerateForEach(loops) => loops.iter().flat_map(|it| &it.context).collect(),
            Self::Mutate(targets, _) => targets.iter().flat_map(|it| &it.context).collect(),
            Self::Generate(_) | Self::Delete(_) => Vec::new(),
        }
    }
}
