//! Match conditions for the API server, which are in CEL whatever language a rule is in.

use crate::excluded_resources::wildcard_condition;
use crate::lifecycle::{
    deletion_by_a_kubelet_expression, finalizer_or_owner_update_expression, rollout_expression,
};
use crate::matching::resource_rule::lists;
use crate::phase::Phase;
use crate::rule::Rule;

/// The requests that no rule is evaluated on, as far as this one could match them. Each has a
/// name, and a condition that is false for them.
pub fn always_left_out(rule: &Rule) -> Vec<(&'static str, String)> {
    let is_for_rollouts = rule.phase == Phase::Validate && rule.may_match("apps", "replicasets");
    let skips_updates = !rule.needs.finalizers_or_owners && rule.matches_updates();
    let mut rules = rule.all_match_rules().into_iter();
    let is_for_pod_deletions = rule.phase == Phase::Validate
        && rules.any(|it| it.is_for("", "pods") && lists(&it.operations, "DELETE"));
    let conditions = [
        (
            "not-by-the-deployment-controller",
            is_for_rollouts.then(|| format!("!({})", rollout_expression())),
        ),
        (
            "not-a-deletion-by-a-kubelet",
            is_for_pod_deletions.then(|| format!("!({})", deletion_by_a_kubelet_expression())),
        ),
        (
            "not-only-finalizers-or-owners",
            skips_updates.then(|| format!("!({})", finalizer_or_owner_update_expression())),
        ),
        (
            "not-left-out-of-wildcards",
            (rule.bindings.first()).and_then(|it| wildcard_condition(&rule.match_rules(it))),
        ),
    ];
    let written = |(name, condition): (_, Option<String>)| Some((name, condition?));
    conditions.into_iter().filter_map(written).collect()
}
