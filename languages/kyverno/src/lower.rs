//! Translates a validating rule into CEL, so that the API server runs it.
//!
//! The interpreter defines what a rule means, and most modules here follow one of its own. They
//! work on [`value`]s that are known only in part, and ask the interpreter about constants. A part
//! with no exact form in CEL becomes an untranslatable node. If one is left when the tree has
//! simplified itself, the rule stays in the function for that node's reason.

mod amounts;
mod checks;
mod conditions;
mod functions;
mod items;
mod jmespath;
mod lists;
mod matching;
mod membership;
mod messages;
mod pattern;
mod pod_security;
mod policy;
mod requests;
mod rule;
mod scalar;
mod shape;
mod value;
mod variables;
mod wildcards;

use std::collections::BTreeSet;

use admission::{FailurePolicy, Mode};
use admission_cel::Translation;
use admission_cel_tree::Expr;
use admission_policy::{NativeTarget, ResourceRule, Rule, finalizer_or_owner_update_expression};
use serde_json::Value;

use self::messages::{Messages, on_one_line};
use self::policy::Policy;
use self::requests::{Class, decide, request};
use self::rule::{Evaluation, Parts};
use crate::program::{Action, Check, Program};

/// A class of requests, with the variant of the rule that may select them.
struct Case<'p> {
    class: &'p Class,
    parts: Parts<'p>,
    is_selected: Expr,
    evaluation: Evaluation,
}

/// The part of a rule that one native policy runs.
struct Share<'s, 'p> {
    rule: &'p Rule,
    classes: &'p [Class],
    /// Each with the test of whether a request is this policy's.
    cases: Vec<(&'s Case<'p>, Expr)>,
    mode: Mode,
}

/// The native policies and bindings for `rule`, or why it must run in the function.
pub fn lower(
    program: &Program,
    rule: &Rule,
    target: &NativeTarget<'_>,
) -> Result<Vec<Value>, String> {
    let variants = validating_variants(program)?;
    if rule.needs.function {
        let resources =
            BTreeSet::from_iter(rule.needs.lookups.iter().map(|it| it.resource.as_str()));
        return Err(match resources.is_empty() {
            true => "its context looks something up".to_owned(),
            false => format!("it looks up {}", Vec::from_iter(resources).join(" and ")),
        });
    }
    let kinds = program
        .variants
        .iter()
        .flat_map(|it| it.matches.filters())
        .flat_map(|it| &it.kinds);
    let has_any_kind = kinds.into_iter().any(|it| it.has_wildcard_kind());
    let classes = Class::all_of(&rule.matches.resource_rules, has_any_kind);
    let cases = cases(&variants, &classes)?;

    let mut objects = Vec::new();
    for (name_suffix, share) in shares(rule, &variants, &classes, &cases) {
        let (native, policy) = share.translate()?;
        let print = |adjust| share.with_own_cel(policy.print(adjust)?);
        let name_suffix = if objects.is_empty() {
            String::new()
        } else {
            name_suffix
        };
        objects.extend(
            Translation {
                name_suffix,
                ..print(Expr::clone)?
            }
            .lower(&native, target)?,
        );
        print(Expr::usual)?.check_cost(&native)?;
    }
    if objects.is_empty() {
        return always_passing(rule, target);
    }
    Ok(objects)
}

/// For a rule that no request can violate, and that an outage must therefore not enforce.
fn always_passing(rule: &Rule, target: &NativeTarget<'_>) -> Result<Vec<Value>, String> {
    let mut native = rule.clone();
    native.needs.lookups.clear();
    Policy::default().print(Expr::clone)?.lower(&native, target)
}

