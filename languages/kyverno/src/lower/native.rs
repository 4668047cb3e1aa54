//! One native policy: what it matches, and its conditions, variables and validations.

use admission::{FailurePolicy, Mode};
use admission_cel::Translation;
use admission_cel_tree::Expr;
use admission_policy::{NativeTarget, Rule, finalizer_or_owner_update_expression};
use serde_json::Value;

use super::expressions::Expressions;
use super::messages::{Messages, on_one_line, rule_name};
use super::requests::{RequestClass, by_request_class, narrowed, request};
use super::rule::{RuleForClass, ValidatingVariant};
use crate::program::Check;

/// The part of a rule that has one action.
pub struct NativePolicy<'p> {
    pub rule: &'p Rule,
    /// All that the rule is registered for.
    pub classes: &'p [RequestClass],
    /// There is at least one.
    pub cases: Vec<RuleForClass<'p>>,
    pub mode: Mode,
}

impl NativePolicy<'_> {
    /// A rule's first policy has the rule's own name.
    pub fn lower(&self, is_first: bool, target: &NativeTarget<'_>) -> Result<Vec<Value>, String> {
        let needed = Vec::from_iter(self.cases.iter().map(|it| it.class));
        let (resource_rules, registered) =
            narrowed(&self.rule.matches.resource_rules, self.classes, &needed);
        let mut rule = self.rule.clone();
        rule.matches.resource_rules = resource_rules;
        rule.bindings[0].mode = self.mode;
        // What `failurePolicy: Ignore` lets pass is in the expressions.
        rule.failure_policy = FailurePolicy::Fail;

        let is_selected = |class: &RequestClass| {
            let case = self.cases.iter().find(|it| std::ptr::eq(it.class, class));
            case.map_or(false.into(), |it| it.is_selected.clone())
        };
        let is_selected = by_request_class(registered.into_iter().map(|it| (it, is_selected(it))));
        let expressions = self.expressions(is_selected, target)?;
        let mut translation = self.with_written_cel(expressions.print(Expr::clone)?)?;
        if !is_first {
            translation.name_suffix = self.name_suffix();
        }
        let objects = translation.lower(&rule, target)?;
        self.with_written_cel(expressions.print(Expr::usual)?)?
            .check_cost(&rule, target)?;
        Ok(objects)
    }

    fn parts(&self) -> ValidatingVariant<'_> {
        self.cases[0].parts
    }

    fn name_suffix(&self) -> String {
        let autogen = self.parts().variant.autogen.prefix().trim_end_matches('-');
        let mut suffix = String::new();
        if self.parts().cel().is_some() && !autogen.is_empty() {
            suffix += &format!(".{autogen}");
        }
        if self.mode != self.rule.bindings[0].mode {
            suffix += &format!(".override-{}", self.mode.name());
        }
        suffix
    }

    fn expressions(
        &self,
        is_selected: Expr,
        target: &NativeTarget<'_>,
    ) -> Result<Expressions, String> {
        let mut expressions =
            Expressions::new(self.cases.iter().map(|it| it.class), target.suffix());
        // The API server gives a match condition no Namespace.
        let needs_namespace = |it: &Expr| it.contains(&Expr::name("namespaceObject"));
        if self.parts().body.match_conditions.is_some()
            && (needs_namespace(&is_selected) || self.rule.failure_policy != FailurePolicy::Fail)
        {
            return Err("an error in its matchConditions would have another effect".to_owned());
        }
        // A part with no form in CEL counts among the errors, which `Ignore` would let pass.
        let mut untranslatable = self
            .cases
            .iter()
            .filter_map(|it| it.is_error.why_untranslatable());
        if self.rule.failure_policy == FailurePolicy::Ignore
            && let Some(reason) = untranslatable.next()
        {
            return Err(reason.to_owned());
        }
        if self.parts().cel().is_some() {
            let applies =
                by_request_class(self.cases.iter().map(|it| (it.class, it.applies.clone())));
            if self.cases.iter().any(|it| !it.is_error.is(false)) {
                return Err("it has validate.cel, and preconditions that can fail".to_owned());
            } else if needs_namespace(&is_selected) || needs_namespace(&applies) {
                return Err("it has validate.cel, and tests the Namespace's labels".to_owned());
            }
            expressions.conditions = vec![is_selected, applies];
        } else if needs_namespace(&is_selected) {
            self.add_validations(&mut expressions, &is_selected);
        } else {
            self.add_validations(&mut expressions, &true.into());
            expressions.conditions = vec![is_selected];
        }
        expressions.conditions.retain(|it| !it.is(true));
        Ok(expressions)
    }

    /// One expression for the cases that `read` gives one for.
    fn join_some(&self, read: impl Fn(&RuleForClass<'_>) -> Option<Expr>) -> Expr {
        Expressions::join(
            self.cases
                .iter()
                .filter_map(|it| Some((it.class, read(it)?))),
        )
    }

    fn join(&self, read: impl Fn(&RuleForClass<'_>) -> Expr) -> Expr {
        self.join_some(|it| Some(read(it)))
    }

    /// `is_selected` is what no match condition has tested.
    fn add_validations(&self, expressions: &mut Expressions, is_selected: &Expr) {
        let written_name = self.rule.name.rule();
        let names = self.join(|it| it.parts.variant.autogen.rule_name(&written_name).into());
        let name = expressions.define("ruleName", names);
        let applies =
            expressions.define("applies", is_selected & self.join(|it| it.applies.clone()));
        let is_existing = expressions.define("oldObjectViolatesToo", self.is_existing_violation());

        for (place, first) in self.cases[0].outcomes.iter().enumerate() {
            let fails = self.join(|it| it.outcomes[place].fails.clone());
            let message = self.join_some(|case| {
                let outcome = &case.outcomes[place];
                (!outcome.fails.is(false)).then(|| outcome.message.clone())
            });
            let plain = match self.parts().validation.check {
                Check::PodSecurity(_) => self.as_text(&first.message),
                _ => self.plain_message(),
            };
            let test = !&applies | !fails | &is_existing;
            expressions.require(test, plain, Some(message.replace(&rule_name(), &name)));
        }
        if self.rule.failure_policy == FailurePolicy::Fail {
            let is_error = is_selected & self.join(|it| it.is_error.clone());
            expressions.require(!is_error, self.error_message(), None);
        }
    }

    fn plain_message(&self) -> String {
        let validation = self.parts().validation;
        self.as_text(&Messages(&validation.message).plain(&validation.check))
    }

    /// An error that no variable can cause is that of a pattern's anchor.
    fn error_message(&self) -> String {
        let Some(case) = self
            .cases
            .iter()
            .find(|it| !it.failing_variables.is_empty())
        else {
            return self.plain_message();
        };
        let variables = Vec::from_iter(
            case.failing_variables
                .iter()
                .map(|it| format!("{{{{ {it} }}}}")),
        );
        let rule = self.rule.name.rule();
        on_one_line(&format!(
            "rule {rule} failed: failed to resolve {}",
            variables.join(" or ")
        ))
    }

    /// For a message whose only variable is the rule's name.
    fn as_text(&self, message: &Expr) -> String {
        let message = message.replace(&rule_name(), &self.rule.name.rule().into());
        on_one_line(
            message
                .as_literal()
                .and_then(Value::as_str)
                .unwrap_or_default(),
        )
    }

    /// Whether it is an update that may leave a violation as it is, and the old object has one.
    fn is_existing_violation(&self) -> Expr {
        let may_leave_it = if self
            .parts()
            .body
            .allows_existing_violations(self.rule.bindings[0].mode)
        {
            request().member("operation").equals("UPDATE")
        } else if self.rule.needs.finalizers_or_owners {
            Expr::verbatim(finalizer_or_owner_update_expression())
        } else {
            // A match condition leaves out the updates of only finalizers or owners.
            return false.into();
        };
        let fails_old_object = self.join_some(|case| {
            let fails = || case.parts.fails_old_object(case.class);
            (case.class.operation() == "UPDATE").then(|| fails().assuming(&case.is_selected))
        });
        may_leave_it & fails_old_object
    }

    /// Adds `webhookConfiguration.matchConditions` and `validate.cel`.
    fn with_written_cel(&self, mut translation: Translation) -> Result<Translation, String> {
        if let Some(written) = &self.parts().body.match_conditions {
            translation
                .conditions
                .extend(Translation::of(written)?.conditions);
        }
        let Some(written) = self.parts().cel() else {
            return Ok(translation);
        };
        if self.rule.bindings[0].parameters.is_some() {
            return Err("its validate.cel has a parameter".to_owned());
        }
        let mut written = Translation::of(written)?;
        written.conditions.splice(..0, translation.conditions);
        Ok(written)
    }
}
