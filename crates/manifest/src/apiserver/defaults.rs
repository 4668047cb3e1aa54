//! The form in which the API server stores a Deployment's pod spec.
//!
//! An old violation passes while the pod spec is unchanged, so a file has to compare equal to its
//! stored self, which has defaults filled in, zero values dropped and quantities respelled.

use admission::Quantity;
use serde_json::{Map, Value, json};

const POD: &str = "template.spec";

pub fn fill(deployment: &mut Value) {
    if let Some(pod) = deployment.pointer_mut("/spec/template/spec") {
        normalize(POD, pod);
    }
}

/// `field` is the key that `value`, or the list that it is in, stands under.
fn normalize(field: &str, value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| normalize(field, item)),
        Value::Object(fields) => {
            let holds_text = matches!(
                field,
                "nodeSelector" | "matchLabels" | "labels" | "annotations"
            );
            for (key, value) in fields.iter_mut() {
                if matches!(field, "requests" | "limits" | "overhead")
                    || matches!(key.as_str(), "sizeLimit" | "divisor")
                {
                    respell(value);
                } else {
                    normalize(key, value);
                }
            }
            if !holds_text {
                fields.retain(|key, value| !is_omitted(key, value));
            }
            let defaults = defaults(field, fields);
            for (key, default) in defaults.as_object().into_iter().flatten() {
                fields.entry(key).or_insert_with(|| default.clone());
            }
        }
        _ => {}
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

/// Go leaves out a zero value, unless the field is a pointer.
fn is_omitted(key: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => {
            fields.is_empty() && matches!(key, "requests" | "limits" | "nodeSelector")
        }
        Value::Bool(set) => {
            !set && matches!(
                key,
                "hostNetwork" | "hostPID" | "hostIPC" | "readOnly" | "stdin" | "stdinOnce" | "tty"
            )
        }
        Value::Number(_) => {
            value == 0
                && matches!(
                    key,
                    "hostPort"
                        | "partition"
                        | "initialDelaySeconds"
                        | "timeoutSeconds"
                        | "periodSeconds"
                        | "successThreshold"
                        | "failureThreshold"
                )
        }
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
        "containers" | "initContainers" => json!({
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
        "fieldRef" => json!({"apiVersion": "v1"}),
        "resourceFieldRef" => json!({"divisor": "0"}),
        "volumes" if fields.len() == 1 => json!({"emptyDir": {}}),
        "configMap" | "downwardAPI" | "projected" | "secret" => json!({"defaultMode": 0o644}),
        "serviceAccountToken" => json!({"expirationSeconds": 3600}),
        "spec" => json!({"volumeMode": "Filesystem"}),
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
