//! `admitctl deploy` and `admitctl smoke-test`
//!
//! One rule orders every step here: the cluster must never be told to call something that has not
//! been seen to answer. A run keeps no state of its own. It reads the stack and the cluster, so it
//! can be repeated after any interruption.

mod account;
mod aws;
mod bootstrap;
mod changes;
mod cloudformation;
mod install;
mod objects;
mod parameters;
mod plan;
mod register;
mod remove;
mod rollout;
mod rotate;
mod sam;
mod secrets;
mod site;
mod smoke;
mod stack;
mod template;
mod verify;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use self::sam::{Sam, SamArgs};
use self::site::SiteArgs;
pub use self::smoke::{SmokeTestArgs, smoke_test};
use crate::Outcome;
use crate::settings::SettingsArgs;
use crate::webhooks::Selection;

/// Build and deploy the functions with the SAM CLI, and register them once they answer
#[derive(clap::Args)]
#[command(after_help = "\
What a run does not name stays as it is deployed: other functions, parameters, and settings.

Examples:
  admitctl deploy --install-crds --parameter EksClusterName=production --settings settings.yaml
  admitctl deploy --webhook deployment-validate --settings settings.yaml --dry-run
  admitctl deploy --rotate-secret
  admitctl deploy --remove")]
pub struct DeployArgs {
    #[command(flatten)]
    site: SiteArgs,

    #[command(flatten)]
    webhooks: Selection,

    #[command(flatten)]
    settings: SettingsArgs,

    /// Set a parameter of template.yaml. May be repeated
    #[arg(long = "parameter", value_name = "NAME=VALUE", value_parser = parameters::parse_assignment)]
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

const INSTALL_OPTIONS: [&str; 4] = [
    "SettingsArgs",
    "parameters",
    "lookup_kubeconfig",
    "install_crds",
];

pub async fn run(args: DeployArgs) -> Result<Outcome> {
    // Before anything else, so that a mistake in the file needs no credentials to be found.
    let settings = args
        .settings
        .is_given()
        .then(|| args.settings.load())
        .transpose()?;
    let site = args
        .site
        .open(Duration::from_secs(args.wait.into()))
        .await?;
    let sam = Sam::new(&site, &args.sam)?;
    if args.remove {
        remove::run(&site, &sam, &args).await
    } else if args.rotate_secret {
        rotate::run(&site, &sam, &args).await
    } else {
        install::run(&site, &sam, &args, settings.as_ref()).await
    }
}
