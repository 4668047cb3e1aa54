//! Disables and enables single policies in a function's stored webhook configuration.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use admission_compiler::install::PolicyIndex;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Hook, Phase};
use anyhow::{Context, Result, bail};

use crate::chart;
use crate::cluster::Cluster;
use crate::configuration::Configuration;
use crate::native::{Natives, record};
use crate::obstacles::Obstacles;
use crate::probe::Probe;

/// How long an API server may take to act on a changed configuration.
const PROPAGATION: Duration = Duration::from_secs(1);
/// The API server's words for an HTTP 404 from a webhook.
const NOT_FOUND: &str = "could not find the requested resource";

/// Which policies each entry runs: from the configuration itself, or from what it was made from.
pub async fn policy_index(
    cluster: &Cluster,
    hook: &Hook,
    configuration: &Configuration,
) -> Result<PolicyIndex> {
    if let Some(index) = configuration.policy_index() {
        return Ok(index);
    }
    // Version 0.1.0 wrote it.
    let entries = configuration.policy_entries();
    let for_each_entry = |policies: BTreeMap<_, _>| {
        PolicyIndex::new(entries.iter().map(|it| (it.clone(), policies.clone())))
    };
    if let Some(place) = configuration.configured_in() {
        // Its chart had one entry for all the policies.
        let (settings, _) = chart::settings(cluster, place).await?;
        let entries = settings.reviewer(hook)?.description().entries;
        let mut merged = BTreeMap::<_, BTreeMap<_, String>>::new();
        for (resources, policies) in entries.into_iter().flat_map(|entry| entry.policies) {
            let known = merged.entry(resources).or_default();
            for (name, rest) in policies {
                // A policy with two bindings may match any request for its resources.
                known.entry(name).and_modify(String::clear).or_insert(rest);
            }
        }
        return Ok(for_each_entry(merged));
    }
    let phase = webhooks::phase_of(hook).context("it runs no policies")?;
    let provenance = configuration.provenance().with_context(|| {
        format!(
            "{} does not say which policies it runs",
            configuration.name()
        )
    })?;
    let mut names = BTreeSet::from_iter(provenance.policies.into_keys());
    match index_from_record(cluster, phase, &names).await {
        Ok(Some(index)) if index.0.keys().eq(&entries) => return Ok(index),
        Ok(_) => {}
        Err(error) => log::warn!("cannot tell what each policy matches: {error:#}"),
    }
    // The function takes those requests of a native policy whose exemption expires.
    let natives = Natives::fetch_policies(cluster, phase).await?;
    names.extend(natives.rules());
    Ok(for_each_entry(PolicyIndex::matching_everything(&names)))
}

/// The index that a deploy of the recorded bundle would write, with these policies `in_function`.
async fn index_from_record(
    cluster: &Cluster,
    phase: Phase,
    in_function: &BTreeSet<String>,
) -> Result<Option<PolicyIndex>> {
    let Some(bundle) = record::bundle_among(&Natives::fetch(cluster, phase).await?, phase)? else {
        return Ok(None);
    };
    let hook = webhooks::for_policies(phase);
    let settings = SettingsFile::from_bundle(&bundle, hook)?;
    let install = cluster
        .compile_as_placed(&settings, hook, in_function.iter().cloned())
        .await?;
    let Some(webhook) = install.webhooks.first() else {
        return Ok(None);
    };
    let index = Configuration::new(webhook)?.policy_index();
    Ok(index.filter(|index| in_function.iter().all(|name| index.has(name))))
}

/// Has `change` edit the names of the disabled policies.
pub async fn set_disabled_policies(
    cluster: &Cluster,
    hook: &Hook,
    configuration: &Configuration,
    change: impl Fn(&mut BTreeSet<String>),
) -> Result<()> {
    let mut names = configuration.disabled_policies();
    change(&mut names);
    // To enable them all must work whatever can be read.
    let index = match names.is_empty() {
        true => PolicyIndex::default(),
        false => policy_index(cluster, hook, configuration).await?,
    };
    let mut wanted = configuration.clone();
    wanted.set_disabled_policies(hook, &index, &names)?;
    if configuration.policy_index().is_none() && wanted.has_copies() && !configuration.has_copies()
    {
        ensure_url_is_understood(cluster, hook, configuration, &wanted).await?;
    }
    let edit = |live: &mut Configuration| {
        let mut names = live.disabled_policies();
        change(&mut names);
        let index = live.policy_index().unwrap_or_else(|| index.clone());
        if let Err(error) = live.set_disabled_policies(hook, &index, &names) {
            log::error!("{error:#}");
        }
    };
    configuration.update(cluster, edit).await.map(drop)
}

/// A function of version 0.1.0 answers 404 to a URL that leaves policies out, which would deny
/// what its other policies match. So only the probe goes there at first.
async fn ensure_url_is_understood(
    cluster: &Cluster,
    hook: &Hook,
    configuration: &Configuration,
    wanted: &Configuration,
) -> Result<()> {
    configuration
        .update(cluster, |live| live.take_probe_entries_of(wanted))
        .await?;
    tokio::time::sleep(PROPAGATION).await;
    let probe = async {
        let probe = super::dry_run(cluster, hook, wanted, None).await?;
        if !matches!(probe, Probe::Refused(_)) {
            return Ok(probe);
        }
        Obstacles::find(cluster).await.clear(cluster).await?;
        super::dry_run(cluster, hook, wanted, None).await
    };
    let probe = probe.await;
    configuration
        .update(cluster, |live| live.take_probe_entries_of(configuration))
        .await?;
    let problem = match probe? {
        Probe::CallFailed(cause) if cause.contains(NOT_FOUND) => {
            "it answers 404 to such a URL, as version 0.1.0 does. Upgrade it".to_owned()
        }
        Probe::Refused(cause) => {
            format!("a dry run, to see whether it is new enough, was refused: {cause}. Repair that")
        }
        _ => return Ok(()),
    };
    bail!(
        "cannot have {0} leave a policy out: {problem}, or stop all of its policies with \
         `admitctl disable --functions --webhook {0}`",
        hook.function()
    )
}
