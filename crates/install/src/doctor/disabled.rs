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
        let was_disabled_in = places.get(name).map(String::as_str);
        let is_known = was_disabled_in.is_some() || disabled_somewhere.contains(name);
        if !is_known || !reported.insert(name) {
            continue;
        }
        let fix = format!(
            "`admitctl disable --policy {name}` stops it, and `admitctl enable --policy {name}` keeps it"
        );
        let place = match row.place {
            Some("apiserver") => "the API server",
            _ => function,
        };
        checks.push(
            if was_disabled_in == row.place && !disabled_somewhere.contains(name) {
                TOPIC.warn(
                    format!("{name} was disabled, and is in force again with no `admitctl enable`"),
                    fix,
                )
            } else {
                TOPIC.fail(
                    format!(
                        "{name} was disabled, but has moved to {place}, where it is in force again"
                    ),
                    fix,
                )
            },
        );
    }
    Ok(checks)
}
