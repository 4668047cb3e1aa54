//! The webhook's own settings.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// The `nodemaintenance-validate` section of the settings.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// Take a short-lived Lease for each CREATE, so that two at once cannot both pass. It is on
    /// by default. `deploy`, `manifests` and the chart bring the namespace and the RBAC for it.
    pub(crate) claims: bool,
    /// The namespace of those Leases. The default is `lambda-admission`.
    #[serde(deserialize_with = "namespace")]
    #[schemars(pattern(r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"))]
    pub(crate) claims_namespace: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            claims: true,
            claims_namespace: "lambda-admission".to_owned(),
        }
    }
}

fn namespace<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
    if !admission::is_dns_label(&name) {
        return Err(D::Error::custom("expected the name of a namespace"));
    }
    Ok(name)
}
