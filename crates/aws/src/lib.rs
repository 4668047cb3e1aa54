//! AWS's side of an install: the plan, SAM, the rollout and the secret.
//!
//! One rule orders every step here: the cluster must never be told to call something that has not
//! been seen to answer. A run keeps no state of its own. It reads the stack and the cluster, so it
//! can be repeated after any interruption.
//!
//! This crate is internal to lambda-admission: its items may change in any release.
#![allow(missing_docs)]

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
mod site;
pub mod smoke;
mod source;
mod stack;
mod template;
mod verify;

use std::path::PathBuf;
use std::sync::Arc;

use admission::Reviewer;
use admission_compiler::provenance::Provenance;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Hook};

pub use self::parameters::{logical_id, parse_assignment};
pub use self::plan::{Plan, write_step};
pub use self::register::settle;
pub use self::sam::{Sam, SamOptions, parse_tag};
pub use self::site::{Site, SiteOptions, parse_stack_name};
pub use self::source::Source;

/// What a run was asked for.
#[derive(Clone)]
pub struct DeployOptions {
    /// The webhooks that `--webhook` names. With none, the run is for all.
    pub named: Vec<&'static Hook>,
    /// What `--settings` and `--policies` gave.
    pub given: SettingsFile,
    pub has_settings_file: bool,
    pub policies: Vec<PolicyFunction>,
    pub parameters: Vec<(String, String)>,
    pub lookup_kubeconfig: Option<PathBuf>,
    pub source: Source,
    pub install_crds: bool,
    /// The registrations are a GitOps tool's to write.
    pub no_register: bool,
    pub dry_run: bool,
}

/// A function that policies need: what it is to run with, and how it is to be registered.
#[derive(Clone)]
pub struct PolicyFunction {
    pub hook: &'static Hook,
    pub settings: SettingsFile,
    pub reviewer: Arc<Reviewer>,
    pub provenance: Provenance,
}

impl DeployOptions {
    fn hooks(&self) -> Vec<&'static Hook> {
        webhooks::chosen(&self.named)
    }
}

/// How a run ended, short of an error.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Done,
    /// Someone else must act first, and then the run is to be repeated.
    Pending,
    /// It failed, and all is as it was.
    Undone,
}
