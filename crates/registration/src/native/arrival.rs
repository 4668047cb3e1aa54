//! Waits until the API server acts on what has been written.
//!
//! It learns of policies in order, and of a new CRD only every 30 seconds. Until then a policy that
//! has such a parameter denies all that it matches. So a marker goes first: a policy that matches
//! one dry run, leaves its mark on the answer, and can deny nothing.
//!
//! Once no binding has a ConfigMap for its parameter, the API server stops watching those until it
//! restarts (kubernetes/kubernetes#130887). Only a marker with a new ConfigMap can tell.

use std::time::{Duration, Instant};

use admission_placement::{LABELS, VERSION};
use admission_policy::Phase;
use anyhow::{Context, Result, ensure};
use http::{Request, header};
use http_body_util::BodyExt;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::store::Store;
use super::{Natives, phase_of, text};
use crate::cluster::cause;

const NAME: &str = "lambda-admission-marker";
const PATIENCE: Duration = Duration::from_secs(90);
const SHORT_PATIENCE: Duration = Duration::from_secs(15);
const PAUSE: Duration = Duration::from_millis(200);

/// Each is a policy and its binding.
pub(super) struct Markers {
    /// With its parameter, if any policy has a ConfigMap for one.
    for_config_maps: Option<(Value, [Value; 2])>,
    for_parameters: Vec<[Value; 2]>,
    last: [Value; 2],
}

impl Markers {
    /// They are of the kind of `model`, since the API server learns of each kind apart.
    pub fn of(natives: &Natives, model: &Value) -> Self {
        let mut references = Vec::new();
        for policy in natives.policies() {
            let kind = &policy["spec"]["paramKind"];
            for reference in natives
                .bindings_of(policy)
                .map(|it| &it["spec"]["paramRef"])
            {
                let is_it = |it: &Value| {
                    it["kind"] == kind["kind"] && it["metadata"]["name"] == reference["name"]
                };
                if natives.0.iter().any(is_it) && !references.contains(&(kind, reference)) {
                    references.push((kind, reference));
                }
            }
        }
        let kind = json!({"apiVersion": "v1", "kind": "ConfigMap"});
        let for_config_maps = natives.policies().any(|it| it["spec"]["paramKind"] == kind).then(|| {
            let name = format!("{NAME}-at-{}", Timestamp::now().as_millisecond());
            let reference = json!({"name": name, "namespace": "kube-system", "parameterNotFoundAction": "Allow"});
            let mut parameter = kind.clone();
            parameter["metadata"] = json!({"name": name, "namespace": "kube-system", "labels": Value::from_iter(LABELS)});
            (parameter, marker(model, references.len() + 1, &kind, &reference))
        });
        Self {
            for_config_maps,
            for_parameters: references
                .into_iter()
                .zip(1..)
                .map(|((kind, reference), n)| marker(model, n, kind, reference))
                .collect(),
            last: marker(model, 0, &Value::Null, &Value::Null),
        }
    }

    pub async fn await_parameters(&self, store: &Store<'_>) -> Result<()> {
        if let Some((parameter, marker)) = &self.for_config_maps {
            store.write_all(vec![parameter]).await?;
            await_all(std::slice::from_ref(marker), store, SHORT_PATIENCE).await.context(
                "the API server does not see a new ConfigMap as a parameter. It stops watching them when \
                 the last binding that has one is deleted, until it restarts. Set `placement: function`, \
                 or use a parameter of a custom kind",
            )?;
        }
        await_all(&self.for_parameters, store, PATIENCE)
            .await
            .context("the API server does not find the policies' parameters")
    }

    pub async fn await_the_rest(&self, store: &Store<'_>) -> Result<()> {
        await_all(std::slice::from_ref(&self.last), store, PATIENCE)
            .await
            .context("the API server does not act on new policies")
    }

    pub async fn remove(&self, store: &Store<'_>) -> Result<()> {
        let (parameter, marker) = self
            .for_config_maps
            .as_ref()
            .map(|(it, marker)| (it, marker))
            .unzip();
        let markers = self.for_parameters.iter().chain(marker).chain([&self.last]);
        for object in markers.flatten().rev().chain(parameter) {
            store.delete(object).await?;
        }
        Ok(())
    }
}

fn marker(model: &Value, number: usize, param_kind: &Value, param_ref: &Value) -> [Value; 2] {
    let (phase, version) = (
        phase_of(model).unwrap_or(Phase::Validate),
        model["apiVersion"].as_str().unwrap_or(VERSION),
    );
    let name = format!("{NAME}-{number}");
    let mark = format!("{name} of {}", Timestamp::now());
    let metadata =
        json!({"name": name, "labels": Value::from_iter(LABELS), "annotations": {NAME: mark}});
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"], "resourceNames": [NAME]});
    let mut policy = json!({"failurePolicy": "Ignore", "paramKind": param_kind, "matchConstraints": {"resourceRules": [rule]}});
    let mut binding = json!({"policyName": name, "paramRef": param_ref});
    match phase {
        Phase::Mutate => {
            let expression = format!("Object{{data: {}}}", json!({&name: mark}));
            policy["mutations"] = json!([{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}]);
            policy["reinvocationPolicy"] = "Never".into();
        }
        Phase::Validate => {
            policy["validations"] = json!([{"expression": "false", "message": mark}]);
            binding["validationActions"] = json!(["Warn"]);
        }
    }
    [(phase.policy_kind(), policy), (phase.binding_kind(), binding)].map(|(kind, spec)| json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}))
}

async fn await_all(markers: &[[Value; 2]], store: &Store<'_>, patience: Duration) -> Result<()> {
    store.write_all(markers.iter().flatten().collect()).await?;
    let deadline = Instant::now() + patience;
    for [policy, _] in markers {
        let mark = text(&policy["metadata"]["annotations"][NAME]);
        loop {
            let (answer, status) = dry_run(store).await?;
            if answer.contains(mark) {
                break;
            }
            ensure!(
                Instant::now() < deadline,
                "in {} s, a dry run of a ConfigMap in kube-system got only HTTP {status}",
                patience.as_secs()
            );
            tokio::time::sleep(PAUSE).await;
        }
    }
    Ok(())
}

/// Its warnings and its body. It is in the namespace that none of our other policies judges.
async fn dry_run(store: &Store<'_>) -> Result<(String, http::StatusCode)> {
    let request = Request::post("/api/v1/namespaces/kube-system/configmaps?dryRun=All")
        .header(header::CONTENT_TYPE, "application/json")
        .body(
            json!({"metadata": {"name": NAME}})
                .to_string()
                .into_bytes()
                .into(),
        )?;
    let reply = store.cluster.client.send(request).await.map_err(cause)?;
    let (head, body) = reply.into_parts();
    let body = body.collect().await.map_err(cause)?.to_bytes();
    let warnings = head
        .headers
        .get_all(header::WARNING)
        .iter()
        .map(|it| it.as_bytes());
    Ok((
        warnings
            .chain([&body[..]])
            .map(String::from_utf8_lossy)
            .collect(),
        head.status,
    ))
}
