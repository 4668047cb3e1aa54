//! `admitctl deploy`

use std::path::PathBuf;
use std::time::Duration;

use admission_stack::{
    Ending, Order, Plan, Sam, SamOptions, Site, install, parse_assignment, parse_tag, remove,
    rotate,
};
use anyhow::Result;

use crate::args::{Selection, SettingsArgs, SiteArgs};
use crate::{Exit, survey, terminal};

/// Build and deploy the functions with the SAM CLI, and register them once they answer
#[derive(clap::Args)]
#[command(after_help = "\
What a run does not name stays as it is deployed: other functions, parameters, settings and
policies.

Examples:
  admitctl deploy --install-crds --parameter EksClusterName=production --settings settings.yaml
  admitctl deploy --webhook deployment-validate --settings settings.yaml --dry-run
  admitctl deploy --webhook policy-validate --policies policies/
  admitctl deploy --rotate-secret
  admitctl deploy --remove")]
pub struct Args {
    #[command(flatten)]
    site: SiteArgs,

    #[command(flatten)]
    webhooks: Selection,

    #[command(flatten)]
    settings: SettingsArgs,

    /// Set a parameter of template.yaml. May be repeated
    #[arg(long = "parameter", value_name = "NAME=VALUE", value_parser = parse_assignment)]
    parameters: Vec<(String, String)>,

    /// Store this kubeconfig in the stack's secret, for nodemaintenance-validate's lookups
    #[arg(long, value_name = "FILE")]
    lookup_kubeconfig: Option<PathBuf>,

    /// The checkout to build
    #[arg(long, value_name = "DIR", default_value = ".")]
    source: PathBuf,

    /// Install the CRDs that the cluster lacks. No controller comes with them
    #[arg(long)]
    install_crds: bool,

    /// Leave the webhook configurations to a GitOps tool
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
    let site = args
        .site
        .open(Duration::from_secs(args.wait.into()))
        .await?;
    let SamArgs {
        s3_bucket,
        role_arn,
        tags,
    } = args.sam;
    let sam_options = SamOptions {
        s3_bucket,
        role_arn,
        tags,
    };
    let sam = Sam::new(&site, &sam_options)?;
    let order = Order {
        named: args.webhooks.named(),
        given,
        has_settings_file: args.settings.has_file(),
        parameters: args.parameters,
        lookup_kubeconfig: args.lookup_kubeconfig,
        source: args.source,
        install_crds: args.install_crds,
        no_register: args.no_register,
        dry_run: args.dry_run,
    };
    let ending = if args.remove {
        remove::run(&site, &sam, &order).await?
    } else if args.rotate_secret {
        rotate::run(&site, &sam, &order).await?
    } else {
        let plan = install::plan(&site, &order).await?;
        terminal::note(format_args!("The plan for {site} and {}:", site.cluster));
        terminal::print(plan.to_string().trim_end())?;
        if !is_cleared(&site, &plan).await? && !args.yes {
            terminal::note("Nothing was changed. To go on all the same, pass --yes");
            Ending::Pending
        } else if order.dry_run {
            Ending::Done
        } else {
            install::run(&site, &sam, &order, &plan).await?
        }
    };
    Ok(match ending {
        Ending::Done => Exit::Clean,
        Ending::Pending => Exit::Findings,
        Ending::Undone => Exit::Failed,
    })
}

/// Whether the plan can go ahead without a `--yes`.
async fn is_cleared(site: &Site, plan: &Plan) -> Result<bool> {
    let mut violators = 0;
    for function in &plan.functions {
        let (hook, registration) = (function.hook, &function.hook.registration);
        let Some(settings) = function
            .newly_enforced
            .as_ref()
            .filter(|_| registration.role == admission::Role::Validate)
        else {
            continue;
        };
        // A mutator may repair what the validator would deny.
        let mut hooks = plan.hooks();
        hooks.retain(|other| {
            *other == hook
                || other.registration.role != registration.role
                    && other.registration.kind == registration.kind
        });
        if site.cluster.serves(hook).await? {
            violators += survey::summarize(&site.cluster, settings, &hooks).await?;
        }
    }
    if violators > 0 {
        terminal::warn(format_args!(
            "{} in the cluster would be denied if made today. Start with `mode: warn`, or see \
             `admitctl audit --suggest-exemptions`",
            terminal::count(violators, "object")
        ));
    }
    if !plan.paused.is_empty() {
        terminal::warn("the address changes, so writes go unchecked until the new one answers");
    }
    Ok(violators == 0 && plan.paused.is_empty())
}
