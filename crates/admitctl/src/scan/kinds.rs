//! Chooses the kinds to list.

use std::collections::{BTreeSet, HashSet};

use admission::workloads::{MADE_BY_CONTROLLERS, WORKLOADS};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::Hook;
use admission_install::cluster::Cluster;
use admission_manifest::apiserver::kinds::Kind;
use admission_policy::Phase;
use anyhow::Result;

use crate::pipeline::MatchRules;
use crate::terminal;

pub fn pods() -> Kind {
    Kind::guess("v1", "Pod")
}

/// Each resource once: in a version that a rule names, or else in the preferred one.
pub async fn to_audit(
    cluster: &Cluster,
    match_rules: &MatchRules,
    hooks: &[&Hook],
    settings: &SettingsFile,
) -> Result<Vec<Result<Kind>>> {
    let served = cluster.kinds(|group| match_rules.has_group(group)).await?;
    let (served, failures): (Vec<_>, Vec<_>) = served.into_iter().partition(Result::is_ok);
    let mut kinds = Vec::from_iter(served.into_iter().flatten());
    kinds.retain(|kind| match_rules.covers(kind));
    note_absent(&kinds, match_rules, hooks);

    // No wildcard covers them, so an audit need not be allowed to read them.
    let mut excluded = BTreeSet::new();
    for phase in Phase::ALL {
        for policy in &settings.policies().set(phase).policies {
            let [_, only_by_wildcard] = policy.sensitive_resources();
            excluded.extend(only_by_wildcard);
        }
    }
    let mut seen = HashSet::new();
    kinds.sort_by_key(|kind| (!match_rules.names(kind), match_rules.place_of(kind)));
    kinds.retain(|kind| match_rules.names(kind) || !excluded.contains(kind.resource.as_str()));
    kinds.retain(|kind| seen.insert((kind.group.clone(), kind.resource.clone())));
    let kinds = with_owners_after_dependents(kinds);
    Ok(kinds.into_iter().map(Ok).chain(failures).collect())
}

/// Pods, ReplicaSets and Jobs are reported as part of their workloads. So those are listed too, and
/// later.
fn with_owners_after_dependents(mut kinds: Vec<Kind>) -> Vec<Kind> {
    let is_dependent = |it: &Kind| MADE_BY_CONTROLLERS.contains(&(&it.group, &it.resource));
    if !kinds.iter().any(is_dependent) {
        return kinds;
    }
    let workloads = WORKLOADS.map(|it| Kind::guess(it.api_version, it.kind));
    let is_same = |a: &Kind, b: &Kind| (&a.group, &a.resource) == (&b.group, &b.resource);
    let mut ordered = Vec::from_iter(kinds.extract_if(.., |it| is_same(it, &pods())));
    kinds.retain(|kind| !workloads.iter().any(|it| is_same(it, kind)));
    ordered.extend(workloads.into_iter().chain(kinds));
    ordered
}

fn note_absent(served: &[Kind], match_rules: &MatchRules, hooks: &[&Hook]) {
    let is_write = |operation: &String| ["*", "CREATE", "UPDATE"].contains(&operation.as_str());
    let rules = match_rules
        .rules()
        .filter(|it| it.operations.iter().any(is_write));
    let mut absent = BTreeSet::from_iter(rules.flat_map(|rule| &rule.resources));
    absent
        .retain(|&it| !it.contains(['*', '/']) && !served.iter().any(|kind| kind.resource == *it));
    for resource in absent {
        terminal::note(match hooks.iter().find(|it| it.spec.resource == resource) {
            Some(hook) => format!("This cluster has no {} CRD", hook.spec.kind),
            None => format!("This cluster has no {resource} to list"),
        });
    }
}
