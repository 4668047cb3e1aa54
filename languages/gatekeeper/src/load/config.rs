//! The Config and the SyncSets: which namespaces are left out, and which kinds are synced.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{CONFIG, Loader, SYNCSET};
use crate::matching::{Exclusions, Glob};

#[derive(Default)]
pub struct Config {
    pub for_constraints: Exclusions,
    pub for_mutators: Exclusions,
    pub not_synced: Vec<Glob>,
    pub synced: BTreeSet<GroupVersionKind>,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct GroupVersionKind {
    pub group: String,
    pub version: String,
    pub kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    r#match: Vec<Entry>,
    sync: Sync,
    /// A SyncSet's.
    gvks: Vec<GroupVersionKind>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    excluded_namespaces: Vec<Glob>,
    processes: Vec<Process>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Sync {
    sync_only: Vec<GroupVersionKind>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Process {
    Audit,
    Sync,
    Webhook,
    MutationWebhook,
    #[serde(rename = "*")]
    All,
}

impl GroupVersionKind {
    pub fn api_version(&self) -> String {
        let whole = format!("{}/{}", self.group, self.version);
        whole.trim_start_matches('/').to_owned()
    }
}

impl Loader<'_> {
    pub(super) fn read_config(&mut self) -> Config {
        let mut config = Config::default();
        for document in [self.documents_of(CONFIG), self.documents_of(SYNCSET)].concat() {
            if document.kind() == "Config" && document.name() != "config" {
                let problem =
                    "Gatekeeper reads only the Config named `config`: rename or remove it";
                self.refuse(document, "metadata.name", problem);
            }
            let spec: Spec = self.read(document, "spec").unwrap_or_default();
            config
                .synced
                .extend(spec.gvks.into_iter().chain(spec.sync.sync_only));
            for (index, entry) in spec.r#match.iter().enumerate() {
                let path = format!("spec.match[{index}].excludedNamespaces");
                self.check_globs(document, &path, &entry.excluded_namespaces);
                for (process, list) in [
                    (Process::Webhook, &mut config.for_constraints.on_writes),
                    (Process::Audit, &mut config.for_constraints.in_audits),
                    (Process::MutationWebhook, &mut config.for_mutators.on_writes),
                    (Process::Sync, &mut config.not_synced),
                ] {
                    if entry
                        .processes
                        .iter()
                        .any(|it| [&process, &Process::All].contains(&it))
                    {
                        list.extend_from_slice(&entry.excluded_namespaces);
                    }
                }
            }
        }
        // An audit of a mutator shows what the next write would change.
        config.for_mutators.in_audits = config.for_mutators.on_writes.clone();
        config
    }
}
