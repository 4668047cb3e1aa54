//! The settings and the policies, checked as a whole: what is installed, and with what.

mod layers;
mod reports;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{self, PathBuf};
use std::sync::{Arc, OnceLock};

use admission::Bundle;
use admission::{FailurePolicy, Mode, Reviewer, Settings};
use admission_engine::BackgroundRules;
pub use admission_engine::ReportedAnnotations;
use admission_image::ImageNeeds;
use admission_manifest::{kyverno_tests, sources};
use admission_policy::{Modes, Phase, PolicySet, Server};
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::idle_exemptions;
use crate::placement::{self, Placement};
use crate::policies::Policies;
use crate::webhooks::{self, Hook, Lookups};

/// Settings that every webhook accepts, and the policies that go with them.
#[derive(Clone)]
pub struct SettingsFile {
    document: Value,
    parsed: Settings,
    policies: Policies,
    /// See [`Self::asking_registries`].
    asks_registries: bool,
    /// By the name of each function.
    mode_of: BTreeMap<&'static str, Mode>,
    /// The `modes` of each phase.
    modes: [Modes; 3],
    /// See [`Self::policies_in_effect`].
    in_effect: [OnceLock<PolicySet>; 3],
    /// See [`Self::scanned`].
    scanned: Option<Arc<Self>>,
}

