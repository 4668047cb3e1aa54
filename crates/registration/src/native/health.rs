//! How a native policy can lock a cluster out.

use admission_policy::Selector;
use anyhow::{Context, Result};
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::Value;

use super::store::Store;
use super::{CRD, Natives, text};
use crate::cluster::{Cluster, cause};

/// What is missing, so that `policy` denies every write that it matches. What is among `natives`
/// counts as there.
pub async fn parameter_fault(
    cluster: &Cluster,
    natives: &Natives,
    policy: &Value,
) -> Result<Option<String>> {
    let (spec, store) = (&policy["spec"], Store::new(cluster));
    let (version, kind) = (
        text(&spec["paramKind"]["apiVersion"]),
        text(&spec["paramKind"]["kind"]),
    );
    if kind.is_empty() || spec["failurePolicy"] == "Ignore" {
        return Ok(None);
    }
    let brings_crd = natives
        .0
        .iter()
        .any(|it| it["kind"] == CRD && it["spec"]["names"]["kind"] == kind);
    if !brings_crd && store.api(version, kind, None).await?.is_none() {
        return Ok(Some(format!(
            "the CRD of its parameter is missing: the cluster does not serve {version} {kind}"
        )));
    }
    let references = natives
        .bindings_of(policy)
        .map(|it| &it["spec"]["paramRef"]);
    for reference in references.filter(|it| it["parameterNotFoundAction"] == "Deny") {
        if natives
            .0
            .iter()
            .any(|it| it["kind"] == kind && it["metadata"]["name"] == reference["name"])
        {
            continue;
        }
        let (namespace, name) = (reference["namespace"].as_str(), reference["name"].as_str());
        let query = ListParams {
            field_selector: name.map(|it| format!("metadata.name={it}")),
            label_selector: Selector::deserialize(&reference["selector"])
                .ok()
                .map(|it| it.to_string()),
            ..ListParams::default()
        };
        let found = match store.api(version, kind, namespace).await? {
            Some(api) => {
                api.list_metadata(&query)
                    .await
                    .map_err(cause)
                    .with_context(|| format!("cannot look for a {kind}"))?
                    .items
            }
            None => Vec::new(),
        };
        if found.is_empty() {
            let place = namespace.map(|it| format!(" in {it}")).unwrap_or_default();
            return Ok(Some(format!(
                "its parameter is missing: there is no {kind} {}{place}",
                name.unwrap_or("with its labels")
            )));
        }
    }
    Ok(None)
}
