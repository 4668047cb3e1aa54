//! `validate`: `pattern`, `anyPattern`, `deny`, `foreach` and `podSecurity`, with Kyverno's messages.

use admission::Operation;
use admission_pod_security::{PodSecurity, Verdict as Controls};
use admission_value::{Budget, Error, ErrorKind, Result, Value};

use super::report::Message;
use super::{Evaluator, Verdict, cel, exclusions_of, images, preconditions_hold};
use crate::conditions::Conditions;
use crate::errors::ResultExt;
use crate::matching::{Candidate, Requester};
use crate::pattern::{Failure, Matched, Pattern};
use crate::program::{Check, Exception, ForEach, Validation, WrittenPattern};
use crate::template::Text;
use crate::variables::Variables;

struct Validator<'v, 'e, 'a> {
    evaluator: &'v Evaluator<'e, 'a>,
    message: &'a Text,
    /// Those that apply, and that lift only some controls of `podSecurity`.
    exceptions: &'v [&'a Exception],
}

impl<'a> Evaluator<'_, 'a> {
    pub(super) fn validate(
        &self,
        validation: &'a Validation,
        exceptions: &[&'a Exception],
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Verdict<'a>> {
        let validator = Validator {
            evaluator: self,
            message: &validation.message,
            exceptions,
        };
        let object = variables.object().clone();
        let verdict = validator.check(&validation.check, &object, variables, budget)?;
        Ok(match verdict {
            Verdict::Fail(message)
                if self.may_allow_existing_violation(validation)
                    && validator.fails_old_object(&validation.check, variables, budget)? =>
            {
                Verdict::Existing(message)
            }
            verdict => verdict,
        })
    }

    /// `allowExistingViolations` is for an UPDATE. Kyverno does not apply it to `cel`.
    fn may_allow_existing_violation(&self, validation: &Validation) -> bool {
        let input = self.input;
        let is_allowed = self.body.allows_existing_violations(input.binding.mode);
        input.attributes.operation == Operation::Update
            && !matches!(validation.check, Check::Cel(_))
            && (is_allowed || input.is_finalizer_or_owner_update)
    }
}

