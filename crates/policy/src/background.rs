//! Rules that run after a write has been stored, or on a schedule: what they do, and what they need.
//!
//! A language fills in a [`Background`] when it loads such a rule, and its program gives
//! [`Change`]s. Making those changes is the job of `admission-background`, whatever the language.

mod change;
mod permissions;
mod schedule;
mod triggers;

use std::collections::BTreeSet;

use admission::RbacRule;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

pub use self::change::{Change, Effect};
pub use self::permissions::RoleRule;
pub use self::schedule::Schedule;
pub(crate) use self::triggers::rbac_for;

/// What a background rule does, and what the worker needs in order to run it.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Background {
    /// What it does.
    pub action: Action,
    /// The rule as its author wrote it, by which the worker tells that it has been edited.
    pub written: Json,
    /// What it may do to the resources that it generates or changes.
    pub writes: BTreeSet<RbacRule>,
    /// What the API server asks of whoever writes its Roles and RoleBindings.
    pub role_rules: BTreeSet<RoleRule>,
    /// What it clones, as far as its text shows.
    pub sources: BTreeSet<Source>,
    /// The fields of a trigger that it reads after they have changed, or after the trigger is gone.
    pub old_fields: BTreeSet<Vec<String>>,
    /// The namespaces that it spells out. It reaches a system namespace only if that is among them.
    pub named_namespaces: BTreeSet<String>,
}

/// What a background rule does.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Action {
    /// It makes objects for each trigger.
    Generate {
        /// Whether it keeps them as it made them, and deletes them with their trigger.
        synchronize: bool,
        /// Whether triggers that are older than the rule count too.
        existing: bool,
        /// Whether it leaves alone the fields that others have added.
        server_side_apply: bool,
    },
    /// It changes stored objects when a trigger changes.
    Mutate {
        /// Whether it also runs for every trigger when the rule is deployed or edited.
        existing: bool,
    },
    /// It deletes the objects that it matches.
    Delete {
        /// When it runs.
        schedule: Schedule,
        /// The `propagationPolicy` of its deletions.
        propagation: Option<Propagation>,
    },
}

/// What becomes of the dependents of an object that is deleted.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[expect(missing_docs, reason = "the variants are Kubernetes' own words")]
pub enum Propagation {
    Foreground,
    Background,
    Orphan,
}

/// The objects that a rule clones.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// The resource, and whether the rule gets or lists it.
    pub rbac_rule: RbacRule,
    /// It is empty for a cluster-scoped resource.
    pub namespace: String,
    /// It is `None` for a list, and where the trigger chooses it.
    pub name: Option<String>,
}

impl Background {
    /// A rule that needs nothing so far.
    pub fn new(action: Action, written: Json) -> Self {
        Self {
            action,
            written,
            writes: BTreeSet::new(),
            role_rules: BTreeSet::new(),
            sources: BTreeSet::new(),
            old_fields: BTreeSet::new(),
            named_namespaces: BTreeSet::new(),
        }
    }

    /// Whether it runs on a schedule, and has no triggers to keep a record of.
    pub fn is_cleanup(&self) -> bool {
        matches!(self.action, Action::Delete { .. })
    }

    /// Whether it keeps generated objects in step with their triggers and sources.
    pub fn synchronizes(&self) -> bool {
        matches!(self.action, Action::Generate { synchronize, .. } if synchronize)
    }
}

impl Action {
    /// `generate`, `mutate` or `delete`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Generate { .. } => "generate",
            Self::Mutate { .. } => "mutate",
            Self::Delete { .. } => "delete",
        }
    }
}
