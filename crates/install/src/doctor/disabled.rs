//! Which of the function's policies are disabled, and has anything undone a `disable`?

use std::collections::BTreeSet;

use admission_compiler::webhooks::{self, Phase};
use anyhow::Result;

use super::check::{Check, Topic};
use crate::cluster::Cluster;
use crate::configuration::Configuration;
use crate::native::Natives;
use crate::status;
use crate::switch::{history, policy_index};

const TOPIC: Topic = Topic("policy");

const NOT_READ: &str = "run this as someone who may read that";

pub async fn examine(
    cluster: &Cluster,
    phase: Phase,
    natives: &Natives,
    configurations: &[Configuration],
) -> Vec<Check> {
    if natives.0.is_empty() && configurations.is_empty() {
        return Vec::new();
    }
    let checks = try_examine(cluster, phase, natives, configurations).await;
    checks.unwrap_or_else(|error| {
        let text = format!("not checked whether one is disabled: {error:#}");
        vec![TOPIC.warn(text, NOT_READ)]
    })
}

async fn try_examine(
    cluster: &Cluster,
    phase: Phase,
    natives: &Natives,
    configurations: &[Configuration],
) -> Result<Vec<Check>> {
    let (hook, mut checks) = (webhooks::for_policies(phase), Vec::new());
    let function = hook.function();
    let mut disabled_somewhere = natives.disabled();
    for configuration in configurations {
        let names = configuration.disabled_policies();
        if names.is_empty() {
            continue;
        }
        let index = policy_index(cluster, hook, configuration).await?;
        for name in names.iter().filter(|name| index.has(name)) {
            let text = format!("{name} is disabled in {function}, so it checks nothing");
            checks.push(TOPIC.fail(text, format!("admitctl enable --policy {name}")));
        }
        if !configuration.has_current_copies(hook, &index) {
            let flags = String::from_iter(names.iter().map(|it| format!(" --policy {it}")));
            checks.push(TOPIC.fail(format!(
                    "{} has changed since policies were disabled in it, so those may be in force again, and others not",
                    configuration.name()
                ),
                format!("`admitctl disable{flags}` brings it up to date"),
            ));
        }
        disabled_somewhere.extend(names);
    }

    let rows = status::read(cluster, &[hook]).await?;
    let places = history::places(cluster, hook)
        .await
        .unwrap_or_else(|error| {
            let text = format!("not checked whether a disabled one has moved: {error:#}");
            checks.push(TOPIC.warn(text, NOT_READ));
            Default::default()
        });
    let mut reported = BTreeSet::new();
    for row in rows.iter().filter(|row| !row.disabled) {
        let Some(name) = &row.policy else { continue };
        let has_moved = places
            .get(name)
            .is_some_and(|it| Some(it.as_str()) != row.place);
        if (has_moved || disabled_somewhere.contains(name)) && reported.insert(name) {
            let is_native = row.place == Some("apiserver");
            let place = if is_native {
                "the API server"
            } else {
                function
            };
            checks.push(TOPIC.fail(format!("{name} was disabled, but has moved to {place}, where it is in force again"),
                format!("`admitctl disable --policy {name}` stops it, and `admitctl enable --policy {name}` keeps it"),
            ));
        }
    }
    Ok(checks)
}
