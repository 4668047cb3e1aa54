//! `migrate export`: the engines' policies and configuration, as files that admitctl deploys.

mod settings;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Serialize;

use crate::engines::Engines;
use crate::json::{comment, to_yaml};
use crate::object::Object;
use crate::secrets::{self, ANY, Secret};
use crate::system_namespaces;

const POLICIES: &str = "policies";
const UNSUPPORTED: &str = "unsupported";
const SETTINGS: &str = "settings.yaml";

/// The files of an export, and its inventory.
#[derive(Serialize)]
pub struct Export {
    /// Each of the engines' objects.
    pub objects: Vec<Item>,
    /// The Secrets and the parts of the configuration that could not be carried over.
    pub problems: Vec<String>,
    /// What else a person should know.
    pub notes: Vec<String>,
    #[serde(skip)]
    files: BTreeMap<PathBuf, String>,
}

/// One object of the inventory.
#[derive(Serialize)]
pub struct Item {
    /// Its kind, and its name with any namespace.
    pub object: String,
    /// What became of it.
    pub state: State,
    /// Why it is not among the policies.
    pub reasons: Vec<String>,
    /// What applies it, and will fail to once the engine's CRDs are gone.
    pub owners: Vec<String>,
}

/// What became of an object.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// It is in `policies`.
    Exported,
    /// It is in `unsupported`.
    Unsupported,
    /// Its engine ignores it, so it is not written.
    Ignored,
}

impl State {
    /// As the inventory spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exported => "exported",
            Self::Unsupported => "unsupported",
            Self::Ignored => "ignored",
        }
    }
}

impl Export {
    /// `started` is when the engines began to be read.
    pub fn new(engines: &Engines, started: Timestamp) -> Result<Self> {
        ensure!(
            !engines.configurations.is_empty(),
            "the cluster has no policy of Kyverno's or of Gatekeeper's"
        );
        let mut export = Self {
            objects: Vec::new(),
            problems: engines.setting(|it| &it.problems),
            notes: engines.setting(|it| &it.notes),
            files: BTreeMap::new(),
        };
        let mut secrets = BTreeMap::<Secret, BTreeSet<String>>::new();
        for object in &engines.supported {
            export.add_file(POLICIES, object, &[])?;
            export.add_item(object, State::Exported, &[]);
            export
                .notes
                .extend(system_namespaces::notes(object, engines));
            export.problems.extend(secrets::misplaced(object, engines));
            export
                .notes
                .extend(engines.rules_of(object).filter_map(note_on_wildcards));
            for secret in secrets::needed_by(object, engines) {
                secrets
                    .entry(secret)
                    .or_default()
                    .insert(object.to_string());
            }
        }
        let warnings = engines.loaded.iter().flat_map(|it| &it.warnings);
        let warnings = BTreeSet::from_iter(warnings.map(|it| it.message.clone()));
        export.notes.extend(warnings);
        for crd in &engines.crds {
            export.add_file(POLICIES, crd, &[])?;
        }
        for (object, reasons) in &engines.unsupported {
            export.add_file(UNSUPPORTED, object, reasons)?;
            export.add_item(object, State::Unsupported, reasons);
        }
        for (object, reason) in &engines.ignored {
            export.add_item(object, State::Ignored, std::slice::from_ref(reason));
        }

        for (secret, users) in secrets
            .iter()
            .filter(|(it, _)| it.contains(&ANY.to_owned()))
        {
            export.problems.push(format!(
                "the Secrets {} are needed by {}: to grant a wildcard, uncomment it under allowSecrets in {SETTINGS}",
                secret.join("/"),
                Vec::from_iter(users.iter().cloned()).join(", ")
            ));
        }
        let text = settings::text(engines, POLICIES, &secrets, &export.problems, started)?;
        export.files.insert(SETTINGS.into(), text);
        Ok(export)
    }

    /// How many policies, Secrets and parts of the configuration could not be carried over.
    pub fn left_behind(&self) -> usize {
        self.problems.len() + self.count(State::Unsupported)
    }

    /// How many of the objects are in `state`.
    pub fn count(&self, state: State) -> usize {
        self.objects.iter().filter(|it| it.state == state).count()
    }

    /// Writes the files into `folder`, which must not have an earlier export: someone may have edited that.
    pub fn write(&self, folder: &Path) -> Result<()> {
        for path in [POLICIES, UNSUPPORTED, SETTINGS].map(|it| folder.join(it)) {
            let is_empty = fs::read_dir(&path).is_ok_and(|mut it| it.next().is_none());
            ensure!(
                is_empty || !path.exists(),
                "{} exists already: export to another folder",
                path.display()
            );
        }
        for (name, text) in &self.files {
            let path = folder.join(name);
            let write = fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| fs::write(&path, text));
            write.with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(fs::create_dir_all(folder.join(POLICIES))?)
    }

    fn add_file(&mut self, folder: &str, object: &Object, reasons: &[String]) -> Result<()> {
        let comments = String::from_iter(reasons.iter().map(|it| comment(it)));
        let path = Path::new(folder).join(object.file_name());
        self.files
            .insert(path, comments + &to_yaml(&object.manifest())?);
        Ok(())
    }

    fn add_item(&mut self, object: &Object, state: State, reasons: &[String]) {
        self.objects.push(Item {
            object: object.to_string(),
            state,
            reasons: reasons.to_vec(),
            owners: object.owners(),
        });
    }
}

/// An engine's wildcard may cover what a policy must name here.
fn note_on_wildcards(rule: &admission_policy::Rule) -> Option<String> {
    let name = &rule.name;
    let left_out = Vec::from_iter(rule.left_out_by_its_wildcard()).join(", ");
    (!left_out.is_empty()).then(|| {
        format!(
            "{name} has a wildcard, which does not cover {left_out} here: name those that it is for"
        )
    })
}

#[cfg(test)]
mod tests {
    use admission_policy::{Document, Phase, Purpose};
    use serde_json::json;

    use super::note_on_wildcards;

    fn note_for(kinds: &[&str]) -> Option<String> {
        let rule = json!({"name": "r", "match": {"resources": {"kinds": kinds}}, "validate": {"deny": {}}});
        let policy = json!({
            "apiVersion": "kyverno.io/v1",
            "kind": "ClusterPolicy",
            "metadata": {"name": "p"},
            "spec": {"rules": [rule]},
        });
        let documents = [Document::new("p.yaml", policy, |_| 0)];
        let loaded = admission_compiler::policies::load(&documents, Purpose::Enforce).unwrap();
        loaded[Phase::Validate as usize]
            .set
            .rules()
            .find_map(note_on_wildcards)
    }

    #[test]
    fn notes_what_a_wildcard_leaves_out() {
        let note = note_for(&["*"]).unwrap();
        assert!(note.contains("nodes, secrets"), "{note}");
        assert!(!note_for(&["*", "Secret"]).unwrap().contains("secrets"));
        assert_eq!(note_for(&["Pod"]), None);
        assert_eq!(note_for(&["Widget"]), None);
    }
}
