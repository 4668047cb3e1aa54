//! One policy on one request, with one parameter, as the policy's makers would run it.

use admission::shorten;
use admission_cel::{Error, ErrorKind, Evaluation, Expression, Host};
use jiff::Timestamp;

use crate::inputs::Inputs;
use crate::{Binding, Cause, Failure, Origin, Outcome, Policy, Ruling, Scene};

/// The API server's limit.
pub(super) const LONGEST_MESSAGE: usize = 5 << 10;

pub(crate) struct Trial<'s, 'e, 'a> {
    pub policy: &'s Policy,
    pub evaluation: Evaluation<'e, 'a>,
    now: Timestamp,
    pub failures: Vec<Failure<'s>>,
    /// What an expression needed, and was not known.
    pub unknown: Option<String>,
}

impl<'s: 'a, 'e, 'a> Trial<'s, 'e, 'a> {
    pub fn new(
        policy: &'s Policy,
        inputs: &'e Inputs<'a>,
        host: Host<'e, 'a>,
        scene: &Scene<'_>,
    ) -> Self {
        let evaluation = Evaluation::new(inputs, &policy.variables, scene.deadline).hosted_by(host);
        Self {
            policy,
            evaluation,
            now: scene.now,
            failures: Vec::new(),
            unknown: None,
        }
    }

    /// Runs `body`, unless an exception applies. It is `None` if one of the policy's conditions is false.
    pub fn rule(
        mut self,
        binding: &'s Binding,
        body: impl FnOnce(&mut Self),
    ) -> Option<Ruling<'s>> {
        let (policy, now) = (self.policy, self.now);

        match self.all_hold(&policy.conditions) {
            Ok(false) => return None,
            Ok(true) => {
                for exception in policy
                    .exceptions
                    .iter()
                    .filter(|it| it.expires_at.is_none_or(|end| now < end))
                {
                    match self.all_hold(&exception.conditions) {
                        Ok(true) => {
                            return Some(Ruling::new(
                                policy,
                                binding,
                                Outcome::Excepted(exception),
                            ));
                        }
                        Err((_, error)) if error.kind == ErrorKind::Unknown => {
                            return Some(Ruling::new(
                                policy,
                                binding,
                                Outcome::NotChecked(error.to_string()),
                            ));
                        }
                        // One whose condition fails excuses nobody.
                        _ => {}
                    }
                }
                body(&mut self);
            }
            Err((expression, error)) => self.fail(Cause::Error, expression, &error, &policy.origin),
        }
        let outcome = match self.unknown {
            Some(why) if self.failures.is_empty() => Outcome::NotChecked(why),
            _ => Outcome::Judged(self.failures),
        };
        Some(Ruling::new(policy, binding, outcome))
    }

    /// A false condition outweighs another's error.
    fn all_hold(&mut self, conditions: &'s [Expression]) -> Result<bool, (&'s Expression, Error)> {
        let mut first_error = None;
        for condition in conditions {
            match self.evaluation.test(condition) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(error) => drop(first_error.get_or_insert((condition, error))),
            }
        }
        first_error.map_or(Ok(true), Err)
    }

    pub fn fail(
        &mut self,
        cause: Cause,
        expression: &Expression,
        error: &Error,
        origin: &'s Origin,
    ) {
        if error.kind == ErrorKind::Unknown {
            self.unknown = Some(error.to_string());
            return;
        }
        if error.kind == ErrorKind::Unavailable {
            return self.failures.push(Failure {
                message: error.to_string(),
                cause: Cause::FailedLookup,
                origin,
                place: None,
            });
        }
        let text = expression.text();
        let message = format!(
            "expression '{}' resulted in error: {error}",
            shorten(text, LONGEST_MESSAGE)
        );
        self.failures.push(Failure {
            message,
            cause,
            origin,
            place: error.place(text),
        });
    }
}
