//! `admitctl deploy`

mod changes;
mod prune;
mod steps;

use std::path::PathBuf;
use std::time::Duration;

use admission_aws::{
    DeployOptions, DeployTarget, Plan, SamOptions, Source, install, parse_assignment, parse_tag,
    remove, rotate,
};
use admission_compiler::webhooks::{self, Phase};
use admission_install::cluster::Cluster;
use admission_install::deploy::{Ending, Input, Installed, PolicyPlan, Removal};
use admission_install::obstacles::Obstacles;
use admission_install::{objects, own};
use anyhow::{Context, Result};
use futures_util::FutureExt;
use tokio::sync::OnceCell;

use self::prune::Orphans;
use self::steps::Steps;
use crate::args::{Selection, SettingsArgs, TargetArgs};
use crate::{Exit, scan, terminal};

/// Install the native policies, deploy the functions with the SAM CLI, and register them once they answer
#[derive(clap::Args)]
#[command(after_help = "\
What a run does not name stays as it is deployed: other functions, parameters, settings and
policies.

Examples:
  admitctl deploy --install-crds --parameter EksClusterName=production --settings settings.yaml
  admitctl deploy --webhook deployment-validate --settings settings.yaml --dry-run
  admitctl deploy --webhook policy-mutate --webhook policy-validate --policies policies/
  admitctl deploy --rotate-secret
  admitctl deploy --remove")]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    webhooks: Selection,

    #[command(flatten)]
    settings: SettingsArgs,

    /// Set a parameter of template.yaml. May be repeated
    #[arg(long = "parameter", value_name = "NAME=VALUE", value_parser = parse_assignment)]
    parameters: Vec<(String, String)>,

    /// Store this kubeconfig in the stack's secret, for the functions' lookups
    #[arg(long, value_name = "FILE")]
    lookup_kubeconfig: Option<PathBuf>,

    /// The unpacked release to deploy, instead of the one beside admitctl
    #[arg(long, value_name = "PATH", conflicts_with = "source")]
    release: Option<PathBuf>,

    /// The checkout to build instead of a release, or if there is none [default: .]
    #[arg(long, value_name = "DIR")]
    source: Option<PathBuf>,

    /// Install the CRDs that the cluster lacks. No controller comes with them
    #[arg(long)]
    install_crds: bool,

    /// Leave the webhook configurations and the native policies to a GitOps tool
    #[arg(long)]
    no_register: bool,

    /// Also delete the generated objects that no rule wants any more, which the plan names
    #[arg(long, conflicts_with = "rotate_secret")]
    prune_generated: bool,

    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Show every step of the plan. For many policies, it is otherwise a summary
    #[arg(long)]
    details: bool,

    /// Go on although existing objects break the rules, or a new address pauses the webhooks
    #[arg(long)]
    yes: bool,

    /// Replace the path secret, or finish doing so, instead of deploying
    #[arg(long, conflicts_with_all = INSTALL_OPTIONS, conflicts_with_all = ["remove", "Selection"])]
    rotate_secret: bool,

    /// Unregister the webhooks, then delete their functions, or the stack with the last of them
    #[arg(long, conflicts_with_all = INSTALL_OPTIONS)]
    remove: bool,

    /// How long a probe may keep failing, while DNS, IAM and the API server catch up
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    wait: u16,

    #[command(flatten)]
    sam: SamArgs,
}

#[derive(clap::Args)]
struct SamArgs {
    /// Upload a new stack's code here, instead of to the SAM CLI's own bucket
    #[arg(long, value_name = "NAME")]
    s3_bucket: Option<String>,

    /// The role that CloudFormation is to act as
    #[arg(long, value_name = "ARN")]
    role_arn: Option<String>,

    /// Add a tag to the stack. May be repeated
    #[arg(long = "tag", value_name = "KEY=VALUE", value_parser = parse_tag)]
    tags: Vec<(String, String)>,
}

const INSTALL_OPTIONS: [&str; 4] = [
    "SettingsArgs",
    "parameters",
    "lookup_kubeconfig",
    "install_crds",
];

