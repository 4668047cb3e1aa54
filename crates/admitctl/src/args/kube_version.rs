//! `--kube-version`

use admission_compiler::install::Server;
use anyhow::{Context, Result};

#[derive(clap::Args)]
pub struct KubeVersion {
    /// The API server to place the policies for. A later one can run more of them
    #[arg(long = "kube-version", value_name = "VERSION", default_value = "1.30", value_parser = parse)]
    minor: u32,
}

impl KubeVersion {
    pub fn server(&self, is_openshift: bool) -> Server {
        Server::new(self.minor, is_openshift)
    }
}

fn parse(text: &str) -> Result<u32> {
    let minor = text
        .trim_start_matches('v')
        .strip_prefix("1.")
        .and_then(|rest| rest.split('.').next()?.parse().ok());
    minor.context("expected a version such as 1.34")
}
