//! The webhooks and the policies that the switch is for.

use std::collections::BTreeSet;

use admission::RuleName;
use admission_compiler::webhooks::{self, Hook, Phase};
use admission_install::cluster::Cluster;
use admission_install::configuration::Configuration;
use admission_install::native::{Natives, phase_of, rules_in};
use admission_install::switch::policy_index;
use anyhow::{Result, ensure};
use futures_util::future::join_all;
use serde_json::Value;

use crate::args::Selection;
use crate::terminal;

#[derive(clap::Args)]
pub struct Choice {
    #[command(flatten)]
    webhooks: Selection,

    /// Only this policy, or POLICY/RULE, wherever it runs. Repeatable
    #[arg(long = "policy", value_name = "NAME", conflicts_with = "Selection")]
    policies: Vec<String>,

    /// Only what needs the endpoint: the webhooks, and not the native policies
    #[arg(long, conflicts_with = "policies")]
    functions: bool,
}

/// A webhook configuration, and what of it is chosen.
pub struct Chosen {
    pub hook: &'static Hook,
    pub configuration: Configuration,
    pub is_whole: bool,
    /// Those of its policies that are named, or that are disabled in a configuration that is.
    pub policies: BTreeSet<String>,
}

impl Choice {
    /// Those that are chosen as a whole.
    pub fn hooks(&self) -> Vec<&'static Hook> {
        if self.policies.is_empty() {
            self.webhooks.hooks()
        } else {
            Vec::new()
        }
    }

    /// Whether the rule of this name is chosen, wherever it runs.
    pub fn covers_policy(&self, hook: &Hook, name: &str) -> bool {
        self.covers_all_of(hook) || self.policies.iter().any(|it| selects(it, name))
    }

    /// Those of a native policy's rules that are chosen.
    pub fn rules_in(&self, native: &Value) -> BTreeSet<String> {
        let hook = phase_of(native).map(webhooks::for_policies);
        let mut rules = rules_in(native);
        rules.retain(|rule| hook.is_some_and(|it| self.covers_policy(it, rule)));
        rules
    }

    fn covers_all_of(&self, hook: &Hook) -> bool {
        !self.functions && self.hooks().contains(&hook)
    }

    /// Someone who may not list the policies can still get the webhooks out of the way.
    pub async fn find_some(&self, cluster: &Cluster) -> Result<(Vec<Chosen>, Vec<Value>)> {
        let found = self.find_configurations(cluster).await?;
        let (mut policies, mut failures) = (Vec::new(), Vec::new());
        for (phase, natives) in Phase::ADMISSION
            .into_iter()
            .zip(find_natives(cluster).await)
        {
            match natives {
                Ok(natives) => policies.extend(natives.0),
                Err(error) => failures.push((phase, error)),
            }
        }
        for (phase, error) in failures {
            if found.is_empty() && policies.is_empty() {
                return Err(error);
            }
            if self.covers_all_of(webhooks::for_policies(phase)) {
                terminal::warn(format_args!(
                    "any native policies stay as they are: {error:#}"
                ));
            }
        }
        policies.retain(|policy| !self.rules_in(policy).is_empty());
        let in_functions = found.iter().flat_map(|it| &it.policies).cloned();
        let rules = Vec::from_iter(policies.iter().flat_map(rules_in).chain(in_functions));
        for name in &self.policies {
            let selected = rules.iter().filter(|it| selects(name, it));
            let selected =
                BTreeSet::from_iter(selected.map(|it| RuleName::from(it.as_str()).policy()));
            ensure!(
                !selected.is_empty(),
                "no policy {name:?} runs in {cluster}. `admitctl status` lists those that do"
            );
            ensure!(
                selected.len() == 1,
                "several policies are named {name:?}: write {}",
                Vec::from_iter(selected).join(" or ")
            );
        }
        ensure!(
            !found.is_empty() || !self.functions,
            "no webhook is registered in {cluster}, so no write there depends on a function. \
             Without --functions, this switches the native policies"
        );
        ensure!(
            !found.is_empty() || !policies.is_empty(),
            "no such webhook is registered in {cluster}. Is it the right cluster?"
        );
        Ok((found, policies))
    }

    async fn find_configurations(&self, cluster: &Cluster) -> Result<Vec<Chosen>> {
        let is_whole = self.policies.is_empty();
        let hooks = match is_whole {
            true => self.hooks(),
            false => Phase::ALL.map(webhooks::for_policies).to_vec(),
        };
        let mut chosen = Vec::new();
        for (hook, configuration) in find(cluster, &hooks).await? {
            let mut policies = configuration.disabled_policies();
            if !is_whole {
                match policy_index(cluster, hook, &configuration).await {
                    Ok(index) => policies.extend(index.rules()),
                    Err(error) => terminal::warn(format_args!(
                        "cannot tell which policies {} runs: {error:#}",
                        configuration.name()
                    )),
                }
            }
            policies.retain(|name| self.covers_policy(hook, name));
            if is_whole || !policies.is_empty() {
                chosen.push(Chosen {
                    hook,
                    configuration,
                    is_whole,
                    policies,
                });
            }
        }
        Ok(chosen)
    }
}

/// Whether a value of `--policy` names this rule. The off switch takes no wildcards.
fn selects(value: &str, rule: &str) -> bool {
    value == rule || !value.contains(['*', '?']) && RuleName::from(rule).is_selected_by(value)
}

pub async fn find(
    cluster: &Cluster,
    hooks: &[&'static Hook],
) -> Result<Vec<(&'static Hook, Configuration)>> {
    let mut found = Vec::new();
    for &hook in hooks {
        let configurations = Configuration::fetch_all(cluster, hook).await?;
        found.extend(configurations.into_iter().map(|it| (hook, it)));
    }
    Ok(found)
}

/// For each of [`Phase::ADMISSION`].
pub async fn find_natives(cluster: &Cluster) -> Vec<Result<Natives>> {
    join_all(Phase::ADMISSION.map(|it| Natives::fetch_policies(cluster, it))).await
}
