//! A report on one object, in the Policy Working Group's API or in that of OpenReports.

use admission_engine::ReportedAnnotations;
use serde_json::{Value as Json, json};

use crate::client::Resource;
use crate::object::digest;
use crate::scan::{Identity, Results};

/// Each result's `source`.
pub const SOURCE: &str = "lambda-admission";
/// What a report's name has before the object's uid. Kyverno's names are the uid alone.
pub const NAME_PREFIX: &str = "lambda-admission-";
pub(crate) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The label with the kind of a report's object.
pub(crate) const KIND_LABEL: &str = "lambda-admission/kind";
const LONGEST_LABEL: usize = 63;
const RESULTS: [&str; 5] = ["pass", "fail", "warn", "error", "skip"];
/// The CRDs take no others.
const SEVERITIES: [&str; 5] = ["critical", "high", "medium", "low", "info"];

/// An API for reports. Both have the same fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReportApi {
    /// Its group.
    pub group: &'static str,
    version: &'static str,
    /// The kind for namespaced objects.
    kind: &'static str,
}

impl ReportApi {
    /// The one that is written if the cluster serves it.
    pub const OPEN_REPORTS: Self = Self {
        group: "openreports.io",
        version: "v1alpha1",
        kind: "Report",
    };
    /// The one that is written otherwise.
    pub const POLICY_REPORTS: Self = Self {
        group: "wgpolicyk8s.io",
        version: "v1alpha2",
        kind: "PolicyReport",
    };
    /// Both.
    pub const ALL: [Self; 2] = [Self::OPEN_REPORTS, Self::POLICY_REPORTS];

    /// The resource of the reports on namespaced objects, or on the others.
    pub fn resource(self, is_namespaced: bool) -> Resource {
        let kind = format!(
            "{}{}",
            if is_namespaced { "" } else { "Cluster" },
            self.kind
        );
        Resource {
            group: self.group.to_owned(),
            version: self.version.to_owned(),
            plural: kind.to_lowercase() + "s",
            kind,
            is_namespaced,
            has_status: false,
        }
    }

    /// Both of its resources.
    pub fn resources(self) -> [Resource; 2] {
        [true, false].map(|is_namespaced| self.resource(is_namespaced))
    }

    /// The report with these results. It holds no time, so that it changes only when they do.
    pub fn report(self, object: &Identity, results: Vec<Json>) -> Json {
        let count = |key| (key, results.iter().filter(|it| it["result"] == key).count());
        let reference = json!({
            "apiVersion": object.api_version,
            "kind": object.kind,
            "name": object.name,
            "uid": object.uid,
        });
        let resource = self.resource(object.namespace.is_some());
        let mut report = json!({
            "apiVersion": resource.api_version(),
            "kind": resource.kind,
            "metadata": {
                "name": name_for(object),
                "labels": {MANAGED_BY: SOURCE, KIND_LABEL: kind_label(&object.api_version, &object.kind)},
                "ownerReferences": [reference],
            },
            "scope": reference,
            "summary": Json::from_iter(RESULTS.map(count)),
            "results": results,
        });
        if let Some(namespace) = &object.namespace {
            report["metadata"]["namespace"] = namespace.as_str().into();
            report["scope"]["namespace"] = namespace.as_str().into();
        }
        report
    }
}

/// `results` as a report lists them, with what the policies' annotations say.
pub fn results(results: &Results, annotations: &ReportedAnnotations) -> Vec<Json> {
    let mut listed = Vec::new();
    for (rule, kind, message) in results.iter() {
        let annotation = |key: &str| Some(annotations.get(&rule.policy())?.get(key)?.as_str());
        let is_scored = annotation("scored") != Some("false");
        let mut result = json!({
            "source": SOURCE,
            "policy": rule.name(),
            "rule": rule.rule(),
            "result": if kind.name() == "fail" && !is_scored { "warn" } else { kind.name() },
            "scored": is_scored,
        });
        let severity = annotation("severity").map(str::to_lowercase);
        for (key, value) in [
            ("message", Some(message).filter(|it| !it.is_empty())),
            ("category", annotation("category")),
            (
                "severity",
                severity.as_deref().filter(|it| SEVERITIES.contains(it)),
            ),
        ] {
            if let Some(value) = value {
                result[key] = value.into();
            }
        }
        listed.push(result);
    }
    listed
}

pub(crate) fn name_for(object: &Identity) -> String {
    format!("{NAME_PREFIX}{}", object.uid)
}

/// As `Deployment.apps`, if that fits into a label.
pub(crate) fn kind_label(api_version: &str, kind: &str) -> String {
    let label = match api_version.split_once('/') {
        Some((group, _)) => format!("{kind}.{group}"),
        None => kind.to_owned(),
    };
    if label.len() <= LONGEST_LABEL {
        label
    } else {
        digest(&label)
    }
}

/// It differs if a stored report has to be written again.
pub(crate) fn content_digest(report: &Json) -> String {
    let owners = &report["metadata"]["ownerReferences"];
    digest(&[
        owners,
        &report["scope"],
        &report["summary"],
        &report["results"],
    ])
}
