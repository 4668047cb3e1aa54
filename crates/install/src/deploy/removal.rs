//! What a deploy deletes. That is settled once, for the plan, and the run deletes just that.

use admission_compiler::webhooks::{self, Hook, Phase};
use anyhow::Result;
use serde_json::Value;

use super::Input;
use crate::cluster::Cluster;
use crate::configuration::Configuration;
use crate::native::{self, Natives};
use crate::rbac::Roles;
use crate::switch::history;

/// The policies' part of `deploy --remove`.
pub struct Removal {
    hooks: Vec<&'static Hook>,
    phases: Vec<Phase>,
    /// The native objects of each phase. With `--no-register`, there is no list.
    natives: Vec<Natives>,
    /// Whether there may be functions to remove. Native policies alone need no AWS account.
    pub has_functions: bool,
}

impl Removal {
    /// Reads the cluster, and changes nothing.
    pub async fn plan(cluster: &Cluster, input: &Input<'_>) -> Result<Self> {
        let hooks = webhooks::chosen(input.named);
        let phases = Vec::from_iter(hooks.iter().rev().filter_map(|it| webhooks::phase_of(it)));
        let (mut installed, none) = (Vec::new(), Natives::default());
        for &phase in phases.iter().filter(|_| !input.no_register) {
            installed.push((phase, Natives::fetch(cluster, phase).await?));
        }
        let changes = installed.iter().map(|(phase, it)| (*phase, it, &none));
        let natives = for_changes(cluster, &Vec::from_iter(changes)).await?;
        let mut has_functions = natives.iter().all(|it| it.0.is_empty());
        for &hook in &hooks {
            has_functions |= Configuration::fetch(cluster, hook).await?.is_some();
        }
        Ok(Self {
            hooks,
            phases,
            natives,
            has_functions,
        })
    }

    /// The native objects that it deletes, in order.
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.natives.iter().flat_map(|it| &it.0)
    }

    /// Deletes them, with the RBAC for lookups and the record of the disabled policies.
    pub async fn run(&self, cluster: &Cluster) -> Result<()> {
        for natives in &self.natives {
            natives.remove(cluster).await?;
        }
        for &phase in &self.phases {
            Roles::default().grant(cluster, phase).await?;
        }
        if !self.natives.is_empty() {
            history::update(cluster, |hook, _| self.hooks.contains(&hook)).await?;
        }
        Ok(())
    }
}

/// What is deleted, for each phase that changes from one set of objects to another, in that order.
pub(super) async fn for_changes(
    cluster: &Cluster,
    changes: &[(Phase, &Natives, &Natives)],
) -> Result<Vec<Natives>> {
    let unwanted = changes.iter().map(|(_, old, new)| old.without(new));
    let unwanted = Vec::from_iter(unwanted);
    if unwanted.iter().all(|it| it.0.is_empty()) {
        return Ok(unwanted);
    }
    let mut remaining = Vec::new();
    for phase in Phase::ADMISSION {
        remaining.extend(match changes.iter().find(|it| it.0 == phase) {
            Some((_, _, after)) => after.0.clone(),
            None => Natives::fetch_bound(cluster, phase).await?.0,
        });
    }
    native::removals(cluster, &unwanted, &Natives(remaining)).await
}
