//! Kubernetes' own workloads, and the controllers that make their Pods, ReplicaSets and Jobs.
//!
//! Anyone can write an owner reference, so one counts only in a request by that owner's controller.

use std::borrow::Cow;

use crate::{Field, Request};

/// The user of every controller, where kube-controller-manager does not use service accounts.
pub const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";
/// The user that removes the finalizers and owner references of a cascading deletion.
pub const GARBAGE_COLLECTOR: &str = "system:serviceaccount:kube-system:generic-garbage-collector";
/// The user that makes and scales a Deployment's ReplicaSets.
pub const DEPLOYMENT_CONTROLLER: &str = "system:serviceaccount:kube-system:deployment-controller";
/// The label whose value ends the name of a Deployment's ReplicaSet. Its Pods have it too.
pub const POD_TEMPLATE_HASH: &str = "pod-template-hash";
/// A CronJob's Job has the CronJob's name, a dash, and the scheduled minute in this many digits.
pub const SCHEDULED_MINUTE_DIGITS: usize = 8;

/// The groups and resources of what an exempt workload's exemption covers too.
pub const MADE_BY_CONTROLLERS: [(&str, &str); 3] =
    [("", "pods"), ("apps", "replicasets"), ("batch", "jobs")];

/// A kind of object that makes Pods, by itself or through another workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workload {
    /// Its `apiVersion`.
    pub api_version: &'static str,
    /// Its `kind`.
    pub kind: &'static str,
    /// The user name of its controller's service account.
    pub controller: &'static str,
}

/// Each comes before the kinds that can own it.
pub const WORKLOADS: [Workload; 7] = [
    Workload {
        api_version: "apps/v1",
        kind: "ReplicaSet",
        controller: "system:serviceaccount:kube-system:replicaset-controller",
    },
    Workload {
        api_version: "batch/v1",
        kind: "Job",
        controller: "system:serviceaccount:kube-system:job-controller",
    },
    Workload {
        api_version: "apps/v1",
        kind: "Deployment",
        controller: DEPLOYMENT_CONTROLLER,
    },
    Workload {
        api_version: "apps/v1",
        kind: "StatefulSet",
        controller: "system:serviceaccount:kube-system:statefulset-controller",
    },
    Workload {
        api_version: "apps/v1",
        kind: "DaemonSet",
        controller: "system:serviceaccount:kube-system:daemon-set-controller",
    },
    Workload {
        api_version: "batch/v1",
        kind: "CronJob",
        controller: "system:serviceaccount:kube-system:cronjob-controller",
    },
    Workload {
        api_version: "v1",
        kind: "ReplicationController",
        controller: "system:serviceaccount:kube-system:replication-controller",
    },
];

impl Workload {
    /// The workload of this `apiVersion` and `kind`, if they are one's.
    pub fn named(api_version: &str, kind: &str) -> Option<Self> {
        WORKLOADS
            .into_iter()
            .find(|it| it.api_version == api_version && it.kind == kind)
    }
}

/// The kind and name of each workload on whose behalf a controller makes this request: the object's
/// owner, and the Deployment or CronJob that the owner is named after.
pub(crate) fn owners(request: &Request<'_>) -> Vec<(&'static str, String)> {
    let user = request.user();
    let is_controller_of =
        |workload: &Workload| user == workload.controller || user == CONTROLLER_MANAGER;
    let is_made_by_controllers = || {
        let mut resources = MADE_BY_CONTROLLERS.into_iter();
        resources.any(|(group, resource)| request.is_for_resource(group, resource))
    };
    if !(WORKLOADS.iter().any(is_controller_of) && is_made_by_controllers()) {
        return Vec::new();
    }
    let object = request.member("object").or(request.member("oldObject"));
    let metadata = Field::root(object).get("metadata");
    let references = metadata.get("ownerReferences").items();
    let mut owners = Vec::new();
    for reference in references.into_iter().flatten() {
        let [api_version, kind, name] =
            ["apiVersion", "kind", "name"].map(|key| text(&reference.get(key)));
        let is_managing = matches!(reference.get("controller").boolean(), Ok(Some(true)));
        let workload = Workload::named(&api_version, &kind).filter(is_controller_of);
        let Some(Workload { kind, .. }) = workload.filter(|_| is_managing) else {
            continue;
        };
        let hash = text(&metadata.get("labels").get(POD_TEMPLATE_HASH));
        let is_minute = |it: &str| {
            it.len() == SCHEDULED_MINUTE_DIGITS && it.bytes().all(|it| it.is_ascii_digit())
        };
        owners.push((kind, name.to_string()));
        owners.extend(match (kind, name.rsplit_once('-')) {
            ("ReplicaSet", Some((start, end))) if end == hash => {
                Some(("Deployment", start.to_owned()))
            }
            ("Job", Some((start, end))) if is_minute(end) => Some(("CronJob", start.to_owned())),
            _ => None,
        });
    }
    owners
}

fn text<'a>(field: &Field<'a>) -> Cow<'a, str> {
    field.string().ok().flatten().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn owners_of_pod(user: &str, [api_version, kind, name]: [&str; 3]) -> Vec<String> {
        let reference =
            json!({"apiVersion": api_version, "kind": kind, "name": name, "controller": true});
        let metadata =
            json!({"labels": {POD_TEMPLATE_HASH: "5d9c7"}, "ownerReferences": [reference]});
        let request = json!({"uid": "1", "resource": {"resource": "pods"}, "userInfo": {"username": user}, "object": {"metadata": metadata}});
        let review =
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
                .to_string();
        let found = owners(&Request::parse(&review).unwrap());
        Vec::from_iter(found.iter().map(|(kind, name)| format!("{kind} {name}")))
    }

    #[test]
    fn a_pod_belongs_to_the_workload_that_its_owner_is_named_after() {
        let check = |owner, expected: &[&str]| {
            assert_eq!(owners_of_pod(CONTROLLER_MANAGER, owner), expected);
        };
        check(
            ["apps/v1", "ReplicaSet", "web-api-5d9c7"],
            &["ReplicaSet web-api-5d9c7", "Deployment web-api"],
        );
        check(
            ["apps/v1", "ReplicaSet", "web-api"],
            &["ReplicaSet web-api"],
        );
        check(
            ["batch/v1", "Job", "backup-29983680"],
            &["Job backup-29983680", "CronJob backup"],
        );
        check(["batch/v1", "Job", "backup-2"], &["Job backup-2"]);
        check(["apps/v1", "DaemonSet", "a-5d9c7"], &["DaemonSet a-5d9c7"]);
        check(["example.com/v1", "StatefulSet", "db"], &[]);
    }

    #[test]
    fn an_owner_counts_only_in_a_request_by_its_own_controller() {
        let owner = ["apps/v1", "StatefulSet", "db"];
        let own = "system:serviceaccount:kube-system:statefulset-controller";
        assert_eq!(owners_of_pod(own, owner), ["StatefulSet db"]);
        for other in [
            "alice",
            "system:serviceaccount:shop:statefulset-controller",
            DEPLOYMENT_CONTROLLER,
        ] {
            assert!(owners_of_pod(other, owner).is_empty(), "{other}");
        }
    }
}
