//! The Kubernetes Policy Working Group's reports: one per object, and deleted with it.

use admission_background::report::{self, ReportApi, SOURCE};
use admission_background::scan::Identity;
use admission_compiler::settings::ReportedAnnotations;
use admission_compiler::webhooks::{self, Phase};
use anyhow::Result;
use serde_json::{Value, json};

use super::{Entry, Writer};
use crate::terminal;

pub struct PolicyReports(pub ReportedAnnotations);

impl Writer for PolicyReports {
    fn entry(&mut self, entry: &Entry) -> Result<()> {
        let object = Identity {
            api_version: entry.api_version.clone(),
            kind: entry.kind.clone(),
            namespace: entry.namespace.clone(),
            name: entry.name.clone(),
            uid: entry.uid.clone().unwrap_or_default(),
        };
        let results = [
            report::results(&entry.results, &self.0),
            other_results(entry),
        ]
        .concat();
        terminal::print_yaml(&ReportApi::POLICY_REPORTS.report(&object, results))
    }
}

/// Those of the built-in webhooks and of mutations, which a scheduled scan does not run.
fn other_results(entry: &Entry) -> Vec<Value> {
    let policy = entry.kind.to_lowercase();
    let mut results = Vec::new();
    if entry.results.is_empty() && (entry.findings.is_empty() || entry.allowed.is_none()) {
        let (result, message) = match (entry.allowed, &entry.exemption) {
            (None, _) => ("error", entry.messages.join("; ")),
            (_, Some(reason)) => ("skip", reason.clone()),
            _ => ("pass", "breaks no rule".to_owned()),
        };
        results.push(
            json!({"source": SOURCE, "policy": policy, "result": result, "message": message}),
        );
    }
    let validator = Some(webhooks::for_policies(Phase::Validate).function());
    let findings = entry.findings.iter().filter(|it| it.webhook != validator);
    let findings = findings.map(|finding| {
        json!({
            "source": SOURCE,
            "policy": if finding.policy.is_some() { &finding.rule } else { &policy },
            "rule": finding.policy.as_ref().map_or(&finding.rule, |it| &it.rule),
            "result": if finding.denies { "fail" } else { "warn" },
            "message": finding.message,
            "properties": {
                "webhook": finding.webhook,
                "field": finding.field,
                "fix": finding.fix,
            },
        })
    });
    let changes = entry.changes.iter().map(|change| {
        json!({
            "source": SOURCE,
            "policy": policy,
            "rule": "would-change",
            "result": "warn",
            "message": change.to_string(),
            "properties": {
                "webhook": change.webhook,
                "field": change.field,
                "value": change.value.to_string(),
            },
        })
    });
    results.into_iter().chain(findings).chain(changes).collect()
}
