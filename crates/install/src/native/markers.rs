//! Finds out what the API server has learned of, which no API tells.
//!
//! A marker is a short-lived policy that matches one dry run of ours, leaves a text in the answer,
//! and can deny nothing. The API server learns of policies in order, so once a marker is in force,
//! so is each policy that was written before it. A marker with a parameter tells which version of
//! that the API server sees.

use std::time::{Duration, Instant};

use admission::unstructured::text;
use admission_compiler::install::{LABELS, VERSION, rbac};
use admission_compiler::webhooks::Phase;
use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{phase_of, store};
use crate::cluster::Cluster;
use crate::objects;
use crate::own::{self, MARKER};

const PATIENCE: Duration = Duration::from_secs(90);
const PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Markers<'a> {
    cluster: &'a Cluster,
    /// The API server learns of the two phases' policies apart.
    phase: Phase,
    api_version: &'a str,
    /// Where the dry runs go. Only a deploy that installs something makes our namespace.
    namespace: &'static str,
    written: Vec<Value>,
}

pub(super) struct Marker {
    name: String,
    /// What no earlier marker of the same name has left in an answer.
    mark: String,
}

impl<'a> Markers<'a> {
    /// They are policies of the same kind as `model`.
    pub async fn new(cluster: &'a Cluster, model: &'a Value) -> Result<Self> {
        Ok(Self {
            cluster,
            phase: phase_of(model).unwrap_or(Phase::Validate),
            api_version: model["apiVersion"].as_str().unwrap_or(VERSION),
            namespace: match own::has_namespace(cluster).await? {
                true => own::NAMESPACE,
                false => "default",
            },
            written: Vec::new(),
        })
    }

    /// Waits until the API server acts on each policy and binding that has been written or deleted.
    pub async fn await_earlier_writes(&mut self) -> Result<()> {
        let marker = self.add(&Value::Null).await?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            let (answer, status) = self.dry_run(&marker).await?;
            if answer.contains(&marker.mark) {
                return Ok(());
            }
            ensure!(
                Instant::now() < deadline,
                "the API server does not act on new policies: in {} s, a dry run of a ConfigMap in {} got only HTTP {status}",
                PATIENCE.as_secs(),
                self.namespace
            );
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// A ConfigMap that the API server can know of only if it still watches ConfigMaps. There is
    /// none without our namespace.
    pub async fn new_config_map(&mut self) -> Result<Option<Value>> {
        if self.namespace != own::NAMESPACE {
            return Ok(None);
        }
        let name = format!("{}-marker", rbac::name(self.phase));
        let metadata =
            json!({"name": name, "namespace": own::NAMESPACE, "labels": Value::from_iter(LABELS)});
        let data = json!({"written": Timestamp::now()});
        let object =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        self.write(object.clone()).await?;
        objects::get(self.cluster, &object).await
    }

    /// Writes a marker, with `parameter` unless that is null.
    pub async fn add(&mut self, parameter: &Value) -> Result<Marker> {
        let name = format!("{MARKER}-{}", self.written.len());
        let mark = format!("{name} of {} sees ", Timestamp::now());
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"], "resourceNames": [MARKER]});
        let constraints =
            json!({"resourceRules": [rule], "objectSelector": {"matchLabels": {MARKER: name}}});
        let mut policy = json!({"failurePolicy": "Ignore", "matchConstraints": constraints});
        let mut binding = json!({"policyName": name});
        let mut message = format!("'{mark}nothing'");
        if let Some(metadata) = parameter.get("metadata") {
            policy["paramKind"] =
                json!({"apiVersion": parameter["apiVersion"], "kind": parameter["kind"]});
            binding["paramRef"] = json!({"name": metadata["name"], "namespace": metadata["namespace"], "parameterNotFoundAction": "Allow"});
            message = format!("'{mark}' + string(params.metadata.resourceVersion)");
        }
        match self.phase {
            Phase::Mutate => {
                let expression = format!("Object{{data: {{'mark': {message}}}}}");
                policy["mutations"] = json!([{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}]);
                policy["reinvocationPolicy"] = "Never".into();
            }
            Phase::Validate | Phase::Background => {
                policy["validations"] =
                    json!([{"expression": "false", "messageExpression": message}]);
                binding["validationActions"] = json!(["Warn"]);
            }
        }
        let metadata = json!({"name": name, "labels": Value::from_iter(LABELS)});
        for (kind, spec) in [
            (self.phase.policy_kind(), policy),
            (self.phase.binding_kind(), binding),
        ] {
            self.write(json!({"apiVersion": self.api_version, "kind": kind, "metadata": metadata, "spec": spec})).await?;
        }
        Ok(Marker { name, mark })
    }

    /// The `resourceVersion` of the marker's parameter, if the API server sees that at all.
    pub async fn version_seen_by(&self, marker: &Marker) -> Result<Option<u64>> {
        let (answer, _) = self.dry_run(marker).await?;
        let after = answer.split_once(&marker.mark).map(|(_, after)| after);
        let digits = after.and_then(|it| it.split(|it: char| !it.is_ascii_digit()).next());
        Ok(digits.and_then(|it| it.parse().ok()))
    }

    pub async fn remove(self) -> Result<()> {
        for object in self.written.iter().rev() {
            objects::delete(self.cluster, object).await?;
        }
        Ok(())
    }

    async fn write(&mut self, object: Value) -> Result<()> {
        store::write_all(self.cluster, vec![&object]).await?;
        self.written.push(object);
        Ok(())
    }

    /// Its warnings and its body.
    async fn dry_run(&self, marker: &Marker) -> Result<(String, http::StatusCode)> {
        let object = json!({"metadata": {"name": MARKER, "labels": {MARKER: marker.name}}});
        let path = format!("/api/v1/namespaces/{}/configmaps", self.namespace);
        let reply = self.cluster.dry_run(&path, &object).await?;
        // Waiting does not help someone who lacks the permission.
        let message = text(&reply.body["message"]);
        ensure!(!message.contains("cannot create resource"), "{message}");
        Ok((
            json!([reply.warnings, reply.body]).to_string(),
            reply.status,
        ))
    }
}
