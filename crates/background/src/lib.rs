//! Generates, synchronises, changes, deletes and scans stored objects, with no controller in the cluster.
//!
//! The main type is the [`Worker`], which handles one [`Message`] from a [`Queue`] at a time. A
//! [`Hint`] from admission makes it quick, and a sweep on a schedule makes good any hint that was
//! lost. Both lead to the same steps for each trigger:
//!
//! | Module | Step |
//! | --- | --- |
//! | `observe` | Compare the trigger with its record, to tell a CREATE, an UPDATE or a DELETE |
//! | `plan` | Evaluate the rules, and compare what they want with the cluster |
//! | `apply` | Write |
//! | `reconcile` | Run those steps, with the trigger claimed in its record while it is written for |
//!
//! With `reports: true`, a sweep also starts a [`scan`], and `reporting` keeps a [`report`] for each
//! object. The function and `admitctl serve` run a worker as a [`Service`], behind its [`webhook`].
//!
//! # Invariants
//!
//! - Nothing is written on a review's word. A hint only says which object to read.
//! - Messages may be lost, repeated or out of order, and a worker may stop between any two requests.
//! - A generated object is deleted only if the record lists its uid, and never after a failed read.
//! - A lost record deletes nothing.
//! - A sweep with nothing to do writes nothing, and the worker's own writes trigger no rule.
//!   The schedule notes its [`Heartbeat`] on a Lease, which is no record.
//! - A record in a ConfigMap holds nothing that is made from a Secret's values alone.
//! - It knows no policy language.

mod apply;
mod cleanup;
mod client;
mod error;
mod event;
mod forwarding;
mod generated;
mod hints;
mod lease;
mod message;
mod object;
mod observe;
mod plan;
mod prune;
mod queue;
mod reconcile;
mod record;
pub mod report;
mod reporting;
mod rules;
pub mod scan;
mod service;
mod store;
mod sweep;
mod switch;
mod task;
mod trigger;
mod webhook;
mod worker;

pub use self::client::{Client, Discovery, FIELD_MANAGER, Page, Resource};
pub use self::error::Error;
pub use self::event::{Event, Outcome};
pub use self::forwarding::{forward_hints, take_forwarded_hints};
pub use self::generated::POLICY_LABEL;
pub use self::lease::{Heartbeat, LEASE_DURATION, LEASE_NAME, hold_lease, release_lease};
pub use self::message::{Cursor, Hint, Message};
pub use self::object::Reference;
pub use self::prune::{Orphan, orphans, prune};
pub use self::queue::{MemoryQueue, Queue};
pub use self::record::State;
pub use self::reporting::{REPORTS, crd_names};
pub use self::rules::is_reserved;
pub use self::service::{MOST_DELIVERIES, Service, TIME_PER_MESSAGE};
pub use self::store::{HINTS_NAME, NAMESPACE, RECORD_PREFIX, STATE_NAME, record_names, state};
pub use self::switch::{DISABLED_CONDITION, DISABLED_POLICIES, Switch};
pub use self::task::Context;
pub use self::webhook::webhook;
pub use self::worker::Worker;