pub async fn run(args: Args) -> Result<Exit> {
    // Before anything else, so that a mistake in the file needs no credentials to be found.
    let given = args.settings.load()?;
    let aws = Aws {
        args: args.target,
        patience: Duration::from_secs(args.wait.into()),
        sam: SamOptions {
            s3_bucket: args.sam.s3_bucket,
            role_arn: args.sam.role_arn,
            tags: args.sam.tags,
        },
        target: OnceCell::new(),
    };
    let mut options = DeployOptions {
        input: Input {
            named: &args.webhooks.named(),
            given: &given,
            has_settings_file: args.settings.has_file(),
            no_register: args.no_register,
            installed: Installed::default(),
        },
        parameters: args.parameters,
        lookup_kubeconfig: args.lookup_kubeconfig,
        source: (args.release.map(Source::Release))
            .or(args.source.map(Source::Checkout))
            .unwrap_or_else(Source::nearest),
        install_crds: args.install_crds,
        dry_run: args.dry_run,
    };
    let ending = if args.rotate_secret {
        rotate::run(aws.target().await?, &options).await?
    } else if args.remove {
        remove(
            &aws.args.connect().await?,
            &aws,
            &options,
            args.prune_generated,
        )
        .await?
    } else {
        let cluster = aws.args.connect().await?;
        options.input.installed = Installed::fetch(&cluster).await?;
        deploy(
            &cluster,
            &aws,
            &options,
            args.yes,
            args.details,
            args.prune_generated,
        )
        .await?
    };
    Ok(match ending {
        Ending::Done => Exit::Clean,
        Ending::Pending => Exit::Findings,
        Ending::Undone => Exit::Failed,
    })
}

/// The stack's side of a run. Policies that all run in the API server never ask for it.
struct Aws {
    args: TargetArgs,
    patience: Duration,
    sam: SamOptions,
    target: OnceCell<DeployTarget>,
}

impl Aws {
    async fn target(&self) -> Result<&DeployTarget> {
        let open = async || {
            let mut target = self.args.open(self.patience).await?;
            target.sam = self.sam.clone();
            Ok(target)
        };
        self.target.get_or_try_init(open).await
    }
}

async fn remove(
    cluster: &Cluster,
    aws: &Aws,
    options: &DeployOptions<'_>,
    prunes: bool,
) -> Result<Ending> {
    let removal = Removal::plan(cluster, &options.input).await?;
    let orphans = Orphans::after_removal(cluster, &options.input, prunes).await?;
    if !options.dry_run && !options.input.no_register {
        Obstacles::find(cluster).await.clear(cluster).await?;
    }
    if removal.has_functions {
        let hooks = webhooks::chosen(options.input.named);
        remove::run(aws.target().await?, &hooks, options).await?;
    } else {
        terminal::note(
            "These policies use no function, so nothing is changed in AWS. A second run would look there for a stack",
        );
    }
    for object in removal.objects().map(objects::describe) {
        terminal::print(format_args!("delete {}", terminal::printable(&object)))?;
    }
    orphans.steps().try_for_each(terminal::print)?;
    if !options.dry_run {
        removal.run(cluster).await?;
        orphans.delete(cluster).await?;
    }
    Ok(Ending::Done)
}

