//! The parts of a rule that are written in CEL. Each was loaded as a ValidatingAdmissionPolicy.

use admission::{Outcome, Violation};
use admission_cel::Cel;
use admission_policy::{Input, Rule};
use admission_value::{Error, ErrorKind, Result, Value};

use super::Verdict;
use super::report::Message;

/// `validate.cel`. Kyverno reports the first expression that does not hold, even for an error.
/// With `allows_existing`, one that does not hold for the old object either is passed over.
pub(super) fn validate<'a>(
    policy: &'a Rule,
    input: &Input<'_, 'a>,
    allows_existing: bool,
) -> Result<Verdict<'a>> {
    let parameter = input.parameter.clone()?;
    Ok(match evaluate(policy, input, parameter, allows_existing)? {
        None => Verdict::Skip,
        Some(None) => Verdict::Pass,
        Some(Some(violation)) => {
            let details = violation.policy.unwrap_or_default();
            Verdict::Fail(Message {
                text: violation.message,
                quotes_values: details.may_quote_a_secret,
                error: details.message_error,
            })
        }
    })
}

/// `webhookConfiguration.matchConditions`.
pub(super) fn conditions_hold<'a>(policy: &'a Rule, input: &Input<'_, 'a>) -> Result<bool> {
    match evaluate(
        policy,
        input,
        Value::Null,
        input.is_finalizer_or_owner_update,
    )? {
        Some(Some(error)) => Err(Error::failed(error.message)),
        outcome => Ok(outcome.is_some()),
    }
}

/// The first violation, if there is one. It is `None` if a match condition is false.
fn evaluate<'a>(
    policy: &'a Rule,
    input: &Input<'_, 'a>,
    parameter: Value<'a>,
    is_finalizer_or_owner_update: bool,
) -> Result<Option<Option<Violation>>> {
    let program = policy
        .program
        .decoded(&[Cel::DECODER])
        .map_err(Error::failed)?;
    let output = program.evaluate(&Input {
        rule: policy,
        request: input.request.clone(),
        object: input.object.clone(),
        old_object: input.old_object.clone(),
        namespace: input.namespace.clone(),
        parameter: Ok(parameter),
        is_finalizer_or_owner_update,
        ..*input
    });

    match output.outcomes.into_iter().next() {
        None => Ok(None),
        Some((Outcome::NotChecked(need), _)) => Err(Error::new(ErrorKind::Unknown, need)),
        Some((Outcome::Fail(it), _)) if it.is_failed_lookup() => {
            Err(Error::new(ErrorKind::Unavailable, it.message))
        }
        Some((Outcome::Fail(violation), _)) => Ok(Some(Some(violation))),
        Some(_) => Ok(Some(None)),
    }
}
