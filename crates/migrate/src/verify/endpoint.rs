//! Whether the API server reaches the functions. A rule that is deployed may still not be in force.

use admission_compiler::webhooks::{self, Phase};
use admission_install::cluster::Cluster;
use admission_install::configuration::Configuration;
use admission_install::doctor::{Check, Topic};
use admission_install::probe::Probe;
use admission_install::switch::dry_run;
use anyhow::Result;

const TOPIC: Topic = Topic("endpoint");
const FIX: &str = "run `admitctl doctor`";

pub async fn check(cluster: &Cluster) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for hook in Phase::ALL.map(webhooks::for_policies) {
        let registered = Configuration::fetch(cluster, hook).await?;
        // The rules of one that is missing or disabled have failed already.
        let Some(configuration) = registered.filter(|it| !it.was_disabled()) else {
            continue;
        };
        let function = hook.function();
        let probe = dry_run(cluster, hook, &configuration, None).await?;
        checks.push(match probe.failure() {
            None => TOPIC.ok(format!("the API server reaches {function}")),
            // The engine's own policies may deny the dry run.
            Some(cause) if matches!(probe, Probe::Refused(_)) => TOPIC.warn(
                format!("not checked whether {function} is reached: {cause}"),
                FIX,
            ),
            Some(cause) => TOPIC.fail(format!("{function} is not reached: {cause}"), FIX),
        });
    }
    Ok(checks)
}
