//! What `disable` and `enable` need beside the edits themselves.

pub mod history;
mod policies;

use std::time::{Duration, Instant};

use admission_compiler::webhooks::Hook;
use anyhow::Result;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{Api, ListParams};

pub use self::policies::{policy_index, set_disabled_policies};
use crate::cluster::Cluster;
use crate::configuration::Configuration;
use crate::probe::{self, Probe};

/// How long an API server may take to act on a changed configuration.
const PROPAGATION: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(100);

/// Probes a webhook. One that is disabled stays so at every moment, even if this is interrupted.
pub async fn dry_run(
    cluster: &Cluster,
    hook: &Hook,
    configuration: &Configuration,
    namespace: Option<&str>,
) -> Result<Probe> {
    let namespace = match namespace {
        Some(given) => given.to_owned(),
        None => covered_namespace(cluster, configuration).await,
    };
    if !configuration.was_disabled() {
        return probe::dry_run(cluster, hook, configuration, &namespace).await;
    }
    configuration
        .update(cluster, |live| live.let_probes_in(hook.function()))
        .await?;
    let deadline = Instant::now() + PROPAGATION;
    let probe = loop {
        let probe = probe::dry_run(cluster, hook, configuration, &namespace).await;
        if !matches!(
            probe,
            Ok(Probe::NotCalled | Probe::Namesake | Probe::Refused(_))
        ) || Instant::now() > deadline
        {
            break probe;
        }
        tokio::time::sleep(PAUSE).await;
    };
    configuration
        .update(cluster, |live| live.set_disabled(true))
        .await?;
    probe
}

/// `default`, unless the configuration leaves that out and another can be found.
async fn covered_namespace(cluster: &Cluster, configuration: &Configuration) -> String {
    let mut names = vec!["default".to_owned()];
    if configuration.leaves_out(&names[0]) {
        let listed = Api::<Namespace>::all(cluster.client.clone())
            .list_metadata(&ListParams::default())
            .await;
        names.extend(
            listed
                .into_iter()
                .flatten()
                .filter_map(|it| it.metadata.name),
        );
    }
    let covered = names
        .iter()
        .position(|name| !configuration.leaves_out(name));
    names.swap_remove(covered.unwrap_or_default())
}
