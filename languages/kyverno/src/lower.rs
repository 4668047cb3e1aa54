//! Translates a validating rule into CEL, so that the API server runs it.
//!
//! The interpreter defines what a rule means, and most modules here mirror one of its modules. They
//! evaluate the rule on symbolic [`value`]s, which stand for parts of a future request, and leave
//! constants to the interpreter. A part with no exact form in CEL becomes an untranslatable node. If
//! one is left after simplification, the rule stays in the function, for that node's reason.

mod amounts;
mod built_in;
mod checks;
mod conditions;
mod constants;
mod expressions;
mod functions;
mod images;
mod items;
mod jmespath;
mod lists;
mod matching;
mod membership;
mod messages;
mod native;
mod pattern;
mod pod_security;
mod requests;
mod rule;
mod scalar;
mod shape;
mod value;
mod variables;
mod wildcards;

use std::collections::BTreeSet;

use admission::Mode;
use admission_cel_tree::{Expr, within_step_limit};
use admission_policy::{NativeTarget, Rule};
use serde_json::Value;

use self::expressions::Expressions;
use self::native::NativePolicy;
use self::requests::RequestClass;
use self::rule::{RuleForClass, ValidatingVariant};
use crate::program::{Action, Program};

/// The native policies and bindings for `rule`, or why it must run in the function.
pub fn lower(
    program: &Program,
    rule: &Rule,
    target: &NativeTarget<'_>,
) -> Result<Vec<Value>, String> {
    within_step_limit(|| translate(program, rule, target))
        .unwrap_or_else(|| Err("it has too many cases to be written in CEL".to_owned()))
}

fn translate(
    program: &Program,
    rule: &Rule,
    target: &NativeTarget<'_>,
) -> Result<Vec<Value>, String> {
    let variants = validating_variants(program)?;
    if !program.image_needs.images.is_empty() {
        return Err("it asks an image's registry".to_owned());
    }
    if rule.needs.function {
        return Err(why_it_needs_the_function(program, rule));
    }
    let mut rule = rule.clone();
    // It can only be that of the Namespace, which the API server gives a policy.
    rule.needs.lookups.clear();

    let filters = program.variants.iter().flat_map(|it| it.matches.filters());
    let has_any_kind = filters
        .flat_map(|it| &it.kinds)
        .any(|it| it.has_wildcard_kind());
    let classes = RequestClass::all_of(&rule.matches.resource_rules, has_any_kind);
    let cases = RuleForClass::all_of(&variants, &classes)?;

    let mut objects = Vec::new();
    for policy in native_policies(&rule, &variants, &classes, &cases) {
        let is_first = objects.is_empty();
        objects.extend(policy.lower(is_first, target)?);
    }
    if objects.is_empty() {
        // No request can violate it, so an outage must not block any for its sake.
        return Expressions::default()
            .print(Expr::clone)?
            .lower(&rule, target);
    }
    Ok(objects)
}

fn validating_variants(program: &Program) -> Result<Vec<ValidatingVariant<'_>>, String> {
    let variants = program.variants.iter().map(|variant| {
        let body = variant.body.get().map_err(|error| error.to_string())?;
        let Action::Validate(validation) = &body.action else {
            return Err("only a classic rule's validate has a native form".to_owned());
        };
        Ok(ValidatingVariant {
            variant,
            body,
            validation,
        })
    });
    variants.collect()
}

fn why_it_needs_the_function(program: &Program, rule: &Rule) -> String {
    let resources = BTreeSet::from_iter(rule.needs.lookups.iter().map(|it| it.resource.as_str()));
    if !resources.is_empty() {
        format!("it looks up {}", Vec::from_iter(resources).join(" and "))
    } else if program.applies_one_rule {
        "its policy has applyRules: One, so it depends on the rules before it".to_owned()
    } else {
        "its context looks something up".to_owned()
    }
}

/// A binding has one action, so each mode that `failureActionOverrides` give takes a policy. So does
/// each variant of a rule that is written in CEL, whose text stays as it is.
fn native_policies<'p>(
    rule: &'p Rule,
    variants: &[ValidatingVariant<'p>],
    classes: &'p [RequestClass],
    cases: &[RuleForClass<'p>],
) -> Vec<NativePolicy<'p>> {
    let validation = variants[0].validation;
    let in_effect = |written| validation.mode_in_effect(written, &rule.bindings[0]);
    let variants_in_each = if variants[0].cel().is_some() {
        1
    } else {
        variants.len()
    };
    let mut policies = Vec::new();
    for mode in [Mode::Deny, Mode::Warn, Mode::Audit] {
        for variants in variants.chunks(variants_in_each) {
            let autogens = Vec::from_iter(variants.iter().map(|it| it.variant.autogen));
            let mut cases = cases.to_vec();
            cases.retain_mut(|case| {
                let modes = matching::mode(validation, case.class);
                case.is_selected =
                    &case.is_selected & modes.select(|it| (in_effect(*it) == mode).into());
                autogens.contains(&case.parts.variant.autogen) && !case.is_selected.is(false)
            });
            if !cases.is_empty() {
                policies.push(NativePolicy {
                    rule,
                    classes,
                    cases,
                    mode,
                });
            }
        }
    }
    policies
}
