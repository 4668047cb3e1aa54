//! Asks the cluster for the kinds to list.

use std::collections::BTreeSet;

use admission_background::scan::{MatchRules, groups};
use admission_compiler::webhooks::Hook;
use admission_install::cluster::Cluster;
use admission_manifest::apiserver::kinds::Kind;
use anyhow::Result;

use crate::terminal;

/// Each group of kinds, and then an error for each API version that does not answer.
pub async fn to_audit(
    cluster: &Cluster,
    match_rules: &MatchRules,
    hooks: &[&Hook],
) -> Result<Vec<Result<Vec<Kind>>>> {
    let (mut served, mut failures) = (Vec::new(), Vec::new());
    for kind in cluster.kinds(|group| match_rules.has_group(group)).await? {
        match kind {
            Ok(kind) => served.extend(match_rules.covers(&kind).then_some(kind)),
            Err(error) => failures.push(Err(error)),
        }
    }
    note_absent(&served, match_rules, hooks);
    Ok(groups(served, match_rules)
        .into_iter()
        .map(Ok)
        .chain(failures)
        .collect())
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
