//! The example policies do what their names say.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::command::{Folder, admitctl, root};
use crate::objects::*;

fn good_container() -> Value {
    json!({"name": "good", "image": "registry.example.com/web:1"})
}

/// A Deployment, a StatefulSet, a DaemonSet, a Job and a CronJob. Each Pod has a good container,
/// unless `changes` replaces it.
fn workloads(changes: Value) -> Vec<Value> {
    let pod = json!({"containers": [good_container()]}).merge(changes);
    let job = json!({"template": {"spec": pod.clone().with("restartPolicy: Never")}});
    let cron_job = json!({"schedule": "* * * * *", "jobTemplate": {"spec": job}});
    vec![
        workload("apps/v1", "Deployment", "web", &pod),
        workload("apps/v1", "StatefulSet", "web", &pod),
        workload("apps/v1", "DaemonSet", "web", &pod),
        namespaced("batch/v1", "Job", "web").merge(json!({"spec": job})),
        namespaced("batch/v1", "CronJob", "web").merge(json!({"spec": cron_job})),
    ]
}

/// Whether each object in the folder's `new.yaml` is allowed.
fn allowed(folder: Folder, example: &str, flags: &str) -> Value {
    let policies = format!("--policies examples/policies/{example} --webhook=policy-validate");
    folder
        .with_examples()
        .run(&format!("check new.yaml -ojson {policies} {flags}"))
        .results("allowed")
}

#[test]
fn a_rule_for_containers_covers_every_workload() {
    for (example, violation) in [
        ("no-privileged", "securityContext: {privileged: true}"),
        ("allowed-registries", "image: busybox:1"),
        ("no-latest-tag", "image: registry.example.com/web"),
    ] {
        for key in ["containers", "initContainers"] {
            let bad = good_container().with("name: bad").with(violation);
            let objects = [workloads(json!({})), workloads(json!({key: [bad]}))].concat();
            let found = allowed(Folder::new().with("new.yaml", objects), example, "");
            assert_eq!(found, json!([[true; 5], [false; 5]].concat()), "{key}");
        }
    }
}

#[test]
fn a_missing_reference_is_found_in_every_workload() {
    let folder = Folder::new()
        .with("new.yaml", workloads(yaml("serviceAccountName: gone")))
        .with("none.yaml", "");
    assert_eq!(
        allowed(folder, "references-exist", "--lookup-from none.yaml"),
        Value::from(vec![false; 5])
    );
}

#[test]
fn relabelling_a_violator_passes_and_a_new_violation_does_not() {
    #[track_caller]
    fn check(example: &str, old: Value, worse: Value) {
        let teams = namespaced("v1", "ConfigMap", "teams").with("data: {shop: ''}");
        let others = vec![ingress("a", "a.example"), ingress("b", "b.example"), teams];
        let relabelled = old.clone().with("metadata: {labels: {new: label}}");
        for (new, expected) in [(relabelled, true), (worse, false)] {
            let folder = Folder::new()
                .with("old.yaml", &old)
                .with("others.yaml", &others)
                .with("new.yaml", new);
            assert_eq!(
                allowed(folder, example, "--old old.yaml --lookup-from others.yaml"),
                json!([expected])
            );
        }
    }
    let running_as = |account: &str| workloads(json!({"serviceAccountName": account})).remove(0);
    let team =
        |name: &str| namespace("shop").merge(json!({"metadata": {"labels": {"team": name}}}));
    let admins = |users: &[&str]| {
        let subjects: Value = users
            .iter()
            .map(|name| json!({"kind": "User", "name": name}))
            .collect();
        object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "admins")
            .with("roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}")
            .merge(json!({"subjects": subjects}))
    };
    check(
        "unique-ingress-host",
        ingress("mine", "a.example"),
        ingress("mine", "b.example"),
    );
    check("references-exist", running_as("gone"), running_as("absent"));
    check("known-team", team("gone"), team("absent"));
    check(
        "no-new-cluster-admins",
        admins(&["ann"]),
        admins(&["ann", "bob"]),
    );
}

#[test]
fn the_change_freeze_denies_from_its_first_second_to_its_last() {
    let folder = Folder::new().with_examples().with(
        "new.yaml",
        deployment("web").with("metadata: {namespace: production}"),
    );
    for (now, code) in [
        ("2030-12-19T23:59:59Z", 0),
        ("2030-12-20T00:00:00Z", 1),
        ("2031-01-01T00:00:00Z", 0),
    ] {
        folder
            .run(&format!(
                "check new.yaml --policies examples/policies/change-freeze --strict --now {now}"
            ))
            .exits(code);
    }
}

#[test]
fn default_requests_reach_init_containers() {
    let deployment =
        workloads(json!({"initContainers": [good_container().with("name: setup")]})).remove(0);
    let output = Folder::new()
        .with_examples()
        .with("new.yaml", deployment)
        .run("check new.yaml --webhook=policy-mutate --policies examples/mutations/default-requests --print-mutated");
    let expected =
        good_container().with("{name: setup, resources: {requests: {cpu: 100m, memory: 128Mi}}}");
    assert_eq!(
        output.exits(0).yaml()[0]["spec"]["template"]["spec"]["initContainers"],
        json!([expected])
    );
}

#[test]
fn they_load_with_no_warning() {
    let validations = admitctl(&root(), "policies --policies examples/policies").exits(0);
    assert!(!validations.stderr.contains("warning"), "{validations:#?}");
    admitctl(
        &root(),
        "policies --policies examples/policies --policies examples/mutations",
    )
    .exits(0)
    .lacks("no matched kind");
}

#[test]
fn each_mutation_passes_its_tests() {
    let report = admitctl(&root(), "test examples/mutations -ojson")
        .exits(0)
        .json();
    let passed: BTreeSet<_> = (report["results"].as_array().unwrap().iter())
        .filter(|it| it["actual"] == "pass")
        .map(|it| it["policy"].as_str().unwrap().to_owned())
        .collect();
    let folders = std::fs::read_dir(root().join("examples/mutations")).unwrap();
    assert_eq!(
        passed,
        folders
            .map(|it| it.unwrap().file_name().into_string().unwrap())
            .collect()
    );
}

#[test]
fn each_validation_with_a_test_passes_it_and_is_seen_to_pass_and_to_fail() {
    let report = admitctl(&root(), "test examples/policies -ojson")
        .exits(0)
        .json();
    let results = report["results"].as_array().unwrap();
    assert_eq!(
        report["summary"],
        json!({"passed": results.len(), "failed": 0, "errors": 0})
    );
    let folders = std::fs::read_dir(root().join("examples/policies"))
        .unwrap()
        .map(Result::unwrap);
    for folder in folders.filter(|it| it.path().join("kyverno-test.yaml").exists()) {
        let name = folder.file_name().into_string().unwrap();
        for expected in ["pass", "fail"] {
            let is_tested = results
                .iter()
                .any(|it| it["policy"] == name && it["expected"] == expected);
            assert!(is_tested, "no test expects {name} to {expected}");
        }
    }
}

#[test]
fn each_classic_rule_is_seen_to_pass_and_to_fail() {
    let report = admitctl(&root(), "test examples/classic -ojson")
        .exits(0)
        .json();
    assert_eq!(report["neverFailed"], json!([]));
}
