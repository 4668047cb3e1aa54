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

#[cfg(test)]
mod tests {
    use admission::Description;
    use admission_engine::VALIDATE;

    use super::*;

    fn check(resources: &[&str], expected: &[&str]) {
        let mut description = Description::from(VALIDATE.spec);
        description.match_rules[0].resources =
            resources.iter().map(|it| (*it).to_owned()).collect();
        let served = [
            ("v1", "ConfigMap"),
            ("v1", "Pod"),
            ("v1", "Secret"),
            ("autoscaling/v2", "HorizontalPodAutoscaler"),
            ("autoscaling/v1", "HorizontalPodAutoscaler"),
            ("wgpolicyk8s.io/v1alpha2", "PolicyReport"),
        ];
        let served = served.map(|(api_version, kind)| Kind::guess(api_version, kind));
        let groups = groups(served.into(), &MatchRules::new(vec![description]));
        let describe = |it: &Vec<Kind>| format!("{} {} of {}", it[0].version, it[0].name, it.len());
        assert_eq!(Vec::from_iter(groups.iter().map(describe)), expected);
    }

    #[test]
    fn a_wildcard_lists_each_resource_once_but_no_secret_and_no_report() {
        check(
            &["*"],
            &[
                "v1 Pod of 8",
                "v1 ConfigMap of 1",
                "v2 HorizontalPodAutoscaler of 1",
            ],
        );
    }

    #[test]
    fn secrets_are_listed_by_name_and_workloads_only_for_their_dependents() {
        check(
            &["secrets", "configmaps"],
            &["v1 ConfigMap of 1", "v1 Secret of 1"],
        );
    }
}
