//! `admitctl test` for the classic rules that generate, delete and change stored objects.

use serde_json::{Value, json};

use super::{classic, generating, listed};
use crate::command::{Folder, Output};
use crate::objects::*;

/// Runs a test of `policy` on one ConfigMap. `x.yaml` has `other`, and `y.yaml` has `expected`.
pub(super) fn tested(
    policy: Value,
    result: &str,
    keys: &str,
    [other, expected]: [&str; 2],
) -> Output {
    let result = yaml("{policy: p, kind: ConfigMap, result: pass}").with(result);
    let test = json!({"policies": ["p.yaml"], "resources": ["o.yaml"], "results": [result]});
    let account = |more| namespaced("v1", "ServiceAccount", "s").with(more);
    let folder = Folder::new()
        .with("p.yaml", policy)
        .with("o.yaml", config_map("c"))
        .with("x.yaml", account(other))
        .with("y.yaml", account(expected))
        .with("kyverno-test.yaml", test.with(keys));
    folder.run("test kyverno-test.yaml")
}

#[test]
fn a_test_compares_what_is_generated_and_may_need_the_requester() {
    let policy = || {
        classic(generating(
            "data: {secrets: [{name: '{{request.userInfo.username || `\"x\"`}}'}]}",
        ))
    };
    let result = "generatedResource: y.yaml";
    tested(policy(), result, "{}", ["{}", "secrets: [{name: x}]"]).exits(0);
    tested(policy(), result, "{}", ["{}", "secrets: [{name: z}]"])
        .exits(1)
        .stdout_has("differs from generatedResource");
}

#[test]
fn a_test_clones_its_source() {
    let policy = || classic(generating("clone: {namespace: vault, name: s}"));
    let objects = [
        "{metadata: {namespace: vault}, secrets: [{name: x}]}",
        "secrets: [{name: x}]",
    ];
    tested(
        policy(),
        "{generatedResource: y.yaml, cloneSourceResource: x.yaml}",
        "{}",
        objects,
    )
    .exits(0);
    tested(policy(), "generatedResource: y.yaml", "{}", objects)
        .exits(1)
        .stdout_has("give a cloneSourceResource");
}

#[test]
fn a_test_of_targets_is_about_its_target_resources() {
    let mutate = yaml(
        "{targets: [{apiVersion: v1, kind: ServiceAccount}],
          patchStrategicMerge: {metadata: {labels: {by: '{{request.name}}', was: 'a-{{@}}'}}}}",
    );
    let run = |labels| {
        let (result, keys) = (
            "{kind: ServiceAccount, patchedResources: y.yaml}",
            "targetResources: [x.yaml]",
        );
        tested(
            classic(json!({"mutate": mutate})),
            result,
            keys,
            ["metadata: {labels: {was: b}}", labels],
        )
    };
    run("metadata: {labels: {by: c, was: a-b}}").exits(0);
    run("metadata: {labels: {by: d, was: a-b}}").exits(1);
}

#[test]
fn a_cleanup_policy_needs_a_schedule() {
    let spec = yaml("{match: {any: [{resources: {kinds: [ConfigMap]}}]}, schedule: daily}");
    let policy = object("kyverno.io/v2", "ClusterCleanupPolicy", "p").merge(json!({"spec": spec}));
    listed(&policy)
        .exits(2)
        .stderr_has("is not a cron schedule");

    let named = |name| {
        let condition =
            json!({"key": "{{target.metadata.name}}", "operator": "Equals", "value": name});
        (policy.clone())
            .merge(json!({"spec": {"schedule": "@daily", "conditions": {"all": [condition]}}}))
    };
    tested(named("c"), "{}", "{}", ["{}"; 2]).exits(0);
    tested(named("d"), "{}", "{}", ["{}"; 2])
        .exits(1)
        .stdout_has("it is not deleted");
}

#[test]
fn a_cleanup_policy_spares_all_that_kyverno_would_exclude() {
    let deletes = |excluded: &str| {
        let spec = yaml("{match: {any: [{resources: {kinds: [Namespace]}}]}, schedule: '@daily'}");
        let spec = spec.merge(json!({"exclude": {"any": [{"resources": yaml(excluded)}]}}));
        let policy = object("kyverno.io/v2", "ClusterCleanupPolicy", "p");
        let test = yaml("{apiVersion: cli.kyverno.io/v1alpha1, kind: Test, metadata: {name: t}}")
            .with("{policies: [p.yaml], resources: [r.yaml]}")
            .with("results: [{policy: p, kind: Namespace, resources: [pr-1], result: pass}]");
        Folder::new()
            .with("p.yaml", policy.merge(json!({"spec": spec})))
            .with("r.yaml", object("v1", "Namespace", "pr-1"))
            .with("kyverno-test.yaml", test)
            .run("test .")
    };
    deletes("{names: [pr-2]}").exits(0);
    for excluded in [
        "{names: [pr-1], operations: [DELETE]}",
        "{namespaceSelector: {matchLabels: {keep: 'true'}}}",
    ] {
        deletes(excluded).exits(1).stdout_has("got skip");
    }
}
