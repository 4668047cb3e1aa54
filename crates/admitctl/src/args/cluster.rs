//! `--kubeconfig` and `--context`

use std::path::PathBuf;

use admission_compiler::webhooks::Lookups;
use admission_install::cluster::Cluster;
use anyhow::Result;

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The kubeconfig to use, instead of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig context to use, instead of the current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ClusterArgs {
    /// For commands that can do without a cluster, and never use one unasked.
    pub fn lookups(&self) -> Option<Lookups<'_>> {
        let (kubeconfig, context) = (self.kubeconfig.as_deref(), self.context.as_deref());
        (kubeconfig.is_some() || context.is_some())
            .then_some(Lookups::Kubeconfig(kubeconfig, context))
    }

    pub async fn connect_if_asked(&self) -> Result<Option<Cluster>> {
        match self.lookups() {
            Some(_) => self.connect().await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn connect(&self) -> Result<Cluster> {
        Cluster::connect(self.kubeconfig.as_deref(), self.context.as_deref()).await
    }
}
