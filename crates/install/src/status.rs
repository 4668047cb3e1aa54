//! What is in force in a cluster, as its registrations and native policies say.

pub(crate) mod chart;
mod comparison;

use admission::Mode;
use admission_compiler::provenance::{Expiry, Provenance};
use admission_compiler::webhooks::{self, Hook};
use anyhow::Result;
use serde::Serialize;
use serde_json::json;

pub use self::comparison::{Wanted, compare};
use crate::cluster::Cluster;
use crate::configuration::Configuration;
use crate::native::{self, Natives, source_of};

/// A webhook, or one of its policies. What its stamp does not say is null.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub webhook: &'static str,
    pub policy: Option<String>,
    /// `apiserver`, `function` or `service`. It is null for what is missing.
    pub place: Option<&'static str>,
    pub mode: Option<Mode>,
    pub version: Option<String>,
    pub settings_digest: Option<String>,
    pub policy_digest: Option<String>,
    pub disabled: bool,
    /// Whether it has been changed since it was stamped.
    pub edited: bool,
    pub next_expiry: Option<Expiry>,
    pub differences: Vec<&'static str>,
    #[serde(skip)]
    asked_failure_policy: Option<String>,
}

pub async fn read(cluster: &Cluster, hooks: &[&'static Hook]) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for &hook in hooks {
        for registered in Configuration::fetch_all(cluster, hook).await? {
            rows.extend(of_registration(cluster, hook, &registered).await?);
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

async fn of_registration(
    cluster: &Cluster,
    hook: &'static Hook,
    registered: &Configuration,
) -> Result<Vec<Row>> {
    let (provenance, edited) = match registered.configured_in() {
        Some(place) => (Some(chart::provenance(cluster, hook, place).await?), false),
        None => {
            let provenance = Provenance::read(&json!(registered.object.metadata));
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
    let row = |policy| {
        let name = source_of(policy);
        let row = Row {
            webhook: hook.function(),
            policy: Some(name.to_owned()),
            place: Some("apiserver"),
            disabled: native::is_disabled(policy),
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
    // Not the twin that an exemption with `mode: warn` gives a policy.
    natives
        .policies()
        .filter(|it| it["metadata"]["name"] == source_of(it))
        .map(row)
        .collect()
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
