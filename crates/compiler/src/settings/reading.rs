//! Reads the settings and their policies from files, or from what an earlier deploy stored.

use std::collections::BTreeMap;
use std::path::{self, PathBuf};

use admission::{Bundle, Settings};
use admission_manifest::{kyverno_tests, sources};
use admission_policy::Phase;
use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{SettingsFile, layers};
use crate::idle_exemptions;
use crate::policies::Policies;
use crate::webhooks::{self, Hook};

impl SettingsFile {
    /// The files' own `policies` and `more_policies` add up. With no file, the defaults apply.
    pub fn read(paths: &[PathBuf], more_policies: &[PathBuf]) -> Result<Self> {
        let (document, named) = Self::read_layers(paths)?;
        let policies = Policies::read(&[&named, more_policies].concat())?;
        let file = Self::from_value(document)?.with_policies(policies);
        for phase in Phase::ALL.into_iter().filter(|_| !file.policies.is_empty()) {
            for glob in file
                .policies
                .set(phase)
                .idle_globs(&file.modes[phase as usize])
            {
                log::warn!(
                    "{}: modes: {glob:?} matches no policy",
                    webhooks::for_policies(phase).function()
                );
            }
        }
        let mut validating = file.policies.set(Phase::Validate).clone();
        for warning in validating.add_operations(&file.extra_operations()) {
            log::warn!("{warning}");
        }
        for warning in idle_exemptions::warnings(&file.document, &file.policies) {
            log::warn!("{warning}");
        }
        Ok(file)
    }

    /// The same settings alone, for a command that is given its policies in another way.
    pub fn read_without_policies(paths: &[PathBuf]) -> Result<Settings> {
        Ok(Self::from_value(Self::read_layers(paths)?.0)?.parsed)
    }

    /// The files as one document, and the paths of the policies that they name.
    fn read_layers(paths: &[PathBuf]) -> Result<(Value, Vec<PathBuf>)> {
        let (mut document, mut named) = (Value::Null, Vec::new());
        for path in paths {
            let layer = layers::read(path)?;
            if layer.is_null() {
                // A failed export, or a shell's `>` onto the same file, leaves one like this.
                let effect = if paths.len() == 1 {
                    "the defaults apply"
                } else {
                    "it changes nothing"
                };
                log::warn!("{} is empty, so {effect}", path.display());
            }
            Self::from_value(layer.clone())
                .with_context(|| format!("bad settings in {}", path.display()))?;
            named.extend(layers::policy_paths(&layer, path));
            layers::add(&mut document, "", layer);
        }
        if paths.len() > 1 && !named.is_empty() {
            // They no longer have one folder to be relative to.
            document["policies"] = json!(
                named
                    .iter()
                    .map(path::absolute)
                    .collect::<Result<Vec<_>, _>>()?
            );
        }
        Ok((document, named))
    }

    /// The files that [`Self::read`] would read now, as far as that can be told.
    pub fn files(paths: &[PathBuf], more_policies: &[PathBuf]) -> Vec<PathBuf> {
        let named = paths
            .iter()
            .flat_map(|it| layers::policy_paths(&layers::read(it).unwrap_or_default(), it));
        let roots = Vec::from_iter(named.chain(more_policies.iter().cloned()));
        // A test in a hidden folder says which of the others are left out.
        let policies = sources(&roots).into_iter().chain(kyverno_tests(&roots));
        paths
            .iter()
            .cloned()
            .chain(policies.map(|it| it.0))
            .chain(paths.iter().filter_map(|it| layers::trusted_root_file(it)))
            .collect()
    }

    /// What [`Self::bundle`] made, in this release or an earlier one.
    pub fn from_bundle(text: &str, hook: &Hook) -> Result<Self> {
        let sources = Bundle::parse(text, hook.function())?.sources;
        let policies = sources
            .map(Policies::from_sources)
            .transpose()?
            .unwrap_or_default();
        #[derive(Deserialize)]
        struct Parts {
            settings: serde_json::Map<String, Value>,
            exemptions: Value,
        }
        let Parts {
            mut settings,
            exemptions,
        } = serde_json::from_str(text)?;
        settings.insert("exemptions".to_owned(), exemptions);
        (Self::from_value(settings.into())?.with_policies(policies)).with_scanned_of(text, hook)
    }

    /// Settings in JSON, whose `policies` are names among `files`. It reads nothing from disk.
    pub fn from_texts(json: &str, files: &BTreeMap<String, String>) -> Result<Self> {
        let settings = Self::from_value(serde_json::from_str(json)?)?;
        let mut documents = Vec::new();
        for name in settings.parsed.policy_paths() {
            let text = files
                .get(name)
                .with_context(|| format!("{name} is missing"))?;
            let read = admission_manifest::documents(text.trim_start_matches('\u{feff}'));
            documents.extend(read.with_context(|| format!("cannot read {name}"))?);
        }
        Ok(settings.with_policies(Policies::from_values(documents, "its policies")?))
    }
}
