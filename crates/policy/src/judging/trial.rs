//! One policy on one request, with one parameter, as the policy's makers would run it.

use admission::shorten;
use admission_cel::{Error, ErrorKind, Evaluation, Expression, Host, Value};
use jiff::Timestamp;

use crate::inputs::Inputs;
use crate::{Binding, Cause, Failure, Format, Origin, Outcome, Policy, Ruling, Scene, Validation};

/// These two are the API server's limits.
const LONGEST_MESSAGE: usize = 5 << 10;
const LONGEST_ANNOTATION: usize = 10 << 10;

pub(super) struct Trial<'s, 'e, 'a> {
    policy: &'s Policy,
    evaluation: Evaluation<'e, 'a>,
    now: Timestamp,
    failures: Vec<Failure<'s>>,
    /// What an expression needed, and was not known.
    unknown: Option<String>,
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

    /// It is `None` if one of the policy's conditions is false.
    pub fn rule(mut self, binding: &'s Binding) -> Option<Ruling<'s>> {
        let (policy, now) = (self.policy, self.now);
        let mut annotations = Vec::new();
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
                self.validate();
                annotations = self.annotations();
            }
            Err((expression, error)) => self.fail(Cause::Error, expression, &error, &policy.origin),
        }
        let outcome = match self.unknown {
            Some(why) if self.failures.is_empty() => Outcome::NotChecked(why),
            _ => Outcome::Judged(self.failures),
        };
        Some(Ruling {
            annotations,
            ..Ruling::new(policy, binding, outcome)
        })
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

    fn validate(&mut self) {
        for (index, validation) in self.policy.validations.iter().enumerate() {
            let Validation {
                origin, expression, ..
            } = validation;
            match self.evaluation.test(expression) {
                Ok(true) => continue,
                Ok(false) => {
                    let message = self.message(validation, index);
                    let cause = Cause::Violation(validation.reason);
                    self.failures.push(Failure {
                        message,
                        cause,
                        origin,
                        place: None,
                    });
                }
                Err(error) => self.fail(Cause::Error, expression, &error, origin),
            }
            if self.policy.format == Format::Kyverno && !self.failures.is_empty() {
                return;
            }
        }
    }

    fn message(&mut self, validation: &'s Validation, index: usize) -> String {
        let computed = validation
            .message_expression
            .as_ref()
            .map(|it| self.evaluation.evaluate(it));
        let computed = match &computed {
            Some(Ok(Value::String(text))) => &**text,
            _ => "",
        };
        let first = |candidates: [&str; 2]| {
            candidates
                .into_iter()
                .find(|it| !it.is_empty())
                .map(str::to_owned)
        };
        match self.policy.format {
            Format::Kyverno => first([&shorten(computed, LONGEST_MESSAGE), &validation.message])
                .unwrap_or_else(|| format!("CEL expression validation failed at index {index}")),
            Format::Kubernetes => {
                let is_usable = |it: &&str| it.len() <= LONGEST_MESSAGE && !it.contains('\n');
                let computed = Some(computed.trim()).filter(is_usable).unwrap_or_default();
                first([computed, validation.message.trim()]).unwrap_or_else(|| {
                    format!("failed expression: {}", validation.expression.text().trim())
                })
            }
        }
    }

    /// Kyverno evaluates them only for a violation.
    fn annotations(&mut self) -> Vec<(&'s str, String)> {
        let policy = self.policy;
        let is_due = policy.format == Format::Kubernetes || !self.failures.is_empty();
        let mut annotations = Vec::new();
        for (key, expression) in policy.annotations.iter().filter(|_| is_due) {
            let error = match self.evaluation.evaluate(expression) {
                Ok(Value::String(text)) => {
                    let text = shorten(text.trim(), LONGEST_ANNOTATION);
                    annotations.extend((!text.is_empty()).then(|| (key.as_str(), text.into())));
                    continue;
                }
                Ok(Value::Null) => continue,
                Ok(other) => Error::new(
                    ErrorKind::Failed,
                    format!("must evaluate to string or null, not {}", other.type_name()),
                ),
                Err(error) => error,
            };
            if policy.format == Format::Kubernetes {
                self.fail(Cause::Misconfiguration, expression, &error, &policy.origin);
            }
        }
        annotations
    }

    fn fail(&mut self, cause: Cause, expression: &Expression, error: &Error, origin: &'s Origin) {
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
