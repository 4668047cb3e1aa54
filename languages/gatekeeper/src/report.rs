//! A violation or an error, in Gatekeeper's words.

use admission::{Cause, FailurePolicy, Mode, Origin, Outcome, PolicyDetails, Violation, shorten};
use admission_policy::{HIDDEN, Input, Trigger};
use admission_value::{Error, ErrorKind};

const LONGEST_MESSAGE: usize = 5 << 10;

/// Why a rule does not simply pass.
#[derive(Clone)]
pub struct Finding {
    pub message: String,
    /// It is `None` if something that the rule needs is not known.
    pub cause: Option<Cause>,
    pub origin: Origin,
    /// The action of the ExpansionTemplate that generated the object, if that has one.
    pub mode: Option<Mode>,
    pub may_quote_a_secret: bool,
}

impl Finding {
    pub fn new(message: &str, cause: Option<Cause>, origin: &Origin) -> Self {
        Self {
            message: shorten(message, LONGEST_MESSAGE).into_owned(),
            cause,
            origin: origin.clone(),
            mode: None,
            may_quote_a_secret: false,
        }
    }

    pub fn of_error(error: &Error, origin: &Origin) -> Self {
        let cause = match error.kind {
            ErrorKind::Unknown => None,
            ErrorKind::Unavailable => Some(Cause::FailedLookup),
            ErrorKind::Failed | ErrorKind::OverBudget | ErrorKind::OutOfTime => Some(Cause::Error),
        };
        Self::new(&error.to_string(), cause, origin)
    }

    pub fn is_violation(&self) -> bool {
        matches!(self.cause, Some(Cause::Validation(_)))
    }

    /// As an outcome, with what it leads to.
    pub fn report(self, mode: Mode, input: &Input<'_, '_>) -> (Outcome, Mode) {
        let mode = match input.rule.failure_policy {
            FailurePolicy::Ignore if !self.is_violation() => Mode::Audit,
            _ => mode,
        };
        let Some(cause) = self.cause else {
            return (Outcome::NotChecked(self.message), mode);
        };
        // Only an API server's call is answered to the request's author alone.
        let is_public = input.context.entry.is_none() && input.context.trigger != Trigger::Test;
        let message = match self.may_quote_a_secret && is_public {
            true => HIDDEN.to_owned(),
            false => self.message,
        };
        let (code, reason, fix) = match cause {
            Cause::Validation(_) => (
                403,
                Some("Forbidden"),
                "change the object, or exempt it from this policy",
            ),
            Cause::FailedLookup => (500, None, "try again, and then run `admitctl doctor`"),
            Cause::Error => (500, None, "fix the policy"),
        };
        let line = format!("[{}] {message}", input.rule.name.name());
        let details = PolicyDetails {
            cause,
            code,
            reason,
            denial: line.clone(),
            warning: line,
            headings: Some(Vec::new()),
            origin: self.origin,
            may_quote_a_secret: self.may_quote_a_secret,
            ..PolicyDetails::default()
        };
        let violation = Violation::of_policy(&input.rule.name, message, details).fix(fix);
        (Outcome::Fail(violation), mode)
    }
}
