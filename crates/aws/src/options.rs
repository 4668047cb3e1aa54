//! What one run of `admitctl deploy` was asked for.

use std::path::PathBuf;

use admission_install::deploy::Input;

use crate::source::Source;

/// The options of one run of `admitctl deploy`.
pub struct DeployOptions<'a> {
    /// Those that the cluster's side of the deploy reads too.
    pub input: Input<'a>,
    /// The template parameters from `--parameter`.
    pub parameters: Vec<(String, String)>,
    /// A kubeconfig for the functions' lookups, to be stored in the stack's secret.
    pub lookup_kubeconfig: Option<PathBuf>,
    /// Where the template and the code come from.
    pub source: Source,
    /// Whether to install the CRD of a webhook's kind if the cluster lacks it.
    pub install_crds: bool,
    /// Shows what would change, and changes nothing.
    pub dry_run: bool,
}
