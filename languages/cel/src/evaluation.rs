//! One policy on one request, with one parameter, as its upstream engine would run it.

mod background;
mod budgets;
mod exceptions;
mod failure;
mod images;
mod mutation;
mod secrets;
mod validation;

use std::cell::{LazyCell, RefCell};

use admission::{Cause, Origin, Outcome, shorten};
use admission_cel_expressions::{Error, ErrorKind, Evaluation, Expression, Value};
use admission_policy::{Evaluate, Input, Output, Phase, UnfilteredList};

use self::failure::Failure;
use crate::images::ImageFunctions;
use crate::program::Program;
use crate::{inputs, lookups};

/// The API server's limit.
const LONGEST_MESSAGE: usize = 5 << 10;

struct Evaluator<'e, 'a> {
    program: &'a Program,
    input: &'e Input<'e, 'a>,
    evaluation: Evaluation<'e, 'a>,
    image_functions: &'e ImageFunctions<'e, 'a>,
    /// Whether the object, the parameter or what a lookup finds may be a Secret.
    has_a_secret: bool,
    failures: Vec<Failure<'a>>,
    /// What an expression needed, and was not known.
    unknown: Option<String>,
    output: Output<'a>,
}

/// An ImageValidatingPolicy gets a second attempt before it denies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    /// `images` has only those that the request changes, and cached answers will do.
    Quick,
    /// `images` has them all, and the registry is asked afresh.
    Full,
}

impl Evaluate for Program {
    fn evaluate<'a>(&'a self, input: &Input<'_, 'a>) -> Output<'a> {
        let output = self.attempt(input, Attempt::Quick);
        let denies = |(outcome, _): &(Outcome, _)| matches!(outcome, Outcome::Fail(it) if !it.is_failed_lookup());
        if self.images.is_some() && output.outcomes.iter().any(denies) {
            return self.attempt(input, Attempt::Full);
        }
        output
    }

    fn unfiltered_lists(&self) -> Vec<UnfilteredList> {
        lookups::unfiltered_lists(self)
    }
}

impl Program {
    fn attempt<'a>(&'a self, input: &Input<'_, 'a>, attempt: Attempt) -> Output<'a> {
        let (values, reads) = (
            inputs::values(input),
            LazyCell::new(|| lookups::reads(self)),
        );
        let use_cache = attempt == Attempt::Quick;
        let image_functions =
            ImageFunctions::new(self.images.as_deref(), &self.credentials, input, use_cache);
        let generated = RefCell::new(Vec::new());
        let host = |function, arguments: &[Value<'a>], budget: &mut _| {
            if function == lookups::External::Apply as usize {
                generated
                    .borrow_mut()
                    .extend(background::generated(arguments, &self.namespace)?);
                return Ok(true.into());
            }
            lookups::call(
                function,
                arguments,
                self,
                input,
                &reads,
                &image_functions,
                budget,
            )
        };
        let resource = &input.attributes.sent;
        let mut evaluator = Evaluator {
            program: self,
            input,
            evaluation: Evaluation::new(&values, &self.variables, input.context.deadline)
                .hosted_by(&host),
            has_a_secret: resource.group.is_empty() && resource.name == "secrets"
                || input.rule.has_secret_parameter()
                || input.rule.looks_up_secrets(),
            image_functions: &image_functions,
            failures: Vec::new(),
            unknown: None,
            output: Output::default(),
        };
        let outcome = evaluator.run(attempt);
        let Evaluator {
            failures,
            mut output,
            ..
        } = evaluator;
        output.changes.extend(generated.take());
        output.outcomes = match failures.is_empty() {
            true => Vec::from_iter(outcome.map(|it| (it, input.binding.mode))),
            false => Vec::from_iter(failures.into_iter().map(|it| it.report(self.format, input))),
        };
        output
    }
}

impl<'a> Evaluator<'_, 'a> {
    /// Gives the outcome that holds if nothing has failed. It is `None` if a condition is false.
    fn run(&mut self, attempt: Attempt) -> Option<Outcome> {
        let (program, rule) = (self.program, self.input.rule);
        if let Err(error) = &self.input.parameter {
            let (cause, message) = match error.kind {
                ErrorKind::Unavailable => (Cause::FailedLookup, error.to_string()),
                _ => (
                    Cause::Error,
                    format!("failed to configure binding: {error}"),
                ),
            };
            self.failures
                .push(Failure::new(message, cause, &program.origin));
            return None;
        }
        if let Err(error) = self.set_allowed_by_exceptions() {
            return Some(Outcome::NotChecked(error.to_string()));
        }
        self.start_conditions_budget();
        match self.all_hold(&program.conditions) {
            _ if !self.is_within_budget(0) => {}
            Ok(false) => return None,
            Ok(true) => {
                if let Some(outcome) = self.excepted() {
                    return Some(outcome);
                }
                match (rule.phase, program.images.as_deref()) {
                    (Phase::Validate, Some(policy)) => self.validate_images(policy, attempt),
                    (_, Some(policy)) => {
                        self.pin_images(policy).then_some(())?;
                    }
                    (Phase::Mutate, None) => {
                        self.output.object =
                            self.mutate(self.input.object.clone(), self.input.schema?);
                    }
                    (Phase::Background, None) => self.work(program.work.as_ref()?),
                    (Phase::Validate, None) => self.validate(),
                }
            }
            Err((expression, error)) => self.fail(expression, &error, &program.origin),
        }
        Some(
            self.unknown
                .take()
                .map_or(Outcome::Pass, Outcome::NotChecked),
        )
    }

    /// A false condition outweighs another's error.
    fn all_hold(&mut self, conditions: &'a [Expression]) -> Result<bool, (&'a Expression, Error)> {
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
    fn fail(&mut self, expression: &Expression, error: &Error, origin: &'a Origin) {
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
    fn describe(&self, error: &Error) -> String {
        if self.has_a_secret {
            secrets::without_values(error, self.program)
        } else {
            error.to_string()
        }
    }
}
