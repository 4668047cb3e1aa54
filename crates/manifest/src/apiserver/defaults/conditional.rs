//! The defaults that depend on other fields, or on where a type is used. The others are in the
//! table of Go types, and are filled in after these.

use admission::Quantity;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::decode;
use crate::apiserver::{TEMPLATE_GENERATION, add_missing, items, items_mut};

/// `value` is an object whose fields have been decoded.
pub fn fill(type_name: &str, value: &mut Value) {
    let defaults = match type_name {
        "apiextensions.k8s.io/v1 CustomResourceDefinition" => return stored_versions(value),
        "apps/v1 DaemonSet" => json!({"metadata": {"annotations": {TEMPLATE_GENERATION: "0"}}}),
        "v1 PersistentVolume" => {
            json!({"spec": {"persistentVolumeReclaimPolicy": "Retain", "volumeMode": "Filesystem"}})
        }
        "apiextensions.v1.CustomResourceDefinitionNames" => names(value),
        "apiextensions.v1.CustomResourceDefinitionSpec" => {
            json!({"conversion": {"strategy": "None"}})
        }
        "apps.v1.DaemonSetUpdateStrategy" => {
            rolling_update(value, "apps.v1.RollingUpdateDaemonSet")
        }
        "apps.v1.DeploymentStrategy" => rolling_update(value, "apps.v1.RollingUpdateDeployment"),
        "apps.v1.StatefulSetUpdateStrategy" if value["type"].is_null() => {
            rolling_update(value, "apps.v1.RollingUpdateStatefulSetStrategy")
        }
        "apps.v1.StatefulSetSpec" => return claim_templates(value),
        "autoscaling.v2.HorizontalPodAutoscalerBehavior" => scaling_behavior(),
        "batch/v1 Job" => job(value),
        "core.v1.Container" | "core.v1.EphemeralContainer" => {
            json!({"imagePullPolicy": value["image"].as_str().map(pull_policy)})
        }
        "core.v1.LimitRangeItem" if value["type"] == "Container" => return limit_range(value),
        "core.v1.NodeSpec" => node(value),
        "core.v1.NodeStatus" => json!({"allocatable": value["capacity"]}),
        "core.v1.PodSpec" => return service_account(value),
        "core.v1.ServicePort"
            if [json!(null), json!(0), json!("")].contains(&value["targetPort"]) =>
        {
            value["targetPort"] = value["port"].clone();
            return;
        }
        "core.v1.ServiceSpec" => service(value),
        "core.v1.Volume" if value.as_object().is_some_and(|it| it.len() == 1) => {
            json!({"emptyDir": {}})
        }
        "networking.v1.NetworkPolicySpec" if value["egress"].is_array() => {
            json!({"policyTypes": ["Ingress", "Egress"]})
        }
        "rbac.v1.Subject" if value["kind"] == "User" || value["kind"] == "Group" => {
            json!({"apiGroup": "rbac.authorization.k8s.io"})
        }
        "resource.v1.DeviceSubRequest" | "resource.v1.ExactDeviceRequest"
            if value["allocationMode"] != "All" =>
        {
            json!({"count": 1})
        }
        "v1 Namespace" => return name_label(value),
        "v1 Pod" => pod(value),
        "v1 ReplicationController" => {
            let selector = value.pointer("/spec/template/metadata/labels").cloned();
            inherit_labels(value);
            let has_selector = value["spec"]["selector"].is_object();
            json!({"spec": selector.filter(|_| !has_selector).map(|it| json!({"selector": it}))})
        }
        "v1 Secret" => return string_data(value),
        _ => return,
    };
    add_missing(value, &defaults);
}

fn stored_versions(crd: &mut Value) {
    let mut versions = items(crd, "/spec/versions").iter();
    let stored = versions
        .find(|it| it["storage"] == true)
        .map(|it| json!([it["name"]]));
    if let Some(stored) = stored.filter(|_| items(crd, "/status/storedVersions").is_empty()) {
        let mut status = json!({"storedVersions": stored});
        decode(
            "apiextensions.v1.CustomResourceDefinitionStatus",
            &mut status,
        );
        crd["status"] = status;
    }
}

fn names(names: &Value) -> Value {
    let kind = names["kind"].as_str().filter(|it| !it.is_empty());
    json!({
        "singular": kind.map(str::to_lowercase),
        "listKind": kind.map(|it| format!("{it}List")),
    })
}

fn rolling_update(strategy: &Value, type_name: &str) -> Value {
    if !matches!(strategy["type"].as_str(), None | Some("RollingUpdate")) {
        return Value::Null;
    }
    let mut defaults = json!({});
    decode(type_name, &mut defaults);
    json!({"rollingUpdate": defaults})
}

fn claim_templates(stateful_set: &mut Value) {
    let types = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim"});
    for claim in items_mut(stateful_set, "/volumeClaimTemplates") {
        add_missing(claim, &types);
    }
}

fn scaling_behavior() -> Value {
    let policy = |unit, value| json!({"type": unit, "value": value, "periodSeconds": 15});
    json!({
        "scaleUp": {
            "policies": [policy("Pods", 4), policy("Percent", 100)],
            "selectPolicy": "Max",
            "stabilizationWindowSeconds": 0,
        },
        "scaleDown": {"policies": [policy("Percent", 100)], "selectPolicy": "Max"},
    })
}

