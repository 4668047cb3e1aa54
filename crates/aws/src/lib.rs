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
mod image_grants;
pub mod install;
mod options;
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

pub use self::options::DeployOptions;
pub use self::parameters::{logical_id, parse_assignment};
pub use self::plan::{Plan, write_step};
pub use self::sam::parse_tag;
pub use self::source::Source;
pub use self::target::{DeployTarget, SamOptions, TargetOptions, parse_stack_name};
