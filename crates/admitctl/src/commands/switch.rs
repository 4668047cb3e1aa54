//! `admitctl disable` and `admitctl enable`
//!
//! The API server calls no webhook for a webhook configuration, so both work in any outage.

mod selected;

use std::time::{Duration, Instant};

use admission_catalog::webhooks::{self, Phase};
use admission_registration::cluster::{Cluster, is_object_name};
use admission_registration::configuration::Configuration;
use admission_registration::native::{self, Natives, describe};
use admission_registration::probe::Probe;
use admission_registration::switch::rehearse;
use anyhow::{Result, ensure};
use futures_util::future::join_all;

use self::selected::{Choice, find, find_natives};
use crate::args::ClusterArgs;
use crate::{Exit, terminal};

const READ_BACK_INTERVAL: Duration = Duration::from_millis(500);

/// Stop the API server from calling the webhooks and from running the native policies, so that a locked-out cluster works again
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl disable
  admitctl disable --context production --webhook deployment-validate
  admitctl disable --policy required-labels")]
pub struct DisableArgs {
    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    choice: Choice,

    /// How long to watch for a GitOps controller undoing it
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    watch: u16,
}

/// Undo `disable`, for each webhook that answers a probe
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl enable
  admitctl enable --context production --webhook deployment-validate")]
pub struct EnableArgs {
    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    choice: Choice,

    /// Do not probe first. While the endpoint is down, this locks the cluster out again
    #[arg(long)]
    force: bool,

    /// The namespace of the probes [default: one that the webhook covers]
    #[arg(short, long, value_name = "NAME", conflicts_with = "force")]
    namespace: Option<String>,
}

pub async fn disable(args: DisableArgs) -> Result<Exit> {
    let cluster = args.cluster.connect().await?;
    cluster.announce("disable the webhooks in");
    let hooks = args.choice.hooks();
    let (found, policies) = args.choice.find_some(&cluster).await?;
    let mut exit = Exit::Clean;
    // First, since a policy could otherwise deny the change to a configuration.
    for policy in &policies {
        exit = exit.max(switch_native(&cluster, policy, true).await?);
    }
    // It goes on after a failure: in an outage, four webhooks out of the way are better than none.
    for (_, configuration) in found {
        exit = exit.max(switch(&cluster, &configuration, true).await?);
    }
    if exit == Exit::Failed {
        return Ok(exit);
    }

    terminal::note(format_args!(
        "Watching for {} s that it stays so",
        args.watch
    ));
    let end = Instant::now() + Duration::from_secs(args.watch.into());
    loop {
        let mut in_force = find(&cluster, &webhooks::chosen(&[])).await?;
        in_force.retain(|(_, configuration)| !configuration.is_disabled());
        let (undone, others): (Vec<_>, Vec<_>) =
            in_force.iter().partition(|(hook, _)| hooks.contains(hook));
        let mut running = find_natives(&cluster)
            .await
            .into_iter()
            .flatten()
            .flat_map(|it| it.0)
            .collect::<Vec<_>>();
        running.retain(|policy| !native::is_disabled(policy));
        let (undone_policies, other_policies): (Vec<_>, Vec<_>) =
            running.iter().partition(|it| args.choice.covers(it));
        let undone = Vec::from_iter(
            undone
                .iter()
                .map(|(_, it)| it.name().to_owned())
                .chain(undone_policies.into_iter().map(describe)),
        );
        if !undone.is_empty() {
            undone.iter().for_each(|name| report_undone(name));
            return Ok(Exit::Failed);
        }
        if Instant::now() >= end {
            let others = Vec::from_iter(
                others
                    .iter()
                    .map(|(hook, _)| hook.function())
                    .chain((!other_policies.is_empty()).then_some("native policies")),
            )
            .join(", ");
            let state = if others.is_empty() {
                "no longer checked".to_owned()
            } else {
                format!("still checked by {others}")
            };
            terminal::note(format_args!(
                "Writes are {state}. To undo this: admitctl enable"
            ));
            return Ok(Exit::Clean);
        }
        tokio::time::sleep(READ_BACK_INTERVAL).await;
    }
}

