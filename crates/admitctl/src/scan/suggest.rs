//! Exemptions for today's violations, and for no others.

use std::collections::{BTreeMap, BTreeSet};

use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks;
use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::report::Entry;
use crate::terminal;

/// The names of the objects that have each breach.
#[derive(Default)]
pub struct Violators(BTreeMap<Breach, BTreeSet<String>>);

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Breach {
    webhooks: [&'static str; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    kinds: Option<[String; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespaces: Option<[String; 1]>,
    rules: BTreeSet<String>,
}

impl Violators {
    pub fn add(&mut self, entry: &Entry) {
        // What a lookup finds wrong is mended by deleting the object.
        for hook in webhooks::ALL.iter().filter(|hook| !hook.needs_cluster()) {
            let denials = entry
                .findings
                .iter()
                .filter(|it| it.denies && it.webhook == Some(hook.function()));
            let breach = Breach {
                webhooks: [hook.function()],
                kinds: hook.takes_policies.then(|| [entry.kind.clone()]),
                namespaces: entry.namespace.clone().map(|it| [it]),
                rules: denials.map(|finding| finding.rule.clone()).collect(),
            };
            if !breach.rules.is_empty() {
                self.0.entry(breach).or_default().insert(entry.name.clone());
            }
        }
    }
}

/// `current`, with the exemptions added.
pub fn settings(current: &SettingsFile, violators: Violators) -> Result<Value> {
    let mut document = current.document().clone();
    let mut exemptions = document["exemptions"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    for (breach, names) in violators.0 {
        let (globs, names): (Vec<_>, Vec<_>) = names
            .into_iter()
            .partition(|name| name.contains(['*', '?']));
        for name in globs {
            terminal::warn(format_args!(
                "{name:?} is not exempted: as a glob, it would cover other objects too"
            ));
        }
        let mut exemption = json!(breach);
        exemption["reason"] = "predates the rules".into();
        exemption["names"] = json!(names);
        exemptions.extend((!names.is_empty()).then_some(exemption));
    }
    document["exemptions"] = exemptions.into();
    Ok(SettingsFile::from_value(document)?.document().clone())
}
