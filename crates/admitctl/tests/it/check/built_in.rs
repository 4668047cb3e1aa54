//! The built-in webhooks and their settings, in `check`.

use serde_json::json;

use super::{DENIAL, check};
use crate::command::{Folder, Output, each};
use crate::objects::*;

/// Checks a Deployment that breaks the rule, and that names no namespace.
fn check_with_settings(settings: &str, flags: &str) -> Output {
    Folder::new()
        .with(
            "o.yaml",
            bad_deployment("bad").with("metadata: {namespace: null}"),
        )
        .with("s.yaml", settings)
        .run(&format!("check o.yaml --settings s.yaml {flags}"))
}

#[test]
fn a_node_maintenance_is_not_checked_without_a_cluster() {
    let output = check(node_maintenance("worker"), "-ojson");
    assert_eq!(output.results("name"), json!(["m"]));
    assert_eq!(output.results("allowed"), json!([null]));
    check(node_maintenance("worker"), "")
        .stdout_has("not checked: NodeMaintenance m: its rules need a cluster");
}

#[test]
fn a_node_maintenance_update_needs_no_cluster() {
    let folder = Folder::new()
        .with("old.yaml", node_maintenance("a"))
        .with("new.yaml", node_maintenance("b"));
    assert_eq!(
        folder
            .run("check new.yaml --old old.yaml -ojson")
            .results("messages"),
        json!([["updating spec.NodeName isn't allowed"]])
    );
}

#[test]
fn mutates_before_it_validates() {
    let output = check_with_settings("deployment-mutate: {defaultRunAsNonRoot: true}", "-ojson");
    assert_eq!(output.results("allowed"), json!([true]));
}

#[test]
fn follows_the_mode() {
    check_with_settings("mode: warn", "--webhook deployment-validate")
        .exits(0)
        .stdout_has(&format!("warning: Deployment default/bad: {DENIAL}"));
}

#[test]
fn an_empty_settings_file_gets_a_warning() {
    check_with_settings("", "").stderr_has("is empty, so the defaults apply");
}

#[test]
fn follows_exemptions() {
    let settings = "exemptions: [{reason: restores, serviceAccounts: [velero/velero]}]";
    check_with_settings(settings, "").exits(1);
    let as_velero =
        check_with_settings(settings, "-ojson --as system:serviceaccount:velero:velero");
    assert_eq!(as_velero.results("exemption"), json!(["restores"]));
}

#[test]
fn allows_the_namespaces_that_the_webhook_configurations_leave_out() {
    let object = bad_deployment("bad").with("metadata: {namespace: null}");
    check(&object, "--namespace kube-system").exits(0);
    check(&object, "--namespace openshift-dns").exits(1);
    check(&object, "--namespace openshift-dns --openshift").exits(0);
}

#[test]
fn adds_the_groups_that_the_api_server_adds() {
    for (exempt_group, flags, code) in [
        ("system:authenticated", "--as ann", 0),
        ("system:authenticated", "--as system:anonymous", 1),
        ("system:serviceaccounts", "--as ann", 1),
        (
            "system:serviceaccounts",
            "--as system:serviceaccount:ci:bot",
            0,
        ),
        (
            "system:serviceaccounts:ci",
            "--as system:serviceaccount:ci:bot",
            0,
        ),
        (
            "system:serviceaccounts",
            "--as system:serviceaccount:ci:bot --as-group x",
            1,
        ),
    ] {
        let settings = format!("exemptions: [{{reason: trusted, groups: ['{exempt_group}']}}]");
        check_with_settings(&settings, flags).exits(code);
    }
}

#[test]
fn a_null_neither_hides_a_violation_nor_changes_its_index() {
    let mut object = deployment("web");
    object["metadata"]["annotations"] = json!({"a": null});
    let container = &mut object["spec"]["template"]["spec"]["containers"][0];
    container["args"] = json!([null, "a", 80]);
    container["resources"] = yaml("limits: {memory: 1GB}");
    assert_eq!(
        each(&check(object, "-ojson").results("findings")[0], "field"),
        json!([
            "spec.template.spec.containers[0].args[2]",
            "spec.template.spec.containers[0].resources.limits.memory",
        ])
    );
}

#[test]
fn the_schema_can_be_left_out() {
    let object = neoset("db").with("spec: {serviceName: db}");
    assert_eq!(
        check(&object, "-ojson").results("messages"),
        json!([["spec.serviceName: unknown field"]])
    );
    check(&object, "--no-schema").exits(0);
}
