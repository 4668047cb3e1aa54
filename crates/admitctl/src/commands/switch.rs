//! `admitctl disable` and `admitctl enable`
//!
//! The API server calls no webhook for a webhook configuration, so both work in any outage.

use std::time::{Duration, Instant};

use admission_registration::cluster::Cluster;
use admission_registration::configuration::Configuration;
use anyhow::Result;

use crate::args::{ClusterArgs, Selection};
use crate::{Exit, terminal};

const READ_BACK_INTERVAL: Duration = Duration::from_millis(500);

/// Stop the API server from calling the webhooks, so that a locked-out cluster works again
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl disable
  admitctl disable --context production --webhook deployment-validate")]
pub struct DisableArgs {
    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    webhooks: Selection,

    /// How long to watch for a GitOps controller undoing it
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    watch: u16,
}

/// Undo `disable`
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl enable
  admitctl enable --context production --webhook deployment-validate")]
pub struct EnableArgs {
    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    webhooks: Selection,
}

pub async fn disable(args: DisableArgs) -> Result<Exit> {
    let cluster = args.cluster.connect().await?;
    cluster.announce("disable the webhooks in");
    if switch(&cluster, &args.webhooks, true).await? == Exit::Failed {
        return Ok(Exit::Failed);
    }

    terminal::note(format_args!(
        "Watching for {} s that it stays so",
        args.watch
    ));
    let end = Instant::now() + Duration::from_secs(args.watch.into());
    loop {
        let mut undone = find(&cluster, &args.webhooks).await?;
        undone.retain(|configuration| !configuration.is_disabled());
        if !undone.is_empty() {
            undone.iter().for_each(report_undone);
            return Ok(Exit::Failed);
        }
        if Instant::now() >= end {
            terminal::note("Writes are no longer checked. To undo this: admitctl enable");
            return Ok(Exit::Clean);
        }
        tokio::time::sleep(READ_BACK_INTERVAL).await;
    }
}

pub async fn enable(args: EnableArgs) -> Result<Exit> {
    let cluster = args.cluster.connect().await?;
    cluster.announce("enable the webhooks in");
    switch(&cluster, &args.webhooks, false).await
}

/// Goes on after a failure: in an outage, four webhooks out of the way are better than none.
async fn switch(cluster: &Cluster, selection: &Selection, disabled: bool) -> Result<Exit> {
    let configurations = find(cluster, selection).await?;
    anyhow::ensure!(
        !configurations.is_empty(),
        "no such webhook is registered in {cluster}. Is it the right cluster?"
    );
    let state = if disabled { "disabled" } else { "enabled" };
    let mut exit = Exit::Clean;
    for configuration in configurations {
        let name = configuration.name();
        match configuration
            .update(cluster, |live| live.set_disabled(disabled))
            .await
        {
            Ok(true) => terminal::print(format_args!("{name} {state}"))?,
            Ok(false) => terminal::print(format_args!("{name} was {state} already"))?,
            Err(error) => {
                terminal::error(error);
                exit = Exit::Failed;
            }
        }
    }
    Ok(exit)
}

async fn find(cluster: &Cluster, selection: &Selection) -> Result<Vec<Configuration>> {
    let mut found = Vec::new();
    for hook in selection.hooks() {
        found.extend(Configuration::fetch_all(cluster, hook).await?);
    }
    Ok(found)
}

fn report_undone(configuration: &Configuration) {
    let writers = configuration
        .object
        .metadata
        .managed_fields
        .iter()
        .flatten();
    let last = writers
        .max_by_key(|entry| &entry.time)
        .and_then(|entry| entry.manager.as_deref());
    terminal::error(format_args!(
        "{} is enabled again: something undid the change, most likely a GitOps controller \
         (the last writer on record is {}).\n\
         Pause its sync of the webhook configurations, and run `admitctl disable` again.",
        configuration.name(),
        last.unwrap_or("unknown"),
    ));
}
