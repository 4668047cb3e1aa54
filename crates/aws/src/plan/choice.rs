//! What one function is to run with. What a run does not give stays as it is deployed.

use admission_compiler::install::{Install, OLDEST_MINOR, Server};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::Hook;
use admission_install::deploy::{Input, PolicyPlan};
use anyhow::{Result, ensure};

use crate::changes::Changes;
use crate::target::DeployTarget;

pub struct Choice {
    pub hook: &'static Hook,
    pub settings: SettingsFile,
    /// The function's part of the install.
    pub install: Install,
    /// `None` if this release cannot read them, and so they may have meant anything.
    pub deployed: Option<SettingsFile>,
}

impl Choice {
    /// `None` if no policy needs the function.
    pub fn for_policies(hook: &'static Hook, policies: &[PolicyPlan<'_>]) -> Option<Self> {
        let plan = policies.iter().find(|it| it.hook() == hook)?;
        (!plan.install.webhooks.is_empty()).then(|| Self {
            hook,
            settings: plan.settings.clone(),
            install: plan.install.clone(),
            deployed: None,
        })
    }

    /// `None` for a webhook that is not to be installed.
    pub async fn built_in(
        target: &DeployTarget,
        input: &Input<'_>,
        hook: &'static Hook,
        parameters: &Changes,
    ) -> Result<Option<Self>> {
        let function = hook.function();
        let deployed = match target.settings_of(hook, &parameters.before).await {
            Err(_) if input.has_settings_file => None,
            read => Some(read?),
        };
        let kept = deployed.as_ref().filter(|_| !input.has_settings_file);
        let settings = kept.unwrap_or(input.given).clone();
        let Some(reason) = settings.why_not_installed(hook) else {
            // A built-in webhook is the same on every version of Kubernetes.
            let server = Server::new(OLDEST_MINOR, target.openshift);
            return Ok(Some(Self {
                install: Install::compile(&settings, &[hook], &server)?,
                hook,
                settings,
                deployed,
            }));
        };
        ensure!(input.named.is_empty(), "{function} {reason}");
        if parameters.was_installed(hook) {
            log::warn!(
                "{function} {reason}, but stays deployed until `admitctl deploy --remove --webhook {function}`"
            );
        }
        Ok(None)
    }

    /// Whether its rules are about to deny for the first time. Policies do so one by one.
    pub fn starts_enforcing(&self, is_in_force: bool) -> bool {
        let deployed = self.deployed.as_ref();
        let before = deployed.and_then(|it| it.reviewer(self.hook).ok());
        !self.hook.takes_policies
            && self.install.webhooks.iter().any(|it| it.enforces)
            && !(is_in_force && before.is_some_and(|it| it.enforces()))
    }
}
