//! Which bindings share a webhook entry.

use std::collections::BTreeMap;

use admission_policy::{
    Binding, MatchPolicy, Phase, PolicySet, ResourceRule, Rule, lists, may_have_versions,
};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Member, members};

/// Twelve hex digits that stand for `text`.
pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..6])
}

/// Gives each binding the keys of its entries. A mutation's depend on the modes, which must be set.
pub fn assign_entries(set: &mut PolicySet, phase: Phase) {
    let members = members(set);
    let keys = match phase {
        Phase::Mutate => mutating(&members),
        Phase::Validate | Phase::Background => validating(&members),
    };
    let mut on_each = BTreeMap::<_, Vec<_>>::new();
    for (member, keys) in members.iter().zip(&keys) {
        for key in &keys[..if phase == Phase::Mutate { 1 } else { 2 }] {
            on_each
                .entry(key.clone())
                .or_default()
                .push(format!("{} {}", member.rule.name, member.binding.name));
        }
    }
    let digested = |(key, positions)| (key, digest(&json!(positions).to_string()));
    set.entries = on_each.into_iter().map(digested).collect();
    let rules = set.policies.iter_mut().flat_map(|it| &mut it.rules);
    let bindings = rules
        .filter(|it| it.runs_on_writes)
        .flat_map(|it| &mut it.bindings);
    for (binding, keys) in bindings.zip(keys) {
        [binding.entry, binding.narrow_entry] = keys;
    }
}

/// Whether it runs in the function in any cluster, with nothing that an entry of its own would test.
/// Such bindings share one call, and with it their lookups.
pub fn shares_an_entry(rule: &Rule, binding: &Binding) -> bool {
    rule.needs.function
        && !rule.program.loaded().has_conditions()
        && rule.program.loaded().match_condition(rule).is_none()
        && rule.matches.object_selector.is_empty()
        && binding.resources.object_selector.is_empty()
}

fn validating(members: &[Member<'_>]) -> Vec<[String; 2]> {
    let all = Vec::from_iter(
        members
            .iter()
            .map(|it| (it.selector_beyond_names(), it.match_rules())),
    );
    let keys = |(member, (selector, _)): (&Member<'_>, &(_, _))| {
        let others = all.iter().filter(|(theirs, _)| theirs == selector);
        let name = member.rule.name.to_string();
        let is_apart = needs_own_conversion(member, others.flat_map(|(_, rules)| rules));
        let key = match member.selector_beyond_names().is_empty() && !is_apart {
            true => String::new(),
            false => digest(&json!([selector, is_apart.then_some(&name)]).to_string()),
        };
        let owner = (!shares_an_entry(member.rule, member.binding))
            .then_some([&name, &member.binding.name]);
        let narrow = digest(&json!([key, member.namespace_selector(), owner]).to_string());
        [key, narrow]
    };
    members.iter().zip(&all).map(keys).collect()
}

/// Those that the API server runs share no request with the others, so placement changes no key.
fn mutating(members: &[Member<'_>]) -> Vec<[String; 2]> {
    let all_rules = Vec::from_iter(members.iter().flat_map(|it| it.match_rules()));
    let mut runs = Vec::new();
    let keys = |member: &Member<'_>| {
        let is_apart = needs_own_conversion(member, all_rules.iter());
        let selection = (
            member.namespace_selector(),
            is_apart.then(|| member.rule.name.to_string()),
        );
        let run = (selection.clone(), member.reinvokes(), member.fails_closed());
        if runs.last() != Some(&run) {
            runs.push(run);
        }
        // Not its place among all the runs, so that a new policy renames few of them.
        let repeats = runs.iter().filter(|it| it.0 == selection).count() - 1;
        [repeats, 0].map(
            |repeats| match selection == Default::default() && repeats == 0 {
                true => String::new(),
                false => digest(&json!([selection, repeats]).to_string()),
            },
        )
    };
    members.iter().map(keys).collect()
}

/// The API server converts an object only if no rule of the webhook has its version. So a policy
/// for `autoscaling/v1` cannot share an entry with one for `v2`, or it would be sent a `v2`.
fn needs_own_conversion<'a>(
    member: &Member<'_>,
    mut others: impl Iterator<Item = &'a ResourceRule>,
) -> bool {
    let own = member.match_rules();
    let brings_another_version = |other: &ResourceRule| {
        let mut shared = own.iter().filter_map(|rule| rule.narrowed_to(other));
        shared.any(|rule| {
            (rule.api_groups.iter()).any(|group| may_have_versions(group))
                && !(other.api_versions.iter()).all(|version| lists(&rule.api_versions, version))
        })
    };
    member.rule.matches.match_policy == MatchPolicy::Equivalent
        && others.any(|other| !own.contains(other) && brings_another_version(other))
}