impl<'a> Validator<'_, '_, 'a> {
    /// Whether the rule would refuse to create the old object, for a user whom it does not name.
    /// So a rule for certain subjects, for a subresource or for UPDATE alone never would.
    fn fails_old_object(
        &self,
        check: &'a Check,
        variables: &Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<bool> {
        let Evaluator {
            input,
            variant,
            body,
        } = *self.evaluator;
        let candidate = Candidate {
            input,
            object: &input.old_object,
            operation: Operation::Create,
            subresource: "",
            requester: Requester::Nobody,
        };
        let mut variables = variables.for_creating_the_old_object();
        variables.declare(&body.context);
        let mut fails = || {
            Ok(variant.selects(candidate, budget)?
                && preconditions_hold(body.preconditions.as_ref(), &mut variables, budget)?
                && matches!(
                    self.check(check, &input.old_object, &mut variables, budget)?,
                    Verdict::Fail(_)
                ))
        };
        Ok(fails().recoverable()?.unwrap_or(false))
    }

    /// Whether the preconditions hold for the old object too, as far as that can be told.
    fn was_for_old_object(&self, budget: &mut Budget) -> Result<bool> {
        let Evaluator { input, body, .. } = *self.evaluator;
        let mut variables = Variables::new(input, body.reads_roles);
        variables.set_object(input.old_object.clone());
        variables.declare(&body.context);
        let hold = preconditions_hold(body.preconditions.as_ref(), &mut variables, budget);
        Ok(hold.recoverable()?.unwrap_or(true))
    }

    /// `scope` is what a pattern is matched against: the object, or an element of a `foreach`.
    fn check(
        &self,
        check: &'a Check,
        scope: &Value<'a>,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Verdict<'a>> {
        match check {
            Check::Deny(conditions) => self.deny(conditions, variables, budget),
            Check::ForEach(loops) => self.for_each(loops, scope, variables, budget),
            Check::Cel(policy) => {
                let input = self.evaluator.input;
                let allows_existing =
                    input.is_finalizer_or_owner_update && self.was_for_old_object(budget)?;
                cel::validate(policy, input, allows_existing)
            }
            Check::Images(rule) => images::verify(rule, variables, budget),
            // There is no object in a DELETE.
            _ if matches!(scope, Value::Null) => Ok(Verdict::Skip),
            Check::Pattern(pattern) => self.pattern(pattern, scope, variables, budget),
            Check::AnyPattern(patterns) => self.any_pattern(patterns, scope, variables, budget),
            Check::PodSecurity(standard) => self.pod_security(standard, scope, budget),
        }
    }

    fn pattern(
        &self,
        pattern: &'a WrittenPattern,
        scope: &Value<'a>,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Verdict<'a>> {
        let Failure { path, reason } = match pattern.matches(scope, variables, budget)? {
            Matched::Pass => return Ok(Verdict::Pass),
            Matched::Skip => return Ok(Verdict::Skip),
            Matched::Fail(failure) => failure,
        };
        let rule = self.rule_name();
        let ending = match &path {
            Some(path) => format!("rule {rule} failed at path {path}"),
            None => format!("rule {rule} execution error: {reason}"),
        };
        let mut message = self.validation_error(&ending, &reason, variables, budget)?;
        message.quotes_values |= pattern.may_have_values_in_its_paths();
        match path {
            Some(_) => Ok(Verdict::Fail(message)),
            None => Err(Error::failed(message.text)),
        }
    }

    fn any_pattern(
        &self,
        patterns: &'a [WrittenPattern],
        scope: &Value<'a>,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Verdict<'a>> {
        // All are matched, since a variable that one of them lacks is an error even if another passes.
        let results = patterns
            .iter()
            .map(|it| it.matches(scope, variables, budget));
        let results = results.collect::<Result<Vec<_>>>()?;
        if results.iter().any(|it| matches!(it, Matched::Pass)) {
            return Ok(Verdict::Pass);
        }
        let (rule, mut failures, mut quotes_values) = (self.rule_name(), Vec::new(), false);
        for (index, result) in results.into_iter().enumerate() {
            if let Matched::Fail(Failure { path, reason }) = result {
                quotes_values |= path.is_none() || patterns[index].may_have_values_in_its_paths();
                failures.push(match path {
                    Some(path) => format!("rule {rule}[{index}] failed at path {path}"),
                    None => format!("rule {rule}[{index}] failed: {reason}"),
                });
            }
        }
        if failures.is_empty() {
            return Ok(Verdict::Skip);
        }
        let failures = failures.join(" ");
        let mut message = self.validation_error(&failures, &failures, variables, budget)?;
        message.quotes_values |= quotes_values;
        Ok(Verdict::Fail(message))
    }

    /// The rule's message as a sentence, and then `ending`. If the message cannot be filled in,
    /// `reason` is given instead.
    fn validation_error(
        &self,
        ending: &str,
        reason: &str,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Message> {
        let mut message = Message::fill(self.message, variables, budget)?;
        let own = &message.text;
        message.text = match message.error {
            Some(_) => format!(
                "validation error: variables substitution error in rule {} execution error: {reason}",
                self.rule_name()
            ),
            None if self.message.parts.is_empty() => format!("validation error: {ending}"),
            None if own.ends_with('.') => format!("validation error: {own} {ending}"),
            None => format!("validation error: {own}. {ending}"),
        };
        Ok(message)
    }

    fn deny(
        &self,
        conditions: &'a Conditions,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Verdict<'a>> {
        let messages = (conditions.messages_if_they_hold(variables, budget))
            .context(|| "failed to check deny conditions")?;
        let Some(messages) = messages else {
            return Ok(Verdict::Pass);
        };
        let separator = if conditions.is_bare_list { ";" } else { "; " };
        let own = Message::fill(self.message, variables, budget)?;
        let mut of_conditions = Message::default();
        for text in messages {
            of_conditions =
                of_conditions.followed_by(separator, Message::fill(text, variables, budget)?);
        }
        let mut message = own.followed_by("; ", of_conditions);
        if message.text.is_empty() {
            message.text = format!("validation error: rule {} failed", self.rule_name());
        }
        Ok(Verdict::Fail(message))
    }

    fn for_each(
        &self,
        loops: &'a [ForEach<Check>],
        scope: &Value<'a>,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Verdict<'a>> {
        let mut verdict = Ok(Verdict::Skip);
        for each in loops {
            // Kyverno passes over a list that cannot be evaluated, such as one that is absent.
            let items = each
                .items(variables, budget)
                .recoverable()?
                .unwrap_or_default();
            for (index, element) in items.iter().enumerate() {
                let scope = each.scope_for(element, scope)?;
                let result =
                    each.visit((index, element), variables, budget, |variables, budget| {
                        self.check(&each.body, scope, variables, budget)
                    });
                match result.context(|| "validation failure") {
                    Ok(Some(Verdict::Fail(message))) => {
                        let text = format!("validation failure: {}", message.text);
                        return Ok(Verdict::Fail(Message { text, ..message }));
                    }
                    Ok(Some(Verdict::Pass)) => verdict = verdict.and(Ok(Verdict::Pass)),
                    Ok(_) => {}
                    // Kyverno passes over an expression's error on every element but the last.
                    Err(error) if error.kind == ErrorKind::Failed && index + 1 < items.len() => {}
                    // The other elements' lookups can be fetched together with this one's.
                    Err(error) if error.kind == ErrorKind::Unknown => verdict = Err(error),
                    Err(error) => return verdict.and(Err(error)),
                }
            }
        }
        verdict
    }

    fn pod_security(
        &self,
        standard: &PodSecurity,
        object: &Value<'a>,
        budget: &mut Budget,
    ) -> Result<Verdict<'a>> {
        let controls = standard.evaluate(object, &exclusions_of(self.exceptions), budget)?;
        Ok(match (controls, self.exceptions.first()) {
            (Controls::Fail(violations), _) => {
                let text = format!(
                    "Validation rule '{}' failed. {violations}",
                    self.rule_name()
                );
                Verdict::Fail(Message::plain(text))
            }
            (Controls::Excepted, Some(exception)) => Verdict::Excepted(exception),
            _ => Verdict::Pass,
        })
    }

    fn rule_name(&self) -> String {
        let Evaluator { input, variant, .. } = self.evaluator;
        variant.autogen.rule_name(&input.rule.name.rule())
    }
}

impl ForEach<Check> {
    /// What its patterns are matched against, for one element.
    fn scope_for<'s, 'a>(
        &self,
        element: &'s Value<'a>,
        outer: &'s Value<'a>,
    ) -> Result<&'s Value<'a>> {
        match (self.element_scope, element) {
            (None | Some(true), Value::Map(_)) => Ok(element),
            (None | Some(false), _) | (_, Value::Null) => Ok(outer),
            (Some(true), _) => Err(Error::failed(format!(
                "failed to process foreach: cannot use elementScope=true foreach rules for elements \
                 that are not maps, expected type=map got type={}",
                admission_go::fmt::type_name(element)
            ))),
        }
    }
}

impl WrittenPattern {
    fn matches<'a>(
        &'a self,
        resource: &Value<'a>,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Matched> {
        match self {
            Self::Constant(pattern) => pattern.matches(resource, budget),
            Self::WithVariables(template) => {
                let filled = template
                    .fill(variables, budget)
                    .context(|| "variable substitution failed")?;
                Pattern::parse(&filled, budget)?.matches(resource, budget)
            }
        }
    }
}
