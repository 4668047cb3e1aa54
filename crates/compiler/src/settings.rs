//! The settings and the policies, checked as a whole: what is installed, and with what.

mod layers;
mod mistakes;
mod reading;
mod reports;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use admission::Bundle;
use admission::{FailurePolicy, Mode, Reviewer, Settings, SettingsError};
use admission_engine::BackgroundRules;
pub use admission_engine::ReportedAnnotations;
use admission_image::ImageNeeds;
use admission_policy::{Modes, Phase, PolicySet, Server};
use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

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
        for phase in Phase::ALL {
            if let Some(modes) =
                file.document[webhooks::for_policies(phase).function()].get("modes")
            {
                file.modes[phase as usize] = Modes::deserialize(modes)?;
            }
        }
        Ok(file)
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
        self.check_secrets(phase)?;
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
            Some(phase) => {
                self.check_secrets(phase)?;
                let set = self.policies_in_effect(phase).clone();
                admission_engine::reviewer(phase, &self.parsed, set, lookups, self.asks_registries)?
            }
            None => (hook.build)(&self.parsed, lookups)?,
        })
    }

    /// The background rules with these settings, whose lookups go to `lookups`.
    pub fn background_rules(&self, lookups: Lookups<'_>) -> Result<BackgroundRules> {
        self.check_secrets(Phase::Background)?;
        let set = self.policies_in_effect(Phase::Background).clone();
        Ok(BackgroundRules::new(&self.parsed, set, lookups)?)
    }

    /// The Secrets under `allowSecrets`.
    pub fn allowed_secrets(&self) -> &admission::AllowedSecrets {
        self.parsed.allowed_secrets()
    }

    /// Fails if a rule of `phase` needs more than `allowSecrets` has. It then names the other
    /// phases' rules too, so that one edit of the settings is enough.
    fn check_secrets(&self, phase: Phase) -> Result<(), SettingsError> {
        self.check_secrets_of(&[phase])
            .or_else(|_| self.check_secrets_of(&Phase::ALL))
    }

    fn check_secrets_of(&self, phases: &[Phase]) -> Result<(), SettingsError> {
        let policies = (phases.iter()).flat_map(|&it| &self.policies.set(it).policies);
        admission_policy::check_secrets(policies, self.allowed_secrets())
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
            self.check_secrets(phase)?;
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
            for hook in Phase::ADMISSION.map(webhooks::for_policies) {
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
