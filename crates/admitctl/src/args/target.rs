//! The options that name a stack and its cluster.

use std::path::PathBuf;
use std::time::Duration;

use admission_aws::{DeployTarget, TargetOptions, parse_stack_name};
use admission_install::cluster::Cluster;
use admission_install::endpoint::read_ca_bundle;
use anyhow::Result;

use super::ClusterArgs;
use crate::terminal;

#[derive(clap::Args)]
pub struct TargetArgs {
    #[command(flatten)]
    cluster: ClusterArgs,

    /// The CloudFormation stack. Each cluster needs its own
    #[arg(long, value_name = "NAME", default_value = "lambda-admission", value_parser = parse_stack_name)]
    stack_name: String,

    /// The stack's region, instead of $AWS_REGION or the profile's
    #[arg(long)]
    region: Option<String>,

    /// The AWS profile, instead of $AWS_PROFILE or keys in the environment
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,

    /// The endpoint's CA, in PEM. Leave it out for a publicly trusted certificate
    #[arg(long, value_name = "FILE")]
    ca_bundle: Option<PathBuf>,

    /// The namespace for the server-side dry runs
    #[arg(long, value_name = "NAME", default_value = "default")]
    probe_namespace: String,
}

impl TargetArgs {
    pub async fn connect(&self) -> Result<Cluster> {
        self.cluster.connect().await
    }

    pub async fn open(&self, patience: Duration) -> Result<DeployTarget> {
        let options = TargetOptions {
            stack_name: self.stack_name.clone(),
            region: self.region.clone(),
            profile: self.profile.clone(),
            ca_bundle: self.ca_bundle.as_deref().map(read_ca_bundle).transpose()?,
            probe_namespace: self.probe_namespace.clone(),
            patience,
            show: terminal::print,
        };
        DeployTarget::open(options, self.cluster.connect()).await
    }
}
