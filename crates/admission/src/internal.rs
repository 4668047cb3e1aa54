//! What this workspace's own crates need. It is no API, and may change in any release.

pub use crate::description::Right;
pub use crate::equality::go_types;
pub use crate::hook::{Grant, Hook, Lookups, Need, Probe, Reader, Referent};
pub use crate::json::{Member, Raw};
pub use crate::known::KnownObjects;
pub use crate::names::*;
pub use crate::patch::{Mutation, Verb};
pub use crate::probe::{MEASURE_LABEL, NEAR_LIMIT_RULE, REPORT_LABEL, Report};
pub use crate::quantity::arithmetic as quantity;
pub use crate::request::Circumstances;
pub use crate::settings::bundle::Bundle;
pub use crate::text::{printable, printable_json};
pub use crate::violation::Statement;
pub use crate::webhook::ModeOf;

/// No webhook is called for these, so that a cluster can repair itself while the webhooks are down.
pub const SYSTEM_NAMESPACES: [&str; 3] = ["kube-node-lease", "kube-public", "kube-system"];

/// Kubernetes' own workloads and their controllers.
pub mod workloads {
    pub use crate::workloads::*;
}
