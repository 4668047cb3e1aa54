//! Gatekeeper's kinds, from files to verdicts and to what is installed.

mod constraints;
mod expansions;
mod loading;
mod mutators;
mod suites;

use serde_json::{Value, json};

use crate::command::{Folder, Output};
use crate::objects::*;

const POLICIES: &str = "--settings settings.yaml --policies policies.yaml";
const SAYS_NO: &str = r#"msg := "no""#;
const ON_PODS: &str = "match: {kinds: [{apiGroups: [''], kinds: [Pod]}]}";

fn document(api_version: &str, kind: &str, name: &str, spec: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": yaml(spec)})
}

/// A template of the kind `Test`, whose one rule has this body.
fn template(body: &str) -> Value {
    let rego = format!("package test\nviolation[{{\"msg\": msg}}] {{\n{body}\n}}\n");
    with_target(json!({"rego": rego}))
}

/// The same in CEL. It denies everything, and says "no".
fn cel_template() -> Value {
    let source = yaml("validations: [{expression: 'false', message: 'no'}]");
    with_target(json!({"code": [{"engine": "K8sNativeValidation", "source": source}]}))
}

fn with_target(target: Value) -> Value {
    let spec = "crd: {spec: {names: {kind: Test}}}";
    let target = target.with("target: admission.k8s.gatekeeper.sh");
    document(
        "templates.gatekeeper.sh/v1",
        "ConstraintTemplate",
        "test",
        spec,
    )
    .merge(json!({"spec": {"targets": [target]}}))
}

fn constraint(name: &str, spec: &str) -> Value {
    document("constraints.gatekeeper.sh/v1beta1", "Test", name, spec)
}

fn config(spec: &str) -> Value {
    document("config.gatekeeper.sh/v1alpha1", "Config", "config", spec)
}

fn expansion(name: &str, from: &str, source: &str, generated: &str) -> Value {
    let spec =
        format!("{{applyTo: [{from}], templateSource: {source}, generatedGVK: {generated}}}");
    document(
        "expansion.gatekeeper.sh/v1beta1",
        "ExpansionTemplate",
        name,
        &spec,
    )
}

fn deployments_to_pods() -> Value {
    let from = "{groups: [apps], versions: [v1], kinds: [Deployment]}";
    expansion("pods", from, "spec.template", "{version: v1, kind: Pod}")
}

fn object(kind: &str, namespace: &str, name: &str) -> Value {
    let metadata = json!({"name": name, "namespace": Some(namespace).filter(|it| !it.is_empty())});
    json!({"apiVersion": "v1", "kind": kind}).merge(json!({"metadata": metadata}))
}

fn shop_pod() -> Value {
    object("Pod", "shop", "web").with("spec: {containers: [{name: app, image: 'app:1'}]}")
}

fn folder(policies: Vec<Value>) -> Folder {
    (Folder::new().with("policies.yaml", policies)).with("settings.yaml", "builtins: false")
}

fn check(folder: Folder, objects: Vec<Value>, flags: &str) -> Output {
    (folder.with("objects.yaml", objects)).run(&format!("check objects.yaml {POLICIES} {flags}"))
}

/// For each object, the messages of its findings.
#[track_caller]
fn messages(folder: Folder, objects: Vec<Value>, flags: &str) -> Value {
    let findings = check(folder, objects, &format!("-ojson {flags}")).results("findings");
    let each = findings.as_array().unwrap().iter();
    each.map(|it| crate::command::each(it, "message")).collect()
}
