//! Finds out why a write fails, and leaves the cluster as it was.

mod access;
mod background;
mod certificate;
mod check;
mod configuration;
mod disabled;
mod dry_run;
mod policies;

use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Hook, Phase};
use anyhow::Result;
use futures_util::future::try_join_all;

use self::check::REGISTER;
pub use self::check::{Check, Level, Topic};
use crate::cluster::Cluster;
use crate::configuration::Configuration;
use crate::native::Natives;

/// What to examine a cluster with.
pub struct Doctor<'a> {
    /// The cluster.
    pub cluster: &'a Cluster,
    /// What `--settings` and `--policies` gave.
    pub settings: &'a SettingsFile,
    /// Whether `--webhook` named the webhooks. Then one that is not registered is a failure.
    pub were_named: bool,
    /// The path secret that the URLs should end in.
    pub secret: Option<String>,
    /// The namespace of the dry runs.
    pub namespace: String,
}

/// What a cluster has of one webhook.
struct Installed {
    hook: &'static Hook,
    configurations: Vec<Configuration>,
    natives: Result<Natives>,
}

impl Installed {
    async fn fetch(cluster: &Cluster, hook: &'static Hook) -> Result<Self> {
        Ok(Self {
            hook,
            configurations: Configuration::fetch_all(cluster, hook).await?,
            natives: match webhooks::phase_of(hook) {
                Some(phase) => Natives::fetch_bound(cluster, phase).await,
                None => Ok(Natives::default()),
            },
        })
    }

    fn has_natives(&self) -> bool {
        self.natives.as_ref().is_ok_and(|it| !it.0.is_empty())
    }
}

impl Doctor<'_> {
    /// The checks of each webhook.
    pub async fn examine(&self, hooks: &[&'static Hook]) -> Result<Vec<Vec<Check>>> {
        let all = try_join_all(hooks.iter().map(|it| Installed::fetch(self.cluster, it))).await?;
        // Installing only some of the webhooks is a choice. Installing none is not.
        let is_absent = |it: &Installed| it.configurations.is_empty() && !it.has_natives();
        let expects_all = self.were_named || all.iter().all(is_absent);
        // Together, since in an outage each dry run takes its webhook's whole timeout.
        try_join_all(all.iter().map(|it| self.examine_one(it, expects_all))).await
    }

    async fn examine_one(&self, installed: &Installed, is_expected: bool) -> Result<Vec<Check>> {
        let mut checks = self.policies(installed).await?;
        let needs_to_scan = self.settings.reports()
            && webhooks::phase_of(installed.hook) == Some(Phase::Background);
        if let Some(configuration) = installed.configurations.first() {
            checks.extend(self.webhook(installed, configuration).await?);
        } else if !installed.hook.takes_policies
            || needs_to_scan
            || self.were_named && checks.is_empty()
        {
            // The policies' function is needed only for what the API server cannot run.
            let check = configuration::TOPIC.fail("not registered", REGISTER);
            checks.push(check.excused_if(!is_expected && !needs_to_scan));
        }
        Ok(checks)
    }

    async fn policies(&self, installed: &Installed) -> Result<Vec<Check>> {
        let Some(phase) = webhooks::phase_of(installed.hook) else {
            return Ok(Vec::new());
        };
        let natives = match &installed.natives {
            Ok(natives) => natives,
            Err(error) => {
                let kind = phase.policy_kind();
                let fix = format!("run this as someone who may list each {kind} and its bindings");
                let text = format!("not checked: {error:#}");
                return Ok(vec![policies::TOPIC.warn(text, fix)]);
            }
        };
        let (cluster, found) = (self.cluster, &installed.configurations);
        let mut checks = policies::natives(cluster, natives).await?;
        checks.extend(disabled::examine(cluster, phase, natives, found).await);
        if !self.settings.policies().is_empty() {
            let compared =
                policies::against_files(cluster, phase, natives, found.first(), self.settings);
            checks.extend(compared.await?);
        }
        Ok(checks)
    }

    async fn webhook(&self, installed: &Installed, first: &Configuration) -> Result<Vec<Check>> {
        let (cluster, hook) = (self.cluster, installed.hook);
        let mut checks =
            configuration::examine(hook, &installed.configurations, self.secret.as_deref());
        let has_kind = cluster.serves(hook).await?;
        if webhooks::crd_of(hook).is_some() {
            checks.push(crd(hook, has_kind));
        }
        let mut dry_run = dry_run::DryRun::default();
        if has_kind && !first.is_disabled() {
            dry_run = dry_run::examine(cluster, hook, first, &self.namespace).await?;
        }
        // The function's bundle has the native policies too, and they may be all that denies.
        let is_meant_open = installed.has_natives() && first.webhook()["failurePolicy"] == "Ignore";
        if let Some(report) = dry_run.report.as_ref().filter(|_| !is_meant_open) {
            let check = configuration::failure_policy(hook, first, report, self.settings);
            checks.extend(check);
        }
        checks.extend(access::examine(cluster, hook, first, dry_run.lookups_work).await?);
        // This machine may see another network, and trust other roots, than the control plane.
        let certificate = certificate::examine(first).await;
        checks.push(certificate.excused_if(dry_run.report.is_some()));
        checks.extend(dry_run.check);
        if webhooks::phase_of(hook) == Some(Phase::Background) {
            checks.extend(background::examine(cluster).await);
        }
        Ok(checks)
    }
}

fn crd(hook: &Hook, is_served: bool) -> Check {
    let kind = format!("{} {}", hook.spec.api_version(), hook.spec.kind);
    if is_served {
        return Topic("CRD").ok(format!("the cluster serves {kind}"));
    }
    let file = hook.spec.kind.to_lowercase();
    let fix = format!("install its operator, or `kubectl apply -f infra/crds/{file}.yaml`");
    Topic("CRD").fail(format!("the cluster does not serve {kind}"), fix)
}
