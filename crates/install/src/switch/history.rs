//! Where each disabled policy ran when it was disabled.
//!
//! `manifests` cannot know that a policy is disabled. If it moves to the function or to another native
//! policy, it is in force again, and a GitOps tool may prune the object that was disabled. This
//! ConfigMap is then all that `doctor` can tell by. Nothing is ever disabled on its word.

use std::collections::BTreeMap;

use admission_compiler::webhooks::{self, Hook, Phase};
use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use serde_json::json;

use crate::cluster::{Cluster, cause};
use crate::{objects, own, status};

const NAME: &str = "lambda-admission-disabled";
const KEY: &str = "places.json";

/// By the function's name and then the policy's, as `status` names the places.
type Places = BTreeMap<String, BTreeMap<String, String>>;

async fn read(cluster: &Cluster) -> Result<Places> {
    let api = Api::<ConfigMap>::namespaced(cluster.client.clone(), own::NAMESPACE);
    let cannot = || format!("cannot read the ConfigMap {}/{NAME}", own::NAMESPACE);
    let stored = api
        .get_opt(NAME)
        .await
        .map_err(cause)
        .with_context(cannot)?;
    match stored.and_then(|it| it.data?.remove(KEY)) {
        Some(text) => serde_json::from_str(&text).with_context(cannot),
        None => Ok(Places::new()),
    }
}

/// Notes the policies that are disabled now, and forgets the others that `is_settled`.
pub async fn update(cluster: &Cluster, is_settled: impl Fn(&Hook, &str) -> bool) -> Result<()> {
    let (before, mut after) = (read(cluster).await?, Places::new());
    for hook in Phase::ADMISSION.map(webhooks::for_policies) {
        let mut places = before.get(hook.function()).cloned().unwrap_or_default();
        places.retain(|policy, _| !is_settled(hook, policy));
        let rows = status::read(cluster, &[hook]).await?;
        let disabled = rows.into_iter().filter(|row| row.disabled);
        places.extend(disabled.filter_map(|row| Some((row.policy?, row.place?.to_owned()))));
        if !places.is_empty() {
            after.insert(hook.function().to_owned(), places);
        }
    }
    if after == before {
        return Ok(());
    }
    let labels = json!({"app.kubernetes.io/name": "lambda-admission"});
    let object = serde_json::from_value(json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": NAME, "namespace": own::NAMESPACE, "labels": labels},
        "data": {KEY: json!(after).to_string()},
    }))?;
    if after.is_empty() {
        return objects::delete(cluster, &object).await;
    }
    own::create_namespace(cluster).await?;
    objects::apply(cluster, &object).await
}

/// Where each of `hook`'s policies ran when it was disabled.
pub(crate) async fn places(cluster: &Cluster, hook: &Hook) -> Result<BTreeMap<String, String>> {
    Ok(read(cluster)
        .await?
        .remove(hook.function())
        .unwrap_or_default())
}
