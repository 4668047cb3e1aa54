//! What the API server adds to a new object once it is decoded: first the admission plugins that
//! are on by default, then, between the mutating and the validating policies, the kind's registry.
//!
//! A value that the API server would choose, such as a uid or a cluster IP, gets a stand-in.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::custom::Definition;
use super::defaults::decode;
use super::go_types;
use super::kinds::Kind;
use super::{TEMPLATE_GENERATION, add_missing, items, items_mut, metadata};

const UID: &str = "00000000-0000-0000-0000-000000000000";
const CLUSTER_IP: &str = "10.96.0.100";
const NODE_PORT: u16 = 30000;

/// Of Kubernetes' own kinds, those that count the changes to their spec. Every custom kind does.
const WITH_GENERATION: [&str; 20] = [
    "CronJob",
    "CustomResourceDefinition",
    "DaemonSet",
    "Deployment",
    "DeviceClass",
    "EndpointSlice",
    "FlowSchema",
    "Ingress",
    "IngressClass",
    "Job",
    "NetworkPolicy",
    "Pod",
    "PodDisruptionBudget",
    "PodTemplate",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "ReplicaSet",
    "ReplicationController",
    "ResourceSlice",
    "StatefulSet",
];

/// Whether the object came out of a cluster, and so has all this already.
pub fn is_stored(object: &Value) -> bool {
    ["uid", "resourceVersion"]
        .iter()
        .any(|key| object["metadata"][key].is_string())
}

/// The plugins whose work depends on nothing else in the cluster.
pub fn run_default_plugins(kind: &Kind, object: &mut Value) {
    let mut protect = |finalizer: &str| {
        append(object, "metadata", "finalizers", finalizer.into(), |it| {
            it == finalizer
        });
    };
    match kind.type_name().as_str() {
        "v1 PersistentVolume" => protect("kubernetes.io/pv-protection"),
        "v1 PersistentVolumeClaim" => protect("kubernetes.io/pvc-protection"),
        "storage.k8s.io/v1 VolumeAttributesClass" => protect("kubernetes.io/vac-protection"),
        "v1 Node" => {
            let taint = json!({"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"});
            append(object, "spec", "taints", taint.clone(), |it| *it == taint);
        }
        "v1 Pod" => {
            tolerate("node.kubernetes.io/not-ready", object);
            tolerate("node.kubernetes.io/unreachable", object);
            if object["spec"]["priorityClassName"].is_null() {
                let spec = json!({"priority": 0, "preemptionPolicy": "PreemptLowerPriority"});
                add_missing(object, &json!({"spec": spec}));
            }
        }
        _ => {}
    }
}

fn tolerate(taint: &str, pod: &mut Value) {
    let toleration = json!({
        "key": taint,
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 300,
    });
    let covers = |it: &Value, key: &str| it[key].is_null() || it[key] == toleration[key];
    append(pod, "spec", "tolerations", toleration.clone(), |it| {
        covers(it, "key") && covers(it, "effect")
    });
}

/// Adds `item` to the list `parent.key`, unless one of its items `is_enough`.
fn append(
    object: &mut Value,
    parent: &str,
    key: &str,
    item: Value,
    is_enough: impl Fn(&Value) -> bool,
) {
    add_missing(object, &json!({parent: {key: []}}));
    if let Some(Value::Array(list)) = object.pointer_mut(&format!("/{parent}/{key}"))
        && !list.iter().any(is_enough)
    {
        list.push(item);
    }
}

/// The author of a new object cannot set its `status`. Only a Node comes with its own.
pub fn clear_status(kind: &Kind, definition: Option<&Definition>, object: &mut Value) {
    let name = kind.type_name();
    let is_cleared = match go_types::fields_of(&name) {
        Some(fields) => fields.contains_key("status") && name != "v1 Node",
        None => definition.is_some_and(|it| it.has_status_subresource),
    };
    if let Some(members) = object.as_object_mut().filter(|_| is_cleared) {
        members.remove("status");
        decode(&name, object);
    }
}

/// A CertificateSigningRequest says who made it, whatever its author wrote there.
pub fn set_requester(kind: &Kind, object: &mut Value, username: &str, groups: &[String]) {
    if kind.type_name() == "certificates.k8s.io/v1 CertificateSigningRequest"
        && let Some(Value::Object(spec)) = object.get_mut("spec")
    {
        spec.retain(|key, _| key != "uid" && key != "extra");
        spec.insert("username".to_owned(), username.into());
        spec.insert("groups".to_owned(), groups.into());
    }
}

