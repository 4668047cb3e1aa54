//! A validation that is false, or an error, and how its upstream engine words it.

use admission::{Cause, FailurePolicy, Mode, Origin, Outcome, PolicyDetails, Violation};
use admission_cel_expressions::Place;
use admission_policy::{Input, Phase};

use crate::program::{Format, Reason};

pub struct Failure<'a> {
    /// The policy's own message, or the error's.
    pub message: String,
    pub cause: Cause,
    pub reason: Reason,
    /// The validation's place, or else the policy's.
    pub origin: &'a Origin,
    /// Where in its expression an error arose.
    pub place: Option<Place>,
    /// Whether `failurePolicy: Ignore` lets it pass.
    pub can_be_ignored: bool,
    /// Whether `message` may hold one of a Secret's values.
    pub may_quote_a_secret: bool,
    /// Why the validation's `messageExpression` gave no message.
    pub message_error: Option<String>,
}

impl<'a> Failure<'a> {
    pub fn new(message: String, cause: Cause, origin: &'a Origin) -> Self {
        Self {
            message,
            cause,
            reason: Reason::Invalid,
            origin,
            place: None,
            can_be_ignored: !matches!(cause, Cause::Validation(_)),
            may_quote_a_secret: false,
            message_error: None,
        }
    }

    /// As a violation, with what it leads to.
    pub fn report(self, format: Format, input: &Input<'_, '_>) -> (Outcome, Mode) {
        let (rule, message) = (input.rule, &self.message);
        let (policy, binding) = (rule.name.name(), &input.binding.name);
        let (denial, warning) = match (format, rule.phase) {
            (Format::Kubernetes, Phase::Mutate) => {
                let names = format!("policy '{policy}' with binding '{binding}'");
                (
                    format!("{names} denied request: {message}"),
                    format!("Mutation failed for {names}: {message}"),
                )
            }
            (Format::Kubernetes, Phase::Validate | Phase::Background) => {
                let names =
                    format!("ValidatingAdmissionPolicy '{policy}' with binding '{binding}'");
                (
                    format!("{names} denied request: {message}"),
                    format!("Validation failed for {names}: {message}"),
                )
            }
            (Format::Kyverno, _) => {
                let is_violation = matches!(self.cause, Cause::Validation(_));
                let word = if is_violation { "failed" } else { "error" };
                let text = format!("Policy {policy} {word}: {message}");
                (text.clone(), text)
            }
        };
        let (code, reason) = match (format, rule.phase, self.reason) {
            // Kyverno sets neither, which the API server makes a 400.
            (Format::Kyverno, ..) => (400, None),
            (_, Phase::Mutate, _) => (403, Some("Invalid")),
            (.., Reason::Unauthorized) => (401, Some("Unauthorized")),
            (.., Reason::Forbidden) => (403, Some("Forbidden")),
            (.., Reason::RequestEntityTooLarge) => (413, Some("RequestEntityTooLarge")),
            (.., Reason::Invalid) => (422, Some("Invalid")),
        };
        let fix = match (self.cause, self.place) {
            (Cause::Validation(_), _) => "change the object, or exempt it from this policy".into(),
            (Cause::FailedLookup, _) => "try again, and then run `admitctl doctor`".into(),
            (Cause::Error, Some(place)) => format!("fix the expression, at its {place}"),
            (Cause::Error, None) => "fix the policy, or its binding".into(),
        };
        let details = PolicyDetails {
            cause: self.cause,
            code,
            reason,
            denial,
            warning,
            headings: None,
            origin: self.origin.clone(),
            may_quote_a_secret: self.may_quote_a_secret,
            message_error: self.message_error,
        };
        let violation = Violation::of_policy(&rule.name, self.message, details).fix(fix);
        // An error that `failurePolicy: Ignore` lets pass still belongs in the log.
        let is_ignored = self.can_be_ignored && rule.failure_policy == FailurePolicy::Ignore;
        let mode = if is_ignored {
            Mode::Audit
        } else {
            input.binding.mode
        };
        (Outcome::Fail(violation), mode)
    }
}
