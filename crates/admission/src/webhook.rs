//! What a webhook is: its names and its kind, its settings and rules.

use std::time::Instant;

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::settings::ExistingViolations;
use crate::{Description, Evaluation, Language, Mode, Request, RuleName};

/// A set of rules for one kind. It knows nothing of HTTP, Lambda, modes or exemptions.
///
/// The [crate's example](crate#example) has a whole one.
pub trait Webhook: Send + Sync + 'static {
    /// Where and for what the API server calls this webhook.
    const SPEC: WebhookSpec;

    /// The keys of this webhook's section, other than `enabled`, `mode` and `failurePolicy`.
    type Settings: DeserializeOwned + JsonSchema;

    /// Whether a request that is not a dry run writes anything.
    fn has_side_effects(&self) -> bool {
        false
    }

    /// Evaluates a CREATE or an UPDATE of the registered kind, whose `object` is a JSON object.
    fn evaluate(
        &self,
        request: &Request<'_>,
        context: &Context,
    ) -> impl Future<Output = Evaluation> + Send;
}

/// A webhook that is a value, and sees every request that it is sent: any kind, subresource and
/// operation. A [`Webhook`] is one of these behind a screen.
pub trait DynWebhook: Send + Sync + 'static {
    /// Where and for what the API server calls this webhook.
    fn description(&self) -> Description;

    /// Evaluates a request. Rules that build on each other ask `mode_of` which are in force.
    fn evaluate<'a>(
        &'a self,
        request: &'a Request<'a>,
        context: &'a Context,
        mode_of: ModeOf<'a>,
    ) -> BoxFuture<'a, Evaluation>;
}

/// The most that the settings leave of a rule in one request. It is `None` if they exempt it.
pub type ModeOf<'a> = &'a (dyn Fn(&RuleName) -> Option<Mode> + Sync);

/// What a rule is handed beside the request.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Context {
    /// The time of the request.
    pub now: Timestamp,
    /// When the answer is due.
    pub deadline: Instant,
    /// The language of messages.
    pub language: Language,
    pub(crate) existing_violations: ExistingViolations,
}

/// The one statement of a webhook's names, rules and timeout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WebhookSpec {
    /// The name of the binary, and of the settings section.
    pub function: &'static str,
    /// The name that the API server knows it by.
    pub name: &'static str,
    /// The URL path.
    pub path: &'static str,
    /// Whether it patches or denies.
    pub role: Role,
    /// The API group. It is empty for the core group.
    pub group: &'static str,
    /// The API version.
    pub version: &'static str,
    /// The kind. It is `*` for a [`DynWebhook`] whose settings name the kinds.
    pub kind: &'static str,
    /// The resource: the kind's lower-case plural.
    pub resource: &'static str,
    /// Whether it also evaluates the `scale` subresource.
    pub scale: bool,
    /// Whether the kind is namespaced.
    pub namespaced: bool,
    /// How long the API server waits.
    pub timeout_seconds: u8,
    /// What only a setting that names this webhook may relax.
    pub guard: Guard,
}

impl WebhookSpec {
    /// Whether it is for the one kind that it names.
    pub fn has_one_kind(&self) -> bool {
        self.kind != "*"
    }

    /// The kind's `apiVersion`, such as `apps/v1`, or `v1` in the core group.
    pub fn api_version(&self) -> String {
        match self.group {
            "" => self.version.to_owned(),
            group => format!("{group}/{}", self.version),
        }
    }
}

/// The phase of admission that a webhook runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It patches.
    Mutate {
        /// Whether it runs again after a later mutator's change.
        reinvoke: bool,
    },
    /// It denies.
    Validate,
}

/// What a general mode or exemption must leave in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// General settings relax all of it.
    Nothing,
    /// The violations marked with [`Violation::immutability`](crate::Violation::immutability).
    Immutability,
    /// Every violation and the patch.
    Everything,
}
