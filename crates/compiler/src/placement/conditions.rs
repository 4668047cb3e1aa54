//! The match condition of a policy's own webhook entry.

use admission::cel::{LONGEST_CONDITION, joined};
use admission::{Exemptions, FailurePolicy, Mode};
use admission_policy::conditions::always_left_out;
use admission_policy::{Binding, MatchPolicy, Rule, Server};

use super::Input;

/// What the API server can test of a policy's own conditions before it calls the function, so that
/// an outage blocks fewer writes.
pub fn before_the_call(
    rule: &Rule,
    binding: &Binding,
    input: &Input<'_>,
    exemptions: &Exemptions,
    server: &Server,
) -> Option<String> {
    let own = own_conditions(rule, binding, input, exemptions, server);
    match (rule.program.loaded().match_condition(rule), own) {
        (Some(matches), Some(own)) => Some(joined(&[matches, own], "&&")),
        (matches, own) => matches.or(own),
    }
}

/// An error in an entry's condition goes by the entry's `failurePolicy`, and the function never hears of it. So the
/// condition must not err on a request that the function would treat in any other way.
fn own_conditions(
    rule: &Rule,
    binding: &Binding,
    input: &Input<'_>,
    exemptions: &Exemptions,
    server: &Server,
) -> Option<String> {
    let own = rule.program.loaded().entry_conditions(rule, server);
    if own.is_empty() {
        return None;
    }
    let denies = binding.mode.at_most(input.ceiling) == Mode::Deny;
    let is_overridden = (input.failure_policy).is_some_and(|it| it != rule.failure_policy);
    let is_exempted_by_labels =
        exemptions.needs_namespace_lookup || !exemptions.namespace_requirements.is_empty();
    let condition = match rule.failure_policy {
        _ if is_overridden => return None,
        // The `true` gives the whole a type.
        FailurePolicy::Ignore => joined(&[own, vec!["true".to_owned()]].concat(), "&&"),
        FailurePolicy::Fail if is_exempted_by_labels => return None,
        FailurePolicy::Fail if denies && is_matched_as_its_entry_is(rule, binding) => {
            let left_out = always_left_out(rule).into_iter().map(|(_, it)| it);
            let exempt = [exemptions.in_namespaces()]
                .into_iter()
                .chain(exemptions.exempt.iter().cloned())
                .map(|it| format!("!({it})"));
            let undecided = [joined(&own, "&&")].into_iter().chain(
                exemptions
                    .warned
                    .iter()
                    .chain(&exemptions.expiring)
                    .cloned(),
            );
            let last = joined(&Vec::from_iter(undecided), "||");
            joined(&Vec::from_iter(left_out.chain(exempt).chain([last])), "&&")
        }
        FailurePolicy::Fail => return None,
    };
    (condition.len() <= LONGEST_CONDITION).then_some(condition)
}

/// An entry has no names and no exclusions, takes every version, and has one `objectSelector`.
fn is_matched_as_its_entry_is(rule: &Rule, binding: &Binding) -> bool {
    let both = [&rule.matches, &binding.resources];
    both.iter().any(|it| it.object_selector.is_empty())
        && both.iter().all(|it| {
            it.match_policy == MatchPolicy::Equivalent
                && it.exclude_resource_rules.is_empty()
                && (it.resource_rules.iter()).all(|rule| rule.resource_names.is_empty())
        })
}
