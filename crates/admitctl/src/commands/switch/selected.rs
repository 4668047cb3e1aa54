//! The webhooks and the native policies that the switch is for.

use admission_catalog::webhooks::{self, Hook, Phase};
use admission_registration::cluster::Cluster;
use admission_registration::configuration::Configuration;
use admission_registration::native::{Natives, phase_of, source_of};
use anyhow::{Result, ensure};
use futures_util::future::join_all;
use serde_json::Value;

use crate::args::Selection;
use crate::terminal;

type Registered = Vec<(&'static Hook, Configuration)>;

#[derive(clap::Args)]
pub struct Choice {
    #[command(flatten)]
    webhooks: Selection,

    /// Only this policy, which must run in the API server. Repeatable
    #[arg(long = "policy", value_name = "NAME", conflicts_with = "Selection")]
    policies: Vec<String>,
}

impl Choice {
    pub fn hooks(&self) -> Vec<&'static Hook> {
        if self.policies.is_empty() {
            self.webhooks.hooks()
        } else {
            Vec::new()
        }
    }

    pub fn covers(&self, policy: &Value) -> bool {
        phase_of(policy).is_some_and(|it| self.covers_all_of(it))
            || self.policies.iter().any(|name| name == source_of(policy))
    }

    fn covers_all_of(&self, phase: Phase) -> bool {
        self.hooks().contains(&webhooks::for_policies(phase))
    }

    /// Someone who may not list the policies can still get the webhooks out of the way.
    pub async fn find_some(&self, cluster: &Cluster) -> Result<(Registered, Vec<Value>)> {
        let found = find(cluster, &self.hooks()).await?;
        let (mut policies, mut failures) = (Vec::new(), Vec::new());
        for (phase, natives) in Phase::ALL.into_iter().zip(find_natives(cluster).await) {
            match natives {
                Ok(natives) => policies.extend(natives.0),
                Err(error) => failures.push((phase, error)),
            }
        }
        for (phase, error) in failures {
            if found.is_empty() && policies.is_empty() {
                return Err(error);
            }
            if self.covers_all_of(phase) {
                terminal::warn(format_args!(
                    "any native policies stay as they are: {error:#}"
                ));
            }
        }
        policies.retain(|policy| self.covers(policy));
        for name in &self.policies {
            ensure!(
                policies.iter().any(|policy| source_of(policy) == name),
                "no policy {name:?} runs in the API server of {cluster}. For those in the function, pass --webhook policy-validate or policy-mutate"
            );
        }
        ensure!(
            !found.is_empty() || !policies.is_empty(),
            "no such webhook is registered in {cluster}. Is it the right cluster?"
        );
        Ok((found, policies))
    }
}

pub async fn find(cluster: &Cluster, hooks: &[&'static Hook]) -> Result<Registered> {
    let mut found = Vec::new();
    for &hook in hooks {
        found.extend(
            Configuration::fetch_all(cluster, hook)
                .await?
                .into_iter()
                .map(|it| (hook, it)),
        );
    }
    Ok(found)
}

/// For each of [`Phase::ALL`].
pub async fn find_natives(cluster: &Cluster) -> Vec<Result<Natives>> {
    join_all(Phase::ALL.map(|it| Natives::fetch_policies(cluster, it))).await
}
