//! `admitctl deploy`

mod changes;

use std::path::PathBuf;
use std::time::Duration;

use admission_aws::{
    DeployOptions, DeployTarget, Plan, PolicyFunction, Sam, SamOptions, Source, install,
    parse_assignment, parse_tag, remove, rotate,
};
use admission_compiler::webhooks::Phase;
use admission_install::cluster::Cluster;
use admission_install::deploy::{Ending, Input, PolicyPlan, Removal};
use admission_install::obstacles::Obstacles;
use admission_install::{native, own};
use anyhow::Result;
use futures_util::FutureExt;
use tokio::sync::OnceCell;

use self::changes::Changes;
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

    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,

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
    let SamArgs {
        s3_bucket,
        role_arn,
        tags,
    } = args.sam;
    let aws = Aws {
        args: args.target,
        patience: Duration::from_secs(args.wait.into()),
        sam: SamOptions {
            s3_bucket,
            role_arn,
            tags,
        },
        target: OnceCell::new(),
    };
    let options = DeployOptions {
        named: args.webhooks.named(),
        given,
        has_settings_file: args.settings.has_file(),
        policies: Vec::new(),
        parameters: args.parameters,
        lookup_kubeconfig: args.lookup_kubeconfig,
        source: (args.release.map(Source::Release))
            .or(args.source.map(Source::Checkout))
            .unwrap_or_else(Source::nearest),
        install_crds: args.install_crds,
        no_register: args.no_register,
        dry_run: args.dry_run,
    };
    let ending = if args.rotate_secret {
        rotate::run(aws.target().await?, &aws.sam().await?, &options).await?
    } else if args.remove {
        remove(&aws.args.connect().await?, &aws, &options).await?
    } else {
        deploy(&aws.args.connect().await?, &aws, options, args.yes).await?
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
        self.target
            .get_or_try_init(|| self.args.open(self.patience))
            .await
    }

    async fn sam(&self) -> Result<Sam<'_>> {
        Sam::new(self.target().await?, &self.sam)
    }
}

fn input(options: &DeployOptions) -> Input<'_> {
    Input {
        named: &options.named,
        given: &options.given,
        has_settings_file: options.has_settings_file,
        no_register: options.no_register,
    }
}

async fn remove(cluster: &Cluster, aws: &Aws, options: &DeployOptions) -> Result<Ending> {
    let removal = Removal::plan(cluster, &input(options)).await?;
    if !options.dry_run && !options.no_register {
        Obstacles::find(cluster).await.clear(cluster).await?;
    }
    if removal.has_functions {
        remove::run(aws.target().await?, &aws.sam().await?, options).await?;
    } else {
        terminal::note(
            "No such webhook is registered, so AWS is not asked. If a stack is left, run this again",
        );
    }
    for object in removal.objects().map(native::describe) {
        terminal::print(format_args!("delete {}", terminal::printable(&object)))?;
    }
    if !options.dry_run {
        removal.run(cluster).await?;
    }
    Ok(Ending::Done)
}

async fn deploy(
    cluster: &Cluster,
    aws: &Aws,
    mut options: DeployOptions,
    is_forced: bool,
) -> Result<Ending> {
    let mut policies = Vec::new();
    for phase in Phase::ALL {
        let in_stack = async |hook| Ok(aws.target().await?.deployed_settings(hook).await);
        policies.extend(PolicyPlan::new(cluster, &input(&options), phase, in_stack).await?);
    }
    PolicyPlan::plan_removals(cluster, &mut policies).await?;
    let obstacles = match options.no_register {
        true => Obstacles::default(),
        false => Obstacles::find(cluster).await,
    };
    let creates_namespace =
        policies.iter().any(|it| !it.after.0.is_empty()) && !own::has_namespace(cluster).await?;
    let need_a_function = policies.iter().filter(|it| !it.install.webhooks.is_empty());
    options
        .policies
        .extend(need_a_function.map(|it| PolicyFunction {
            hook: it.hook(),
            settings: it.settings.clone(),
            install: it.install.clone(),
        }));
    let plan =
        match input(&options).has_built_in() || !options.policies.is_empty() || policies.is_empty()
        {
            true => Some(install::plan(aws.target().await?, &options).await?),
            false => None,
        };

    let stack = aws
        .target
        .get()
        .map(|target| format!("{target} and "))
        .unwrap_or_default();
    terminal::note(format_args!("The plan for {stack}{cluster}:"));
    for line in policies.iter().flat_map(changes::exceptions_and_parameters) {
        terminal::print(terminal::printable(&line))?;
    }
    let exempting = obstacles
        .names()
        .map(|it| format!("exempt admitctl's own objects from {it}\n"));
    let steps = String::from_iter(
        exempting
            .chain(creates_namespace.then(|| format!("create Namespace {}\n", own::NAMESPACE)))
            .chain(policies.iter().map(|it| Changes(it).to_string()))
            .chain(plan.iter().map(ToString::to_string)),
    );
    terminal::print(if steps.is_empty() {
        "change nothing"
    } else {
        steps.trim_end()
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
            Some(plan) => {
                install::run(aws.target().await?, &aws.sam().await?, &options, plan).await
            }
            None => Ok(Ending::Done),
        }
    };
    let mut steps = functions.boxed_local();
    let deploys_mutator = options.policies.iter().any(|it| it.hook.mutates());
    for plan in policies.iter().rev() {
        let remove_function = async {
            let named = vec![plan.hook()];
            let options = DeployOptions {
                named,
                ..options.clone()
            };
            remove::run(aws.target().await?, &aws.sam().await?, &options)
                .await
                .map(drop)
        };
        steps = plan
            .run(steps, remove_function, deploys_mutator)
            .boxed_local();
    }
    steps.await
}

/// Whether the plan can go ahead without a `--yes`.
async fn is_cleared(
    cluster: &Cluster,
    plan: Option<&Plan>,
    policies: &[PolicyPlan<'_>],
) -> Result<bool> {
    let mut violators = 0;
    for function in plan
        .iter()
        .flat_map(|plan| &plan.functions)
        .filter(|it| it.starts_enforcing)
    {
        let spec = &function.hook.spec;
        if spec.role == admission::Role::Validate && cluster.serves(function.hook).await? {
            // The kind's mutator may repair what the validator would deny.
            let mut hooks = plan.map(Plan::hooks).unwrap_or_default();
            hooks.retain(|hook| hook.spec.kind == spec.kind);
            violators += scan::summarize(cluster, &function.settings.enforcing()?, &hooks).await?;
        }
    }
    if let Some(last) = policies
        .last()
        .filter(|_| policies.iter().any(|it| !it.newly_enforced.is_empty()))
    {
        let mut settings = last.settings.enforcing()?;
        for it in policies {
            // Any mutation may repair what a new validation would deny.
            let active = if it.phase == Phase::Mutate {
                &it.enforced
            } else {
                &it.newly_enforced
            };
            let all = settings
                .policies()
                .with_phase_of(it.settings.policies(), it.phase);
            settings = settings
                .with_policies(all)
                .muting_all_but(it.phase, active)?;
        }
        violators += scan::summarize(
            cluster,
            &settings,
            &Vec::from_iter(policies.iter().map(PolicyPlan::hook)),
        )
        .await?;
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
