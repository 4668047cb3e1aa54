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
        // What a lookup finds wrong is fixed by deleting the object.
        for hook in webhooks::ALL.iter().filter(|hook| !hook.needs_cluster()) {
            let webhook = Some(hook.function());
            let denials = entry.denials().filter(|it| it.webhook == webhook);
            let breach = Breach {
                webhooks: [hook.function()],
                kinds: hook.takes_policies.then(|| [entry.kind.clone()]),
                namespaces: entry.namespace.clone().map(|it| [it]),
                rules: denials
                    .map(|finding| finding.full_name().to_owned())
                    .collect(),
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
    let written = document["exemptions"].as_array();
    let mut exemptions = written.cloned().unwrap_or_default();
    for (breach, mut names) in violators.0 {
        for name in names.extract_if(.., |it| it.contains(['*', '?'])) {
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
