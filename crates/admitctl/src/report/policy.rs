//! The Kubernetes Policy Working Group's reports: one per object, and deleted with it.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Entry, Writer};
use crate::terminal;

const SOURCE: &str = "lambda-admission";

pub struct PolicyReports;

impl Writer for PolicyReports {
    fn entry(&mut self, entry: &Entry) -> Result<()> {
        let results = results(entry);
        let count = |key| (key, results.iter().filter(|it| it["result"] == key).count());
        let summary = Value::from_iter(["pass", "fail", "warn", "error", "skip"].map(count));
        let object = json!({
            "apiVersion": entry.api_version,
            "kind": entry.kind,
            "name": entry.name,
            "uid": entry.uid,
        });
        let mut report = json!({
            "apiVersion": "wgpolicyk8s.io/v1alpha2",
            "kind": "ClusterPolicyReport",
            "metadata": {
                "name": format!("{SOURCE}-{}", entry.uid.as_deref().unwrap_or(&entry.name)),
                "labels": {"app.kubernetes.io/managed-by": SOURCE},
                "ownerReferences": [object],
            },
            "scope": object,
            "summary": summary,
            "results": results,
        });
        if let Some(namespace) = &entry.namespace {
            report["kind"] = "PolicyReport".into();
            report["metadata"]["namespace"] = namespace.as_str().into();
            report["scope"]["namespace"] = namespace.as_str().into();
        }
        terminal::print_yaml(&report)
    }
}

fn results(entry: &Entry) -> Vec<Value> {
    let policy = entry.kind.to_lowercase();
    let mut results = Vec::new();
    if entry.findings.is_empty() || entry.allowed.is_none() {
        let (result, message) = match (entry.allowed, &entry.exemption) {
            (None, _) => ("error", entry.messages.join("; ")),
            (_, Some(reason)) => ("skip", reason.clone()),
            _ => ("pass", "breaks no rule".to_owned()),
        };
        results.push(
            json!({"source": SOURCE, "policy": policy, "result": result, "message": message}),
        );
    }
    let findings = (entry.findings.iter()).map(|finding| {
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
