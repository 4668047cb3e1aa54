//! Chooses the kinds to list.

use std::collections::HashSet;

use admission::workloads::{MADE_BY_CONTROLLERS, WORKLOADS};
use admission_manifest::apiserver::kinds::Kind;
use admission_policy::{EXCLUDED_RESOURCES, NEVER_SENT_GROUP};

use super::match_rules::MatchRules;

/// A wildcard must not lead to reports on reports.
const GROUPS_OF_REPORTS: [&str; 3] = ["openreports.io", "reports.kyverno.io", "wgpolicyk8s.io"];

pub(super) fn pods() -> Kind {
    Kind::guess("v1", "Pod")
}

/// The `served` kinds that the rules are for, in groups that are scanned together.
///
/// Each resource is there once: in a version that a rule names, or else in the first.
pub fn groups(mut served: Vec<Kind>, match_rules: &MatchRules) -> Vec<Vec<Kind>> {
    let needs_naming = |it: &Kind| {
        EXCLUDED_RESOURCES.contains(&(&it.group, &it.resource))
            || GROUPS_OF_REPORTS.contains(&&*it.group)
    };
    served.retain(|it| match_rules.covers(it) && it.group != NEVER_SENT_GROUP);
    served.retain(|it| match_rules.names(it) || !needs_naming(it));
    served.sort_by_key(|it| (!match_rules.names(it), match_rules.place_of(it)));
    let mut seen = HashSet::new();
    served.retain(|it| seen.insert((it.group.clone(), it.resource.clone())));
    let workloads = take_workloads(&mut served);
    let others = served.into_iter().map(|it| vec![it]);
    workloads.into_iter().chain(others).collect()
}

/// Pods, ReplicaSets and Jobs are reported as part of their workloads. So with one of them, every
/// kind of workload is listed too, and after it.
fn take_workloads(kinds: &mut Vec<Kind>) -> Option<Vec<Kind>> {
    let is_dependent = |it: &Kind| MADE_BY_CONTROLLERS.contains(&(&it.group, &it.resource));
    if !kinds.iter().any(is_dependent) {
        return None;
    }
    let workloads = WORKLOADS.map(|it| Kind::guess(it.api_version, it.kind));
    let is_same = |a: &Kind, b: &Kind| (&a.group, &a.resource) == (&b.group, &b.resource);
    let mut group = Vec::from_iter(kinds.extract_if(.., |it| is_same(it, &pods())));
    kinds.retain(|kind| !workloads.iter().any(|it| is_same(it, kind)));
    group.extend(workloads);
    Some(group)
}
