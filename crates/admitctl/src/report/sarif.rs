//! SARIF 2.1.0, for code scanning.

use std::collections::{BTreeSet, HashMap};
use std::env;
use std::path::{Path, PathBuf};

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

struct Diagnostic<'a> {
    rule: &'a str,
    level: &'a str,
    text: String,
    flaw: Option<&'a Finding>,
}

impl Writer for Sarif {
    fn entry(&mut self, entry: &Entry) -> Result<()> {
        let findings = entry.findings.iter().map(|it| Diagnostic {
            rule: &it.rule,
            level: if it.denies { "error" } else { "warning" },
            text: it.to_string(),
            flaw: Some(it),
        });
        let diagnostic = |rule, level, text| Diagnostic {
            rule,
            level,
            text,
            flaw: None,
        };
        let warnings = entry
            .other_warnings()
            .map(|it| diagnostic("warning", "warning", it.clone()));
        let changes = entry
            .changes
            .iter()
            .map(|it| diagnostic("would-change", "note", it.to_string()));
        let unchecked = entry
            .allowed
            .is_none()
            .then(|| diagnostic("not-checked", "note", entry.messages.join("; ")));

        let mut seen = HashMap::<_, usize>::new();
        for Diagnostic {
            rule,
            level,
            text,
            flaw,
        } in findings.chain(warnings).chain(changes).chain(unchecked)
        {
            self.rules.insert(rule.to_owned());
            let mut location = physical(
                entry.file.as_deref(),
                flaw.and_then(|it| it.line).or(entry.line),
            );
            // It has no line and no message, so that an edit nearby does not open a new alert.
            let identity = json!([
                location["physicalLocation"]["artifactLocation"],
                entry.to_string(),
                rule,
                flaw.map(|it| &it.field)
            ]);
            let digest = hex::encode(&Sha256::digest(identity.to_string())[..16]);
            let repeat = *seen
                .entry(digest.clone())
                .and_modify(|count| *count += 1)
                .or_insert(1);
            location["logicalLocations"] =
                json!([{"fullyQualifiedName": entry.to_string(), "kind": "resource"}]);
            let mut result = json!({
                "ruleId": rule,
                "level": level,
                "message": message(&format!("{entry}: {text}")),
                "locations": [location],
                "partialFingerprints": {"admitctl/v1": format!("{digest}:{repeat}")},
            });
            if let Some(origin) = flaw.and_then(|it| it.policy.as_ref()) {
                result["relatedLocations"] =
                    json!([physical(Some(&origin.file), Some(origin.line))]);
            }
            self.results.push(OPENING, &result)?;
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
