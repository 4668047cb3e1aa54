//! The order of mutations is part of their result.
//!
//! The function goes by the policies' names. The API server takes its own in an order that changes
//! whenever one is written, runs them before any webhook, and fills in defaults after each mutation.

use std::collections::BTreeMap;

use admission_policy::{Phase, Policy};

use crate::footprint::Footprint;

/// Adds to `reasons`, which says by name why a policy must run in the function.
pub fn keep(policies: &[&Policy], reasons: &mut BTreeMap<String, String>) {
    let mutating = policies.iter().filter(|it| it.phase() == Phase::Mutate);
    let mutating = Vec::from_iter(mutating.map(|it| (*it, Footprint::of(it))));
    for (policy, footprint) in &mutating {
        let rival = mutating.iter().find(|(other, theirs)| {
            other.name != policy.name && !footprint.commutes_with(theirs) && policy.meets(other)
        });
        let reason = match rival {
            Some((other, _)) => Some(format!(
                "it and {} may touch the same field, and the API server keeps no order",
                other.name
            )),
            None => depends_on_itself(policy).map(str::to_owned),
        };
        if let Some(reason) = reason {
            reasons.entry(policy.name.clone()).or_insert(reason);
        }
    }
    // Such a write is sent to the function in any case.
    loop {
        let (sent, native): (Vec<&Policy>, Vec<_>) = mutating
            .iter()
            .map(|(it, _)| *it)
            .partition(|it| reasons.contains_key(&it.name));
        let Some((policy, other)) = native
            .iter()
            .find_map(|it| Some((it, sent.iter().find(|other| it.meets(other))?)))
        else {
            return;
        };
        reasons.insert(
            policy.name.clone(),
            format!(
                "it must keep its order with {}, which runs there",
                other.name
            ),
        );
    }
}

fn depends_on_itself(policy: &Policy) -> Option<&'static str> {
    let mut parameters = policy.bindings.iter().flat_map(|it| &it.parameters);
    if policy.bindings.len() > 1 || parameters.any(|it| it.is_by_label) {
        return Some(
            "it may run with several bindings or parameters, among which the API server keeps no order",
        );
    }
    let steps = Vec::from_iter(
        policy
            .mutations
            .iter()
            .map(|it| Footprint::of_mutation(it, policy)),
    );
    let builds_on_another = |(place, step): (usize, &Footprint)| {
        steps[..place]
            .iter()
            .any(|earlier| step.reads_what_is_written_by(earlier))
    };
    steps.iter().enumerate().any(builds_on_another).then_some("a mutation builds on the one before it, which the API server would fill with defaults first")
}
