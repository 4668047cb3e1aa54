//! SARIF 2.1.0, for code scanning.

use std::collections::{BTreeSet, HashMap};
use std::env;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use admission::Origin;
use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::json::Array;
use super::{Entry, Finding, Problem, Totals, Writer};
use crate::terminal::{printable, to_json};

const OPENING: &str = r#"{"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
"version": "2.1.0", "runs": [{"results": "#;

#[derive(Default)]
pub struct Sarif {
    results: Array,
    rules: BTreeSet<String>,
}

impl Writer for Sarif {
    fn entry(&mut self, entry: &Entry) -> Result<()> {
        let mut seen = HashMap::<String, usize>::new();
        let mut add = |rule: &str, level: &str, text: &dyn Display, finding: Option<&Finding>| {
            self.rules.insert(rule.to_owned());
            let line = finding.and_then(|it| it.line).or(entry.line);
            let mut location = physical(entry.file.as_deref(), line);
            let object = entry.to_string();

            // It has no line and no message, so that an edit nearby does not open a new alert.
            let file = &location["physicalLocation"]["artifactLocation"];
            let full_name = finding.map_or(rule, Finding::full_name);
            let identity = json!([file, object, full_name, finding.map(|it| &it.field)]);
            let digest = hex::encode(&Sha256::digest(identity.to_string())[..16]);
            let repeat = seen.entry(digest.clone()).or_default();
            *repeat += 1;

            location["logicalLocations"] =
                json!([{"fullyQualifiedName": object, "kind": "resource"}]);
            let mut result = json!({
                "ruleId": rule,
                "level": level,
                "message": message(&format!("{object}: {text}")),
                "locations": [location],
                "partialFingerprints": {"admitctl/v1": format!("{digest}:{repeat}")},
            });
            if let Some(Origin { file, line }) =
                finding.and_then(|it| Some(&it.policy.as_ref()?.origin))
            {
                result["relatedLocations"] = json!([physical(Some(file), Some(*line))]);
            }
            self.results.push(OPENING, &result)
        };
        for finding in &entry.findings {
            let level = if finding.denies { "error" } else { "warning" };
            add(&finding.rule, level, finding, Some(finding))?;
        }
        for warning in entry.other_warnings() {
            add("warning", "warning", warning, None)?;
        }
        for change in &entry.changes {
            add("would-change", "note", change, None)?;
        }
        if entry.allowed.is_none() {
            add("not-checked", "note", &entry.messages.join("; "), None)?;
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
        let closing = format!(",\n\"tool\": {tool},\n\"invocations\": [{invocation}]}}]}}");
        self.results.close(OPENING, &closing)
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

/// Code scanning finds a file by its path from the repository's root. With no repository, the
/// working folder stands for one.
fn from_root(file: &Path) -> Option<PathBuf> {
    let real = file.canonicalize().ok()?;
    let repository = real.ancestors().find(|folder| folder.join(".git").exists());
    let root = repository
        .map(Path::to_owned)
        .or_else(|| env::current_dir().ok())?;
    Some(real.strip_prefix(root).unwrap_or(&real).to_owned())
}

fn uri_of(file: &str) -> String {
    let path = from_root(file.as_ref()).unwrap_or_else(|| file.into());
    let file = path.to_string_lossy();
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let path: String = file.trim_start_matches("./").bytes().map(encode).collect();
    format!("{scheme}{path}")
}
