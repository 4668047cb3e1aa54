//! `migrate verify`: whether the engines can be uninstalled now.

mod deployed;
mod endpoint;
mod exemptions;
mod files;
mod generated;
mod mutations;
mod reports;
mod results;
mod stored;
mod ttl;

use admission::Mode;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Phase};
use admission_install::cluster::Cluster;
use admission_install::doctor::{Check, Level, Topic};
use anyhow::Result;

use crate::engines::Engines;

/// What [`verify`] found.
pub struct Verification {
    /// Every comparison. The engines can be uninstalled if none of them fails.
    pub checks: Vec<Check>,
    /// A cleanup policy in YAML, if some objects have the label `cleanup.kyverno.io/ttl`.
    pub ttl_policy: Option<String>,
}

/// Compares what the engines run in `cluster` with `settings`, and those with what is deployed.
pub async fn verify(
    cluster: &Cluster,
    engines: &Engines,
    settings: &SettingsFile,
) -> Result<Verification> {
    let enforcing = settings.enforcing()?;
    let (ttl, ttl_policy) = ttl::check(cluster, engines, &enforcing).await?;
    let checks = [
        files::check(engines, settings),
        deployed::check(cluster, engines, settings).await?,
        endpoint::check(cluster).await?,
        results::check(cluster, engines, &enforcing).await?,
        mutations::check(cluster, engines, &enforcing).await?,
        generated::check(engines),
        ttl,
        vec![mode(settings)],
    ];
    let checks = checks.into_iter().flatten().collect();
    Ok(Verification { checks, ttl_policy })
}

impl Verification {
    /// How many of the checks came out at `level`.
    pub fn count(&self, level: Level) -> usize {
        self.checks.iter().filter(|it| it.level == level).count()
    }
}

fn mode(settings: &SettingsFile) -> Check {
    const TOPIC: Topic = Topic("mode");
    let in_use = Phase::ALL
        .into_iter()
        .filter(|it| settings.policies().has(*it));
    let mut modes = in_use.map(|it| settings.mode(webhooks::for_policies(it)));
    match modes.find(|it| *it != Mode::Deny) {
        None => TOPIC.ok("the settings say `deny`"),
        Some(mode) => TOPIC.fail(
            format!("not enforcing yet: the settings say `{}`", mode.name()),
            "when no rule or result differs, set `mode: deny`, deploy, and verify again",
        ),
    }
}
