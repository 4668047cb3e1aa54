//! What the engines' own scans found: Kyverno's reports, and the status of Gatekeeper's constraints.

use std::collections::BTreeMap;

use admission::RuleName;
use admission::unstructured::items;
use admission_background::report::{ReportApi, SOURCE};
use admission_install::cluster::Cluster;
use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use crate::engines::Engines;
use crate::json::text_at;
use crate::listing::Pages;
use crate::object::{CONSTRAINTS, Engine, Object};

/// An object's kind, namespace and name.
pub type Key = [String; 3];

/// One of an engine's results for an object.
pub struct Reported {
    /// Our name for the rule.
    pub rule: RuleName,
    /// As a PolicyReport spells it.
    pub result: String,
    pub message: String,
    /// The object's uid, if the engine gave it.
    pub uid: String,
}

/// All results, for the rules that are here too.
#[derive(Default)]
pub struct Reports {
    pub results: BTreeMap<Key, Vec<Reported>>,
    /// The constraints whose status lists every violation, with the time of their audit. Every other
    /// object that was there by then has passed.
    pub complete_audits: BTreeMap<RuleName, Timestamp>,
    /// How many results are for other rules, or were cut from a constraint's list.
    pub others: usize,
}

impl Reports {
    /// `rules` are ours.
    pub async fn read(cluster: &Cluster, engines: &Engines, rules: &[&RuleName]) -> Result<Self> {
        let mut reports = Self::default();
        for constraint in engines
            .supported
            .iter()
            .filter(|it| it.group() == CONSTRAINTS)
        {
            reports.add_status(
                constraint,
                rules.iter().copied().find(|it| constraint.has_rule(it)),
            );
        }
        let is_kyvernos = |rule: &&RuleName| {
            engines
                .supported
                .iter()
                .any(|it| it.engine() == Some(Engine::Kyverno) && it.has_rule(rule))
        };
        let of_kyverno = Vec::from_iter(rules.iter().copied().filter(is_kyvernos));
        let has_reports = |group: &str| {
            !of_kyverno.is_empty() && ReportApi::ALL.iter().any(|it| it.group == group)
        };
        for kind in engines.kinds.iter().filter(|it| has_reports(&it.group)) {
            let mut pages = Pages::new(cluster, kind);
            while let Some(page) = pages.next().await? {
                page.iter()
                    .for_each(|report| reports.add_report(report, &of_kyverno));
            }
        }
        Ok(reports)
    }

    fn add_status(&mut self, constraint: &Object, rule: Option<&RuleName>) {
        let status = &constraint.0["status"];
        let listed = items(&status["violations"]).len();
        let total = status["totalViolations"].as_u64().map(|it| it as usize);
        self.others += total.unwrap_or_default().saturating_sub(listed);
        let Some(rule) = rule else {
            self.others += listed;
            return;
        };
        for violation in items(&status["violations"]) {
            self.add(violation, rule, "fail", text_at(violation, "/message"));
        }
        if total.is_some_and(|it| it <= listed) {
            let audited = text_at(status, "/auditTimestamp")
                .parse()
                .unwrap_or(Timestamp::MAX);
            self.complete_audits.insert(rule.clone(), audited);
        }
    }

    fn add_report(&mut self, report: &Value, rules: &[&RuleName]) {
        // Other tools write reports too. Kyverno's sources are such as `kyverno` and `KyvernoValidatingPolicy`.
        let is_kyvernos = |result: &&Value| {
            let source = result["source"].as_str().or(report["source"].as_str());
            source.is_none_or(|it| it != SOURCE && it.to_lowercase().starts_with("kyverno"))
        };
        for result in items(&report["results"]).iter().filter(is_kyvernos) {
            let Some(rule) = rule_of(result, text_at(report, "/metadata/namespace"), rules) else {
                self.others += 1;
                continue;
            };
            // Before 1.11, a report was for a policy, and each result named its objects.
            let named = Vec::from_iter(items(&result["resources"]));
            for object in if named.is_empty() {
                vec![&report["scope"]]
            } else {
                named
            } {
                self.add(
                    object,
                    rule,
                    text_at(result, "/result"),
                    text_at(result, "/message"),
                );
            }
        }
    }

    fn add(&mut self, object: &Value, rule: &RuleName, result: &str, message: &str) {
        let key = ["/kind", "/namespace", "/name"].map(|it| text_at(object, it).to_owned());
        self.results.entry(key).or_default().push(Reported {
            rule: rule.clone(),
            result: result.to_owned(),
            message: message.to_owned(),
            uid: text_at(object, "/uid").to_owned(),
        });
    }
}

/// A namespaced policy is written `NAMESPACE/NAME`, or by older releases as its name alone. A CEL
/// policy's result names no rule.
fn rule_of<'r>(
    result: &Value,
    of_the_report: &str,
    rules: &[&'r RuleName],
) -> Option<&'r RuleName> {
    let (policy, written) = (text_at(result, "/policy"), text_at(result, "/rule"));
    let (namespace, name) = policy.split_once('/').unwrap_or(("", policy));
    let spellings = ["", "autogen-cronjob-", "autogen-"].map(|prefix| written.strip_prefix(prefix));
    [namespace, of_the_report]
        .into_iter()
        .find_map(|namespace| {
            let namesakes = || {
                rules
                    .iter()
                    .copied()
                    .filter(|it| (it.namespace(), it.name()) == (namespace, name))
            };
            let by_rule = |rule: &str| namesakes().find(|it| it.has_rule() && it.rule() == rule);
            (spellings.into_iter().flatten().find_map(by_rule))
                .or_else(|| namesakes().find(|it| !it.has_rule()))
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_the_rule_that_a_result_names() {
        let classic = RuleName::of_policy("ClusterPolicy", "", "labels").with_rule("team");
        let namespaced = RuleName::of_policy("Policy", "shop", "own").with_rule("team");
        let in_cel = RuleName::of_policy("ValidatingPolicy", "", "cel");
        for (policy, rule, expected) in [
            ("labels", "autogen-cronjob-team", Some(&classic)),
            ("labels", "other", None),
            ("shop/own", "autogen-team", Some(&namespaced)),
            ("own", "team", Some(&namespaced)),
            ("cel", "", Some(&in_cel)),
        ] {
            let result = json!({"policy": policy, "rule": rule});
            assert_eq!(
                rule_of(&result, "shop", &[&classic, &namespaced, &in_cel]),
                expected,
                "{result}"
            );
        }
    }
}
