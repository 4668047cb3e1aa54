//! One policy on one request, with one parameter, as the policy's makers would run it.

use admission::shorten;
use admission_cel_expressions::{Error, ErrorKind, Evaluation, Expression, Host};
use jiff::Timestamp;

use crate::inputs::Inputs;
use crate::secrets::without_values;
use crate::{Binding, Cause, Failure, Origin, Outcome, Policy, Ruling, Scene};

/// The API server's limit.
pub(super) const LONGEST_MESSAGE: usize = 5 << 10;

/// What sets some requests apart, for one policy.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    /// Whether the object or the parameter is a Secret.
    pub has_a_secret: bool,
    /// Whether the policy's own message goes to the request's author alone.
    pub may_quote_a_secret: bool,
    pub is_finalizer_or_owner_update: bool,
}

pub(crate) struct Trial<'s, 'e, 'a> {
    pub policy: &'s Policy,
    pub evaluation: Evaluation<'e, 'a>,
    pub traits: Traits,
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
        traits: Traits,
    ) -> Self {
        let evaluation = Evaluation::new(inputs, &policy.variables, scene.deadline).hosted_by(host);
        Self {
            policy,
            evaluation,
            traits,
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

        self.start_conditions_budget();
        let matches = self.all_hold(&policy.conditions);
        match matches {
            _ if !self.is_within_budget(0) => {}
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
            Err((expression, error)) => self.fail(expression, &error, &policy.origin),
        }
        let outcome = match self.unknown {
            Some(why) if self.failures.is_empty() => Outcome::NotChecked(why),
            _ => Outcome::Judged(self.failures),
        };
        Some(Ruling::new(policy, binding, outcome))
    }

    /// A false condition outweighs another's error.
    pub fn all_hold(
        &mut self,
        conditions: &'s [Expression],
    ) -> Result<bool, (&'s Expression, Error)> {
        let (mut first_error, mut is_one_false) = (None, false);
        for condition in conditions {
            match self.evaluation.test(condition) {
                Ok(true) => {}
                Ok(false) if self.evaluates_every_condition() => is_one_false = true,
                Ok(false) => return Ok(false),
                Err(error) => drop(first_error.get_or_insert((condition, error))),
            }
        }
        first_error
            .filter(|_| !is_one_false)
            .map_or(Ok(!is_one_false), Err)
    }

    /// Records an expression's error, unless it only lacks what is not known yet.
    pub fn fail(&mut self, expression: &Expression, error: &Error, origin: &'s Origin) {
        let (text, cause) = (expression.text(), self.describe(error));
        match error.kind {
            ErrorKind::Unknown => self.unknown = Some(cause),
            ErrorKind::Unavailable => {
                self.failures
                    .push(Failure::new(cause, Cause::FailedLookup, origin));
            }
            _ => {
                let shown = shorten(text, LONGEST_MESSAGE);
                let message = format!("expression '{shown}' resulted in error: {cause}");
                self.failures.push(Failure {
                    place: error.place(text),
                    ..Failure::new(message, Cause::Error, origin)
                });
            }
        }
    }

    /// An error's text, with none of a Secret's values.
    pub fn describe(&self, error: &Error) -> String {
        if self.traits.has_a_secret {
            without_values(error, self.policy)
        } else {
            error.to_string()
        }
    }
}
