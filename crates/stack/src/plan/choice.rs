//! What one function is to run with. What a run does not give stays as it is deployed.

use admission_catalog::settings::SettingsFile;
use admission_catalog::webhooks::Hook;
use anyhow::{Result, ensure};

use crate::Order;
use crate::changes::Changes;
use crate::site::Site;

pub struct Choice {
    pub hook: &'static Hook,
    pub settings: SettingsFile,
    /// `None` if this release cannot read them, and so they may have meant anything.
    deployed: Option<SettingsFile>,
}

impl Choice {
    /// `None` for a webhook that is not to be installed.
    pub async fn new(
        site: &Site,
        order: &Order,
        hook: &'static Hook,
        parameters: &Changes,
    ) -> Result<Option<Self>> {
        let (given, function) = (&order.given, hook.function());
        let gives_policies = !given.policies().is_empty();
        let gives_all = order.has_settings_file && (gives_policies || !hook.takes_policies);
        let deployed = match site.settings_of(hook, &parameters.before).await {
            Err(_) if gives_all => None,
            read => Some(read?),
        };
        let source = |is_given: bool| deployed.as_ref().filter(|_| !is_given).unwrap_or(given);
        let settings = source(order.has_settings_file)
            .clone()
            .with_policies(source(gives_policies).policies().clone())?;
        let idle = (!settings.is_called(hook)).then_some("has no policy that judges writes");
        let Some(objection) = settings.objection_to(hook).or(idle) else {
            return Ok(Some(Self {
                hook,
                settings,
                deployed,
            }));
        };
        ensure!(order.named.is_empty(), "{function} {objection}");
        if parameters.was_installed(hook) {
            log::warn!(
                "{function} {objection}, but stays deployed until `admitctl deploy --remove --webhook {function}`"
            );
        }
        Ok(None)
    }

    /// Settings that deny what is about to be denied for the first time, if anything is.
    pub fn newly_enforced(&self, is_in_force: bool) -> Result<Option<SettingsFile>> {
        let enforces = |it: &&SettingsFile| {
            it.reviewer(self.hook)
                .is_ok_and(|reviewer| reviewer.enforces())
        };
        let before = self
            .deployed
            .as_ref()
            .filter(|_| is_in_force)
            .filter(enforces);
        if !enforces(&&self.settings) {
            return Ok(None);
        }
        if !self.hook.takes_policies {
            return before
                .is_none()
                .then(|| self.settings.enforcing())
                .transpose();
        }
        let new = &self.settings.denying_policies()
            - &before
                .map(SettingsFile::denying_policies)
                .unwrap_or_default();
        let names = self
            .settings
            .policies()
            .set()
            .policies
            .iter()
            .map(|policy| policy.name.clone());
        let others = names.filter(|name| !new.contains(name)).collect();
        (!new.is_empty())
            .then(|| self.settings.enforcing()?.muting(&others))
            .transpose()
    }
}
