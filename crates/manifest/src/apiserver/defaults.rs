//! An object as the API server holds it: with defaults filled in, zero values dropped and
//! quantities respelled.
//!
//! A policy is given that form. And since an old violation passes while the pod spec is unchanged,
//! a file has to compare equal to its stored self.

mod specs;

use admission::Quantity;
use admission::internal::go_types;
use serde_json::{Map, Value, json};

use super::kinds::Kind;
use super::{metadata, without_nulls};

const POD: &str = "pod";
const CLAIM: &str = "a claim's spec";

/// Changes only the pod spec of a Deployment.
pub fn fill(deployment: &mut Value) {
    if let Some(pod) = deployment.pointer_mut("/spec/template/spec") {
        normalize(POD, pod);
    }
}

/// `object` as a validating webhook is sent it. Only Pods, their controllers and Services have
/// their defaults here, and no admission plugin has run.
pub fn as_admitted(kind: &Kind, namespace: Option<&str>, object: &Value) -> Value {
    let mut object = without_nulls(object);
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        let generated = metadata
            .get("generateName")
            .and_then(Value::as_str)
            .map(metadata::generated_name);
        metadata.retain(|key, value| key != "namespace" && value != "" && *value != json!({}));
        metadata.extend(namespace.map(|it| ("namespace".to_owned(), it.into())));
        if let Some(name) = generated {
            metadata.entry("name").or_insert(name.into());
        }
    }
    specs::fill(kind, &mut object);
    object
}

/// `field` is the key that `value`, or the list that it is in, stands under.
fn normalize(field: &str, value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| normalize(field, item)),
        Value::Object(fields) => {
            for (key, value) in fields.iter_mut() {
                match key.as_str() {
                    key if go_types::is_quantity(field, key) => respell(value),
                    "spec" if field == "template" => normalize(POD, value),
                    "spec" if field.starts_with("volumeClaimTemplate") => normalize(CLAIM, value),
                    key => normalize(key, value),
                }
            }
            fields.retain(|key, value| !is_omitted(field, key, value));
            let defaults = defaults(field, fields);
            add_missing(value, &defaults);
        }
        _ => {}
    }
}

/// At every level.
fn add_missing(value: &mut Value, defaults: &Value) {
    if let (Value::Object(fields), Value::Object(defaults)) = (value, defaults) {
        for (key, default) in defaults {
            add_missing(
                fields.entry(key).or_insert_with(|| default.clone()),
                default,
            );
        }
    }
}

fn respell(value: &mut Value) {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    if let Ok(quantity) = text.parse::<Quantity>() {
        *value = quantity.to_string().into();
    }
}

fn is_omitted(parent: &str, key: &str, value: &Value) -> bool {
    match value {
        Value::Null => !go_types::is_map(parent),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty() && go_types::is_map(key),
        Value::String(text) if text.len() > 1 => false,
        scalar => go_types::is_omitted(parent, key, &scalar.to_string()),
    }
}

fn pod_defaults(pod: &Map<String, Value>) -> Value {
    let mut defaults = json!({
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
    });
    if let Some(account) = pod.get("serviceAccountName").or(pod.get("serviceAccount")) {
        defaults["serviceAccountName"] = account.clone();
        defaults["serviceAccount"] = account.clone();
    }
    defaults
}

fn defaults(field: &str, fields: &Map<String, Value>) -> Value {
    match field {
        POD => pod_defaults(fields),
        "containers" | "ephemeralContainers" | "initContainers" => json!({
            "imagePullPolicy": pull_policy(fields.get("image").and_then(Value::as_str)),
            "resources": {},
            "terminationMessagePath": "/dev/termination-log",
            "terminationMessagePolicy": "File",
        }),
        "livenessProbe" | "readinessProbe" | "startupProbe" => {
            json!({
                "failureThreshold": 3,
                "periodSeconds": 10,
                "successThreshold": 1,
                "timeoutSeconds": 1,
            })
        }
        "httpGet" => json!({"path": "/", "scheme": "HTTP"}),
        "ports" => json!({"protocol": "TCP"}),
        "hostPath" => json!({"type": ""}),
        "grpc" => json!({"service": ""}),
        "fieldRef" => json!({"apiVersion": "v1"}),
        "resourceFieldRef" => json!({"divisor": "0"}),
        "volumes" if fields.len() == 1 => json!({"emptyDir": {}}),
        "configMap" | "downwardAPI" | "projected" | "secret" => json!({"defaultMode": 0o644}),
        "serviceAccountToken" => json!({"expirationSeconds": 3600}),
        CLAIM => json!({"volumeMode": "Filesystem"}),
        _ => Value::Null,
    }
}

fn pull_policy(image: Option<&str>) -> &'static str {
    let image = image.unwrap_or_default();
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let tag = name
        .rsplit('/')
        .next()
        .and_then(|last| last.split_once(':'))
        .map(|(_, tag)| tag);
    match (tag, digest) {
        (Some("latest"), _) | (None, "") => "Always",
        _ => "IfNotPresent",
    }
}
