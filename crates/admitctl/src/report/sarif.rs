//! SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::json::Array;
use super::{Entry, Problem, Totals, Writer};
use crate::terminal::{printable, to_json};

const OPENING: &str = r#"{"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
"version": "2.1.0", "runs": [{"results": "#;

#[derive(Default)]
pub struct Sarif {
    results: Array,
    rules: BTreeSet<String>,
}

impl Sarif {
    fn result(
        &mut self,
        entry: &Entry,
        line: Option<usize>,
        rule: &str,
        level: &str,
        text: &str,
    ) -> Result<()> {
        self.rules.insert(rule.to_owned());
        let mut location = physical(entry.file.as_deref(), line);
        location["logicalLocations"] =
            json!([{"fullyQualifiedName": entry.to_string(), "kind": "resource"}]);
        let message = message(&format!("{entry}: {text}"));
        self.results.push(
            OPENING,
            &json!({"ruleId": rule, "level": level, "message": message, "locations": [location]}),
        )
    }
}

impl Writer for Sarif {
    fn entry(&mut self, entry: &Entry) -> Result<()> {
        for finding in &entry.findings {
            let level = if finding.denies { "error" } else { "warning" };
            self.result(
                entry,
                finding.line,
                &finding.rule,
                level,
                &finding.to_string(),
            )?;
        }
        for warning in entry.other_warnings() {
            self.result(entry, entry.line, "warning", "warning", warning)?;
        }
        for change in &entry.changes {
            self.result(
                entry,
                entry.line,
                "would-change",
                "note",
                &change.to_string(),
            )?;
        }
        if entry.allowed.is_none() {
            self.result(
                entry,
                entry.line,
                "not-checked",
                "note",
                &entry.messages.join("; "),
            )?;
        }
        Ok(())
    }

    fn finish(&mut self, problems: &[Problem], _: &Totals) -> Result<()> {
        let rules: Vec<_> = self.rules.iter().map(|id| json!({"id": id})).collect();
        let version = env!("CARGO_PKG_VERSION");
        let tool = json!({"driver": {"name": "admitctl", "version": version, "rules": rules}});
        let notifications: Vec<_> = (problems.iter())
            .map(|problem| {
                let location = physical(problem.file.as_deref(), problem.line);
                let message = message(&problem.message);
                json!({"level": "error", "message": message, "locations": [location]})
            })
            .collect();
        let invocation = json!({
            "executionSuccessful": problems.is_empty(),
            "toolExecutionNotifications": notifications,
        });
        let (tool, invocation) = (to_json(&tool)?, to_json(&invocation)?);
        self.results.close(
            OPENING,
            &format!(",\n\"tool\": {tool},\n\"invocations\": [{invocation}]}}]}}"),
        )
    }
}

fn physical(file: Option<&str>, line: Option<usize>) -> Value {
    let Some(file) = file else { return json!({}) };
    let mut location = json!({"artifactLocation": {"uri": uri_of(file)}});
    if let Some(line) = line {
        location["region"] = json!({"startLine": line});
    }
    json!({"physicalLocation": location})
}

/// Viewers read `{0}` as a placeholder, and `[text](target)` as a link. Brackets elsewhere, as in a
/// field's path, are text.
fn message(text: &str) -> Value {
    let text = printable(text).replace('{', "{{").replace('}', "}}");
    json!({"text": text.replace("](", "] (")})
}

fn uri_of(file: &str) -> String {
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    file.trim_start_matches("./")
        .bytes()
        .fold(scheme.to_owned(), |mut uri, byte| {
            if byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte) {
                uri.push(byte.into());
            } else {
                uri += &format!("%{byte:02X}");
            }
            uri
        })
}
