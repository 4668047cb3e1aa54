//! What is in force in a cluster, as its registrations and native policies say.

pub(crate) mod chart;
mod comparison;

use admission::Mode;
use admission_catalog::stamp::{Expiry, Stamp};
use admission_catalog::webhooks::{self, Hook};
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
    let (stamp, edited) = match registered.configured_in() {
        Some(place) => (Some(chart::stamp(cluster, hook, place).await?), false),
        None => {
            let stamp = Stamp::read(&json!(registered.object.metadata));
            let edited = stamp
                .as_ref()
                .is_some_and(|it| it.seal != registered.seal());
            (stamp, edited)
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
    let Some(stamp) = stamp else {
        return Ok(vec![row]);
    };
    let policies = stamp.policies.keys().map(|it| Some(it.as_str()));
    let disabled = registered.disabled_policies();
    let row_of = |policy: Option<&str>| Row {
        disabled: row.disabled || policy.is_some_and(|it| disabled.contains(it)),
        ..row.stamped(&stamp, policy)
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
        match Stamp::read(&policy["metadata"]) {
            Some(stamp) => Row {
                edited: stamp.seal != natives.seal(name),
                ..row.stamped(&stamp, Some(name))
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
    fn stamped(&self, stamp: &Stamp, policy: Option<&str>) -> Self {
        let own = policy.and_then(|name| stamp.policies.get(name));
        Self {
            policy: policy.map(str::to_owned),
            mode: Some(own.map_or(stamp.mode, |it| it.mode)),
            version: Some(stamp.version.clone()),
            settings_digest: Some(stamp.settings.clone()),
            policy_digest: own.map(|it| it.digest.clone()),
            next_expiry: stamp.next_expiry(policy).cloned(),
            ..self.clone()
        }
    }
}