impl SettingsFile {
    /// The files' own `policies` and `more_policies` add up. With no file, the defaults apply.
    pub fn read(paths: &[PathBuf], more_policies: &[PathBuf]) -> Result<Self> {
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
        let policies = Policies::read(&[&named, more_policies].concat())?;
        let file = Self::from_value(document)?.with_policies(policies);
        for phase in Phase::WITH_BACKGROUND
            .into_iter()
            .filter(|_| !file.policies.is_empty())
        {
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

    /// With no policies, whatever the document names.
    pub fn from_value(document: Value) -> Result<Self> {
        let document = if document.is_null() {
            json!({})
        } else {
            document
        };
        let parsed = Settings::from_value(document.clone(), &webhooks::functions())?;
        let mut file = Self {
            document,
            parsed,
            policies: Policies::default(),
            asks_registries: true,
            mode_of: BTreeMap::new(),
            modes: Default::default(),
            in_effect: Default::default(),
            scanned: None,
        };
        for hook in webhooks::ALL {
            file.mode_of
                .insert(hook.function(), file.reviewer(hook)?.mode());
        }
        for phase in Phase::WITH_BACKGROUND {
            if let Some(modes) =
                file.document[webhooks::for_policies(phase).function()].get("modes")
            {
                file.modes[phase as usize] = Modes::deserialize(modes)?;
            }
        }
        Ok(file)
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

    /// The same settings, with these policies.
    pub fn with_policies(self, policies: Policies) -> Self {
        let in_effect = Default::default();
        Self {
            policies,
            in_effect,
            ..self
        }
    }

    /// Without this, a rule that needs a registry is not checked.
    #[must_use]
    pub fn asking_registries(self, asks_registries: bool) -> Self {
        Self {
            asks_registries,
            ..self
        }
    }

    /// The settings as they were written, with their layers merged.
    pub fn document(&self) -> &Value {
        &self.document
    }

    /// The policies that go with the settings.
    pub fn policies(&self) -> &Policies {
        &self.policies
    }

    /// The policies, with the actions that `modes` gives them.
    pub fn policies_in_effect(&self, phase: Phase) -> &PolicySet {
        self.in_effect[phase as usize].get_or_init(|| {
            let mut set = self.policies.set(phase).clone();
            set.set_modes(&self.modes[phase as usize]);
            set.add_operations(&self.extra_operations());
            admission_engine::assign_entries(&mut set, phase);
            set
        })
    }

    fn extra_operations(&self) -> Vec<&str> {
        let section = &self.document[webhooks::for_policies(Phase::Validate).function()];
        let listed = section["extraOperations"].as_array().into_iter().flatten();
        listed.filter_map(Value::as_str).collect()
    }

    /// What the rules of a policies' function may ask of registries and of KMS.
    pub fn image_needs(&self, hook: &Hook) -> ImageNeeds {
        let mut needs = ImageNeeds::default();
        let own = webhooks::phase_of(hook);
        let scanned = (own == Some(Phase::Background) && self.reports()).then_some(Phase::Validate);
        for rule in own
            .into_iter()
            .chain(scanned)
            .flat_map(|it| self.policies.set(it).rules())
        {
            needs.extend(rule.program.loaded().image_needs());
        }
        needs
    }

    /// Whether the settings leave this webhook on.
    pub fn is_enabled(&self, hook: &Hook) -> bool {
        let in_its_section = self.parsed.installation(hook.function()).0;
        in_its_section.unwrap_or(hook.takes_policies || self.parsed.builtins())
    }

    /// The `failurePolicy` in its section.
    pub fn failure_policy(&self, hook: &Hook) -> Option<FailurePolicy> {
        self.parsed.installation(hook.function()).1
    }

    /// Why a webhook is not installed, if it is not.
    pub fn why_not_installed(&self, hook: &Hook) -> Option<&'static str> {
        match (
            self.is_enabled(hook),
            webhooks::phase_of(hook).is_some_and(|it| !self.has_work(it)),
        ) {
            (false, _) if self.parsed.installation(hook.function()).0.is_none() => {
                Some("is left out by `builtins: false` in the settings")
            }
            (false, _) => Some("has `enabled: false` in the settings"),
            (true, true) => Some("has no policies: pass --policies"),
            (true, false) => None,
        }
    }

    /// The installed webhooks, or else those that are `named`, which must be among them.
    pub fn installed(&self, named: &[&'static Hook]) -> Result<Vec<&'static Hook>> {
        for hook in named {
            let why_not = self.why_not_installed(hook);
            ensure!(
                why_not.is_none(),
                "{} {}",
                hook.function(),
                why_not.unwrap_or_default()
            );
        }
        let chosen = webhooks::chosen(named).into_iter();
        Ok(chosen
            .filter(|hook| self.why_not_installed(hook).is_none())
            .collect())
    }

    /// Where each policy would run.
    pub fn place(&self, phase: Phase, server: &Server) -> Result<Placement> {
        let hook = webhooks::for_policies(phase);
        let input = placement::Input {
            set: self.policies_in_effect(phase),
            sources: self.policies.documents(phase),
            settings: &self.parsed,
            spec: &hook.spec,
            ceiling: self.mode(hook),
            failure_policy: self.failure_policy(hook),
        };
        placement::place(&input, server)
    }

    /// The function as it is to be registered, if there is anything left for it.
    pub fn reviewer_for(&self, phase: Phase, placement: &Placement) -> Result<Option<Reviewer>> {
        let set = placement.function.clone();
        let build = || admission_engine::reviewer(phase, &self.parsed, set, Lookups::None, false);
        Ok(placement.needs_function().then(build).transpose()?)
    }

    /// The webhook with these settings, in an empty cluster.
    pub fn reviewer(&self, hook: &Hook) -> Result<Reviewer> {
        self.reviewer_with(hook, Lookups::None)
    }

    /// The webhook with these settings, whose lookups go to `lookups`.
    pub fn reviewer_with(&self, hook: &Hook, lookups: Lookups<'_>) -> Result<Reviewer> {
        Ok(match webhooks::phase_of(hook) {
            Some(Phase::Background) => {
                admission_background::webhook(&self.background_rules(lookups)?, None)?
            }
            Some(phase) => admission_engine::reviewer(
                phase,
                &self.parsed,
                self.policies_in_effect(phase).clone(),
                lookups,
                self.asks_registries,
            )?,
            None => (hook.build)(&self.parsed, lookups)?,
        })
    }

    /// The background rules with these settings, whose lookups go to `lookups`.
    pub fn background_rules(&self, lookups: Lookups<'_>) -> Result<BackgroundRules> {
        let set = self.policies_in_effect(Phase::Background).clone();
        Ok(BackgroundRules::new(&self.parsed, set, lookups)?)
    }

    /// The Secrets under `allowSecrets`.
    pub fn allowed_secrets(&self) -> &admission::AllowedSecrets {
        self.parsed.allowed_secrets()
    }

    /// One function's `ADMISSION_SETTINGS`.
    pub fn slice(&self, hook: &Hook) -> Value {
        self.parsed.slice(&hook.spec)
    }

    /// Its own, or else the general one.
    pub fn mode(&self, hook: &Hook) -> Mode {
        self.mode_of[hook.function()]
    }

    /// One function's bundle. It depends on neither the files' names nor their order.
    pub fn bundle(&self, hook: &Hook) -> Result<String> {
        if let Some(phase) = webhooks::phase_of(hook) {
            (self.policies.set(phase)).check_secrets(self.parsed.allowed_secrets())?;
        }
        let policies = match webhooks::phase_of(hook) {
            Some(phase) => Some((
                admission_engine::compiled(
                    self.policies_in_effect(phase).clone(),
                    self.scan_rules(phase)?.as_ref(),
                )?,
                self.policies.sources(phase)?,
            )),
            None => None,
        };
        Ok(Bundle::write(&self.parsed, &hook.spec, policies)?)
    }

    /// The same settings with every mode at `deny`.
    pub fn enforcing(&self) -> Result<Self> {
        self.edited(|document| {
            for function in webhooks::functions() {
                if let Some(section) = document.get_mut(function).and_then(Value::as_object_mut) {
                    section.remove("mode");
                }
            }
            for hook in Phase::ALL.map(webhooks::for_policies) {
                document[hook.function()]["modes"] = json!({"*": "deny"});
            }
            if let Some(exemptions) = document.get_mut("exemptions").and_then(Value::as_array_mut) {
                exemptions.retain(|exemption| exemption["mode"] != "warn");
            }
            document["mode"] = "deny".into();
        })
    }

    /// The same settings, with only `these` of a phase's rules denying or patching.
    pub fn muting_all_but(&self, phase: Phase, these: &BTreeSet<String>) -> Result<Self> {
        let names = self.policies.set(phase).rules().map(|it| &it.name);
        let function = webhooks::for_policies(phase).function();
        self.edited(|document| {
            for name in names.filter(|it| !these.contains(&it.to_string())) {
                let most_specific = format!("{}/{}", name.policy(), name.rule());
                document[function]["modes"][most_specific] = "audit".into();
            }
        })
    }

    fn edited(&self, edit: impl FnOnce(&mut Value)) -> Result<Self> {
        let mut document = self.document.clone();
        edit(&mut document);
        let edited = Self::from_value(document)?.with_policies(self.policies.clone());
        Ok(edited.asking_registries(self.asks_registries))
    }
}

/// The JSON Schema of the settings.
pub fn schema() -> Value {
    Settings::schema(webhooks::ALL.iter().map(|hook| (hook.schema)()))
}

#[cfg(test)]
mod tests {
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
        assert_eq!(
            error.root_cause().to_string(),
            "line 3: the key \"exemptions\" is given twice"
        );
    }

    #[test]
    fn rejects_a_mistake_in_any_section() {
        let error = read("neoset-validate: {maxReplica: 1}").unwrap_err();
        assert!(
            error
                .root_cause()
                .to_string()
                .starts_with("neoset-validate.maxReplica: unknown field")
        );
    }
}
