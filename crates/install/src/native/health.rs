//! How a native policy can lock a cluster out.

use std::time::{Duration, Instant};

use admission::unstructured::text;
use admission_policy::Selector;
use anyhow::{Context, Result, bail};
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::{Value, json};

use super::markers::Markers;
use super::{Natives, as_placed};
use crate::cluster::{Cluster, cause};
use crate::objects::{self, CRD, describe, name_of};

/// The API server looks for new CRDs only every 30 seconds.
const PATIENCE_FOR_CUSTOM_KINDS: Duration = Duration::from_secs(90);
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(200);

/// What is missing, so that `policy` denies every write that it matches. What is among `natives`
/// counts as there.
pub async fn parameter_fault(
    cluster: &Cluster,
    natives: &Natives,
    policy: &Value,
) -> Result<Option<String>> {
    let enabled = as_placed(policy);
    let param_kind = &enabled["spec"]["paramKind"];
    let (version, kind) = (text(&param_kind["apiVersion"]), text(&param_kind["kind"]));
    if kind.is_empty() || enabled["spec"]["failurePolicy"] == "Ignore" {
        return Ok(None);
    }
    let is_its_crd = |it: &Value| it["kind"] == CRD && it["spec"]["names"]["kind"] == kind;
    if !natives.0.iter().any(is_its_crd) && objects::api(cluster, param_kind).await?.is_none() {
        return Ok(Some(format!(
            "the CRD of its parameter is missing: the cluster does not serve {version} {kind}"
        )));
    }
    for reference in parameter_references(natives, policy) {
        let is_named =
            |it: &Value| it["kind"] == kind && it["metadata"]["name"] == reference["name"];
        if reference["parameterNotFoundAction"] == "Deny"
            && !natives.0.iter().any(is_named)
            && parameters(cluster, policy, reference).await?.is_empty()
        {
            let name = reference["name"].as_str().unwrap_or("with its labels");
            let namespace = reference["namespace"].as_str();
            let place = namespace.map(|it| format!(" in {it}")).unwrap_or_default();
            let fault = format!("its parameter is missing: there is no {kind} {name}{place}");
            return Ok(Some(fault));
        }
    }
    Ok(None)
}

/// The `paramRef` of each of the bindings of `policy` that has one.
fn parameter_references<'a>(natives: &'a Natives, policy: &'a Value) -> Vec<&'a Value> {
    let bindings = natives.bindings_of(policy);
    let references = bindings.map(|it| &it["spec"]["paramRef"]);
    references.filter(|it| it.is_object()).collect()
}

/// The objects that a binding's `reference` selects, with their metadata alone.
async fn parameters(cluster: &Cluster, policy: &Value, reference: &Value) -> Result<Vec<Value>> {
    let param_kind = &policy["spec"]["paramKind"];
    let (version, kind) = (text(&param_kind["apiVersion"]), text(&param_kind["kind"]));
    let (name, selector) = (reference["name"].as_str(), &reference["selector"]);
    let query = ListParams {
        field_selector: name.map(|it| format!("metadata.name={it}")),
        label_selector: Selector::deserialize(selector)
            .ok()
            .map(|it| it.to_string()),
        ..ListParams::default()
    };
    let metadata = json!({"namespace": reference["namespace"]});
    let collection = json!({"apiVersion": version, "kind": kind, "metadata": metadata});
    let Some(api) = objects::api(cluster, &collection).await? else {
        return Ok(Vec::new());
    };
    let listed = api.list_metadata(&query).await.map_err(cause);
    let listed = listed.with_context(|| format!("cannot look for a {kind}"))?;
    let typed = listed
        .iter()
        .map(|it| json!({"apiVersion": version, "kind": kind, "metadata": it.metadata}));
    Ok(typed.collect())
}

/// A policy whose parameter is in the cluster, but not as such in the API server's cache.
pub struct Unseen {
    /// The native policy's name.
    pub policy: String,
    /// What the API server sees in place of the parameter.
    pub cause: String,
}

