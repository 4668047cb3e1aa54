//! A rule's `validate`.

use super::anchors::Anchored;
use admission::Mode;
use serde_json::Value;

use super::formats::{self, FailureAction};
use super::matching::namespace_lookup;
use super::parser::Parser;
use crate::program::{Check, ForEach, Override, Validation, WrittenPattern};
use crate::template::{Template, Text};

/// The checks that a rule and an entry of its `foreach` both have.
struct Checks<'w> {
    pattern: Option<&'w Value>,
    any_pattern: Option<&'w [Value]>,
    deny: Option<&'w formats::Deny>,
    foreach: &'w [formats::ForEachValidation],
}

impl Parser<'_> {
    /// That of the rule at `rule_path`.
    pub(super) fn validation(
        &mut self,
        rule_path: &str,
        rule: &formats::Rule,
        policy: &formats::Policy,
    ) -> Option<Validation> {
        let (path, written) = (format!("{rule_path}.validate"), &rule.validate);
        let checks = Checks {
            pattern: written.pattern.as_ref(),
            any_pattern: written.any_pattern.as_deref(),
            deny: written.deny.as_ref(),
            foreach: &written.foreach,
        };
        let check = match (&written.cel, &written.pod_security, checks.count()) {
            _ if !rule.verify_images.is_empty() => {
                self.verify_images(rule_path, rule).map(Check::Images)
            }
            (None, None, 1) => self.check(&path, &checks),
            (Some(cel), None, 0) => self
                .cel(rule_path, rule, cel)
                .map(|it| Check::Cel(it.into())),
            (None, Some(standard), 0) => {
                for problem in standard.problems() {
                    self.refuse::<()>(&format!("{path}.podSecurity"), problem);
                }
                Some(Check::PodSecurity(standard.clone()))
            }
            _ => self.refuse(
                &path,
                "give exactly one of pattern, anyPattern, deny, foreach, cel and podSecurity",
            ),
        };
        // The message of a `foreach` is filled in for the element that fails.
        let message = match written.cel {
            Some(_) => Some(Text::default()),
            None => self.message_within(
                &format!("{path}.message"),
                &written.message,
                &written.foreach,
            ),
        };
        let mode = |action| match action {
            FailureAction::Enforce => Mode::Deny,
            FailureAction::Audit if policy.emit_warning => Mode::Warn,
            FailureAction::Audit => Mode::Audit,
        };
        let mut overrides = self.overrides(
            &format!("{path}.failureActionOverrides"),
            &written.failure_action_overrides,
            mode,
        )?;
        let of_images = rule.verify_images.iter().filter_map(|it| it.failure_action);
        let action = written.failure_action.or(of_images.max());
        let is_audit = action.unwrap_or(policy.validation_failure_action) == FailureAction::Audit;
        if is_audit
            && rule
                .verify_images
                .iter()
                .any(|it| it.mutate_digest != Some(false))
        {
            let problem =
                "it pins tags even under Audit: set mutateDigest: false, as Kyverno requires";
            self.warn(&format!("{rule_path}.verifyImages"), problem);
        }
        if action.is_none() {
            let of_policy = &policy.validation_failure_action_overrides;
            overrides.extend(self.overrides(
                "spec.validationFailureActionOverrides",
                of_policy,
                mode,
            )?);
        }
        Some(Validation {
            message: message?,
            check: check?,
            mode: mode(action.unwrap_or(policy.validation_failure_action)),
            overrides,
            allows_existing_violations: written.allow_existing_violations != Some(false)
                && rule.verify_images.is_empty(),
        })
    }

    /// Parses a message with all the names that any of `loops` defines.
    fn message_within(
        &mut self,
        path: &str,
        written: &str,
        loops: &[formats::ForEachValidation],
    ) -> Option<Text> {
        fn define(names: &mut Vec<String>, loops: &[formats::ForEachValidation], depth: usize) {
            for each in loops {
                names.extend(Parser::element_names(depth));
                names.extend(each.context.iter().map(|it| it.name.clone()));
                define(names, &each.foreach, depth + 1);
            }
        }
        let outer = self.names.len();
        define(&mut self.names, loops, 0);
        let message = self.message(path, written);
        self.names.truncate(outer);
        message
    }

    /// Kyverno passes over one that has no action, or that selects nothing.
    fn overrides(
        &mut self,
        path: &str,
        written: &[formats::Override],
        mode: impl Fn(FailureAction) -> Mode,
    ) -> Option<Vec<Override>> {
        let overrides = self.each(path, written, |parser, path, it| {
            let selector = parser.selector(
                &format!("{path}.namespaceSelector"),
                it.namespace_selector.as_ref(),
            )?;
            parser
                .needs
                .lookups
                .extend(selector.is_some().then(namespace_lookup));
            let action = it
                .action
                .filter(|_| selector.is_some() || !it.namespaces.is_empty());
            Some(action.map(|action| Override {
                mode: mode(action),
                namespaces: it.namespaces.clone(),
                namespace_selector: selector,
            }))
        });
        Some(overrides?.into_iter().flatten().collect())
    }

    fn check(&mut self, path: &str, written: &Checks<'_>) -> Option<Check> {
        if let Some(deny) = written.deny {
            let conditions = self
                .optional_conditions(&format!("{path}.deny.conditions"), deny.conditions.as_ref());
            Some(Check::Deny(conditions?.unwrap_or_default()))
        } else if let Some(pattern) = written.pattern {
            self.pattern(&[], &format!("{path}.pattern"), pattern)
                .map(Check::Pattern)
        } else if let Some(patterns) = written.any_pattern {
            let path = format!("{path}.anyPattern");
            self.require(!patterns.is_empty(), &path, "give at least one pattern")?;
            let mut indexes = (0..).map(|it: usize| it.to_string());
            let parse = |parser: &mut Self, path: &str, it: &Value| {
                parser.pattern(&[&indexes.next()?], path, it)
            };
            self.each(&path, patterns, parse).map(Check::AnyPattern)
        } else {
            self.each(
                &format!("{path}.foreach"),
                written.foreach,
                Self::validation_loop,
            )
            .map(Check::ForEach)
        }
    }

    fn validation_loop(
        &mut self,
        path: &str,
        written: &formats::ForEachValidation,
    ) -> Option<ForEach<Check>> {
        let checks = Checks {
            pattern: written.pattern.as_ref(),
            any_pattern: written.any_pattern.as_deref(),
            deny: written.deny.as_ref(),
            foreach: &written.foreach,
        };
        self.require(
            checks.count() == 1,
            path,
            "give exactly one of pattern, anyPattern, deny and foreach",
        )?;
        let (list, preconditions) = (&written.list, written.preconditions.as_ref());
        let each = self.for_each(path, list, &written.context, preconditions, |parser| {
            parser.check(path, &checks)
        })?;
        Some(ForEach {
            element_scope: written.element_scope,
            ..each
        })
    }

    fn pattern(&mut self, prefix: &[&str], path: &str, written: &Value) -> Option<WrittenPattern> {
        self.check_anchors(path, written, Anchored::Pattern);
        let template = self.template_under(prefix, path, written)?;
        let Template::Constant(json) = template else {
            return Some(WrittenPattern::WithVariables(template));
        };
        match json.try_into() {
            Ok(pattern) => Some(WrittenPattern::Constant(pattern)),
            Err(error) => self.refuse(path, error),
        }
    }
}

impl Checks<'_> {
    fn count(&self) -> usize {
        let given = [
            self.pattern.is_some(),
            self.any_pattern.is_some(),
            self.deny.is_some(),
            !self.foreach.is_empty(),
        ];
        given.into_iter().filter(|it| *it).count()
    }
}
