//! `admitctl disable` and `admitctl enable`
//!
//! The API server calls no webhook for a webhook configuration, so both work in any outage.

mod selected;

use std::time::{Duration, Instant};

use admission_compiler::webhooks::{self, Phase};
use admission_install::cluster::{Cluster, is_object_name};
use admission_install::native::{self, Natives};
use admission_install::objects::{self, describe};
use admission_install::obstacles::Obstacles;
use admission_install::probe::Probe;
use admission_install::switch::{dry_run, history, set_disabled_policies};
use anyhow::{Result, ensure};
use futures_util::future::join_all;
use serde_json::Value;

use self::selected::{Choice, Chosen, find, find_natives};
use crate::args::ClusterArgs;
use crate::{Exit, terminal};

const READ_BACK_INTERVAL: Duration = Duration::from_millis(500);

/// Stop the API server from calling the webhooks and from running the native policies, so that a locked-out cluster works again
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl disable
  admitctl disable --context production --webhook deployment-validate
  admitctl disable --policy required-labels
  admitctl disable --functions")]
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
        exit = exit.max(switch_native(&cluster, &args.choice, policy, true).await?);
    }
    // It goes on after a failure: in an outage, four webhooks out of the way are better than none.
    for chosen in &found {
        exit = exit.max(switch(&cluster, chosen, true).await?);
    }
    if exit == Exit::Failed {
        return Ok(exit);
    }
    note_history(&cluster, &args.choice, &found, &policies).await;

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
        let (undone_policies, other_policies): (Vec<_>, Vec<_>) = running.iter().partition(|it| {
            !args
                .choice
                .rules_in(it)
                .is_subset(&native::disabled_rules(it))
        });
        let undone_in_functions = others.iter().flat_map(|(_, live)| {
            let chosen = found
                .iter()
                .filter(|it| it.configuration.name() == live.name());
            let undone = chosen.flat_map(|it| &it.policies - &live.disabled_policies());
            undone.map(|name| format!("{name} in {}", live.name()))
        });
        let undone = Vec::from_iter(
            undone
                .iter()
                .map(|(_, it)| it.name().to_owned())
                .chain(undone_in_functions)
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
    let probe_all = || {
        join_all(found.iter().map(async |chosen| {
            let configuration = &chosen.configuration;
            let resumes_calls = match configuration.was_disabled() {
                true => chosen.is_whole,
                false => !chosen
                    .policies
                    .is_disjoint(&configuration.disabled_policies()),
            };
            match resumes_calls && !args.force {
                true => dry_run(&cluster, chosen.hook, configuration, namespace)
                    .await
                    .map(Some),
                false => Ok(None),
            }
        }))
    };

    let mut probes = probe_all().await;
    if probes
        .iter()
        .any(|it| matches!(it, Ok(Some(Probe::Refused(_)))))
    {
        let obstacles = Obstacles::find(&cluster).await;
        if obstacles.names().next().is_some() {
            obstacles.clear(&cluster).await?;
            probes = probe_all().await;
        }
    }

    for (chosen, probe) in found.iter().zip(probes) {
        let name = name_of(chosen);
        let outcome = match probe.map(|it| it.map(|probe| (probe.failure(), probe))) {
            Ok(Some((_, Probe::KindMissing))) => {
                terminal::warn(format_args!(
                    "{name} was not probed: the cluster does not serve its kind"
                ));
                switch(&cluster, chosen, false).await?
            }
            Ok(Some((Some(failure), _))) => {
                terminal::error(format_args!(
                    "{name} stays disabled, because its probe failed: {failure}\nRepair that, or pass --force"
                ));
                Exit::Findings
            }
            Ok(_) => switch(&cluster, chosen, false).await?,
            Err(error) => {
                terminal::error(format_args!("{name} stays disabled: {error:#}"));
                Exit::Failed
            }
        };
        exit = exit.max(outcome);
    }
    for phase in Phase::ADMISSION {
        let of_phase = policies
            .iter()
            .filter(|it| native::phase_of(it) == Some(phase));
        exit = exit.max(enable_natives(&cluster, &args, phase, of_phase.collect()).await?);
    }
    note_history(&cluster, &args.choice, &found, &policies).await;
    Ok(exit)
}

