//! `--prune-generated`. Without it, the objects of a rule that is removed stay.

use std::time::Instant;

use admission_background::{Client, Orphan, TIME_PER_MESSAGE, orphans, prune};
use admission_compiler::webhooks::{self, Phase};
use admission_install::cluster::Cluster;
use admission_install::configuration::Configuration;
use admission_install::deploy::{Input, PolicyPlan};
use admission_policy::PolicySet;
use anyhow::{Context, Result, ensure};

use crate::terminal::{self, count, printable};

const NEEDS_THE_FUNCTION: &str = "--prune-generated needs policy-background to be part of this run";

/// The generated objects that a run deletes.
#[derive(Default)]
pub struct Orphans(Vec<Orphan>);

impl Orphans {
    pub async fn after_deploy(
        cluster: &Cluster,
        plans: &[PolicyPlan<'_>],
        prunes: bool,
    ) -> Result<Self> {
        let plan = plans.iter().find(|it| it.phase == Phase::Background);
        if !prunes {
            if plan.is_some_and(removes_a_rule) {
                terminal::note(
                    "What a removed rule has generated stays. To delete it, pass --prune-generated",
                );
            }
            return Ok(Self::default());
        }
        if let Some(plan) = plan {
            return Self::find(cluster, plan.settings.policies().set(Phase::Background)).await;
        }
        // Its rules are not known here, and their objects must not pass for orphans.
        let registered =
            Configuration::fetch(cluster, webhooks::for_policies(Phase::Background)).await?;
        ensure!(registered.is_none(), NEEDS_THE_FUNCTION);
        Self::find(cluster, &PolicySet::default()).await
    }

    pub async fn after_removal(cluster: &Cluster, input: &Input<'_>, prunes: bool) -> Result<Self> {
        if !prunes {
            return Ok(Self::default());
        }
        let hook = webhooks::for_policies(Phase::Background);
        ensure!(
            webhooks::chosen(input.named).contains(&hook),
            NEEDS_THE_FUNCTION
        );
        Self::find(cluster, &PolicySet::default()).await
    }

    async fn find(cluster: &Cluster, policies: &PolicySet) -> Result<Self> {
        let (api, deadline) = (&cluster.api_server(), Instant::now() + TIME_PER_MESSAGE);
        let found = orphans(Client { api, deadline }, policies).await;
        found
            .map(Self)
            .context("cannot read the records of what was generated")
    }

    /// Their lines in the plan.
    pub fn steps(&self) -> impl Iterator<Item = String> {
        (self.0.iter()).map(|it| {
            printable(&format!(
                "delete {}, which {} generated",
                it.object, it.rule
            ))
            .into_owned()
        })
    }

    pub async fn delete(&self, cluster: &Cluster) -> Result<()> {
        let api = &cluster.api_server();
        for orphan in &self.0 {
            let deadline = Instant::now() + TIME_PER_MESSAGE;
            prune(Client { api, deadline }, orphan).await?;
        }
        if !self.0.is_empty() {
            terminal::note(format_args!(
                "Deleted {}",
                count(self.0.len(), "generated object")
            ));
        }
        Ok(())
    }
}

fn removes_a_rule(plan: &PolicyPlan<'_>) -> bool {
    let is_kept = |name: &str| plan.install.policies.iter().any(|it| it.name == name);
    !plan.in_function_now.iter().all(|it| is_kept(it))
}
