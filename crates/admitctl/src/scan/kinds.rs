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
    let (served, failures): (Vec<_>, Vec<_>) = cluster
        .kinds(|group| match_rules.has_group(group))
        .await?
        .into_iter()
        .partition(Result::is_ok);
    let mut kinds = Vec::from_iter(
        served
            .into_iter()
            .flatten()
            .filter(|kind| match_rules.covers(kind)),
    );
    note_absent(&kinds, match_rules, hooks);

    // No wildcard covers them, so an audit need not be allowed to read them.
    let excluded = BTreeSet::from_iter(
        Phase::ALL
            .into_iter()
            .flat_map(|it| &settings.policies().set(it).policies)
            .flat_map(|policy| {
                let [_, only_by_wildcard] = policy.sensitive_resources();
                only_by_wildcard
            }),
    );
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
    let named = match_rules.rules().filter(|rule| {
        rule.operations
            .iter()
            .any(|it| ["*", "CREATE", "UPDATE"].contains(&it.as_str()))
    });
    let plain = named
        .flat_map(|rule| &rule.resources)
        .filter(|it| !it.contains(['*', '/']));
    for resource in
        BTreeSet::from_iter(plain.filter(|&it| !served.iter().any(|kind| kind.resource == *it)))
    {
        match hooks.iter().find(|hook| hook.spec.resource == resource) {
            Some(hook) => {
                terminal::note(format_args!("This cluster has no {} CRD", hook.spec.kind))
            }
            None => terminal::note(format_args!("This cluster has no {resource} to list")),
        }
    }
}
