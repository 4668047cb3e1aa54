//! Kubernetes admission control with no I/O.
//!
//! A [`Webhook`] reads a [`Request`] and returns a [`Judgement`]. A [`Reviewer`] holds one webhook
//! and its [`Settings`], applies the mode and the exemptions, and returns a [`Decision`].

mod decision;
mod equality;
mod existing;
mod field;
mod int_or_percent;
#[doc(hidden)]
pub mod internal;
mod json;
mod judgement;
mod patch;
mod policy;
mod quantity;
mod reply;
mod request;
mod reviewer;
mod settings;
mod status;
pub mod testing;
mod text;
mod violation;
mod warnings;
mod webhook;

pub use decision::{Decision, Finding, Outcome, Verdict};
pub use equality::Shape;
pub use field::{Field, Unreadable};
pub use int_or_percent::IntOrPercent;
pub use judgement::Judgement;
pub use patch::PatchOperation;
pub use quantity::{Quantity, QuantityError};
pub use request::{NotAReview, Operation, Request};
pub use reviewer::{PROBE_LABEL, Reviewer};
pub use settings::{FailurePolicy, Language, Mode, SectionSchema, Settings, SettingsError};
pub use text::{quote, shorten};
pub use violation::Violation;
pub use webhook::{Context, Guard, Registration, Role, Webhook};