/// Once the last binding with a parameter of a built-in kind is deleted, the API server stops
/// watching that kind until it restarts (kubernetes/kubernetes#130887). Later policies get what it
/// had cached by then. Only markers can tell, so for such policies of one phase this writes some.
pub async fn unseen_parameters(cluster: &Cluster, natives: &Natives) -> Result<Vec<Unseen>> {
    let at_risk = Vec::from_iter(natives.policies().filter(|it| has_built_in_parameter(it)));
    let Some(model) = at_risk.first() else {
        return Ok(Vec::new());
    };
    let mut markers = Markers::new(cluster, model).await?;
    let unseen = look(cluster, natives, &at_risk, &mut markers).await;
    let removed = markers.remove().await;
    unseen.and_then(|it| removed.map(|()| it))
}

/// Waits until the API server sees the parameters of policies that are about to be written.
pub(super) async fn await_parameters(
    cluster: &Cluster,
    natives: &Natives,
    markers: &mut Markers<'_>,
) -> Result<()> {
    let policies = natives
        .policies()
        .filter(|it| it["spec"]["paramKind"].is_object());
    let unseen = look(cluster, natives, &Vec::from_iter(policies), markers).await?;
    if let Some(Unseen { policy, cause }) = unseen.first() {
        bail!(
            "the policy {policy} would not work, because {cause}. Put the parameter among the \
             policy files, or set `placement: function`"
        );
    }
    Ok(())
}

fn has_built_in_parameter(policy: &Value) -> bool {
    let version = text(&policy["spec"]["paramKind"]["apiVersion"]);
    let (group, _) = version.split_once('/').unwrap_or_default();
    !version.is_empty() && (!group.contains('.') || group.ends_with(".k8s.io"))
}

fn version_of(object: &Value) -> Option<u64> {
    object["metadata"]["resourceVersion"].as_str()?.parse().ok()
}

async fn look(
    cluster: &Cluster,
    natives: &Natives,
    policies: &[&Value],
    markers: &mut Markers<'_>,
) -> Result<Vec<Unseen>> {
    // If the API server has missed any change to a binding's parameters, it has missed the last.
    let mut samples = Vec::new();
    for &policy in policies {
        for reference in parameter_references(natives, policy) {
            let all = parameters(cluster, policy, reference).await?;
            let newest = all.into_iter().max_by_key(version_of);
            samples.extend(newest.map(|it| (policy, it, false)));
        }
    }
    // A parameter that has not changed since looks fine, but its next change would be missed.
    let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap"});
    let mut with_config_maps = policies.to_vec();
    with_config_maps.retain(|it| it["spec"]["paramKind"] == config_map);
    if !with_config_maps.is_empty()
        && let Some(new) = markers.new_config_map().await?
    {
        samples.extend(with_config_maps.iter().map(|&it| (it, new.clone(), true)));
    }
    if samples.is_empty() {
        return Ok(Vec::new());
    }
    let mut watched = Vec::new();
    for (policy, parameter, is_ours) in samples {
        watched.push((markers.add(&parameter).await?, policy, parameter, is_ours));
    }
    markers.await_earlier_writes().await?;

    let (start, mut unseen) = (Instant::now(), Vec::<Unseen>::new());
    for (marker, policy, parameter, is_ours) in watched {
        let is_built_in = has_built_in_parameter(policy);
        let patience = if is_built_in {
            PATIENCE
        } else {
            PATIENCE_FOR_CUSTOM_KINDS
        };
        let mut seen = markers.version_seen_by(&marker).await?;
        while seen < version_of(&parameter) && start.elapsed() < patience {
            tokio::time::sleep(PAUSE).await;
            seen = markers.version_seen_by(&marker).await?;
        }
        let policy = name_of(policy).to_owned();
        if seen >= version_of(&parameter) || unseen.iter().any(|it| it.policy == policy) {
            continue;
        }
        let (kind, name) = (text(&parameter["kind"]), describe(&parameter));
        let mut cause = match seen {
            _ if is_ours => {
                "its parameter will go stale: the API server misses changes to ConfigMaps"
                    .to_owned()
            }
            Some(_) => {
                format!("its parameter is stale: the API server has an old version of {name}")
            }
            None => {
                format!("its parameter is missing to the API server, which does not see {name}")
            }
        };
        if is_built_in {
            cause += &format!(
                ". It stops watching them when the last binding with a {kind} as its parameter is \
                 deleted, until it restarts (kubernetes/kubernetes#130887)"
            );
        }
        unseen.push(Unseen { policy, cause });
    }
    Ok(unseen)
}
