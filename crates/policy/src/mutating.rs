//! Passes an object through the mutating rules, in the order of their policies' names.

use std::cell::Cell;

use admission::{PatchOperation, Request, RuleName, RuleResult};
use admission_patch::{Error, Schema, diff, differs, to_json};
use admission_value::Value;

use crate::context::{Context, Trigger};
use crate::evaluator::{Evaluator, Round, failure};
use crate::lookups::labels_of;
use crate::matching::Unmatchable;
use crate::rule::program::Decoder;
use crate::rule::{Binding, Reinvocation, Rule};
use crate::set::{Policy, PolicySet};

/// An object after the policies.
pub struct Mutated<'a> {
    /// Each rule's results. A failure is an error.
    pub round: Round,
    /// The rules that changed it.
    pub changed_by: Vec<&'a RuleName>,
    original: Value<'a>,
    object: Value<'a>,
    schema: Option<&'a Schema>,
}

impl PolicySet {
    /// Mutates with what is known so far, by those of the matching bindings that are chosen.
    pub fn mutate<'a>(
        &'a self,
        request: &Request<'a>,
        context: &Context<'a>,
        decoders: &'a [Decoder],
        is_chosen: impl Fn(&'a Rule, &Binding) -> bool,
    ) -> Result<Mutated<'a>, Unmatchable> {
        let mut evaluator = Evaluator::new(self, request, context, decoders)?;
        let original = evaluator.object.clone();
        // A rule's name for each change, and what has run with the number of changes it has seen.
        let (mut changes, mut invoked, mut repeating) = (Vec::new(), Vec::new(), Vec::new());
        for policy in self
            .policies
            .iter()
            .filter(|_| matches!(original, Value::Map(_)))
        {
            for (index, rule) in policy.rules.iter().enumerate() {
                if rule.repeats() {
                    repeating.push((policy, index));
                    continue;
                }
                let before = changes.len();
                let is_chosen = |it: &Binding| is_chosen(rule, it);
                let passed = invoke(&mut evaluator, policy, index, is_chosen, &mut changes);
                let seen = match rule.reinvocation {
                    Reinvocation::Never | Reinvocation::UntilNothingChanges => continue,
                    Reinvocation::AfterLaterChange => changes.len(),
                    Reinvocation::AfterAnyChange => before,
                };
                invoked.push((policy, index, passed, seen));
            }
        }
        settle(&mut evaluator, repeating, is_chosen, &mut changes);
        for (policy, index, passed, seen) in invoked {
            if seen < changes.len() && context.trigger != Trigger::Test {
                let has_passed = |it: &Binding| passed.contains(&it.name.as_str());
                invoke(&mut evaluator, policy, index, has_passed, &mut changes);
            }
        }
        changes.sort_unstable();
        changes.dedup();
        Ok(Mutated {
            changed_by: changes,
            original,
            object: evaluator.object.clone(),
            schema: evaluator.schema.map(|(schema, _)| schema),
            round: evaluator.finish(),
        })
    }
}

/// Runs `rules` until a whole pass leaves the object as it was. As in Gatekeeper, they have one
/// pass for each of them, and one more.
fn settle<'a>(
    evaluator: &mut Evaluator<'a>,
    mut rules: Vec<(&'a Policy, usize)>,
    is_chosen: impl Fn(&'a Rule, &Binding) -> bool,
    changes: &mut Vec<&'a RuleName>,
) {
    let (first_result, mut first_change) = (evaluator.round.results.len(), 0);
    for pass in 0..=rules.len() {
        let before = evaluator.object.clone();
        first_change = changes.len();
        evaluator.round.results.truncate(first_result);
        // A rule that is passed over is told so only once.
        rules.retain(|&(policy, index)| {
            let runs = Cell::new(true);
            let is_chosen = |binding: &Binding| {
                runs.set(pass > 0 || is_chosen(&policy.rules[index], binding));
                runs.get()
            };
            invoke(evaluator, policy, index, is_chosen, changes);
            runs.get()
        });
        let has_failed = (evaluator.round.results[first_result..].iter()).any(RuleResult::denies);
        if has_failed || !differs(&before, &evaluator.object) {
            return;
        }
    }
    let names = Vec::from_iter(changes[first_change..].iter().map(|it| it.name()));
    let mut rules = rules.iter().map(|&(policy, index)| &policy.rules[index]);
    if let Some(rule) = rules.find(|it| it.name == *changes[first_change]) {
        let outcome = failure(
            &rule.name,
            not_converging(&names),
            "change or remove one of them",
        );
        let result = RuleResult::new(rule.name.clone(), outcome, rule.bindings[0].mode);
        evaluator.round.results.push(result);
    }
}

/// The error for mutations that never leave the object as it is.
pub fn not_converging(names: &[&str]) -> String {
    let names = names.join(", ");
    format!("mutation not converging: these change the object on every pass: {names}")
}

/// Gives the bindings that passed.
fn invoke<'a>(
    evaluator: &mut Evaluator<'a>,
    policy: &'a Policy,
    index: usize,
    is_chosen: impl Fn(&Binding) -> bool,
    changes: &mut Vec<&'a RuleName>,
) -> Vec<&'a str> {
    let rule = &policy.rules[index];
    let selectors = [
        &rule.matches.object_selector,
        &rule.matches.namespace_selector,
    ];
    let sees_new_labels = rule.matches_mutated_labels
        && !changes.is_empty()
        && selectors.iter().any(|it| !it.is_empty());
    let before = evaluator.object.clone();
    let relabelled = sees_new_labels.then(|| evaluator.attributes.relabelled(labels_of(&before)));
    let passed = evaluator.evaluate(policy, index, relabelled.as_ref(), is_chosen);
    if differs(&before, &evaluator.object) {
        changes.push(&rule.name);
    }
    passed
}

impl<'a> Mutated<'a> {
    /// What turns the request's object into this one.
    pub fn patch(&self) -> Result<Vec<PatchOperation>, Error> {
        self.diff_from(&self.original)
    }

    /// What turns `other` into this one.
    pub fn patch_from(&self, other: &Self) -> Result<Vec<PatchOperation>, Error> {
        self.diff_from(&other.object)
    }

    fn diff_from(&self, before: &Value<'a>) -> Result<Vec<PatchOperation>, Error> {
        (self.schema).map_or(Ok(Vec::new()), |schema| diff(before, &self.object, schema))
    }

    /// The whole object. It is null if the request has none.
    pub fn to_json(&self) -> Result<serde_json::Value, Error> {
        to_json(&self.object)
    }
}
