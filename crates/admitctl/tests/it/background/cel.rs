//! Kyverno's CEL policies that generate, delete and change stored objects.

use serde_json::{Value, json};

use super::listed;
use super::test_command::tested;
use crate::objects::*;

fn in_cel(kind: &str, spec: Value) -> Value {
    let rule =
        yaml("{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}");
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}}).merge(spec);
    object("policies.kyverno.io/v1", kind, "p").merge(json!({"spec": spec}))
}

const ACCOUNT: &str =
    "{'apiVersion': dyn('v1'), 'kind': dyn('ServiceAccount'), 'metadata': dyn({'name': 's'})}";

fn applying(arguments: &str) -> Value {
    let spec = json!({
        "variables": [{"name": "account", "expression": ACCOUNT}],
        "generate": [{"expression": format!("generator.Apply({arguments})")}],
    });
    in_cel("GeneratingPolicy", spec)
}

#[test]
fn a_generating_policy_may_write_the_kinds_that_its_expressions_show() {
    for (objects, resources) in [
        ("[variables.account]", "serviceaccounts"),
        (
            "['a'].map(it, variables.account) + [dyn(object)]",
            "configmaps; create serviceaccounts",
        ),
        (
            "true ? [resource.Get('v1', 'limitranges', 'a', 'b')] : []",
            "limitranges",
        ),
        (
            "resource.List('v1', 'services', 'a').items.filter(it, true)",
            "services",
        ),
        ("[resource.List('v1', 'services', 'a')]", "services"),
    ] {
        let output = listed(&applying(&format!("'a', {objects}"))).exits(0);
        output.stdout_has(&format!("It may create {resources}\""));
    }
    for (arguments, message) in [
        (
            "'a', [{'apiVersion': 'v1', 'kind': object.data.kind}]",
            "a literal apiVersion and kind",
        ),
        (
            "'a', [object.data.manifest]",
            "a literal apiVersion and kind",
        ),
        (
            "request.userInfo.username, [variables.account]",
            "cannot know who made a request",
        ),
        (
            "'a', [resource.Get('v1', 'secrets', 'a', 'b')]",
            "allowSecrets",
        ),
    ] {
        listed(&applying(arguments)).exits(2).stderr_has(message);
    }
}

#[test]
fn a_namespaced_generating_policy_generates_only_in_its_namespace() {
    let run = |arguments| {
        let policy = applying(arguments).with("kind: NamespacedGeneratingPolicy");
        tested(policy, "generatedResource: y.yaml", "{}", ["{}"; 2])
    };
    run("[variables.account]").exits(0);
    run("'default', [variables.account]").exits(0);
    run("'other', [variables.account]")
        .exits(1)
        .stdout_has("only in its own namespace");
}

#[test]
fn an_exception_keeps_a_deleting_policy_from_an_object() {
    let policy = in_cel("DeletingPolicy", json!({"schedule": "0 1 * * *"}));
    let exception = namespaced("policies.kyverno.io/v1", "PolicyException", "e")
        .with("spec: {policyRefs: [{kind: DeletingPolicy, name: p}]}");
    tested(policy.clone(), "isDeletingPolicy: true", "{}", ["{}"; 2]).exits(0);
    let both = json!({"apiVersion": "v1", "kind": "List", "items": [policy, exception]});
    tested(both, "result: skip", "{}", ["{}"; 2]).exits(0);
}

#[test]
fn a_mutating_policy_with_targets_leaves_the_written_object_alone() {
    let mutation = yaml(
        "{patchType: ApplyConfiguration, applyConfiguration: {expression: 'Object{automountServiceAccountToken: false}'}}",
    );
    let placements = |more: &str| {
        let policy = in_cel(
            "MutatingPolicy",
            json!({"mutations": [mutation]}).with(more),
        );
        crate::command::each(&listed(&policy).exits(0).json()["policies"], "placement")
    };
    assert_eq!(
        placements("evaluation: {mutateExisting: {enabled: true}}"),
        json!(["function", "background"])
    );
    let targets = r#"targetMatchConstraints: {expression: "resource.Get('v1', 'serviceaccounts', request.namespace, 's')"}"#;
    assert_eq!(placements(targets), json!(["background"]));

    let policy = in_cel(
        "MutatingPolicy",
        json!({"mutations": [mutation]}).with(targets),
    );
    let (result, keys) = (
        "{kind: ServiceAccount, patchedResources: y.yaml}",
        "targetResources: [x.yaml]",
    );
    tested(
        policy,
        result,
        keys,
        ["{}", "automountServiceAccountToken: false"],
    )
    .exits(0);
}

#[test]
fn nothing_is_deleted_if_its_exception_cannot_be_evaluated() {
    let deletes_despite = |condition: &str| {
        let policy = object("policies.kyverno.io/v1", "DeletingPolicy", "p").with(
            "spec: {schedule: '0 * * * *', matchConstraints: {resourceRules: [
               {apiGroups: [''], apiVersions: [v1], resources: [configmaps]}]}}",
        );
        let exception =
            namespaced("policies.kyverno.io/v1", "PolicyException", "keep").merge(json!({"spec": {
                "policyRefs": [{"kind": "DeletingPolicy", "name": "p"}],
                "matchConditions": [{"name": "kept", "expression": condition}],
            }}));
        let both = json!({"apiVersion": "v1", "kind": "List", "items": [policy, exception]});
        tested(both, "{}", "{}", ["{}", "{}"]).code == 0
    };
    assert!(deletes_despite("false"));
    assert!(!deletes_despite("object.data.missing == 'a'"));
}
