//! Reports a workload once, with what was found in the Pods, ReplicaSets and Jobs that it made.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use admission::unstructured::items;
use admission::workloads::{MADE_BY_CONTROLLERS, Workload};
use admission_manifest::apiserver::creation::run_default_plugins;
use admission_manifest::apiserver::defaults::decoded;
use admission_manifest::apiserver::kinds::Kind;
use serde_json::{Value as Json, json};

use super::kinds::pods;
use crate::object::metadata;

/// What a scan has found in an object.
pub trait Findings {
    /// Adds what was found in one of the object's dependents, unless it says that already.
    fn merge(&mut self, dependent: Self);

    /// Whether they are worth reporting for a Pod that does not exist yet.
    fn matter_for_a_future_pod(&self) -> bool;
}

/// Which stored object something is about.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the fields are Kubernetes' own")]
pub struct Identity {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub uid: String,
}

/// The workload that manages an object.
pub(super) struct Owner {
    pub workload: Workload,
    identity: Identity,
}

/// What has been found in the dependents of one workload.
pub(super) struct Dependents<F> {
    owner: Identity,
    pub findings: F,
    pub has_pods: bool,
}

/// The dependents of each workload that is still to be listed, by its uid.
pub(super) struct Workloads<F>(BTreeMap<String, Dependents<F>>);

impl Identity {
    pub(super) fn of(kind: &Kind, object: &Json) -> Self {
        let [namespace, name, uid] =
            ["namespace", "name", "uid"].map(|key| metadata(object, key).to_owned());
        Self {
            api_version: kind.api_version(),
            kind: kind.name.clone(),
            namespace: kind.is_namespaced.then_some(namespace),
            name,
            uid,
        }
    }
}

impl Owner {
    pub fn of(kind: &Kind, object: &Json) -> Option<Self> {
        if !MADE_BY_CONTROLLERS.contains(&(&kind.group, &kind.resource)) {
            return None;
        }
        let mut references = object["metadata"]["ownerReferences"].as_array()?.iter();
        let reference = references.find(|it| it["controller"] == true)?;
        let text = |key: &str| reference[key].as_str().map(str::to_owned);
        let identity = Identity {
            api_version: text("apiVersion")?,
            kind: text("kind")?,
            namespace: Some(metadata(object, "namespace").to_owned()),
            name: text("name")?,
            uid: text("uid")?,
        };
        let workload = Workload::named(&identity.api_version, &identity.kind)?;
        Some(Self { workload, identity })
    }

    /// Whether `object` says nothing about what its owner runs now or next: an earlier ReplicaSet,
    /// a CronJob's finished Job, or an evicted Pod. A Job is still known by its finished Pods.
    pub fn keeps_as_history(&self, object: &Json, has_dependents: bool) -> bool {
        let status = &object["status"];
        let has = |condition: &str| {
            let mut conditions = items(&status["conditions"]).iter();
            conditions.any(|it| it["type"] == condition && it["status"] == "True")
        };
        match self.workload.kind {
            "CronJob" => has("Complete") || has("Failed"),
            "Job" => false,
            _ if status["phase"] == "Succeeded" || status["phase"] == "Failed" => true,
            _ => object["spec"]["replicas"] == 0 && !has_dependents,
        }
    }
}

impl<F: Findings> Workloads<F> {
    pub fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Keeps a dependent's findings for its owner.
    pub fn add(&mut self, owner: Owner, findings: F, has_pods: bool) {
        match self.0.entry(owner.identity.uid.clone()) {
            Entry::Occupied(mut known) => {
                known.get_mut().findings.merge(findings);
                known.get_mut().has_pods |= has_pods;
            }
            Entry::Vacant(place) => {
                let owner = owner.identity;
                place.insert(Dependents {
                    owner,
                    findings,
                    has_pods,
                });
            }
        }
    }

    pub fn take(&mut self, uid: &str) -> Option<Dependents<F>> {
        self.0.remove(uid)
    }

    /// One of the workloads that were not in their list.
    pub fn take_unlisted(&mut self) -> Option<(Identity, F)> {
        self.0.pop_first().map(|(_, it)| (it.owner, it.findings))
    }
}

/// The next Pod of a workload that has none now, such as a CronJob between its runs.
pub(super) fn next_pod(workload: Workload, object: &Json) -> Option<Json> {
    let template = match workload.kind {
        // One with no Pod has finished.
        "Job" => return None,
        "CronJob" => &object["spec"]["jobTemplate"]["spec"]["template"],
        _ => &object["spec"]["template"],
    };
    let name = metadata(object, "name");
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
    let mut pod = decoded(&pods(), None, Some(metadata(object, "namespace")), &pod);
    run_default_plugins(&pods(), &mut pod);
    Some(pod)
}
