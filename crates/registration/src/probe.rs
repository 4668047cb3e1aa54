//! Harmless requests that show whether a webhook is reached.

use admission::{PROBE_LABEL, Role};
use admission_catalog::review::{Subject, User};
use admission_catalog::webhooks;
use admission_catalog::webhooks::Hook;
use anyhow::{Context, Result};
use http::{Request, StatusCode, header};
use serde_json::{Value, json};

use crate::cluster::{Cluster, cause, resource_of};
use crate::path_secret::redact;

const NAME: &str = "lambda-admission-probe";
pub const ABSENT_NODE: &str = "lambda-admission-probe-absent-node";

/// What came of a server-side dry run.
#[derive(Debug, PartialEq)]
pub enum Probe {
    /// The webhook answered.
    Reached {
        /// Its denial, and the warnings.
        remarks: Vec<String>,
    },
    /// No answer and no error: the registration does not match, or a failed call was ignored.
    NotCalled,
    /// The API server could not call this webhook, for this reason.
    CallFailed(String),
    /// Something else stopped the request first: RBAC, or another webhook.
    Refused(String),
    KindMissing,
}

/// An object that passes its schema. Without a mutator's help, it breaks one of our rules.
fn object(hook: &Hook, node: &str) -> Value {
    let registration = &hook.registration;
    let labels = json!({"app": NAME});
    let spec = if registration.namespaced {
        json!({
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"containers": [{"name": "probe", "image": "registry.k8s.io/pause:3.10"}]},
            },
        })
    } else {
        json!({"nodeName": node})
    };
    json!({
        "apiVersion": registration.api_version(),
        "kind": registration.kind,
        "metadata": {"name": NAME, "labels": {PROBE_LABEL: registration.function}},
        "spec": spec,
    })
}

/// The review that [`dry_run`] leads to, for calling an endpoint directly.
pub fn review(hook: &Hook) -> Value {
    let namespace = hook.registration.namespaced.then_some("default");
    let subject = Subject {
        object: object(hook, ABSENT_NODE),
        old: None,
        namespace,
    };
    json!(subject.review(&hook.registration, &User::default()))
}

/// Has the API server pretend to create a probe object. A webhook signs its answer with a warning.
pub async fn dry_run(cluster: &Cluster, hook: &Hook, namespace: &str) -> Result<Probe> {
    dry_run_for_node(cluster, hook, namespace, ABSENT_NODE).await
}

/// A [`dry_run`] whose NodeMaintenance names `node`.
pub async fn dry_run_for_node(
    cluster: &Cluster,
    hook: &Hook,
    namespace: &str,
    node: &str,
) -> Result<Probe> {
    let registration = &hook.registration;
    if !cluster.serves(registration).await? {
        return Ok(Probe::KindMissing);
    }
    let namespace = registration.namespaced.then_some(namespace);
    let path = <kube::api::DynamicObject as kube::Resource>::url_path(
        &resource_of(registration),
        namespace,
    );
    let request = Request::post(format!("{path}?dryRun=All"))
        .header(header::CONTENT_TYPE, "application/json")
        .body(object(hook, node).to_string().into_bytes().into())?;
    let exchange = async {
        let (head, body) = cluster.client.send(request).await?.into_parts();
        Ok((head, body.collect_bytes().await?))
    };
    let (head, body) = exchange
        .await
        .map_err(cause)
        .with_context(|| format!("cannot send a dry run to {cluster}"))?;

    let signature = format!("probe reached {}\"", registration.function);
    let mut remarks: Vec<_> = (head.headers.get_all(header::WARNING).iter())
        .map(|warning| String::from_utf8_lossy(warning.as_bytes()).into_owned())
        .collect();
    let is_signed = remarks.iter().any(|warning| warning.contains(&signature));
    let status: Value = serde_json::from_slice(&body).unwrap_or_default();
    let message = redact(status["message"].as_str().unwrap_or(head.status.as_str()));
    let denied = format!(
        "admission webhook {:?} denied the request: ",
        registration.name
    );
    let failed = format!("failed calling webhook {:?}: ", registration.name);
    Ok(if let Some((_, denial)) = message.split_once(&denied) {
        remarks.insert(0, denial.to_owned());
        Probe::Reached { remarks }
    } else if is_signed {
        Probe::Reached { remarks }
    } else if let Some((_, reason)) = message.split_once(&failed) {
        Probe::CallFailed(
            reason
                .trim_start_matches("failed to call webhook: ")
                .to_owned(),
        )
    } else if head.status == StatusCode::CREATED || went_past(hook, &message) {
        Probe::NotCalled
    } else {
        Probe::Refused(message)
    })
}

/// A request that one of our validators stopped has been past every mutator.
fn went_past(hook: &Hook, refusal: &str) -> bool {
    let is_validator = |hook: &Hook| hook.registration.role == Role::Validate;
    let is_named = |hook: &Hook| refusal.contains(&format!("webhook {:?}", hook.registration.name));
    !is_validator(hook)
        && webhooks::ALL
            .iter()
            .any(|other| is_validator(other) && is_named(other))
}
