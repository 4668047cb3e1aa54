//! Reports a workload once, with what was found in the Pods, ReplicaSets and Jobs that it made.

use std::collections::{BTreeMap, BTreeSet};

use admission::workloads::{MADE_BY_CONTROLLERS, Workload};
use admission_manifest::apiserver::kinds::Kind;
use serde_json::{Value, json};

use crate::report::Entry;

/// The workload that manages an object.
pub struct Owner {
    pub workload: Workload,
    name: String,
    uid: String,
}

/// What has been found so far for each workload that is still to be listed, by its uid.
#[derive(Default)]
pub struct Workloads {
    entries: BTreeMap<String, Entry>,
    with_pods: BTreeSet<String>,
}

impl Owner {
    pub fn of(kind: &Kind, object: &Value) -> Option<Self> {
        if !MADE_BY_CONTROLLERS.contains(&(&kind.group, &kind.resource)) {
            return None;
        }
        let mut references = object["metadata"]["ownerReferences"].as_array()?.iter();
        let reference = references.find(|it| it["controller"] == true)?;
        let text = |key: &str| reference[key].as_str();
        Some(Self {
            workload: Workload::named(text("apiVersion")?, text("kind")?)?,
            name: text("name")?.to_owned(),
            uid: text("uid")?.to_owned(),
        })
    }
}

impl Workloads {
    /// Whether a Pod of this workload has been seen.
    pub fn has_pods(&self, workload: &Entry) -> bool {
        (workload.uid.as_ref()).is_some_and(|uid| self.with_pods.contains(uid))
    }

    /// Adds to `entry` what its dependents have, and says whether there were any.
    pub fn complete(&mut self, entry: &mut Entry) -> bool {
        let dependents = entry.uid.as_ref().and_then(|uid| self.entries.remove(uid));
        dependents.map(|it| merge(entry, it)).is_some()
    }

    /// Keeps `entry` for its owner's.
    pub fn add(&mut self, entry: Entry, owner: Owner) {
        if entry.kind == "Pod" || self.has_pods(&entry) {
            self.with_pods.insert(owner.uid.clone());
        }
        let of_owner = self.entries.entry(owner.uid.clone());
        let of_owner = of_owner.or_insert_with(|| Entry {
            api_version: owner.workload.api_version.to_owned(),
            kind: owner.workload.kind.to_owned(),
            namespace: entry.namespace.clone(),
            name: owner.name,
            uid: Some(owner.uid),
            allowed: Some(true),
            ..Entry::default()
        });
        merge(of_owner, entry);
    }

    /// Those whose workload was not listed.
    pub fn rest(self) -> impl Iterator<Item = Entry> {
        self.entries.into_values()
    }
}

/// Adds what `entry` does not say already.
pub fn merge(entry: &mut Entry, mut dependent: Entry) {
    dependent.findings.retain(|new| {
        let mut known = entry.findings.iter();
        !known.any(|it| (it.webhook, it.full_name()) == (new.webhook, new.full_name()))
    });
    let is_newly_denied = dependent.denials().next().is_some();
    for message in dependent.messages {
        match dependent.allowed {
            None if !entry.messages.contains(&message) => entry.leave_unchecked(message),
            Some(false) if is_newly_denied => entry.deny(message),
            _ => {}
        }
    }
    entry.findings.append(&mut dependent.findings);
    dependent.warnings.retain(|it| !entry.warnings.contains(it));
    entry.warnings.append(&mut dependent.warnings);
    if entry.changes.is_empty() {
        entry.changes = dependent.changes;
    }
    entry.exemption = entry.exemption.take().or(dependent.exemption);
}

/// The next Pod of a workload that has none now, such as a CronJob between its runs.
pub fn next_pod(workload: Workload, object: &Value) -> Option<Value> {
    let template = match workload.kind {
        // One with no Pod has finished.
        "Job" => return None,
        "CronJob" => &object["spec"]["jobTemplate"]["spec"]["template"],
        _ => &object["spec"]["template"],
    };
    let name = object["metadata"]["name"].as_str()?;
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": template.get("spec")?});
    pod["metadata"] = json!({
        "name": format!("{name}-0"),
        "generateName": format!("{name}-"),
        "labels": template["metadata"]["labels"],
        "annotations": template["metadata"]["annotations"],
        "ownerReferences": [{
            "apiVersion": workload.api_version,
            "kind": workload.kind,
            "name": name,
            "uid": object["metadata"]["uid"],
            "controller": true,
        }],
    });
    Some(pod)
}
