//! `admitctl chart-values`

use admission_install::chart;
use anyhow::Result;
use serde_json::json;

use crate::args::{KubeVersion, SettingsArgs};
use crate::{Exit, terminal};

/// Print the Helm chart's value `install`, which holds your settings and policies
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl chart-values --settings settings.yaml --policies policies/ --kube-version 1.34 > install.yaml
  helm upgrade lambda-admission infra/chart --namespace lambda-admission --reuse-values --values install.yaml")]
pub struct Args {
    /// Leave out the openshift-* namespaces too
    #[arg(long)]
    openshift: bool,

    #[command(flatten)]
    kube_version: KubeVersion,

    #[command(flatten)]
    settings: SettingsArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let server = args.kube_version.server(args.openshift);
    let install = chart::install_value(&args.settings.load()?, server)?;
    terminal::print_yaml(&json!({"install": install}))?;
    Ok(Exit::Clean)
}
