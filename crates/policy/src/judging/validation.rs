//! A policy's validations, with their messages and its audit annotations.

use admission::shorten;
use admission_cel::{Error, ErrorKind, Value};

use super::trial::{LONGEST_MESSAGE, Trial};
use crate::{Binding, Cause, Failure, Format, Ruling, Validation};

/// The API server's limit.
const LONGEST_ANNOTATION: usize = 10 << 10;

impl<'s: 'a, 'a> Trial<'s, '_, 'a> {
    pub fn validate(self, binding: &'s Binding) -> Option<Ruling<'s>> {
        let mut annotations = Vec::new();
        let ruling = self.rule(binding, |trial| {
            trial.test_each();
            annotations = trial.annotations();
        })?;
        Some(Ruling {
            annotations,
            ..ruling
        })
    }

    fn test_each(&mut self) {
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
}
