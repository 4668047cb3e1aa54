//! What is in force in a cluster, as its webhook configurations and native policies say.

mod background;
mod comparison;

use std::collections::BTreeMap;

use admission::Mode;
use admission_compiler::install;
use admission_compiler::provenance::{Expiry, Provenance};
use admission_compiler::webhooks::{self, Hook};
use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

pub use self::background::BackgroundStatus;
pub use self::comparison::{Wanted, compare};
use crate::chart;
use crate::cluster::Cluster;
use crate::configuration::Configuration;
use crate::native::{self, Natives};
use crate::objects::name_of;

/// A webhook, or one of its policies. What its provenance annotation does not say is null.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// The function's name.
    pub webhook: &'static str,
    /// The policy's name. It is null in the row of the webhook itself.
    pub policy: Option<String>,
    /// `apiserver`, `function` or `service`. It is null for what is missing.
    pub place: Option<&'static str>,
    /// The strictest mode that it has anywhere.
    pub mode: Option<Mode>,
    /// The version of admitctl that compiled it.
    pub version: Option<String>,
    /// A digest of its function's part of the settings.
    pub settings_digest: Option<String>,
    /// A digest of the policy's documents.
    pub policy_digest: Option<String>,
    /// Whether it checks nothing at present.
    pub disabled: bool,
    /// Whether it has been changed since its checksum was taken.
    pub edited: bool,
    /// The next of its exemptions and exceptions to expire.
    pub next_expiry: Option<Expiry>,
    /// How it differs from the files, once [`compare`] has run.
    pub differences: Vec<&'static str>,
    #[serde(skip)]
    asked_failure_policy: Option<String>,
}

/// A row for each of these webhooks that is registered, and for each of their policies.
pub async fn read(cluster: &Cluster, hooks: &[&'static Hook]) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for &hook in hooks {
        for registered in Configuration::fetch_all(cluster, hook).await? {
            rows.extend(of_configuration(cluster, hook, &registered).await?);
        }
        if let Some(phase) = webhooks::phase_of(hook) {
            rows.extend(of_natives(
                hook,
                &Natives::fetch_bound(cluster, phase).await?,
            ));
        }
    }
    Ok(rows)
}

async fn of_configuration(
    cluster: &Cluster,
    hook: &'static Hook,
    registered: &Configuration,
) -> Result<Vec<Row>> {
    let (provenance, edited) = match registered.configured_in() {
        Some(place) => {
            let (settings, version) = chart::settings(cluster, place).await?;
            (
                Some(install::provenance(&settings, hook).by_version(version)),
                false,
            )
        }
        None => {
            let provenance = registered.provenance();
            let edited = provenance
                .as_ref()
                .is_some_and(|it| it.checksum != registered.checksum());
            (provenance, edited)
        }
    };
    let row = Row {
        webhook: hook.function(),
        place: Some(if registered.url().is_some() {
            "function"
        } else {
            "service"
        }),
        // A trial matches nothing but probes.
        disabled: registered.is_disabled() || registered.is_trial(),
        edited,
        asked_failure_policy: registered.asked_failure_policy().map(str::to_owned),
        ..Row::default()
    };
    let Some(provenance) = provenance else {
        return Ok(vec![row]);
    };
    let policies = provenance.policies.keys().map(|it| Some(it.as_str()));
    let disabled = registered.disabled_policies();
    let row_of = |policy: Option<&str>| Row {
        disabled: row.disabled || policy.is_some_and(|it| disabled.contains(it)),
        ..row.with_provenance(&provenance, policy)
    };
    Ok([None].into_iter().chain(policies).map(row_of).collect())
}

fn of_natives(hook: &'static Hook, natives: &Natives) -> Vec<Row> {
    // A rule's other policies have the name of its first and a suffix, such as the twin for an
    // exemption with `mode: warn`.
    let mut policies = Vec::from_iter(natives.policies());
    policies.sort_by_key(|it| name_of(it));
    let mut first_policies = BTreeMap::new();
    for policy in policies {
        for name in native::rules_in(policy) {
            first_policies.entry(name).or_insert(policy);
        }
    }
    let row = |(name, policy): (&String, &&Value)| {
        let row = Row {
            webhook: hook.function(),
            policy: Some(name.clone()),
            place: Some("apiserver"),
            disabled: native::disabled_rules(policy).contains(name),
            ..Row::default()
        };
        match Provenance::read(&policy["metadata"]) {
            Some(provenance) => Row {
                edited: provenance.checksum != natives.checksum(name),
                ..row.with_provenance(&provenance, Some(name))
            },
            None => row,
        }
    };
    first_policies.iter().map(row).collect()
}

impl Row {
    fn with_provenance(&self, provenance: &Provenance, policy: Option<&str>) -> Self {
        let own = policy.and_then(|name| provenance.policies.get(name));
        Self {
            policy: policy.map(str::to_owned),
            mode: Some(own.map_or(provenance.mode, |it| it.mode)),
            version: Some(provenance.version.clone()),
            settings_digest: Some(provenance.settings.clone()),
            policy_digest: own.map(|it| it.digest.clone()),
            next_expiry: provenance.next_expiry(policy).cloned(),
            ..self.clone()
        }
    }
}
