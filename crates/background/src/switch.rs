//! The off switch. `admitctl disable` changes only the webhook configuration, so the worker reads that.

use admission::PROBE_LABEL;
use admission::unstructured::items;
use admission_engine::BACKGROUND;
use kube::core::params::ListParams;
use serde_json::Value as Json;

use crate::client::{Client, Resource};
use crate::error::Result;

/// The match condition that `disable` adds to each webhook entry.
pub const DISABLED_CONDITION: &str = "lambda-admission-disabled";
/// The annotation in which `disable --policy` lists its rules, in JSON.
pub const DISABLED_POLICIES: &str = "lambda-admission/disabled-policies";

/// What `admitctl disable` has turned off.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Switch {
    /// Whether that is all background work.
    pub is_off: bool,
    /// Whether there is a webhook configuration, and for more than probes.
    pub is_registered: bool,
    /// The names of single rules.
    pub disabled_rules: Vec<String>,
}

impl Switch {
    /// It goes by the label, since a tool such as Kustomize may have renamed the configuration.
    pub async fn read(client: Client<'_>) -> Result<Self> {
        let resource = Resource {
            group: "admissionregistration.k8s.io".to_owned(),
            is_namespaced: false,
            ..Resource::core(
                "validatingwebhookconfigurations",
                "ValidatingWebhookConfiguration",
            )
        };
        let params = ListParams::default().labels("app.kubernetes.io/name=lambda-admission");
        let mut switch = Self::default();
        for configuration in client.page(&resource, "", params).await?.objects {
            let is_ours = |it: &&Json| {
                it["name"]
                    .as_str()
                    .is_some_and(|it| it.ends_with(BACKGROUND.spec.name))
            };
            let entries = Vec::from_iter(items(&configuration["webhooks"]).iter().filter(is_ours));
            let is_for_all =
                |it: &&Json| it["objectSelector"]["matchLabels"][PROBE_LABEL].is_null();
            switch.is_registered |= entries.iter().any(is_for_all);
            let mut conditions = entries.iter().flat_map(|it| items(&it["matchConditions"]));
            switch.is_off |= conditions.any(|it| it["name"] == DISABLED_CONDITION);
            let names = configuration["metadata"]["annotations"][DISABLED_POLICIES].as_str();
            if let Some(names) = names.filter(|_| !entries.is_empty()) {
                let names: Vec<String> = serde_json::from_str(names)
                    .map_err(|_| admission_cluster::Error::Unreadable)?;
                switch.disabled_rules.extend(names);
            }
        }
        Ok(switch)
    }
}
