//! Kyverno's PolicyExceptions.

use admission::Outcome;
use admission_cel_expressions::{Error, ErrorKind, Value};
use admission_policy::{Exception, Phase};

use super::Evaluator;
use crate::inputs::Input;
use crate::program::{ExceptionConditions, Format};

impl<'a> Evaluator<'_, 'a> {
    /// The outcome, if an exception skips the policy, or if it is not yet known whether one does.
    pub(super) fn excepted(&mut self) -> Option<Outcome> {
        let mut total = self.exceptions_in_force().filter(|(_, it)| it.is_total());
        total.find_map(|(exception, conditions)| match self.applies(conditions) {
            Ok(applies) => applies.then(|| Outcome::Excepted {
                exception: exception.name.clone(),
                is_pass: exception.is_pass,
            }),
            Err(unknown) => Some(Outcome::NotChecked(unknown.to_string())),
        })
    }

    /// Gives the variable `exceptions` the lists of those that apply and do not skip the policy.
    pub(super) fn set_allowed_by_exceptions(&mut self) -> Result<(), Error> {
        if self.program.format != Format::Kyverno {
            return Ok(());
        }
        let (mut images, mut values) = (Vec::<Value<'a>>::new(), Vec::<Value<'a>>::new());
        for (_, it) in self.exceptions_in_force() {
            if !it.is_total() && self.applies(it)? {
                images.extend(it.images.iter().map(|it| it.as_str().into()));
                values.extend(it.allowed_values.iter().map(|it| it.as_str().into()));
            }
        }
        let lists = Value::object([
            ("allowedImages".into(), images.into()),
            ("allowedValues".into(), values.into()),
        ]);
        self.evaluation
            .set_input(Input::Exceptions as usize, Ok(lists));
        Ok(())
    }

    fn exceptions_in_force(
        &self,
    ) -> impl Iterator<Item = (&'a Exception, &'a ExceptionConditions)> + use<'a> {
        let now = self.input.context.now;
        let all = self
            .input
            .rule
            .exceptions
            .iter()
            .zip(&self.program.exceptions);
        all.filter(move |(it, _)| it.expires_at.is_none_or(|end| now < end))
    }

    /// In admission, one that cannot be evaluated does not apply, which fails closed. In the
    /// background, that would change or delete what it may be there to keep.
    fn applies(&mut self, exception: &'a ExceptionConditions) -> Result<bool, Error> {
        let is_in_background = self.input.rule.phase == Phase::Background;
        match self.all_hold(&exception.conditions) {
            Err((_, error)) if error.kind == ErrorKind::Unknown || is_in_background => Err(error),
            result => Ok(result.unwrap_or(false)),
        }
    }
}
