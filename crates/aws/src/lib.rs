//! Deploys the webhooks to AWS, as one CloudFormation stack for each cluster.
//!
//! The main type is [`DeployTarget`]: a stack, and the cluster that calls it. [`install::plan`] works
//! out a [`Plan`] for it, and [`install::run`] carries the plan out with the SAM CLI.
//!
//! Invariants:
//!
//! - The cluster is never told to call something that has not been seen to answer.
//! - A run keeps no state of its own. It reads the stack and the cluster, so it can be repeated after
//!   any interruption.
//! - Making a plan changes nothing.

mod account;
mod aws;
mod bootstrap;
mod build;
mod bundles;
mod candidate;
mod changes;
mod cloudformation;
mod declarations;
pub mod install;
mod parameters;
mod plan;
mod register;
pub mod remove;
mod rollout;
pub mod rotate;
mod sam;
mod secrets;
pub mod smoke;
mod source;
mod stack;
mod target;
mod template;
mod verify;

use std::path::PathBuf;

use admission_compiler::install::Install;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Hook};
use admission_install::deploy::Ending;

pub use self::parameters::{logical_id, parse_assignment};
pub use self::plan::{Plan, write_step};
pub use self::sam::{Sam, SamOptions, parse_tag};
pub use self::source::Source;
pub use self::target::{DeployTarget, TargetOptions, parse_stack_name};

/// The options of one run of `admitctl deploy`.
#[derive(Clone)]
pub struct DeployOptions {
    /// The webhooks that `--webhook` names. With none, the run is for all.
    pub named: Vec<&'static Hook>,
    /// What `--settings` and `--policies` gave.
    pub given: SettingsFile,
    /// Whether `--settings` was given. If not, the deployed settings stay.
    pub has_settings_file: bool,
    /// The functions that the policies need.
    pub policies: Vec<PolicyFunction>,
    /// The template parameters from `--parameter`.
    pub parameters: Vec<(String, String)>,
    /// A kubeconfig for the functions' lookups, to be stored in the stack's secret.
    pub lookup_kubeconfig: Option<PathBuf>,
    /// Where the template and the code come from.
    pub source: Source,
    /// Whether to install the CRD of a webhook's kind if the cluster lacks it.
    pub install_crds: bool,
    /// Leaves the webhook configurations to a GitOps tool.
    pub no_register: bool,
    /// Shows what would change, and changes nothing.
    pub dry_run: bool,
}

/// A function that policies need: what it is to run with, and how it is to be registered.
#[derive(Clone)]
pub struct PolicyFunction {
    /// `policy-mutate` or `policy-validate`.
    pub hook: &'static Hook,
    /// The settings and policies for its bundle.
    pub settings: SettingsFile,
    /// What they compile to, for this function alone.
    pub install: Install,
}

impl DeployOptions {
    fn hooks(&self) -> Vec<&'static Hook> {
        webhooks::chosen(&self.named)
    }
}
