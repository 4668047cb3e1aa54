//! Chooses the kinds to list.

use std::collections::{BTreeSet, HashSet};

use admission_catalog::settings::SettingsFile;
use admission_catalog::webhooks::Hook;
use admission_manifest::apiserver::kinds::Kind;
use admission_policy::Phase;
use admission_registration::cluster::Cluster;
use anyhow::Result;

use crate::pipeline::Reach;
use crate::terminal;

/// Each resource once: in a version that a rule names, or else in the preferred one.
pub async fn to_audit(
    cluster: &Cluster,
    reach: &Reach,
    hooks: &[&Hook],
    settings: &SettingsFile,
) -> Result<Vec<Result<Kind>>> {
    let (served, failures): (Vec<_>, Vec<_>) = cluster
        .kinds(|group| reach.has_group(group))
        .await?
        .into_iter()
        .partition(Result::is_ok);
    let mut kinds = Vec::from_iter(
        served
            .into_iter()
            .flatten()
            .filter(|kind| reach.covers(kind)),
    );
    note_absent(&kinds, reach, hooks);

    // As the function is not sent them, so an audit does not read them.
    let withheld = BTreeSet::from_iter(
        Phase::ALL
            .into_iter()
            .flat_map(|it| &settings.policies().set(it).policies)
            .flat_map(|policy| {
                let [_, only_by_wildcard] = policy.sensitive_resources();
                only_by_wildcard
            }),
    );
    let mut seen = HashSet::new();
    kinds.sort_by_key(|kind| (!reach.names(kind), reach.place_of(kind)));
    kinds.retain(|kind| reach.names(kind) || !withheld.contains(kind.resource.as_str()));
    kinds.retain(|kind| seen.insert((kind.group.clone(), kind.resource.clone())));
    Ok(kinds.into_iter().map(Ok).chain(failures).collect())
}

fn note_absent(served: &[Kind], reach: &Reach, hooks: &[&Hook]) {
    let named = reach.rules().filter(|rule| {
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
        match hooks
            .iter()
            .find(|hook| hook.registration.resource == resource)
        {
            Some(hook) => terminal::note(format_args!(
                "This cluster has no {} CRD",
                hook.registration.kind
            )),
            None => terminal::note(format_args!("This cluster has no {resource} to list")),
        }
    }
}
