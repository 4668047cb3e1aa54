//! The match conditions that are written for a policy: its own, and those that leave requests out.

use admission::{FailurePolicy, Mode};
use admission_cel_expressions::Expression;
use admission_policy::{
    Binding, Input, MatchPolicy, Phase, Policy, finalizer_or_owner_update_expression,
    rollout_expression,
};

use crate::exemptions::{LONGEST_CONDITION, Relief, in_namespaces};
use crate::spelling::{self, joined};
use crate::{Brief, Server, cost};

/// The requests that no policy is evaluated on, as far as this one could match them. Each has a
/// name, and a condition that is false for them.
pub fn always_left_out(policy: &Policy) -> Vec<(&'static str, String)> {
    let is_for_rollouts =
        policy.phase() == Phase::Validate && policy.may_match("apps", "replicasets");
    let skips_updates = policy.ignores_finalizers_and_owners && matches_updates(policy);
    let wildcard = policy.bindings.first();
    let conditions = [
        (
            "not-by-the-deployment-controller",
            is_for_rollouts.then(|| format!("!({})", rollout_expression())),
        ),
        (
            "not-only-finalizers-or-owners",
            skips_updates.then(|| format!("!({})", finalizer_or_owner_update_expression())),
        ),
        (
            "not-left-out-of-wildcards",
            wildcard.and_then(|it| policy.wildcard_condition(it)),
        ),
    ];
    let written = |(name, condition): (_, Option<String>)| Some((name, condition?));
    conditions.into_iter().filter_map(written).collect()
}

pub fn matches_updates(policy: &Policy) -> bool {
    let rules = &policy.constraints.resource_rules;
    let mut operations = rules.iter().flat_map(|it| &it.operations);
    operations.any(|it| it == "UPDATE" || it == "*")
}

/// What the API server can test of a policy's own conditions before it calls the function, so that
/// an outage blocks fewer writes.
///
/// An error there goes by the entry's `failurePolicy`, and the function never hears of it. So the
/// condition must not err on a request that the function would treat in any other way.
pub fn before_the_call(
    policy: &Policy,
    binding: &Binding,
    brief: &Brief<'_>,
    relief: &Relief,
    server: &Server,
) -> Option<String> {
    let own = policy
        .conditions
        .iter()
        .filter(|it| can_be_sent(it, server));
    let own = Vec::from_iter(own.map(|it| spelling::for_a_webhook(it, policy)));
    if own.is_empty() || !cost::conditions_fit_a_webhook(policy) {
        return None;
    }
    let denies = binding.mode.at_most(brief.ceiling) == Mode::Deny;
    let is_overridden = (brief.failure_policy).is_some_and(|it| it != policy.failure_policy);
    let condition = match policy.failure_policy {
        _ if is_overridden => return None,
        // The `true` gives the whole a type.
        FailurePolicy::Ignore => joined(&[own, vec!["true".to_owned()]].concat(), "&&"),
        FailurePolicy::Fail if denies && is_matched_as_its_entry_is(policy, binding) => {
            let left_out = always_left_out(policy).into_iter().map(|(_, it)| it);
            let exempt = [in_namespaces(&relief.namespaces)]
                .into_iter()
                .chain(relief.lifted.iter().cloned())
                .map(|it| format!("!({it})"));
            let undecided = [joined(&own, "&&")]
                .into_iter()
                .chain(relief.warned.iter().chain(&relief.expiring).cloned());
            let last = joined(&Vec::from_iter(undecided), "||");
            joined(&Vec::from_iter(left_out.chain(exempt).chain([last])), "&&")
        }
        FailurePolicy::Fail => return None,
    };
    (condition.len() <= LONGEST_CONDITION).then_some(condition)
}

/// An entry has no names and no exclusions, takes every version, and has one `objectSelector`.
fn is_matched_as_its_entry_is(policy: &Policy, binding: &Binding) -> bool {
    let both = [&policy.constraints, &binding.resources];
    both.iter().any(|it| it.object_selector.is_empty())
        && both.iter().all(|it| {
            it.match_policy == MatchPolicy::Equivalent
                && it.exclude_resource_rules.is_empty()
                && (it.resource_rules.iter()).all(|rule| rule.resource_names.is_empty())
        })
}

/// Whether a webhook's match condition can hold it.
fn can_be_sent(condition: &Expression, server: &Server) -> bool {
    let is_beyond = |input| {
        [Input::Params, Input::NamespaceObject]
            .iter()
            .any(|it| *it as usize == input)
    };
    condition.is_surely_a_well_typed_condition()
        && condition.unknown_to(server.minor, false).is_none()
        && !condition.inputs().any(is_beyond)
}
