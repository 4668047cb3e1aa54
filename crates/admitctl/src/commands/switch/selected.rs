//! The webhooks and the native policies that the switch is for.

use admission_catalog::webhooks::{self, Hook};
use admission_registration::cluster::Cluster;
use admission_registration::configuration::Configuration;
use admission_registration::native::{Natives, source_of};
use anyhow::{Result, ensure};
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
        self.covers_all_policies() || self.policies.iter().any(|name| name == source_of(policy))
    }

    fn covers_all_policies(&self) -> bool {
        self.hooks().contains(&webhooks::for_policies())
    }

    /// Someone who may not list the policies can still get the webhooks out of the way.
    pub async fn find_some(&self, cluster: &Cluster) -> Result<(Registered, Vec<Value>)> {
        let found = find(cluster, &self.hooks()).await?;
        let mut policies = match Natives::fetch_policies(cluster).await {
            Ok(natives) => natives.0,
            Err(error) if found.is_empty() => return Err(error),
            Err(error) => {
                if self.covers_all_policies() {
                    terminal::warn(format_args!(
                        "any native policies stay as they are: {error:#}"
                    ));
                }
                Vec::new()
            }
        };
        policies.retain(|policy| self.covers(policy));
        for name in &self.policies {
            ensure!(
                policies.iter().any(|policy| source_of(policy) == name),
                "no policy {name:?} runs in the API server of {cluster}. For those in the function, pass --webhook policy-validate"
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