fn validating_variants(program: &Program) -> Result<Vec<Parts<'_>>, String> {
    let variants = program.variants.iter().map(|variant| {
        let body = variant.body.get().map_err(|error| error.to_string())?;
        match &body.action {
            Action::Validate(_) if program.applies_one_rule => Err(
                "its policy has applyRules: One, so it depends on the rules before it".to_owned(),
            ),
            Action::Validate(validation) => Ok(Parts {
                variant,
                body,
                validation,
            }),
            _ => Err("only a classic rule's validate has a native form".to_owned()),
        }
    });
    variants.collect()
}

/// Those in which the rule can find fault.
fn cases<'p>(variants: &[Parts<'p>], classes: &'p [Class]) -> Result<Vec<Case<'p>>, String> {
    let mut cases = Vec::new();
    for class in classes {
        let selecting = variants.iter().map(|it| (*it, it.selects(class)));
        let mut selecting = selecting.filter(|(_, is_selected)| !is_selected.is(false));
        let Some((parts, is_selected)) = selecting.next() else {
            continue;
        };
        if selecting.next().is_some() {
            return Err("both it and what autogen makes of it match one kind".to_owned());
        }
        let evaluation = parts.evaluate(class, &rule_name());
        let never_fails = evaluation.outcomes.iter().all(|it| it.fails.is(false));
        let always_passes = evaluation.applies.is(false)
            || never_fails && !matches!(parts.validation.check, Check::Cel(_));
        if !(always_passes && evaluation.errs.is(false)) || parts.body.match_conditions.is_some() {
            cases.push(Case {
                class,
                parts,
                is_selected,
                evaluation,
            });
        }
    }
    Ok(cases)
}

/// What stands for the rule's name in messages, until all the cases are known.
fn rule_name() -> Expr {
    Expr::name("variables").member("ruleName")
}

/// A binding has one action, so each mode that `failureActionOverrides` give takes a policy. So does
/// each variant of a rule that is written in CEL, whose text stays as it is. Each comes with what
/// follows its name.
fn shares<'s, 'p>(
    rule: &'p Rule,
    variants: &[Parts<'p>],
    classes: &'p [Class],
    cases: &'s [Case<'p>],
) -> Vec<(String, Share<'s, 'p>)> {
    let (validation, bound) = (variants[0].validation, rule.bindings[0].mode);
    let in_effect = |written: Mode| {
        if written == validation.strictest_mode() {
            bound
        } else {
            written.at_most(bound)
        }
    };
    let per_policy = if matches!(validation.check, Check::Cel(_)) {
        1
    } else {
        variants.len()
    };
    let mut shares = Vec::new();
    for mode in [Mode::Deny, Mode::Warn, Mode::Audit] {
        for variants in variants.chunks(per_policy) {
            let own = cases.iter().filter(|case| {
                variants
                    .iter()
                    .any(|it| it.variant.autogen == case.parts.variant.autogen)
            });
            let own = own.map(|case| {
                let has_mode = matching::mode(validation, case.class)
                    .select(|it| (in_effect(*it) == mode).into());
                (case, &case.is_selected & has_mode)
            });
            let cases = Vec::from_iter(own.filter(|(_, it)| !it.is(false)));
            let autogen = variants[0].variant.autogen.prefix().trim_end_matches('-');
            let action = if mode == bound {
                String::new()
            } else {
                format!("override-{}", mode.name())
            };
            let suffix = [autogen, &action]
                .into_iter()
                .filter(|it| !it.is_empty())
                .map(|it| format!(".{it}"));
            shares.extend((!cases.is_empty()).then(|| {
                (
                    suffix.collect(),
                    Share {
                        rule,
                        classes,
                        cases,
                        mode,
                    },
                )
            }));
        }
    }
    shares
}

