//! Kubernetes objects for tests. Each is valid until a test changes it.

use serde_json::{Value, json};

/// What can be written to a file.
pub trait Documents {
    fn text(&self) -> String;
}

impl Documents for str {
    fn text(&self) -> String {
        self.to_owned()
    }
}

impl Documents for String {
    fn text(&self) -> String {
        self.clone()
    }
}

impl Documents for Value {
    fn text(&self) -> String {
        format!("{self:#}\n")
    }
}

impl<T: Documents + ?Sized> Documents for &T {
    fn text(&self) -> String {
        T::text(self)
    }
}

impl<T: Documents> Documents for Vec<T> {
    fn text(&self) -> String {
        self.iter()
            .map(|it| format!("---\n{}", it.text().trim_start_matches("---\n")))
            .collect()
    }
}

/// The text of a file with these objects and policies in it.
macro_rules! documents {
    ($($document:expr),* $(,)?) => {
        vec![$($document.text()),*].text()
    };
}
pub(crate) use documents;

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

pub fn to_yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

/// JSON merge patches, in which a null removes its key.
pub trait Merge: Sized {
    fn merge(self, patch: Value) -> Self;

    /// The same, with the patch in YAML.
    fn with(self, patch: &str) -> Self {
        self.merge(yaml(patch))
    }
}

impl Merge for Value {
    fn merge(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self, &patch);
        self
    }
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub fn namespaced(api_version: &str, kind: &str, name: &str) -> Value {
    object(api_version, kind, name).with("metadata: {namespace: default}")
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name)
}

/// It has the label by which the policy of the same name selects it.
pub fn config_map(name: &str) -> Value {
    namespaced("v1", "ConfigMap", name)
        .merge(json!({"metadata": {"labels": {"for": name}}, "data": {}}))
}

/// It has the label by which a policy named `web` selects it.
pub fn pod() -> Value {
    namespaced("v1", "Pod", "web").with(
        "
        metadata: {labels: {for: web}, finalizers: [x.io/a, x.io/b]}
        spec:
          nodeSelector: {disk: ssd}
          containers:
            - name: dns
              image: coredns:1
              args: [-a]
              env: [{name: A, value: '1'}, {name: B, value: '2'}]
              ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}]
            - {name: app, image: 'nginx:1'}",
    )
}

pub fn workload(api_version: &str, kind: &str, name: &str, pod: &Value) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    namespaced(api_version, kind, name).merge(json!({"spec": spec}))
}

/// `deployment-validate` denies it, since it has no `runAsNonRoot`.
pub fn bad_deployment(name: &str) -> Value {
    workload(
        "apps/v1",
        "Deployment",
        name,
        &yaml("containers: [{name: app, image: 'nginx:1.27'}]"),
    )
}

pub fn deployment(name: &str) -> Value {
    bad_deployment(name).with("spec: {template: {spec: {securityContext: {runAsNonRoot: true}}}}")
}

pub fn neoset(name: &str) -> Value {
    let pod = yaml(
        "
        containers:
          - name: app
            image: mysql:8.4
            resources: {requests: {cpu: 500m, memory: 1Gi}}
            readinessProbe: {tcpSocket: {port: 3306}}",
    );
    workload("apps.neo.io/v1alpha1", "NeoSet", name, &pod)
}

pub fn node_maintenance(node: &str) -> Value {
    object("nodemaintenance.medik8s.io/v1beta1", "NodeMaintenance", "m")
        .merge(json!({"spec": {"nodeName": node, "reason": "kernel upgrade"}}))
}

pub fn ingress(name: &str, host: &str) -> Value {
    namespaced("networking.k8s.io/v1", "Ingress", name)
        .merge(json!({"spec": {"rules": [{"host": host}]}}))
}

/// A cluster-scoped kind whose plural cannot be guessed.
pub fn mouse_crd() -> Value {
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "mice.zoo.example",
    )
    .with(
        "
        spec:
          group: zoo.example
          scope: Cluster
          names: {kind: Mouse, plural: mice}
          versions: [{name: v1}]",
    )
}

/// An AdmissionReview for creating the object.
pub fn review(object: &Value) -> Value {
    let api_version = object["apiVersion"].as_str().unwrap();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let kind = object["kind"].as_str().unwrap();
    let request = json!({
        "uid": "7",
        "kind": {"group": group, "version": version, "kind": kind},
        "resource": {"group": group, "version": version, "resource": kind.to_lowercase() + "s"},
        "operation": "CREATE",
        "userInfo": {"username": "admin", "groups": ["system:authenticated"]},
        "object": object,
        "oldObject": null,
        "dryRun": false,
    });
    let metadata = &object["metadata"];
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": request.merge(json!({"name": metadata["name"], "namespace": metadata["namespace"]})),
    })
}
