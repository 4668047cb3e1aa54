//! The policies' rulings as one judgement, to which the modes and exemptions then apply.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use admission::{Evaluation, Mode, Violation};
use admission::{NEAR_LIMIT_RULE, Statement};
use admission_policy::{Cause, Failure, Outcome, Ruling};

use crate::capacity::Finding;

/// The API server drops an audit annotation whose key is longer.
const LONGEST_KEY: usize = 63;

/// Each failure is a violation.
pub fn judgement_of(rulings: Vec<Ruling<'_>>) -> Evaluation {
    let mut evaluation = Evaluation::default();
    for ruling in rulings {
        let policy = ruling.policy.name.as_str();
        match &ruling.outcome {
            Outcome::Judged(failures) => failures
                .iter()
                .for_each(|it| evaluation.violate(violation(&ruling, it))),
            Outcome::Excepted(exception) => {
                evaluation.excuse(format!("PolicyException {}", exception.name))
            }
            Outcome::NotChecked(why) => evaluation.leave_unchecked(rule_name(policy), why.clone()),
        }
        for (key, value) in ruling.annotations {
            evaluation.annotate(annotation_key(policy, key), value);
        }
    }
    evaluation
}

/// A violation names its rule for as long as the program runs, and `serve` replaces its policies.
pub fn rule_name(policy: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    names.get(policy).copied().unwrap_or_else(|| {
        let name = &*policy.to_owned().leak();
        names.insert(name);
        name
    })
}

/// It denies nothing, and shows in the probe's report.
pub(crate) fn of_rehearsal(finding: Finding) -> Evaluation {
    let (rule, is_failed_lookup, failure) = match finding {
        Finding::Fails(cause) => ("lookup-failed", true, cause),
        Finding::NearLimit(cause) => (NEAR_LIMIT_RULE, false, cause),
    };
    let statement = Statement {
        mode: Mode::Audit,
        code: 500,
        reason: None,
        denial: failure.clone(),
        warning: failure.clone(),
        origin: None,
        is_failed_lookup,
        may_quote_a_secret: false,
        message_error: None,
    };
    Violation::stated(rule, failure, statement).into()
}

fn violation(ruling: &Ruling<'_>, failure: &Failure<'_>) -> Violation {
    let (code, reason) = ruling.status(failure);
    let origin = failure.origin;
    let statement = Statement {
        is_failed_lookup: failure.cause == Cause::FailedLookup,
        // An error that `failurePolicy: Ignore` lets pass still belongs in the log.
        mode: ruling.mode(failure).unwrap_or(Mode::Audit),
        code,
        reason,
        may_quote_a_secret: failure.may_quote_a_secret,
        message_error: failure.message_error.clone(),
        denial: ruling.denial(failure),
        warning: ruling.warning(failure),
        origin: (!origin.is_unknown()).then(|| (origin.file.clone(), origin.line)),
    };
    let violation = Violation::stated(
        rule_name(&ruling.policy.name),
        failure.message.clone(),
        statement,
    );
    match (failure.cause, failure.place) {
        (Cause::Violation(_), _) => {
            violation.fix("change the object, or exempt it from this policy")
        }
        (Cause::FailedLookup, _) => violation.fix("try again, and then run `admitctl doctor`"),
        (_, Some(place)) => violation.fix(format!("mend the expression, at its {place}")),
        (_, None) => violation.fix("mend the policy, or its binding"),
    }
}

/// The API server puts the webhook's name and a slash in front, where it would put the policy's.
fn annotation_key(policy: &str, key: &str) -> String {
    let whole = format!("{policy}.{}", key.replace('/', "."));
    let end = &whole[whole.ceil_char_boundary(whole.len().saturating_sub(LONGEST_KEY))..];
    end.trim_start_matches(['-', '_', '.']).to_owned()
}