impl Share<'_, '_> {
    fn parts(&self) -> Parts<'_> {
        self.cases[0].0.parts
    }

    /// The rule as the native policy is to match and act, and that policy's expressions.
    fn translate(&self) -> Result<(Rule, Policy), String> {
        let (resource_rules, registered) = self.registration();
        let mut native = self.rule.clone();
        native.matches.resource_rules = resource_rules;
        native.bindings[0].mode = self.mode;
        // What `failurePolicy: Ignore` lets pass is in the expressions.
        native.failure_policy = FailurePolicy::Fail;
        native.needs.lookups.clear();

        let is_selected = decide(registered.into_iter().map(|class| {
            let case = self
                .cases
                .iter()
                .find(|(it, _)| std::ptr::eq(it.class, class));
            (class, case.map_or(false.into(), |(_, it)| it.clone()))
        }));
        let mut policy = Policy::new(self.cases.iter().map(|(it, _)| it.class));
        let is_cel = matches!(self.parts().validation.check, Check::Cel(_));
        let has_own_conditions = self.parts().body.match_conditions.is_some();
        // The API server gives a match condition no Namespace.
        let (condition, later) = match is_selected.contains(&Expr::name("namespaceObject")) {
            true => (true.into(), is_selected),
            false => (is_selected, Expr::from(true)),
        };
        if has_own_conditions
            && !(later.is(true) && self.rule.failure_policy == FailurePolicy::Fail)
        {
            return Err(
                "an error in its webhookConfiguration.matchConditions would have another effect"
                    .to_owned(),
            );
        }
        policy.conditions.push(condition);
        if is_cel {
            let each = |read: fn(&Evaluation) -> &Expr| {
                decide(
                    self.cases
                        .iter()
                        .map(|(it, _)| (it.class, read(&it.evaluation).clone())),
                )
            };
            let applies = later & each(|it| &it.applies);
            if applies.contains(&Expr::name("namespaceObject")) || !each(|it| &it.errs).is(false) {
                return Err("it is in CEL, and has a namespaceSelector or preconditions that no match condition can hold".to_owned());
            }
            policy.conditions.push(applies);
        } else {
            self.add_validations(&mut policy, &later);
        }
        policy.conditions.retain(|it| !it.is(true));
        Ok((native, policy))
    }

    /// The match rules for its cases, and all the classes that those cover.
    fn registration(&self) -> (Vec<ResourceRule>, Vec<&Class>) {
        let (mut rules, mut registered) = (Vec::<ResourceRule>::new(), Vec::new());
        for (place, written) in self.rule.matches.resource_rules.iter().enumerate() {
            let own = Vec::from_iter(
                self.cases
                    .iter()
                    .map(|(it, _)| it.class)
                    .filter(|it| it.rule == place),
            );
            let mut rule = written.clone();
            rule.operations
                .retain(|operation| own.iter().any(|it| it.operation() == operation));
            rule.resources
                .retain(|entry| own.iter().any(|it| it.entry == *entry));
            registered.extend(self.classes.iter().filter(|it| {
                it.rule == place
                    && rule.resources.contains(&it.entry)
                    && rule.operations.iter().any(|own| own == it.operation())
            }));
            // The API server refuses a list in which a wildcard covers another entry.
            let has_wildcard = |it: &ResourceRule| it.resources.iter().any(|it| it.contains('*'));
            let differs_only_in_resources = |other: &&mut ResourceRule| {
                let resources = other.resources.clone();
                **other
                    == ResourceRule {
                        resources,
                        ..rule.clone()
                    }
                    && !has_wildcard(other)
                    && !has_wildcard(&rule)
            };
            match rules.iter_mut().find(differs_only_in_resources) {
                Some(other) => other.resources.extend(rule.resources),
                None => rules.extend((!own.is_empty()).then_some(rule)),
            }
        }
        (rules, registered)
    }

    fn add_validations(&self, policy: &mut Policy, is_selected: &Expr) {
        let join = |read: &dyn Fn(&Case<'_>) -> Expr| {
            Policy::join(self.cases.iter().map(|(it, _)| (it.class, read(it))))
        };
        let (written_name, validation) = (self.rule.name.rule(), self.parts().validation);
        let name = policy.define(
            "ruleName",
            join(&|it| it.parts.variant.autogen.rule_name(&written_name).into()),
        );
        let named = |message: Expr| message.replace(&rule_name(), &name);
        let plain = |message: Expr| {
            on_one_line(
                message
                    .as_literal()
                    .and_then(|it| it.as_str())
                    .unwrap_or_default(),
            )
        };
        let messages = Messages {
            written: &validation.message,
            rule_name: &written_name.as_str().into(),
        };

        let applies = policy.define(
            "applies",
            is_selected & join(&|it| it.evaluation.applies.clone()),
        );
        let existed = policy.define("oldObjectViolatesToo", self.is_existing_violation());
        for (place, first) in self.cases[0].0.evaluation.outcomes.iter().enumerate() {
            let fails = join(&|it| it.evaluation.outcomes[place].fails.clone());
            let failing = self
                .cases
                .iter()
                .map(|(it, _)| (it.class, &it.evaluation.outcomes[place]));
            let message = Policy::join(
                failing
                    .filter(|(_, it)| !it.fails.is(false))
                    .map(|(class, it)| (class, it.message.clone())),
            );
            let fallback = match validation.check {
                Check::PodSecurity(_) => first.message.replace(&rule_name(), messages.rule_name),
                _ => messages.plain(&validation.check),
            };
            policy.require(
                !&applies | !fails | &existed,
                plain(fallback),
                named(message),
            );
        }
        if self.rule.failure_policy == FailurePolicy::Fail {
            let fallible = BTreeSet::from_iter(
                self.cases
                    .iter()
                    .take(1)
                    .flat_map(|(it, _)| &it.evaluation.fallible),
            );
            let variables =
                Vec::from_iter(fallible.iter().map(|it| format!("{{{{ {it} }}}}"))).join(" or ");
            let message = match fallible.is_empty() {
                true => messages.plain(&validation.check),
                false => {
                    format!("rule {written_name} failed: failed to resolve {variables}").into()
                }
            };
            let message = plain(message);
            policy.require(
                !is_selected | !join(&|it| it.evaluation.errs.clone()),
                message.clone(),
                message.into(),
            );
        }
    }

    /// Whether the request is an update that may leave a violation as it is, and the old object has one.
    fn is_existing_violation(&self) -> Expr {
        let validation = self.parts().validation;
        let is_enforced_by_settings =
            self.rule.bindings[0].mode == Mode::Deny && validation.strictest_mode() != Mode::Deny;
        let is_allowed = validation.allows_existing_violations
            && (validation.mode == Mode::Deny || is_enforced_by_settings);
        let may_leave_it = match is_allowed {
            true => request().member("operation").equals("UPDATE"),
            false if self.rule.needs.finalizers_or_owners => {
                Expr::verbatim(finalizer_or_owner_update_expression())
            }
            // A match condition leaves out the updates of only finalizers or owners.
            false => return false.into(),
        };
        let updates = self
            .cases
            .iter()
            .filter(|(it, _)| it.class.operation() == "UPDATE");
        may_leave_it
            & Policy::join(updates.map(|(it, _)| {
                (
                    it.class,
                    it.parts
                        .fails_old_object(it.class)
                        .assuming(&it.is_selected),
                )
            }))
    }

    /// Adds the parts of the rule that were written in CEL.
    fn with_own_cel(&self, mut translation: Translation) -> Result<Translation, String> {
        let parts = self.parts();
        if let Some(conditions) = &parts.body.match_conditions {
            translation
                .conditions
                .extend(Translation::of(conditions)?.conditions);
        }
        let Check::Cel(written) = &parts.validation.check else {
            return Ok(translation);
        };
        if self.rule.bindings[0].parameters.is_some() {
            return Err("its validate.cel has a parameter".to_owned());
        }
        let mut own = Translation::of(written)?;
        own.conditions.splice(..0, translation.conditions);
        Ok(own)
    }
}
