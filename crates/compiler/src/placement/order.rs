//! The order of mutations is part of their result.
//!
//! The function goes by the policies' names. The API server takes its own in an order that changes
//! whenever one is written, runs them before any webhook, and fills in defaults after each mutation.

use std::collections::BTreeMap;

use admission_policy::{Footprint, Phase, Policy, Rule};
use serde_json::Value;

/// `lowered` has each policy's native objects, or why it must run in the function. This adds reasons.
pub fn keep<'a>(
    policies: &[&'a Policy],
    lowered: &mut BTreeMap<&'a str, Result<Vec<Value>, String>>,
) {
    let mut mutations = Vec::new();
    for policy in policies {
        let rules = policy.rules.iter().filter(|it| it.phase == Phase::Mutate);
        mutations
            .extend(rules.map(|it| (policy.name.as_str(), it, it.program.loaded().footprint(it))));
    }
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
    // Such a write is sent to the function in any case.
    loop {
        let (native, sent): (Vec<_>, Vec<_>) =
            mutations.iter().partition(|it| lowered[it.0].is_ok());
        let overlapping = native
            .iter()
            .find_map(|it| Some((it.0, sent.iter().find(|other| it.1.overlaps(other.1))?.0)));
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
