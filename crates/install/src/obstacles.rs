//! Adds the exemption of [our own objects](crate::own) to what version 0.1.0 installed without it.

use std::time::Duration;

use admission_compiler::webhooks::{self, Phase};
use anyhow::Result;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::configuration::Configuration;
use crate::native::{self, Natives};
use crate::objects::{self, describe};

/// An API server compiles changed policies once a second.
const PROPAGATION: Duration = Duration::from_secs(2);

/// The native policies and webhook configurations that would stop our own writes.
#[derive(Default)]
pub struct Obstacles {
    policies: Vec<Value>,
    configurations: Vec<Configuration>,
}

impl Obstacles {
    /// Someone who may not list them can still deploy, as long as none is in the way.
    pub async fn find(cluster: &Cluster) -> Self {
        Self::try_find(cluster).await.unwrap_or_else(|error| {
            log::warn!("the installed policies may deny admitctl's own objects: {error:#}");
            Self::default()
        })
    }

    async fn try_find(cluster: &Cluster) -> Result<Self> {
        let mut found = Self::default();
        for phase in Phase::ADMISSION {
            for policy in Natives::fetch_policies(cluster, phase).await?.0 {
                if is_changed_by(native::exempt_own_objects, &policy) {
                    found.policies.push(policy);
                }
            }
            let hook = webhooks::for_policies(phase);
            for configuration in Configuration::fetch_all(cluster, hook).await? {
                if is_changed_by(Configuration::exempt_own_objects, &configuration) {
                    found.configurations.push(configuration);
                }
            }
        }
        Ok(found)
    }

    /// Their names, for a plan.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let configurations = self.configurations.iter().map(|it| it.name().to_owned());
        self.policies.iter().map(describe).chain(configurations)
    }

    /// Adds the match condition to each. No policy and no webhook can deny that.
    pub async fn clear(&self, cluster: &Cluster) -> Result<()> {
        for policy in &self.policies {
            objects::edit(cluster, policy, native::exempt_own_objects).await?;
        }
        for configuration in &self.configurations {
            configuration
                .update(cluster, Configuration::exempt_own_objects)
                .await?;
        }
        if self.names().next().is_some() {
            tokio::time::sleep(PROPAGATION).await;
        }
        Ok(())
    }
}

fn is_changed_by<T: Clone + PartialEq>(edit: fn(&mut T), object: &T) -> bool {
    let mut edited = object.clone();
    edit(&mut edited);
    edited != *object
}
