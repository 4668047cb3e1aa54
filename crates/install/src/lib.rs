//! The cluster's side of an install: it applies an [`Install`](admission_compiler::install::Install),
//! compares a cluster with one, and switches one off.
//!
//! Everything starts from a [`cluster::Cluster`]. A function is registered by a
//! [`configuration::Configuration`], and the policies that the API server runs are
//! [`native::Natives`]. [`deploy`] orders the writes, [`doctor`] and [`status`] only look, and
//! [`switch`] serves `disable` and `enable`.
//!
//! - Nothing here decides what a policy matches or where it runs. The compiler does.
//! - Nothing here knows of the stack, so a kubeconfig is enough to stop what is installed.
//! - A native policy or a parameter that lacks our labels is never changed or deleted.
//! - What `disable` has stopped stays stopped through a deploy or `kubectl apply`.
//! - No error or report holds a path secret.

pub mod chart;
pub mod cluster;
mod conditions;
pub mod configuration;
pub mod deploy;
pub mod doctor;
pub mod endpoint;
pub mod gitops;
pub mod native;
pub mod objects;
pub mod obstacles;
pub mod own;
pub mod path_secret;
pub mod probe;
pub mod rbac;
pub mod status;
pub mod switch;
pub mod tls;
