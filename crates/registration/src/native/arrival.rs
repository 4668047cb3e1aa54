//! Waits until the API server acts on what has been written.
//!
//! It learns of policies in order, and of a new CRD only every 30 seconds. Until then a policy that
//! has such a parameter denies all that it matches. So a marker goes first: a policy that matches
//! one dry run, warns, and can deny nothing.

use std::time::{Duration, Instant};

use admission_placement::{LABELS, VERSION};
use anyhow::{Context, Result, ensure};
use http::{Request, header};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::store::Store;
use super::{BINDING, Natives, POLICY, text};
use crate::cluster::cause;

const NAME: &str = "lambda-admission-marker";
const PATIENCE: Duration = Duration::from_secs(90);
const PAUSE: Duration = Duration::from_millis(200);

/// Each is a policy and its binding.
pub(super) struct Markers {
    for_parameters: Vec<[Value; 2]>,
    last: [Value; 2],
}

impl Markers {
    pub fn of(natives: &Natives) -> Self {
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
        Self {
            for_parameters: references
                .into_iter()
                .zip(1..)
                .map(|((kind, reference), n)| marker(n, kind, reference))
                .collect(),
            last: marker(0, &Value::Null, &Value::Null),
        }
    }

    pub async fn await_parameters(&self, store: &Store<'_>) -> Result<()> {
        await_all(&self.for_parameters, store)
            .await
            .context("the API server does not find the policies' parameters")
    }

    pub async fn await_the_rest(&self, store: &Store<'_>) -> Result<()> {
        await_all(std::slice::from_ref(&self.last), store)
            .await
            .context("the API server does not act on new policies")
    }

    pub async fn remove(&self, store: &Store<'_>) -> Result<()> {
        for object in self
            .for_parameters
            .iter()
            .chain([&self.last])
            .flatten()
            .rev()
        {
            store.delete(object).await?;
        }
        Ok(())
    }
}

fn marker(number: usize, param_kind: &Value, param_ref: &Value) -> [Value; 2] {
    let name = format!("{NAME}-{number}");
    let metadata = json!({"name": name, "labels": Value::from_iter(LABELS)});
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"], "resourceNames": [NAME]});
    let policy = json!({
        "failurePolicy": "Ignore",
        "paramKind": param_kind,
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false", "message": format!("{name} of {}", Timestamp::now())}],
    });
    let binding = json!({"policyName": name, "validationActions": ["Warn"], "paramRef": param_ref});
    [(POLICY, policy), (BINDING, binding)].map(|(kind, spec)| json!({"apiVersion": VERSION, "kind": kind, "metadata": metadata, "spec": spec}))
}

async fn await_all(markers: &[[Value; 2]], store: &Store<'_>) -> Result<()> {
    store.write_all(markers.iter().flatten().collect()).await?;
    let deadline = Instant::now() + PATIENCE;
    for [policy, _] in markers {
        let message = text(&policy["spec"]["validations"][0]["message"]);
        loop {
            let (warnings, status) = dry_run(store).await?;
            if warnings.contains(message) {
                break;
            }
            ensure!(
                Instant::now() < deadline,
                "in {} s, a dry run of a ConfigMap in kube-system got only HTTP {status}",
                PATIENCE.as_secs()
            );
            tokio::time::sleep(PAUSE).await;
        }
    }
    Ok(())
}

/// In the namespace that none of our other policies judges.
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
    let warnings = reply.headers().get_all(header::WARNING).iter();
    Ok((
        warnings
            .map(|it| String::from_utf8_lossy(it.as_bytes()))
            .collect(),
        reply.status(),
    ))
}
