//! Reads the settings and their policies from files, or from what an earlier deploy stored.

use std::collections::BTreeMap;
use std::path::PathBuf;

use admission::{Bundle, Settings};
use admission_manifest::{kyverno_tests, sources};
use admission_policy::Phase;
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::SettingsFile;
use super::layers::{self, Layers};
use crate::idle_exemptions;
use crate::policies::Policies;
use crate::webhooks::{self, Hook};

impl SettingsFile {
    /// The files' own `policies` and `more_policies` add up. With no file, the defaults apply.
    /// The error has every problem of the settings and of the policies.
    pub fn read(paths: &[PathBuf], more_policies: &[PathBuf]) -> Result<Self> {
        let Layers {
            document,
            policy_paths,
            mut problems,
            lost_secrets,
        } = Layers::read(paths)?;
        let policies = Policies::read(&[&policy_paths, more_policies].concat(), &mut problems);
        let file = Self::from_value(document)?.with_policies(policies);
        if !problems.is_empty() {
            // Alone, this stops only the commands that run or deploy the rules.
            let secrets = file.check_secrets_of(&Phase::ALL).err();
            problems.extend(secrets.filter(|_| !lost_secrets).map(|it| it.to_string()));
            bail!(problems.join("\n"));
        }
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
        let layers = Layers::read(paths)?;
        ensure!(layers.problems.is_empty(), layers.problems.join("\n"));
        Ok(Self::from_value(layers.document)?.parsed)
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Result<Value> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, text)?;
        Ok(SettingsFile::read(&[file.path().into()], &[])?.document)
    }

    #[test]
    fn reads_off_as_what_its_key_takes() {
        let text = "neoset-validate: {scaleDown: off}\nnodemaintenance-validate: {claims: off}";
        assert_eq!(
            read(text).unwrap(),
            json!({
                "neoset-validate": {"scaleDown": "off"},
                "nodemaintenance-validate": {"claims": false},
            })
        );
    }

    #[test]
    fn rejects_a_key_that_would_hide_an_earlier_one() {
        let error = read("exemptions: []\nmode: warn\nexemptions: []").unwrap_err();
        let expected = ": line 3: the key \"exemptions\" is given twice";
        assert!(error.to_string().ends_with(expected), "{error}");
    }
}