/// One whose parameter the API server does not have would deny all that it matches.
async fn enable_natives(
    cluster: &Cluster,
    args: &EnableArgs,
    phase: Phase,
    policies: Vec<&Value>,
) -> Result<Exit> {
    let is_checked = |it: &Value| native::is_disabled(it) && !args.force;
    let (mut bound, mut unseen) = (Natives::default(), Vec::new());
    if policies.iter().any(|it| is_checked(it)) {
        bound = Natives::fetch_bound(cluster, phase).await?;
        let is_chosen = |it: &Value| policies.iter().any(|one| describe(one) == describe(it));
        bound
            .0
            .retain(|it| native::phase_of(it).is_none() || is_checked(it) && is_chosen(it));
        match native::unseen_parameters(cluster, &bound).await {
            Ok(found) => unseen = found,
            Err(error) => terminal::warn(format_args!(
                "cannot tell whether the API server sees the parameters: {error:#}"
            )),
        }
    }
    let mut exit = Exit::Clean;
    for policy in policies {
        let unseen = unseen
            .iter()
            .find(|it| it.policy == objects::name_of(policy));
        let fault = match is_checked(policy) {
            true => native::parameter_fault(cluster, &bound, policy)
                .await?
                .or(unseen.map(|it| it.cause.clone())),
            false => None,
        };
        exit = exit.max(match fault {
            None => switch_native(cluster, &args.choice, policy, false).await?,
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

/// The switch has worked whatever comes of this.
async fn note_history(cluster: &Cluster, choice: &Choice, found: &[Chosen], natives: &[Value]) {
    let has_policies = !natives.is_empty() || found.iter().any(|it| it.hook.takes_policies);
    let is_settled = |hook: &_, name: &str| choice.covers_policy(hook, name);
    if has_policies && let Err(error) = history::update(cluster, is_settled).await {
        terminal::warn(format_args!(
            "`doctor` may not notice if manifests move a disabled policy: {error:#}"
        ));
    }
}

fn name_of(chosen: &Chosen) -> String {
    let configuration = chosen.configuration.name();
    match chosen.is_whole {
        true => configuration.to_owned(),
        false => {
            let names = Vec::from_iter(chosen.policies.iter().map(String::as_str));
            format!("{} in {configuration}", names.join(", "))
        }
    }
}

async fn switch(cluster: &Cluster, chosen: &Chosen, disabled: bool) -> Result<Exit> {
    let Chosen {
        hook,
        configuration,
        is_whole,
        policies,
    } = chosen;
    let change = async {
        let before = configuration.disabled_policies();
        let mut changed = policies.iter().any(|it| before.contains(it) != disabled);
        // To disable a whole configuration leaves its single policies as they are.
        if !(policies.is_empty() || disabled && *is_whole) {
            set_disabled_policies(cluster, hook, configuration, |names| {
                *names = if disabled {
                    &*names | policies
                } else {
                    &*names - policies
                };
            })
            .await?;
        }
        if *is_whole {
            changed |= configuration
                .update(cluster, |live| live.set_disabled(disabled))
                .await?;
        } else if !disabled && configuration.was_disabled() {
            terminal::warn(format_args!(
                "all of {} is still disabled: run `admitctl enable --functions`",
                configuration.name()
            ));
        }
        Ok(changed)
    };
    report(&name_of(chosen), disabled, change.await)
}

async fn switch_native(
    cluster: &Cluster,
    choice: &Choice,
    policy: &Value,
    disabled: bool,
) -> Result<Exit> {
    let rules = choice.rules_in(policy);
    let mut name = describe(policy);
    if rules != native::rules_in(policy) {
        name = format!(
            "{} in {name}",
            Vec::from_iter(rules.iter().cloned()).join(", ")
        );
    }
    let changed = native::switch(cluster, policy, &rules, disabled).await;
    report(&name, disabled, changed)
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