/// Adds what the object lacks of the fields that the API server sets as it stores one.
pub fn add_system_fields(kind: &Kind, object: &mut Value, now: Timestamp) {
    let type_name = kind.type_name();
    let has_generation = !kind.is_built_in() || WITH_GENERATION.contains(&kind.name.as_str());
    let now = now.strftime("%FT%TZ").to_string();
    let metadata = json!({
        "creationTimestamp": now,
        "generation": has_generation.then_some(1),
        "name": object["metadata"]["generateName"].as_str().map(metadata::generated_name),
        "uid": UID,
    });
    add_missing(object, &json!({"metadata": metadata}));
    let fields = match type_name.as_str() {
        "apps/v1 DaemonSet" => {
            let generation =
                object.pointer_mut(&format!("/metadata/annotations/{TEMPLATE_GENERATION}"));
            generation
                .filter(|it| **it == "0")
                .into_iter()
                .for_each(|it| *it = "1".into());
            return;
        }
        "batch/v1 Job" if object["spec"]["manualSelector"] != true => job(object),
        "v1 Namespace" => {
            append(object, "spec", "finalizers", "kubernetes".into(), |it| {
                it == "kubernetes"
            });
            json!({"metadata": {"labels": {"kubernetes.io/metadata.name": object["metadata"]["name"]}}})
        }
        "v1 PersistentVolume" => json!({"status": {"lastPhaseTransitionTime": now}}),
        "v1 PersistentVolumeClaim" => {
            let spec = &object["spec"];
            let source = spec.get("dataSource").or(spec.get("dataSourceRef"));
            let source = source.filter(|it| it["namespace"].is_null());
            json!({"spec": {"dataSource": source, "dataSourceRef": source}})
        }
        "v1 Pod" => json!({"status": {"phase": "Pending", "qosClass": quality_of_service(object)}}),
        "v1 Service" if object["spec"]["type"] != "ExternalName" => service(object),
        _ => return,
    };
    add_missing(object, &fields);
}

fn job(job: &Value) -> Value {
    let name = &job["metadata"]["name"];
    let labels = json!({
        "batch.kubernetes.io/controller-uid": UID,
        "batch.kubernetes.io/job-name": name,
        "controller-uid": UID,
        "job-name": name,
    });
    // A Job with no labels of its own shares one map with its template.
    let own = &job["metadata"]["labels"];
    let is_shared = *own == job["spec"]["template"]["metadata"]["labels"];
    json!({
        "metadata": {"labels": is_shared.then_some(&labels)},
        "spec": {
            "selector": {"matchLabels": {"batch.kubernetes.io/controller-uid": UID}},
            "template": {"metadata": {"labels": labels}},
        },
    })
}

fn quality_of_service(pod: &Value) -> &'static str {
    let sized = match pod["spec"]["resources"]["requests"].is_object() {
        true => vec![&pod["spec"]],
        false => Vec::from_iter(
            items(pod, "/spec/containers")
                .iter()
                .chain(items(pod, "/spec/initContainers")),
        ),
    };
    let pairs = Vec::from_iter(sized.into_iter().flat_map(|it| {
        ["cpu", "memory"].map(|resource| {
            ["requests", "limits"]
                .map(|key| it["resources"][key].get(resource).filter(|it| *it != "0"))
        })
    }));
    if pairs.iter().all(|it| *it == [None, None]) {
        "BestEffort"
    } else if (pairs.iter()).all(|[request, limit]| limit.is_some() && request == limit) {
        "Guaranteed"
    } else {
        "Burstable"
    }
}

/// As in a cluster that has only IPv4.
fn service(service: &mut Value) -> Value {
    let spec = &service["spec"];
    let address = spec["clusterIP"].as_str().unwrap_or(CLUSTER_IP);
    let is_for_any_family = address == "None" && spec["selector"].is_null();
    let fields = json!({"spec": {
        "clusterIP": address,
        "clusterIPs": [address],
        "healthCheckNodePort": (spec["type"] == "LoadBalancer" && spec["externalTrafficPolicy"] == "Local").then_some(NODE_PORT),
        "ipFamilies": if is_for_any_family { json!(["IPv4", "IPv6"]) } else { json!(["IPv4"]) },
        "ipFamilyPolicy": if is_for_any_family { "RequireDualStack" } else { "SingleStack" },
    }});
    if spec["type"] == "NodePort" || spec["allocateLoadBalancerNodePorts"] == true {
        for port in items_mut(service, "/spec/ports") {
            add_missing(port, &json!({"nodePort": NODE_PORT}));
        }
    }
    fields
}
