//! What one binding made of a request, and its makers' words for that.

use admission::{FailurePolicy, Mode};
use admission_cel_expressions::Place;

use crate::{Binding, Format, Origin, Phase, Policy, Reason};

/// What one binding made of a request that it matches.
#[derive(Debug)]
pub struct Ruling<'s> {
    /// The policy.
    pub policy: &'s Policy,
    /// Its binding.
    pub binding: &'s Binding,
    /// What came of it.
    pub outcome: Outcome<'s>,
    /// The policy's audit annotations, by key.
    pub annotations: Vec<(&'s str, String)>,
}

/// What came of a policy.
#[derive(Debug)]
pub enum Outcome<'s> {
    /// It was evaluated, with these failures. With none, it passed.
    Judged(Vec<Failure<'s>>),
    /// An exception applies.
    Excepted(&'s crate::Exception),
    /// It needs what is not there. This says what.
    NotChecked(String),
}

/// A validation that is false, or an error.
#[derive(Debug)]
pub struct Failure<'s> {
    /// The policy's own message, or the error's.
    pub message: String,
    /// Why it failed.
    pub cause: Cause,
    /// The validation's place, or else the policy's.
    pub origin: &'s Origin,
    /// Where in its expression an error arose.
    pub place: Option<Place>,
    /// Whether `failurePolicy: Ignore` lets it pass.
    pub can_be_ignored: bool,
    /// Whether `message` may hold one of a Secret's values.
    pub may_quote_a_secret: bool,
    /// Why the validation's `messageExpression` gave no message.
    pub message_error: Option<String>,
}

impl<'s> Failure<'s> {
    pub(crate) fn new(message: String, cause: Cause, origin: &'s Origin) -> Self {
        Self {
            message,
            cause,
            origin,
            place: None,
            can_be_ignored: matches!(cause, Cause::Error | Cause::FailedLookup),
            may_quote_a_secret: false,
            message_error: None,
        }
    }
}

/// Why a policy failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A validation is false.
    Violation(Reason),
    /// An expression could not be evaluated, or a parameter is missing.
    Error,
    /// The cluster could not be read.
    FailedLookup,
    /// A JSONPatch made what the kind cannot hold. The API server then denies whatever the
    /// `failurePolicy` is.
    Unstorable,
}

impl<'s> Ruling<'s> {
    pub(crate) fn new(policy: &'s Policy, binding: &'s Binding, outcome: Outcome<'s>) -> Self {
        Self {
            policy,
            binding,
            outcome,
            annotations: Vec::new(),
        }
    }

    /// What `failure` leads to. It is nothing for an error under `failurePolicy: Ignore`.
    pub fn mode(&self, failure: &Failure<'_>) -> Option<Mode> {
        let is_ignored =
            failure.can_be_ignored && self.policy.failure_policy == FailurePolicy::Ignore;
        (!is_ignored).then_some(self.binding.mode)
    }

    /// The message of a denial for `failure`.
    pub fn denial(&self, failure: &Failure<'_>) -> String {
        let (policy, binding, message) = (&self.policy.name, &self.binding.name, &failure.message);
        match (self.policy.format, failure.cause) {
            (Format::Kubernetes, _) if self.policy.phase() == Phase::Mutate => {
                format!("policy '{policy}' with binding '{binding}' denied request: {message}")
            }
            (Format::Kubernetes, _) => format!(
                "ValidatingAdmissionPolicy '{policy}' with binding '{binding}' denied request: \
                 {message}"
            ),
            (Format::Kyverno, Cause::Violation(_)) => format!("Policy {policy} failed: {message}"),
            (Format::Kyverno, _) => format!("Policy {policy} error: {message}"),
        }
    }

    /// The text of a warning of `failure`.
    pub fn warning(&self, failure: &Failure<'_>) -> String {
        let (policy, binding, message) = (&self.policy.name, &self.binding.name, &failure.message);
        match self.policy.format {
            Format::Kubernetes if self.policy.phase() == Phase::Mutate => {
                format!("Mutation failed for policy '{policy}' with binding '{binding}': {message}")
            }
            Format::Kubernetes => format!(
                "Validation failed for ValidatingAdmissionPolicy '{policy}' with binding \
                 '{binding}': {message}"
            ),
            Format::Kyverno => self.denial(failure),
        }
    }

    /// The code and the reason of a denial. Kyverno sets neither, which the API server makes a 400.
    pub fn status(&self, failure: &Failure<'_>) -> (u16, Option<&'static str>) {
        match (self.policy.format, failure.cause) {
            (Format::Kyverno, _) => (400, None),
            _ if self.policy.phase() == Phase::Mutate => (403, Some("Invalid")),
            (_, Cause::Violation(Reason::Unauthorized)) => (401, Some("Unauthorized")),
            (_, Cause::Violation(Reason::Forbidden)) => (403, Some("Forbidden")),
            (_, Cause::Violation(Reason::RequestEntityTooLarge)) => {
                (413, Some("RequestEntityTooLarge"))
            }
            (Format::Kubernetes, _) => (422, Some("Invalid")),
        }
    }
}
