//! What one function is to run with. What a run does not give stays as it is deployed.

use admission_compiler::install::{Install, OLDEST_MINOR, Server};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::Hook;
use anyhow::{Result, ensure};

use crate::changes::Changes;
use crate::target::DeployTarget;
use crate::{DeployOptions, PolicyFunction};

pub struct Choice {
    pub hook: &'static Hook,
    pub settings: SettingsFile,
    /// The function's part of the install.
    pub install: Install,
    /// `None` if this release cannot read them, and so they may have meant anything.
    pub deployed: Option<SettingsFile>,
}

impl Choice {
    /// `None` for a webhook that is not to be installed.
    pub async fn new(
        target: &DeployTarget,
        options: &DeployOptions,
        hook: &'static Hook,
        parameters: &Changes,
    ) -> Result<Option<Self>> {
        let function = hook.function();
        if hook.takes_policies {
            let chosen = |it: &PolicyFunction| Self {
                hook,
                settings: it.settings.clone(),
                install: it.install.clone(),
                deployed: None,
            };
            return Ok(options
                .policies
                .iter()
                .find(|it| it.hook == hook)
                .map(chosen));
        }
        let deployed = match target.settings_of(hook, &parameters.before).await {
            Err(_) if options.has_settings_file => None,
            read => Some(read?),
        };
        let settings = deployed
            .as_ref()
            .filter(|_| !options.has_settings_file)
            .unwrap_or(&options.given)
            .clone();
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
        ensure!(options.named.is_empty(), "{function} {reason}");
        if parameters.was_installed(hook) {
            log::warn!(
                "{function} {reason}, but stays deployed until `admitctl deploy --remove --webhook {function}`"
            );
        }
        Ok(None)
    }

    /// Whether its rules are about to deny for the first time. Policies do so one by one.
    pub fn starts_enforcing(&self, is_in_force: bool) -> bool {
        let before = self
            .deployed
            .as_ref()
            .and_then(|it| it.reviewer(self.hook).ok());
        !self.hook.takes_policies
            && self.install.webhooks.iter().any(|it| it.enforces)
            && !(is_in_force && before.is_some_and(|it| it.enforces()))
    }
}