pub async fn enable(args: EnableArgs) -> Result<Exit> {
    let namespace = args.namespace.as_deref();
    ensure!(
        namespace.is_none_or(is_object_name),
        "--namespace is not the name of a namespace"
    );
    let cluster = args.cluster.connect().await?;
    cluster.announce("enable the webhooks in");
    let (found, policies) = args.choice.find_some(&cluster).await?;
    let mut exit = Exit::Clean;
    // Together, since in an outage each takes its webhook's whole timeout.
    let probes = join_all(found.iter().map(async |(hook, configuration)| {
        match configuration.is_disabled() && !args.force {
            true => rehearse(&cluster, hook, configuration, namespace)
                .await
                .map(Some),
            false => Ok(None),
        }
    }));

    for ((_, configuration), probe) in found.iter().zip(probes.await) {
        let name = configuration.name();
        let outcome = match probe.map(|it| it.map(|probe| (probe.objection(), probe))) {
            Ok(Some((_, Probe::KindMissing))) => {
                terminal::warn(format_args!(
                    "{name} was not probed: the cluster does not serve its kind"
                ));
                switch(&cluster, configuration, false).await?
            }
            Ok(Some((Some(objection), _))) => {
                terminal::error(format_args!(
                    "{name} stays disabled, because its probe failed: {objection}\nRepair that, or pass --force"
                ));
                Exit::Findings
            }
            Ok(_) => switch(&cluster, configuration, false).await?,
            Err(error) => {
                terminal::error(format_args!("{name} stays disabled: {error:#}"));
                Exit::Failed
            }
        };
        exit = exit.max(outcome);
    }
    let mut bound = Natives::default();
    for phase in Phase::ALL.into_iter().filter(|it| {
        !args.force
            && policies
                .iter()
                .any(|policy| native::phase_of(policy) == Some(*it))
    }) {
        bound
            .0
            .extend(Natives::fetch_bound(&cluster, phase).await?.0);
    }
    for policy in &policies {
        let fault = match native::is_disabled(policy) && !args.force {
            true => native::parameter_fault(&cluster, &bound, policy).await?,
            false => None,
        };
        exit = exit.max(match fault {
            None => switch_native(&cluster, policy, false).await?,
            Some(fault) => {
                terminal::error(format_args!(
                    "{} stays disabled, because {fault}\nRepair that, or pass --force",
                    describe(policy)
                ));
                Exit::Findings
            }
        });
    }
    Ok(exit)
}

async fn switch(cluster: &Cluster, configuration: &Configuration, disabled: bool) -> Result<Exit> {
    let changed = configuration
        .update(cluster, |live| live.set_disabled(disabled))
        .await;
    report(configuration.name(), disabled, changed)
}

async fn switch_native(
    cluster: &Cluster,
    policy: &serde_json::Value,
    disabled: bool,
) -> Result<Exit> {
    report(
        &describe(policy),
        disabled,
        native::switch(cluster, policy, disabled).await,
    )
}

fn report(name: &str, disabled: bool, changed: Result<bool>) -> Result<Exit> {
    let state = if disabled { "disabled" } else { "enabled" };
    match changed {
        Ok(true) => terminal::print(format_args!("{name} {state}"))?,
        Ok(false) => terminal::print(format_args!("{name} was {state} already"))?,
        Err(error) => {
            terminal::error(format_args!("{error:#}"));
            return Ok(Exit::Failed);
        }
    }
    Ok(Exit::Clean)
}

/// It names no one: `managedFields` does not record who takes a field away.
fn report_undone(name: &str) {
    terminal::error(format_args!(
        "{name} is enabled again: something undid the change, most likely a GitOps controller.\n\
         Pause its sync, and run `admitctl disable` again."
    ));
}
