//! Kubernetes admission control with no I/O.
//!
//! A [`Webhook`] reads a [`Request`] and returns a [`Judgement`]. A [`Reviewer`] holds one webhook
//! and its [`Settings`], applies the mode and the exemptions, and returns a [`Decision`].
//!
//! # Example
//!
//! ```
//! use std::time::{Duration, Instant};
//!
//! use admission::*;
//!
//! struct NoPausing;
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct NoSettings {}
//!
//! impl Webhook for NoPausing {
//!     const REGISTRATION: Registration = Registration {
//!         function: "no-pausing",
//!         name: "no-pausing.example.com",
//!         path: "/validate-pausing",
//!         role: Role::Validate,
//!         group: "apps",
//!         version: "v1",
//!         kind: "Deployment",
//!         resource: "deployments",
//!         scale: false,
//!         namespaced: true,
//!         timeout_seconds: 10,
//!         guard: Guard::Nothing,
//!     };
//!
//!     type Settings = NoSettings;
//!
//!     async fn judge(&self, request: &Request<'_>, context: &Context) -> Judgement {
//!         context.inspect(request, |deployment, judgement| {
//!             let paused = deployment.get("spec").get("paused");
//!             if judgement.read(paused.boolean()) == Some(Some(true)) {
//!                 judgement.violate(Violation::forbidden("paused", &paused, "do not pause"));
//!             }
//!         })
//!     }
//! }
//!
//! let settings = Settings::from_json(r#"{"mode": "warn"}"#, &["no-pausing"])?;
//! let reviewer = Reviewer::new(&settings, |_| NoPausing)?;
//! let request = Request::parse(
//!     r#"{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
//!         "uid": "705ab4f5", "operation": "CREATE",
//!         "object": {"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"paused": true}}}}"#,
//! )?;
//! let deadline = Instant::now() + Duration::from_secs(9);
//! let review = reviewer.review(&request, jiff::Timestamp::now(), deadline);
//! let decision = futures_util::FutureExt::now_or_never(review).expect("no rule waits");
//!
//! assert_eq!(decision.verdict(), Verdict::Allow);
//! assert_eq!(decision.warnings, ["would be denied: spec.paused: do not pause"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod decision;
mod description;
mod enforcement;
mod equality;
mod existing;
mod field;
mod hook;
mod int_or_percent;
#[doc(hidden)]
pub mod internal;
mod json;
mod judgement;
mod known;
mod names;
mod patch;
mod probe;
mod quantity;
mod reply;
mod request;
mod reviewer;
mod screen;
mod settings;
mod status;
pub mod testing;
mod text;
mod violation;
mod warnings;
mod webhook;
mod workloads;

pub use decision::{Decision, Finding, Outcome, Verdict};
pub use description::{Description, MatchRule, Route};
pub use equality::Shape;
pub use field::{Field, Unreadable};
pub use int_or_percent::IntOrPercent;
pub use judgement::Judgement;
pub use patch::PatchOperation;
pub use probe::PROBE_LABEL;
pub use quantity::{Quantity, QuantityError};
pub use request::{NotAReview, Operation, Request};
pub use reviewer::Reviewer;
pub use settings::{FailurePolicy, Language, Mode, SectionSchema, Settings, SettingsError};
pub use text::{quote, shorten};
pub use violation::Violation;
pub use webhook::{Context, DynWebhook, Guard, Registration, Role, Webhook};
