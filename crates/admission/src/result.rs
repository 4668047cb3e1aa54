//! What one rule made of one request: the one type from an evaluator to every reply, log and report.

use crate::{Mode, RuleName, Violation};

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

    /// Whether it denies the request.
    pub fn denies(&self) -> bool {
        matches!(self.outcome, Outcome::Fail(_)) && self.mode == Mode::Deny
    }
}
