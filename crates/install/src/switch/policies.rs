//! Disables and enables single policies in a function's stored webhook configuration.

use std::collections::BTreeSet;
use std::time::Duration;

use admission_compiler::provenance::Provenance;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Hook, Phase};
use anyhow::{Context, Result, bail};
use serde_json::json;

use crate::cluster::Cluster;
use crate::configuration::{Configuration, Options, PolicyIndex, Target};
use crate::native::{Natives, record, source_of};
use crate::own::Obstacles;
use crate::probe::Probe;
use crate::status::chart;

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
    if let Some(place) = configuration.configured_in() {
        let (settings, _) = chart::settings(cluster, place).await?;
        let routes = settings.reviewer(hook)?.description().routes;
        return Ok(PolicyIndex::for_one_entry(hook, &routes));
    }
    // Version 0.1.0 wrote it.
    let phase = webhooks::phase_of(hook).context("it runs no policies")?;
    let provenance = Provenance::read(&json!(configuration.object.metadata));
    let provenance = provenance.with_context(|| {
        format!(
            "{} does not say which policies it runs",
            configuration.name()
        )
    })?;
    let mut names = BTreeSet::from_iter(provenance.policies.into_keys());
    match index_from_record(cluster, phase, &names).await {
        Ok(Some(index)) if index.describes(configuration) => return Ok(index),
        Ok(_) => {}
        Err(error) => log::warn!("cannot tell what each policy matches: {error:#}"),
    }
    // The function takes those requests of a native policy whose exemption expires.
    let natives = Natives::fetch_policies(cluster, phase).await?;
    names.extend(natives.policies().map(|it| source_of(it).to_owned()));
    Ok(PolicyIndex::of_names(configuration, &names))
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
    let settings = SettingsFile::from_bundle(&bundle, webhooks::for_policies(phase))?;
    let mut server = cluster.server().await?;
    for place in settings.place(phase, &server)?.places {
        if place.is_native() && in_function.contains(&place.policy) {
            server
                .refused
                .insert(place.policy, "it is in the function".to_owned());
        }
    }
    let options = Options {
        target: Target::Url {
            base: String::new(),
            secret: None,
        },
        ca_bundle: None,
        openshift: server.is_openshift,
        inject_ca_from: None,
    };
    let reviewer = settings.reviewer_for(phase, &settings.place(phase, &server)?)?;
    let index = reviewer.and_then(|it| Configuration::new(&it, &options).policy_index());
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
