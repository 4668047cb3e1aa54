//! Finds out why a write fails, and leaves the cluster as it was.

mod access;
mod certificate;
mod configuration;
mod disabled;
mod dry_run;
mod policies;

use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Hook};
use anyhow::Result;
use futures_util::future::{join_all, try_join_all};

use crate::cluster::Cluster;
use crate::configuration::Configuration;
use crate::native::Natives;

const REGISTER: &str =
    "register it with `admitctl deploy`, or `admitctl manifests ... | kubectl apply -f -`";
const TRUST: &str = "register the CA that signed it with --ca-bundle, or none for a public one";

/// How a [`Check`] came out.
#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    /// All is well.
    Ok,
    /// It works, or could not be checked, but someone should look.
    Warn,
    /// Writes fail, or go unchecked.
    Fail,
}

/// One thing that was looked at. Whatever is not well has a fix.
pub struct Check {
    /// How it came out.
    pub level: Level,
    /// What was looked at, in a word or two.
    pub topic: &'static str,
    /// What was found.
    pub text: String,
    /// What to do about it.
    pub fix: Option<String>,
}

impl Check {
    fn ok(topic: &'static str, text: impl Into<String>) -> Self {
        Self {
            level: Level::Ok,
            topic,
            text: text.into(),
            fix: None,
        }
    }

    fn warn(topic: &'static str, text: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            level: Level::Warn,
            ..Self::fail(topic, text, fix)
        }
    }

    fn fail(topic: &'static str, text: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            level: Level::Fail,
            topic,
            text: text.into(),
            fix: Some(fix.into()),
        }
    }

    /// For a fault that the dry run has shown to do no harm.
    fn excused_if(self, harmless: bool) -> Self {
        if harmless && self.level == Level::Fail {
            Self {
                level: Level::Warn,
                ..self
            }
        } else {
            self
        }
    }
}

/// The checks of each webhook. With `were_named`, one that is not registered is a failure.
pub async fn examine(
    cluster: &Cluster,
    hooks: &[&'static Hook],
    were_named: bool,
    settings: &SettingsFile,
    secret: Option<String>,
    namespace: String,
) -> Result<Vec<Vec<Check>>> {
    let registered = try_join_all(
        hooks
            .iter()
            .map(|hook| Configuration::fetch_all(cluster, hook)),
    )
    .await?;
    let fetch = async |hook: &&Hook| match webhooks::phase_of(hook) {
        Some(phase) => Natives::fetch_bound(cluster, phase).await,
        None => Ok(Natives::default()),
    };
    let natives = join_all(hooks.iter().map(fetch)).await;
    let has_natives = natives.iter().flatten().any(|it| !it.0.is_empty());
    let doctor = Doctor {
        cluster,
        settings,
        were_named,
        secret,
        namespace,
        // Installing only some of the webhooks is a choice. Installing none is not.
        expects_all: were_named || registered.iter().all(Vec::is_empty) && !has_natives,
    };
    // Together, since in an outage each dry run takes its webhook's whole timeout.
    let examined = try_join_all(
        hooks
            .iter()
            .zip(&registered)
            .zip(&natives)
            .map(|((hook, found), natives)| doctor.examine(hook, found, natives)),
    )
    .await?;

    Ok(examined)
}

struct Doctor<'a> {
    cluster: &'a Cluster,
    settings: &'a SettingsFile,
    were_named: bool,
    secret: Option<String>,
    namespace: String,
    expects_all: bool,
}

impl Doctor<'_> {
    async fn examine(
        &self,
        hook: &Hook,
        found: &[Configuration],
        natives: &Result<Natives>,
    ) -> Result<Vec<Check>> {
        let Some(phase) = webhooks::phase_of(hook) else {
            return self.webhook(hook, found, false).await;
        };
        let mut checks = Vec::new();
        match natives {
            Ok(natives) => {
                checks.extend(policies::natives(self.cluster, natives).await?);
                checks.extend(disabled::examine(self.cluster, phase, natives, found).await);
                if !self.settings.policies().is_empty() {
                    checks.extend(
                        policies::against_files(
                            self.cluster,
                            phase,
                            natives,
                            found.first(),
                            self.settings,
                        )
                        .await?,
                    );
                }
            }
            Err(error) => checks.push(Check::warn(
                "policy",
                format!("not checked: {error:#}"),
                format!(
                    "run this as someone who may list each {} and its bindings",
                    phase.policy_kind()
                ),
            )),
        }
        // The function is needed only for what the API server cannot run.
        if !found.is_empty() || self.were_named && checks.is_empty() {
            checks.extend(
                self.webhook(
                    hook,
                    found,
                    natives.as_ref().is_ok_and(|it| !it.0.is_empty()),
                )
                .await?,
            );
        }
        Ok(checks)
    }

    async fn webhook(
        &self,
        hook: &Hook,
        found: &[Configuration],
        has_natives: bool,
    ) -> Result<Vec<Check>> {
        let Some(configuration) = found.first() else {
            return Ok(vec![
                Check::fail("registration", "not registered", REGISTER)
                    .excused_if(!self.expects_all),
            ]);
        };
        let mut checks = configuration::examine(hook, found, self.secret.as_deref());
        let has_kind = self.cluster.serves(hook).await?;
        if webhooks::crd_of(hook).is_some() {
            checks.push(crd(hook, has_kind));
        }
        let mut dry_run = dry_run::DryRun::default();
        if has_kind && !configuration.is_disabled() {
            dry_run = dry_run::examine(self.cluster, hook, configuration, &self.namespace).await?;
        }
        let report = dry_run.report.as_ref();
        // The function's bundle has the native policies too, and they may be all that denies.
        let is_meant_open = has_natives && configuration.webhook()["failurePolicy"] == "Ignore";
        checks.extend(
            report.filter(|_| !is_meant_open).and_then(|it| {
                configuration::failure_policy(hook, configuration, it, self.settings)
            }),
        );
        checks.extend(
            access::examine(self.cluster, hook, configuration, dry_run.lookups_work).await?,
        );
        // This machine may see another network, and trust other roots, than the control plane.
        checks.push(
            certificate::examine(configuration)
                .await
                .excused_if(report.is_some()),
        );
        checks.extend(dry_run.check);
        Ok(checks)
    }
}

fn crd(hook: &Hook, is_served: bool) -> Check {
    let kind = format!("{} {}", hook.spec.api_version(), hook.spec.kind);
    if is_served {
        return Check::ok("CRD", format!("the cluster serves {kind}"));
    }
    let file = hook.spec.kind.to_lowercase();
    Check::fail(
        "CRD",
        format!("the cluster does not serve {kind}"),
        format!("install its operator, or `kubectl apply -f infra/crds/{file}.yaml`"),
    )
}
