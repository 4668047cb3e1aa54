//! A policy's validations, with their messages and its audit annotations.

use admission::{Cause, shorten};
use admission_cel_expressions::{Error, ErrorKind, Value};
use admission_policy::HIDDEN;

use super::failure::Failure;
use super::{Evaluator, LONGEST_MESSAGE};
use crate::inputs::Input;
use crate::program::{Format, Validation};

/// The API server's limit.
const LONGEST_ANNOTATION: usize = 10 << 10;

impl<'a> Evaluator<'_, 'a> {
    pub fn validate(&mut self) {
        self.start_budget();
        self.test_each();
        if self.is_within_budget(0) && self.can_pay_for_messages() {
            self.start_budget();
            let annotations = self.annotations();
            if self.is_within_budget(0) {
                self.output.annotations = annotations;
            }
        }
    }

    fn test_each(&mut self) {
        let is_kyverno = self.program.format == Format::Kyverno;
        for (index, validation) in self.program.validations.iter().enumerate() {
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
                    // Kyverno'a `Ignore` is for match conditions, and for a webhook with no answer.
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
    fn is_existing_violation(&mut self, validation: &'a Validation) -> bool {
        if !self.input.is_finalizer_or_owner_update {
            return false;
        }
        self.of_old_object(|this| {
            matches!(this.all_hold(&this.program.conditions), Ok(true))
                && matches!(this.evaluation.test(&validation.expression), Ok(false))
        })
    }

    /// What `evaluate` gives with the old object in the new one's place.
    pub fn of_old_object<T>(&mut self, evaluate: impl FnOnce(&mut Self) -> T) -> T {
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
        let result = evaluate(self);
        for (input, value) in own {
            self.evaluation.set_input(input as usize, value);
        }
        result
    }

    fn violation(&mut self, validation: &'a Validation, index: usize) -> Failure<'a> {
        let may_quote_a_secret = self.has_a_secret
            && validation.message_expression.is_some()
            && !validation.message_quotes_no_secret;
        let (computed, message_error) = match self.computed_message(validation) {
            // Only an API server's call is answered to the request's author alone.
            Ok(Some(_)) if may_quote_a_secret && self.input.context.entry.is_none() => {
                let written = Some(validation.message.as_str()).filter(|it| !it.is_empty());
                (Some(written.unwrap_or(HIDDEN).to_owned()), None)
            }
            Ok(computed) => (computed, None),
            Err(cause) => (None, Some(cause)),
        };
        let message =
            computed.unwrap_or_else(|| validation.plain_message(self.program.format, index));
        Failure {
            may_quote_a_secret,
            message_error,
            reason: validation.reason,
            ..Failure::new(message, Cause::Validation(index), &validation.origin)
        }
    }

    /// The result of its `messageExpression` if it has one, or why that cannot be used.
    fn computed_message(&mut self, validation: &'a Validation) -> Result<Option<String>, String> {
        let Some(expression) = &validation.message_expression else {
            return Ok(None);
        };
        let value = self.evaluation.evaluate(expression);
        let value = value.map_err(|error| self.describe(&error))?;
        let Some(text) = value.as_str() else {
            return Err(format!("it must give a string, not {}", value.type_name()));
        };
        let text = match self.program.format {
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
    fn annotations(&mut self) -> Vec<(&'a str, String)> {
        let program = self.program;
        let is_due = program.format == Format::Kubernetes || !self.failures.is_empty();
        let mut annotations = Vec::new();
        for (key, expression) in program.annotations.iter().filter(|_| is_due) {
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
            if program.format == Format::Kubernetes {
                self.fail(expression, &error, &program.origin);
            }
        }
        annotations
    }
}
