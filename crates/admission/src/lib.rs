//! Kubernetes admission control with no I/O.
//!
//! A [`Webhook`] reads a [`Request`] and returns an [`Evaluation`]. The main type is the
//! [`Reviewer`], which holds one webhook and its [`Settings`], and returns a [`Decision`].
//!
//! # Invariants
//!
//! - Modes and exemptions are resolved here and nowhere else. They only ever relax a rule.
//! - What cannot be read or evaluated is a violation or a warning, and never passes in silence.
//! - A reply stays within the API server's limits, and users' text in it is escaped.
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
//!     const SPEC: WebhookSpec = WebhookSpec {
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
//!     async fn evaluate(&self, request: &Request<'_>, context: &Context) -> Evaluation {
//!         context.inspect(request, |deployment, evaluation| {
//!             let paused = deployment.get("spec").get("paused");
//!             if evaluation.read(paused.boolean()) == Some(Some(true)) {
//!                 evaluation.violate(Violation::forbidden("paused", &paused, "do not pause"));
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

pub mod cel;
mod context;
mod decision;
mod description;
mod enforcement;
mod equality;
mod evaluation;
mod existing;
mod field;
mod hook;
mod int_or_percent;
mod json;
mod kind_syntax;
mod known;
mod names;
mod origin;
mod patch;
mod probe;
mod quantity;
mod reply;
mod request;
mod result;
mod reviewer;
mod rule_name;
mod screen;
mod selector;
mod settings;
mod spec;
mod status;
pub mod testing;
mod text;
pub mod unstructured;
mod violation;
mod webhook;
pub mod workloads;

pub use context::Context;
pub use decision::{Decision, Verdict};
pub use description::{Description, MatchRule, RbacRule, WebhookEntry};
pub use equality::Schema;
pub use evaluation::Evaluation;
pub use field::{Field, Unreadable};
pub use hook::{Grant, Hook, Lookups, Need, Probe, Reader, Referent};
pub use int_or_percent::IntOrPercent;
pub use json::{Member, Raw};
pub use kind_syntax::KindParts;
pub use known::KnownObjects;
pub use names::*;
pub use origin::Origin;
pub use patch::{PatchOperation, Verb};
pub use probe::{MEASURE_LABEL, NEAR_LIMIT_RULE, PROBE_LABEL, REPORT_LABEL, Report};
pub use quantity::{Quantity, QuantityError, arithmetic};
pub use request::{HostContext, NotAReview, Operation, Request};
pub use result::{Outcome, ResultKind, RuleResult};
pub use reviewer::Reviewer;
pub use rule_name::RuleName;
pub use selector::{Labels, NAMESPACE_NAME, Operator, Requirement, Selector, labels_of};
pub use settings::bundle::{Bundle, Compiled, PolicyReader};
pub use settings::exemption::conditions::Exemptions;
pub use settings::{
    AllowedSecrets, ExcludedResource, FailurePolicy, Language, Mode, SectionSchema, Settings,
    SettingsError,
};
pub use spec::{Guard, Role, WebhookSpec};
pub use text::{printable, printable_json, quote, shorten};
pub use violation::{Cause, PolicyDetails, Violation};
pub use webhook::{DynWebhook, ModeOf, Webhook};
