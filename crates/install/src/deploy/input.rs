//! What a deploy is given, and what it takes from the deploys before it.

use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Hook, Phase};
use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::PolicyPlan;
use crate::cluster::Cluster;
use crate::configuration::Configuration;
use crate::native::{Natives, record};

/// What a deploy was given on the command line.
pub struct Input<'a> {
    /// The webhooks that `--webhook` names. With none, the deploy is for all.
    pub named: &'a [&'static Hook],
    /// What `--settings` and `--policies` gave.
    pub given: &'a SettingsFile,
    /// Whether `--settings` was given. If not, the deployed settings stay.
    pub has_settings_file: bool,
    /// Whether the native policies are left to a GitOps tool.
    pub no_register: bool,
    /// What the cluster has of ours before the deploy.
    pub installed: Installed,
}

/// What a cluster has of ours.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Installed {
    /// No webhook configuration and no native policy.
    #[default]
    Nothing,
    /// The user's own policies, and no built-in webhook.
    OnlyPolicies,
    /// At least one built-in webhook.
    BuiltIn,
}

impl Installed {
    /// Reads the cluster, and changes nothing.
    pub async fn fetch(cluster: &Cluster) -> Result<Self> {
        let mut installed = Self::Nothing;
        for hook in webhooks::ALL {
            let is_registered = Configuration::fetch(cluster, hook).await?.is_some();
            let Some(phase) = webhooks::phase_of(hook) else {
                if is_registered {
                    return Ok(Self::BuiltIn);
                }
                continue;
            };
            if is_registered || Natives::fetch(cluster, phase).await?.policies().count() > 0 {
                installed = Self::OnlyPolicies;
            }
        }
        Ok(installed)
    }
}

impl Input<'_> {
    /// Whether the deploy includes a built-in webhook, and so needs the stack in any case.
    pub fn has_built_in(&self) -> bool {
        if self.chooses_no_webhook() && self.installed == Installed::OnlyPolicies {
            return false;
        }
        let mut hooks = webhooks::chosen(self.named).into_iter();
        hooks.any(|it| !it.takes_policies && (self.given.is_enabled(it) || !self.named.is_empty()))
    }

    /// Whether neither `--webhook` nor the settings say which built-in webhooks are wanted. Those
    /// that earlier settings left out must then stay out, and nothing else remembers them.
    pub fn chooses_no_webhook(&self) -> bool {
        self.named.is_empty() && !self.has_settings_file
    }

    /// Refuses to start a phase with the default settings while another runs with the user's own,
    /// whose mode and exemptions it would ignore. Each phase keeps only its part of the settings.
    pub async fn ensure_settings_for_new_phases(
        &self,
        cluster: &Cluster,
        plans: &[PolicyPlan<'_>],
        in_stack: impl AsyncFn(&'static Hook) -> Result<Option<Result<SettingsFile>>>,
    ) -> Result<()> {
        let is_new = |it: &&PolicyPlan<'_>| it.deployed.is_none() && !self.has_settings_file;
        let Some(new) = plans.iter().find(is_new) else {
            return Ok(());
        };
        for phase in Phase::ALL.into_iter().filter(|it| *it != new.phase) {
            let hook = webhooks::for_policies(phase);
            let mut deployed = self.recorded(&Natives::fetch(cluster, phase).await?, phase);
            if deployed.is_none() && Configuration::fetch(cluster, hook).await?.is_some() {
                deployed = in_stack(hook).await?;
            }
            let slice = deployed.transpose()?.map(|it| it.slice(hook));
            let mut keys = slice
                .iter()
                .filter_map(Value::as_object)
                .flat_map(|it| it.keys());
            if let Some(key) = keys.find(|it| *it != hook.function()) {
                bail!(
                    "the policies for {} are its first, and would not have the settings of {}, such as `{key}`: pass --settings",
                    new.hook().function(),
                    hook.function()
                );
            }
        }
        Ok(())
    }

    /// The settings and the policies that the last deploy kept among `installed`. One with
    /// `--no-register` keeps none there, so what it finds may be out of date.
    pub(super) fn recorded(
        &self,
        installed: &Natives,
        phase: Phase,
    ) -> Option<Result<SettingsFile>> {
        let bundle = record::bundle_among(installed, phase).transpose();
        let read =
            |bundle: String| SettingsFile::from_bundle(&bundle, webhooks::for_policies(phase));
        Some(bundle.filter(|_| !self.no_register)?.and_then(read))
    }

    /// What is given, and for the rest what is `deployed`.
    pub(super) fn over(&self, deployed: Option<&SettingsFile>) -> SettingsFile {
        let source = |is_given: bool| deployed.filter(|_| !is_given).unwrap_or(self.given);
        let policies = source(!self.given.policies().is_empty()).policies().clone();
        source(self.has_settings_file)
            .clone()
            .with_policies(policies)
    }

    /// The result of [`Self::over`], or `None` if that leaves the phase alone.
    pub(super) fn settings(
        &self,
        phase: Phase,
        deployed: Option<&SettingsFile>,
        is_installed: bool,
    ) -> Result<Option<SettingsFile>> {
        let hook = webhooks::for_policies(phase);
        let settings = self.over(deployed);
        // The given policies are all that there are, so a phase that has none loses its last.
        let is_replaced = !self.given.policies().is_empty()
            || phase == Phase::Background && self.has_settings_file;
        let is_emptied = is_replaced && settings.is_enabled(hook) && !settings.has_work(phase);
        let left_out = settings.why_not_installed(hook);
        let Some(reason) = left_out.filter(|_| !(is_emptied && is_installed)) else {
            return Ok(Some(settings));
        };
        let function = hook.function();
        ensure!(
            self.named.is_empty()
                || is_emptied && self.named.iter().any(|it| it.takes_policies && *it != hook),
            "{function} {reason}"
        );
        if is_installed {
            log::warn!(
                "{function} {reason}, but its policies stay until `admitctl deploy --remove --webhook {function}`"
            );
        }
        Ok(None)
    }
}
