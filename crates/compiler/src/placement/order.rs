//! The order of mutations is part of their result.
//!
//! The function goes by the policies' names. The API server takes its own in an order that changes
//! whenever one is written, runs them before any webhook, and fills in defaults after each mutation.

use std::collections::BTreeMap;

use admission::RuleName;
use admission_policy::{Footprint, Phase, Rule};
use serde_json::Value;

/// `lowered` has each rule's native objects, or why it must run in the function. This adds reasons.
pub fn keep<'a>(
    rules: &[&'a Rule],
    lowered: &mut BTreeMap<&'a RuleName, Result<Vec<Value>, String>>,
) {
    let mutations = rules.iter().filter(|it| it.phase == Phase::Mutate);
    let mutations =
        Vec::from_iter(mutations.map(|&it| (&it.name, it, it.program.loaded().footprint(it))));
    for (name, rule, footprint) in &mutations {
        let conflicting = mutations.iter().find(|(_, other, theirs)| {
            !std::ptr::eq(*other, *rule) && !footprint.commutes_with(theirs) && rule.overlaps(other)
        });
        let reason = match conflicting {
            Some((other, ..)) => Some(format!(
                "it and {other} may touch the same field, and the API server keeps no order"
            )),
            None => depends_on_itself(rule, footprint).map(str::to_owned),
        };
        if let Some(reason) = reason.filter(|_| lowered[name].is_ok()) {
            lowered.insert(name, Err(reason));
        }
    }
    // Such a write is sent to the function in any case, and a policy's rules are numbered there.
    let belong_together =
        |one: &Rule, other: &Rule| one.overlaps(other) || one.name.policy() == other.name.policy();
    loop {
        let (native, sent): (Vec<_>, Vec<_>) =
            mutations.iter().partition(|it| lowered[it.0].is_ok());
        let overlapping = native.iter().find_map(|it| {
            Some((
                it.0,
                sent.iter().find(|other| belong_together(it.1, other.1))?.0,
            ))
        });
        let Some((name, other)) = overlapping else {
            return;
        };
        lowered.insert(
            name,
            Err(format!(
                "it must keep its order with {other}, which runs there"
            )),
        );
    }
}

fn depends_on_itself(rule: &Rule, footprint: &Footprint) -> Option<&'static str> {
    let mut parameters = rule.bindings.iter().flat_map(|it| &it.parameters);
    if rule.bindings.len() > 1 || parameters.any(|it| it.is_by_label) {
        return Some(
            "it may run with several bindings or parameters, among which the API server keeps no order",
        );
    }
    footprint.builds_on_itself.then_some("a mutation builds on the one before it, which the API server would fill with defaults first")
}
