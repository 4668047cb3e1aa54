//! What the worker remembers between runs. These types are the stored format, in version 1.
//!
//! Every later release reads them. So add only fields that have a default, and raise the version in
//! `store` for any change that an earlier release would misread.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::client::Resource;
use crate::object::Reference;

/// What is recorded of the rules as a whole, each by `KIND:NAMESPACE:NAME/RULE`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct State {
    /// The resources that each rule has swept to the end. A shard of those that is missing is lost.
    pub(crate) swept: BTreeMap<String, BTreeSet<String>>,
    /// The cleanup policies.
    pub(crate) schedules: BTreeMap<String, LastRun>,
    /// The rules that would delete more than `maxDeletions` generated objects, and how many.
    pub held_deletions: BTreeMap<String, usize>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct LastRun {
    /// Of the policy as it is written.
    pub digest: String,
    /// When it last ran, or else when it was first seen in this form.
    pub time: Timestamp,
}

/// The record of a share of one resource's objects.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Shard {
    /// It goes up whenever a rule is added or edited.
    pub generation: u32,
    pub rules: BTreeMap<String, Baseline>,
    /// By namespace and name.
    pub triggers: BTreeMap<String, Entry>,
}

/// From when on a rule has watched a shard's triggers.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Baseline {
    /// Of the rule as it is written.
    pub digest: String,
    /// The shard's generation when the rule was added.
    pub added: u32,
    /// Its generation when the rule was last edited.
    pub edited: u32,
    pub started_at: Timestamp,
    /// Until the baseline is complete, a trigger is new only if it was created after this.
    pub since: Timestamp,
    /// Whether a sweep has seen every trigger. From then on, one with no entry is new.
    pub is_complete: bool,
    /// Whether the rule has run before, by a record that is lost.
    pub replaces_lost_record: bool,
}

/// A trigger as it was last seen.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Entry {
    /// It is empty once the trigger is gone.
    pub uid: String,
    pub digest: String,
    /// The shard's generation at that time.
    pub generation: u32,
    /// The fields that rules read from `oldObject`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<Json>,
    /// A worker is writing for it, and stops before this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimed_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub rules: BTreeMap<String, Progress>,
}

/// What one rule has done for one trigger, and has still to do.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Progress {
    /// The changes of the trigger that it has still to run for, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<Cause>,
    /// What it has written for the first of those, which another try must not repeat.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub written: BTreeSet<Reference>,
    /// The change that it generated its objects for, and is evaluated with to synchronise them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generated_for: Option<Cause>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<Generated>,
}

/// A reason to run a rule on a trigger.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Cause {
    pub operation: Operation,
    /// `oldObject`, if a rule reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old: Option<Json>,
    /// Whether the trigger is older than the rule, which only takes over what is there already.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub only_adopts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Operation {
    Create,
    Update,
    Delete,
}

/// A generated object.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Generated {
    pub object: Reference,
    /// It is empty from just before the object is created until just after.
    pub uid: String,
    pub status: Status,
    /// The digest of the rule that last wanted it.
    pub rule: String,
    /// The digest of all that the rule read when it was written.
    pub inputs: String,
    /// The digest of what the rule wanted then. A Secret has none.
    pub wanted: String,
    /// The digest of what the API server made of that. For a Secret, it is the `resourceVersion`.
    pub stored: String,
    /// The keys of the annotations that came from the rule.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub annotations: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    /// Its rule wants it.
    Current,
    /// Its rule wants it, but it is synchronised for another trigger or rule.
    Shared,
    /// It is deleted at the end of a sweep, unless there are too many like it.
    Obsolete,
    /// Its rule was edited, or its trigger replaced. Only pruning deletes it.
    Orphaned,
}

impl State {
    pub(crate) fn has_swept(&self, rule: &str, resource: &Resource) -> bool {
        self.swept
            .get(rule)
            .is_some_and(|it| it.contains(&resource.plural))
    }
}

impl Shard {
    /// Sets a trigger's entry, if that is still `last`. Says whether it was.
    pub fn replace(&mut self, key: &str, last: &Entry, entry: &Entry) -> bool {
        let is_unchanged = self.entry(key) == *last;
        if is_unchanged {
            self.set(key, entry.clone());
        }
        is_unchanged
    }

    /// An entry that says nothing is removed.
    pub fn set(&mut self, key: &str, mut entry: Entry) {
        entry.rules.retain(|_, it| *it != Progress::default());
        match entry.is_empty() {
            true => self.triggers.remove(key),
            false => self.triggers.insert(key.to_owned(), entry),
        };
    }

    /// The objects of one rule that have this status, each with its trigger's key.
    pub fn objects(&self, rule: &str, status: Status) -> impl Iterator<Item = (&str, &Generated)> {
        let all = self.triggers.iter().flat_map(move |(key, entry)| {
            let objects = entry.rules.get(rule).into_iter().flat_map(|it| &it.objects);
            objects.map(move |it| (key.as_str(), it))
        });
        all.filter(move |(_, it)| it.status == status)
    }

    /// A trigger's entry, which is empty if it has none.
    pub fn entry(&self, key: &str) -> Entry {
        self.triggers.get(key).cloned().unwrap_or_default()
    }
}

impl Entry {
    pub fn is_empty(&self) -> bool {
        self.uid.is_empty() && self.rules.is_empty()
    }

    pub fn is_claimed(&self, now: Timestamp) -> bool {
        self.claimed_until.is_some_and(|end| now < end)
    }
}

impl Progress {
    pub fn object(&self, reference: &Reference) -> Option<&Generated> {
        self.objects.iter().find(|it| it.object.is(reference))
    }

    pub fn set_object(&mut self, object: Generated) {
        match self
            .objects
            .iter_mut()
            .find(|it| it.object.is(&object.object))
        {
            Some(known) => *known = object,
            None => self.objects.push(object),
        }
    }

    pub fn forget(&mut self, reference: &Reference) {
        self.objects.retain(|it| !it.object.is(reference));
    }
}

impl Cause {
    pub fn new(operation: Operation, old: Option<Json>) -> Self {
        Self {
            operation,
            old,
            only_adopts: false,
        }
    }
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_shard_of_version_1_is_read_and_written_as_it_is() -> serde_json::Result<()> {
        let object = json!({
            "object": "networking.k8s.io/v1/networkpolicies/shop/deny", "uid": "2",
            "status": "current", "rule": "a", "inputs": "b", "wanted": "c", "stored": "d",
            "annotations": ["note"],
        });
        let stored = json!({
            "generation": 1,
            "rules": {"ClusterPolicy::defaults/deny": {
                "digest": "a", "added": 1, "edited": 1, "since": "2027-01-02T10:00:00Z",
                "startedAt": "2027-01-02T10:00:00Z", "isComplete": true, "replacesLostRecord": false,
            }},
            "triggers": {"shop": {
                "uid": "1", "digest": "e", "generation": 1, "fields": {"metadata": {}},
                "claimedUntil": "2027-01-02T10:00:20Z",
                "rules": {"ClusterPolicy::defaults/deny": {
                    "pending": [{"operation": "UPDATE", "old": {}, "onlyAdopts": true}],
                    "written": ["/v1/configmaps/shop/settings"],
                    "generatedFor": {"operation": "CREATE"},
                    "objects": [object],
                }},
            }},
        });
        assert_eq!(json!(Shard::deserialize(&stored)?), stored);
        Ok(())
    }
}
