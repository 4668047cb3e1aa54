//! How the background work is going, as its records in the cluster say.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use admission_background::{Client, Heartbeat, state};
use anyhow::{Context, Result};
use serde::Serialize;

use crate::cluster::Cluster;

const TIME_TO_READ: Duration = Duration::from_secs(20);

/// How the background work is going.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BackgroundStatus {
    /// What the schedule noted when it last started a sweep.
    #[serde(flatten)]
    pub heartbeat: Heartbeat,
    /// How many generated objects each rule would delete, where that is more than `maxDeletions`.
    pub held_deletions: BTreeMap<String, usize>,
}

impl BackgroundStatus {
    /// It needs permission to get one ConfigMap and one Lease in our namespace.
    pub async fn read(cluster: &Cluster) -> Result<Self> {
        let (api, deadline) = (&cluster.api_server(), Instant::now() + TIME_TO_READ);
        let client = Client { api, deadline };
        let read = futures_util::future::try_join(Heartbeat::read(client), state(client)).await;
        let (heartbeat, state) = read.context("cannot read the records of policy-background")?;
        let held_deletions = state.held_deletions;
        Ok(Self {
            heartbeat,
            held_deletions,
        })
    }
}
