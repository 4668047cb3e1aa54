//! What one rule made of one request: the one type from an evaluator to every reply, log and report.

use crate::{Cause, Mode, RuleName, Violation};

/// What one rule made of one request. A rule that is broken in several ways has several results.
#[derive(Clone, Debug)]
pub struct RuleResult {
    /// Which rule it is.
    pub rule: RuleName,
    /// What came of it.
    pub outcome: Outcome,
    /// What a violation or a patch leads to. An evaluator gives the rule's own action, and a
    /// [`Decision`](crate::Decision) has what the settings leave of that.
    pub mode: Mode,
}

/// What came of a rule.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// It was evaluated, and nothing is wrong.
    Pass,
    /// It changed the object, or would have in `deny` mode.
    Patch,
    /// The request breaks it, or it could not be evaluated.
    Fail(Violation),
    /// The stored object breaks it in the same way, so this is only a warning.
    Existing(Violation),
    /// An exemption in the settings applies.
    Exempt,
    /// A PolicyException applies.
    Excepted {
        /// Its namespace and name.
        exception: String,
        /// Whether a test counts it as `pass`, and not as `skip`.
        is_pass: bool,
    },
    /// It needs something that is not there. This says what.
    NotChecked(String),
}

/// An [`Outcome`] as PolicyReports and metrics count it, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ResultKind {
    /// An exemption or an exception applies.
    Skip,
    /// Nothing is wrong, or a mutation applies.
    Pass,
    /// The rule could not be evaluated.
    Error,
    /// The object breaks the rule, in whatever mode.
    Fail,
}

impl ResultKind {
    /// As a PolicyReport spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Skip => "skip",
            Self::Pass => "pass",
            Self::Error => "error",
            Self::Fail => "fail",
        }
    }
}

impl RuleResult {
    /// The result of a rule whose own action is `mode`.
    pub fn new(rule: RuleName, outcome: Outcome, mode: Mode) -> Self {
        Self {
            rule,
            outcome,
            mode,
        }
    }

    /// Its violation, whether new or existing.
    pub fn violation(&self) -> Option<&Violation> {
        match &self.outcome {
            Outcome::Fail(violation) | Outcome::Existing(violation) => Some(violation),
            _ => None,
        }
    }

    /// How it counts.
    pub fn kind(&self) -> ResultKind {
        match &self.outcome {
            Outcome::Pass | Outcome::Patch | Outcome::Excepted { is_pass: true, .. } => {
                ResultKind::Pass
            }
            Outcome::Exempt | Outcome::Excepted { .. } => ResultKind::Skip,
            Outcome::NotChecked(_) => ResultKind::Error,
            Outcome::Fail(violation) | Outcome::Existing(violation) => {
                match violation.policy.as_ref().map(|it| it.cause) {
                    Some(Cause::Error | Cause::FailedLookup) => ResultKind::Error,
                    Some(Cause::Validation(_)) | None => ResultKind::Fail,
                }
            }
        }
    }

    /// Whether its rule is one of a user's policies.
    pub fn is_of_a_policy(&self) -> bool {
        !self.rule.kind().is_empty()
    }

    /// Whether it denies the request.
    pub fn denies(&self) -> bool {
        matches!(self.outcome, Outcome::Fail(_)) && self.mode == Mode::Deny
    }
}