async fn deploy(
    cluster: &Cluster,
    aws: &Aws,
    options: &DeployOptions<'_>,
    is_forced: bool,
    wants_details: bool,
    prunes: bool,
) -> Result<Ending> {
    let mut policies = Vec::new();
    let in_stack = async |hook| Ok(aws.target().await?.deployed_settings(hook).await);
    for phase in Phase::ALL {
        let plan = PolicyPlan::new(cluster, &options.input, phase, &policies, in_stack).await?;
        policies.extend(plan);
    }
    (options
        .input
        .ensure_settings_for_new_phases(cluster, &policies, in_stack))
    .await?;
    PolicyPlan::plan_removals(cluster, &mut policies).await?;
    let obstacles = match options.input.no_register {
        true => Obstacles::default(),
        false => Obstacles::find(cluster).await,
    };
    let orphans = Orphans::after_deploy(cluster, &policies, prunes).await?;
    let needs_namespace =
        |it: &PolicyPlan<'_>| !it.after.0.is_empty() || !it.install.objects.is_empty();
    let creates_namespace =
        policies.iter().any(needs_namespace) && !own::has_namespace(cluster).await?;
    let needs_function = |it: &PolicyPlan<'_>| !it.install.webhooks.is_empty();
    let mut plan = None;
    if options.input.has_built_in() || policies.iter().any(needs_function) || policies.is_empty() {
        plan = Some(install::plan(aws.target().await?, options, &policies).await?);
    }

    match aws.target.get() {
        Some(target) => terminal::note(format_args!("The plan for {target} and {cluster}:")),
        None => terminal::note(format_args!("The plan for {cluster}:")),
    }
    let show = |steps| {
        let rules = policies.iter().map(|it| it.install.policies.len()).sum();
        Steps {
            steps,
            rules,
            wants_details,
        }
        .to_string()
    };
    let used = show(
        policies
            .iter()
            .flat_map(changes::exceptions_and_parameters)
            .collect(),
    );
    used.lines().try_for_each(terminal::print)?;
    let mut steps = String::new();
    for name in obstacles.names() {
        steps += &format!("exempt admitctl's own objects from {name}\n");
    }
    steps.extend(creates_namespace.then(|| format!("create Namespace {}\n", own::NAMESPACE)));
    steps += &show(policies.iter().flat_map(changes::steps).collect());
    steps.extend(plan.iter().map(ToString::to_string));
    steps.extend(orphans.steps().map(|it| it + "\n"));
    terminal::print(match steps.trim_end() {
        "" => "change nothing",
        steps => steps,
    })?;
    if !is_cleared(cluster, plan.as_ref(), &policies).await? && !is_forced {
        terminal::note("Nothing was changed. To go on all the same, pass --yes");
        return Ok(Ending::Pending);
    }
    if options.dry_run {
        return Ok(Ending::Done);
    }
    obstacles.clear(cluster).await?;
    if creates_namespace {
        own::create_namespace(cluster).await?;
    }
    let functions = async {
        match &plan {
            Some(plan) => install::run(aws.target().await?, plan).await,
            None => Ok(Ending::Done),
        }
    };
    let mut steps = functions.boxed_local();
    let deploys_mutator = policies
        .iter()
        .any(|it| it.phase == Phase::Mutate && needs_function(it));
    for plan in policies.iter().rev() {
        steps = plan.advance(steps, deploys_mutator).boxed_local();
    }
    let ending = steps.await?;
    if ending == Ending::Done {
        for plan in policies.iter().rev() {
            let remove = async { remove::run(aws.target().await?, &[plan.hook()], options).await };
            (plan.finish(remove, deploys_mutator).await)
                .context("the deploy is unfinished, and nothing was undone: run it again")?;
        }
        orphans.delete(cluster).await?;
    }
    Ok(ending)
}

/// Whether the plan can go ahead without a `--yes`.
async fn is_cleared(
    cluster: &Cluster,
    plan: Option<&Plan>,
    policies: &[PolicyPlan<'_>],
) -> Result<bool> {
    let mut violators = 0;
    for function in plan.iter().flat_map(|plan| &plan.functions) {
        let spec = &function.hook.spec;
        let starts_denying = function.starts_enforcing && spec.role == admission::Role::Validate;
        if starts_denying && cluster.serves(function.hook).await? {
            // The kind's mutator may repair what the validator would deny.
            let mut hooks = plan.map(Plan::hooks).unwrap_or_default();
            hooks.retain(|hook| hook.spec.kind == spec.kind);
            violators += scan::summarize(cluster, &function.settings.enforcing()?, &hooks).await?;
        }
    }
    let policies = Vec::from_iter(policies.iter().filter(|it| it.phase != Phase::Background));
    let enforces_more = policies.iter().any(|it| !it.newly_enforced.is_empty());
    if let Some(last) = policies.last().filter(|_| enforces_more) {
        let mut settings = last.settings.enforcing()?;
        for plan in &policies {
            let (phase, own) = (plan.phase, plan.settings.policies());
            let active = match phase {
                // Any mutation may repair what a new validation would deny.
                Phase::Mutate => &plan.enforced,
                Phase::Validate | Phase::Background => &plan.newly_enforced,
            };
            let all = settings.policies().with_phase_of(own, phase);
            settings = settings.with_policies(all).muting_all_but(phase, active)?;
        }
        let hooks = Vec::from_iter(policies.iter().map(|it| it.hook()));
        violators += scan::summarize(cluster, &settings, &hooks).await?;
    }
    if violators > 0 {
        terminal::warn(format_args!(
            "{} in the cluster would be denied if made today. Start with `mode: warn`, or see \
             `admitctl audit --suggest-exemptions`",
            terminal::count(violators, "object")
        ));
    }
    let pauses = plan.is_some_and(|plan| !plan.paused.is_empty());
    if pauses {
        terminal::warn("the address changes, so writes go unchecked until the new one answers");
    }
    Ok(violators == 0 && !pauses)
}
