//! The defaults that belong to one kind.

use serde_json::{Value, json};

use super::{POD, add_missing, normalize};
use crate::apiserver::kinds::Kind;

pub fn fill(kind: &Kind, object: &mut Value) {
    let defaults: fn(&mut Value) -> Value = match (kind.group.as_str(), kind.name.as_str()) {
        ("", "Pod") => pod,
        ("", "Service") => service,
        ("", "ReplicationController") | ("apps", "ReplicaSet") => |_| json!({"replicas": 1}),
        ("apps", "Deployment") => deployment,
        ("apps", "DaemonSet") => daemon_set,
        ("apps", "StatefulSet") => stateful_set,
        ("batch", "Job") => job,
        ("batch", "CronJob") => |_| {
            json!({
                "concurrencyPolicy": "Allow",
                "failedJobsHistoryLimit": 1,
                "jobTemplate": {"metadata": {}, "spec": {"template": {"metadata": {}}}},
                "successfulJobsHistoryLimit": 3,
                "suspend": false,
            })
        },
        ("", "Namespace") => {
            let labels = json!({"kubernetes.io/metadata.name": object["metadata"]["name"]});
            return add_missing(object, &json!({"metadata": {"labels": labels}}));
        }
        _ => return,
    };
    if let Some(spec) = object.get_mut("spec").filter(|spec| spec.is_object()) {
        normalize(if kind.name == "Pod" { POD } else { "" }, spec);
        let defaults = defaults(spec);
        add_missing(spec, &defaults);
    }
}

fn each<'a>(parent: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> {
    parent
        .get_mut(key)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

/// A template gets none of these.
fn pod(spec: &mut Value) -> Value {
    let is_on_host = spec["hostNetwork"] == true;
    for key in ["containers", "initContainers"] {
        for container in each(spec, key) {
            if let Some(limits) = container["resources"].get("limits").cloned() {
                add_missing(container, &json!({"resources": {"requests": limits}}));
            }
            for port in each(container, "ports").filter(|_| is_on_host) {
                add_missing(port, &json!({"hostPort": port["containerPort"]}));
            }
        }
    }
    json!({"enableServiceLinks": true})
}

fn service(spec: &mut Value) -> Value {
    for port in each(spec, "ports") {
        add_missing(port, &json!({"targetPort": port["port"]}));
    }
    let mut defaults = json!({"type": "ClusterIP", "sessionAffinity": "None"});
    if spec["type"] != "ExternalName" {
        defaults["internalTrafficPolicy"] = "Cluster".into();
    }
    if spec["type"] == "NodePort"
        || spec["type"] == "LoadBalancer"
        || spec["externalIPs"].is_array()
    {
        defaults["externalTrafficPolicy"] = "Cluster".into();
    }
    if spec["type"] == "LoadBalancer" {
        defaults["allocateLoadBalancerNodePorts"] = true.into();
    }
    if spec["sessionAffinity"] == "ClientIP" {
        defaults["sessionAffinityConfig"] = json!({"clientIP": {"timeoutSeconds": 10800}});
    }
    defaults
}

/// The default for `strategy`, which has `rolling_update` unless it is of another type.
fn rolling(strategy: &Value, rolling_update: &Value) -> Value {
    match strategy["type"].as_str() {
        None | Some("RollingUpdate") => {
            json!({"type": "RollingUpdate", "rollingUpdate": rolling_update})
        }
        Some(_) => json!({}),
    }
}

fn deployment(spec: &mut Value) -> Value {
    json!({
        "progressDeadlineSeconds": 600,
        "replicas": 1,
        "revisionHistoryLimit": 10,
        "strategy": rolling(&spec["strategy"], &json!({"maxSurge": "25%", "maxUnavailable": "25%"})),
    })
}

fn daemon_set(spec: &mut Value) -> Value {
    json!({
        "revisionHistoryLimit": 10,
        "updateStrategy": rolling(&spec["updateStrategy"], &json!({"maxSurge": 0, "maxUnavailable": 1})),
    })
}

fn stateful_set(spec: &mut Value) -> Value {
    let strategy = &spec["updateStrategy"];
    let is_bare = strategy["type"].is_string() && strategy["rollingUpdate"].is_null();
    json!({
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"},
        "podManagementPolicy": "OrderedReady",
        "replicas": 1,
        "revisionHistoryLimit": 10,
        "serviceName": "",
        "updateStrategy": if is_bare { json!({}) } else { rolling(strategy, &json!({"partition": 0})) },
    })
}

fn job(spec: &mut Value) -> Value {
    let has = |key: &str| !spec[key].is_null();
    let mut defaults = json!({
        "backoffLimit": if has("backoffLimitPerIndex") { i32::MAX } else { 6 },
        "completionMode": "NonIndexed",
        "manualSelector": false,
        "parallelism": 1,
        "podReplacementPolicy": if has("podFailurePolicy") { "Failed" } else { "TerminatingOrFailed" },
        "suspend": false,
    });
    if !has("parallelism") {
        defaults["completions"] = 1.into();
    }
    defaults
}
