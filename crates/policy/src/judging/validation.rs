//! A policy's validations, with their messages and its audit annotations.

use admission::shorten;
use admission_cel_expressions::{Error, ErrorKind, Value};

use super::trial::{LONGEST_MESSAGE, Trial};
use crate::{Binding, Cause, Failure, Format, HIDDEN, Input, Ruling, Validation};

/// The API server's limit.
const LONGEST_ANNOTATION: usize = 10 << 10;

impl<'s: 'a, 'a> Trial<'s, '_, 'a> {
    pub fn validate(self, binding: &'s Binding) -> Option<Ruling<'s>> {
        let mut annotations = Vec::new();
        let ruling = self.rule(binding, |trial| {
            trial.start_budget();
            trial.test_each();
            if trial.is_within_budget(0) && trial.can_pay_for_messages() {
                trial.start_budget();
                annotations = trial.annotations();
                if !trial.is_within_budget(0) {
                    annotations.clear();
                }
            }
        })?;
        Some(Ruling {
            annotations,
            ..ruling
        })
    }

    fn test_each(&mut self) {
        let is_kyverno = self.policy.format == Format::Kyverno;
        for (index, validation) in self.policy.validations.iter().enumerate() {
            let result = self.evaluation.test(&validation.expression);
            if matches!(result, Ok(true)) || self.is_existing_violation(validation) {
                continue;
            }
            match result {
                Ok(_) => {
                    let violation = self.violation(validation, index);
                    self.failures.push(violation);
                }
                Err(error) => {
                    self.fail(&validation.expression, &error, &validation.origin);
                    // Kyverno's `Ignore` is for match conditions, and for a webhook with no answer.
                    if let Some(failure) = self.failures.last_mut().filter(|_| is_kyverno) {
                        failure.can_be_ignored = error.kind == ErrorKind::OutOfTime;
                    }
                }
            }
            if is_kyverno && !self.failures.is_empty() {
                return;
            }
        }
    }

    /// Whether the update changes only finalizers or owners, and the old object breaks `validation` too.
    fn is_existing_violation(&mut self, validation: &'s Validation) -> bool {
        if !self.traits.is_finalizer_or_owner_update {
            return false;
        }
        let inputs = [
            (Input::Object, Input::OldObject),
            (Input::Pod, Input::OldPod),
        ];
        let own = inputs.map(|(new, old)| {
            let own = self.evaluation.input(new as usize);
            let old = self.evaluation.input(old as usize);
            self.evaluation.set_input(new as usize, old);
            (new, own)
        });
        let is_broken = matches!(self.all_hold(&self.policy.conditions), Ok(true))
            && matches!(self.evaluation.test(&validation.expression), Ok(false));
        for (input, value) in own {
            self.evaluation.set_input(input as usize, value);
        }
        is_broken
    }

    fn violation(&mut self, validation: &'s Validation, index: usize) -> Failure<'s> {
        let may_quote_a_secret = self.traits.has_a_secret
            && validation.message_expression.is_some()
            && !validation.message_quotes_no_secret;
        let (computed, message_error) = match self.computed_message(validation) {
            Ok(Some(_)) if may_quote_a_secret && !self.traits.may_quote_a_secret => {
                let written = Some(validation.message.as_str()).filter(|it| !it.is_empty());
                (Some(written.unwrap_or(HIDDEN).to_owned()), None)
            }
            Ok(computed) => (computed, None),
            Err(cause) => (None, Some(cause)),
        };
        let message =
            computed.unwrap_or_else(|| validation.plain_message(self.policy.format, index));
        Failure {
            may_quote_a_secret,
            message_error,
            ..Failure::new(
                message,
                Cause::Violation(validation.reason),
                &validation.origin,
            )
        }
    }

    /// The result of its `messageExpression` if it has one, or why that cannot be used.
    fn computed_message(&mut self, validation: &'s Validation) -> Result<Option<String>, String> {
        let Some(expression) = &validation.message_expression else {
            return Ok(None);
        };
        let value = self.evaluation.evaluate(expression);
        let value = value.map_err(|error| self.describe(&error))?;
        let Some(text) = value.as_str() else {
            return Err(format!("it must give a string, not {}", value.type_name()));
        };
        let text = match self.policy.format {
            Format::Kyverno => shorten(text, LONGEST_MESSAGE),
            Format::Kubernetes if text.trim().len() > LONGEST_MESSAGE => {
                return Err(format!("its result is over {LONGEST_MESSAGE} bytes"));
            }
            Format::Kubernetes if text.trim().contains('\n') => {
                return Err("its result has a line break".to_owned());
            }
            Format::Kubernetes => text.trim().into(),
        };
        if text.is_empty() {
            return Err("its result is empty".to_owned());
        }
        Ok(Some(text.into_owned()))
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
                self.fail(expression, &error, &policy.origin);
            }
        }
        annotations
    }
}