/// A CronJob's template gets none of these.
fn job(job: &mut Value) -> Value {
    inherit_labels(job);
    let has = |key: &str| !job["spec"][key].is_null();
    json!({"spec": {
        "backoffLimit": if has("backoffLimitPerIndex") { i32::MAX } else { 6 },
        "completionMode": "NonIndexed",
        "completions": (!has("parallelism")).then_some(1),
        "manualSelector": false,
        "parallelism": 1,
        "podReplacementPolicy": if has("podFailurePolicy") { "Failed" } else { "TerminatingOrFailed" },
        "suspend": false,
    }})
}

/// A controller with no labels takes its template's.
fn inherit_labels(controller: &mut Value) {
    if controller["metadata"]["labels"].is_null() {
        let labels = controller.pointer("/spec/template/metadata/labels");
        let defaults = json!({"metadata": {"labels": labels}});
        add_missing(controller, &defaults);
    }
}

fn pull_policy(image: &str) -> &'static str {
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

fn limit_range(item: &mut Value) {
    for (to, from) in [
        ("default", "max"),
        ("defaultRequest", "default"),
        ("defaultRequest", "min"),
    ] {
        add_missing(item, &json!({to: item[from]}));
    }
}

fn node(spec: &Value) -> Value {
    let first = spec.get("podCIDR");
    json!({"podCIDR": items(spec, "/podCIDRs").first(), "podCIDRs": first.map(|it| [it])})
}

/// `serviceAccount` is the deprecated name of the same field.
fn service_account(pod: &mut Value) {
    let account = pod.get("serviceAccountName").or(pod.get("serviceAccount"));
    if let Some(account) = account.cloned() {
        pod["serviceAccountName"] = account.clone();
        pod["serviceAccount"] = account;
    }
}

fn service(spec: &mut Value) -> Value {
    let has_affinity = spec["sessionAffinity"] == "ClientIP";
    if let Some(fields) = spec.as_object_mut().filter(|_| !has_affinity) {
        fields.remove("sessionAffinityConfig");
    }
    let is_internal = spec["type"] != "ExternalName";
    let is_external = spec["type"] == "NodePort"
        || spec["type"] == "LoadBalancer"
        || is_internal && spec["externalIPs"].is_array();
    json!({
        "allocateLoadBalancerNodePorts": (spec["type"] == "LoadBalancer").then_some(true),
        "externalTrafficPolicy": is_external.then_some("Cluster"),
        "internalTrafficPolicy": is_internal.then_some("Cluster"),
        "sessionAffinityConfig": has_affinity.then(|| json!({"clientIP": {"timeoutSeconds": 10800}})),
    })
}

/// Whatever the author wrote there is replaced.
fn name_label(namespace: &mut Value) {
    let Some(name) = namespace.pointer("/metadata/name").cloned() else {
        return;
    };
    add_missing(namespace, &json!({"metadata": {"labels": {}}}));
    if let Value::Object(labels) = &mut namespace["metadata"]["labels"] {
        labels.insert("kubernetes.io/metadata.name".to_owned(), name);
    }
}

/// A template gets none of these.
fn pod(pod: &mut Value) -> Value {
    let is_on_host = pod["spec"]["hostNetwork"] == true;
    for list in ["/spec/containers", "/spec/initContainers"] {
        for container in items_mut(pod, list) {
            let requests = json!({"resources": {"requests": container["resources"]["limits"]}});
            add_missing(container, &requests);
            for port in items_mut(container, "/ports")
                .iter_mut()
                .filter(|_| is_on_host)
            {
                add_missing(port, &json!({"hostPort": port["containerPort"]}));
            }
        }
    }
    let resources = pod_requests(&pod["spec"]).map(|it| json!({"requests": it}));
    json!({"spec": {"enableServiceLinks": true, "resources": resources}})
}

/// A Pod that has limits of its own requests what its containers do, or else those limits.
fn pod_requests(spec: &Value) -> Option<Value> {
    let mut requests = spec["resources"]["limits"].as_object()?.clone();
    for resource in ["cpu", "memory"] {
        let of = |it: &Value| {
            it["resources"]["requests"][resource]
                .as_str()?
                .parse::<Quantity>()
                .ok()
        };
        // Sidecars keep running. Any other init container runs beside only the sidecars before it.
        let (mut running, mut peak) = (None::<Quantity>, None);
        let init = items(spec, "/initContainers")
            .iter()
            .map(|it| (it, it["restartPolicy"] == "Always"));
        for (container, stays) in init.chain(items(spec, "/containers").iter().map(|it| (it, true)))
        {
            let Some(own) = of(container) else { continue };
            let total = &running.clone().unwrap_or_default() + &own;
            peak = peak.max(Some(total.clone()));
            running = if stays { Some(total) } else { running };
        }
        requests.extend(peak.map(|it| (resource.to_owned(), it.to_string().into())));
    }
    Some(requests.into())
}

/// `stringData` is only a way to write `data`, over which it wins.
fn string_data(secret: &mut Value) {
    let texts = secret
        .as_object_mut()
        .and_then(|it| it.remove("stringData"));
    let Some(Value::Object(texts)) = texts else {
        return;
    };
    add_missing(secret, &json!({"data": {}}));
    if let Value::Object(data) = &mut secret["data"] {
        data.extend(texts.into_iter().map(|(key, value)| {
            let encoded = value.as_str().map(|it| BASE64_STANDARD.encode(it));
            (key, encoded.map_or(value, Value::from))
        }));
    }
}
