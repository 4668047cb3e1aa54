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

#[cfg(test)]
mod tests {
    use admission::{
        Cause, Decision, Mode, Outcome, PolicyDetails, RuleName, RuleResult, Violation,
    };

    use super::*;
    use crate::scan::Findings;

    /// Those of one rule that fails with these messages, or with none, passes.
    fn of_one_rule(messages: &[&str]) -> Results {
        let rule = RuleName::of_policy("ClusterPolicy", "", "labels").with_rule("team");
        let cause = Cause::Validation(0);
        let details = PolicyDetails {
            cause,
            ..PolicyDetails::default()
        };
        let fail = |it: &&str| {
            Outcome::Fail(Violation::of_policy(
                &rule,
                (*it).to_owned(),
                details.clone(),
            ))
        };
        let outcomes = [Outcome::Pass].into_iter().chain(messages.iter().map(fail));
        let mut decision = Decision::default();
        decision
            .results
            .extend(outcomes.map(|it| RuleResult::new(rule.clone(), it, Mode::Audit)));
        Results::of(&decision)
    }

    #[test]
    fn a_rule_has_one_result_and_that_is_its_worst_in_any_dependent() {
        let mut workload = of_one_rule(&[]);
        workload.merge(of_one_rule(&["one", "two", "one"]));
        workload.merge(of_one_rule(&["of a later Pod"]));
        workload.merge(of_one_rule(&[]));
        let expected = json!({
            "source": SOURCE, "policy": "labels", "rule": "team",
            "result": "fail", "message": "one; two", "scored": true,
        });
        assert_eq!(results(&workload, &ReportedAnnotations::new()), [expected]);
    }

    #[test]
    fn an_unscored_policy_warns_and_a_severity_that_the_crd_refuses_is_left_out() {
        let annotations = json!({"labels": {"scored": "false", "severity": "urgent"}});
        let annotations = serde_json::from_value(annotations).unwrap();
        let listed = results(&of_one_rule(&["no"]), &annotations);
        assert_eq!(
            (&listed[0]["result"], listed[0].get("severity")),
            (&json!("warn"), None)
        );
    }

    #[test]
    fn any_kind_fits_into_a_label() {
        assert_eq!(kind_label("apps/v1", "Deployment"), "Deployment.apps");
        let long = kind_label(&format!("{}.example.com/v1", "a".repeat(60)), "Widget");
        assert!(admission::is_dns_label(&long), "{long}");
    }
}
