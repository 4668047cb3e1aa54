//! Kyverno's namespaced CEL kinds, and `globalContext`.

use serde_json::{Value, json};

use crate::command::{Folder, Output};
use crate::loading::load;
use crate::objects::*;
use crate::policies::*;

fn within(namespace: &str, object: Value) -> Value {
    object.merge(json!({"metadata": {"namespace": namespace}}))
}

/// The namespaced form of a policy.
fn confined(namespace: &str, policy: Policy) -> Value {
    let kind = format!("Namespaced{}", policy.policy["kind"].as_str().unwrap());
    within(namespace, policy.policy).merge(json!({"kind": kind}))
}

fn on_config_maps(expression: &str) -> Policy {
    validating("p", &[expression]).on(config_maps())
}

fn entry(spec: &str) -> Value {
    let resource = "{kubernetesResource: {version: v1, resource: configmaps}}";
    object("kyverno.io/v2beta1", "GlobalContextEntry", "all")
        .merge(json!({"spec": yaml(resource).with(spec)}))
}

/// Checks `objects` in a cluster that has the ConfigMaps a/one, b/one and b/two.
fn check(policies: impl Documents, objects: impl Documents) -> Output {
    let stored = [("a", "one"), ("b", "one"), ("b", "two")].map(|(namespace, name)| {
        within(namespace, config_map(name)).merge(json!({"data": {"home": namespace}}))
    });
    Folder::new()
        .with("p.yaml", policies)
        .with("o.yaml", objects)
        .with("cluster.yaml", stored.to_vec())
        .run("check o.yaml --policies p.yaml --lookup-from cluster.yaml -ojson")
}

fn one_in_each_namespace() -> Vec<Value> {
    ["a", "b", "c"].map(|it| within(it, pod())).to_vec()
}

#[test]
fn a_namespaced_policy_matches_only_within_its_namespace() {
    let everything = confined("a", validating("p", &["false"]).on(rule("*", "*")));
    let objects = documents![one_in_each_namespace(), namespace("a"), mouse_crd()];
    let allowed = check(everything, objects).exits(1).results("allowed");
    assert_eq!(allowed, json!([false, true, true, true, true]));
}

#[test]
fn namesakes_in_two_namespaces_keep_their_own_rules_and_autogen() {
    let policies = documents![
        confined("a", validating("p", &["size(object.spec.containers) > 0"])),
        confined("b", validating("p", &["size(object.spec.containers) == 0"])),
        validating("p", &["true"])
    ];
    let objects = ["a", "b"].map(|it| within(it, deployment("d"))).to_vec();
    assert_eq!(
        check(policies, objects).exits(1).results("allowed"),
        json!([true, false])
    );
    load(vec![confined("a", on_config_maps("true")); 2])
        .exits(2)
        .stderr_has("duplicate name");
}

#[test]
fn a_namespaced_mutation_changes_only_its_namespace() {
    let policies = documents![
        confined("b", mutating("m", &[annotate("seen", "'yes'")])),
        validating("v", &["object.metadata.?annotations.seen.hasValue()"])
    ];
    let allowed = check(policies, one_in_each_namespace())
        .exits(1)
        .results("allowed");
    assert_eq!(allowed, json!([false, true, false]));
}

#[test]
fn a_namespaced_policy_reads_only_its_namespace() {
    let sees_only_its_own = "resource.Get('v1', 'configmaps', 'one').data.home == 'a' \
        && resource.Get('v1', 'configmaps', 'two') == null \
        && resource.List('v1', 'configmaps').items.map(it, it.data.home) == ['a'] \
        && resource.List('v1', 'configmaps', {'no': 'label'}).items == []";
    let policies = ["a", "b"].map(|it| confined(it, validating("p", &[sees_only_its_own])));
    let allowed = check(policies.to_vec(), one_in_each_namespace())
        .exits(1)
        .results("allowed");
    assert_eq!(allowed, json!([true, false, true]));
}

#[test]
fn an_exception_is_for_the_kind_that_it_names() {
    let allowed = |kind: &str| {
        let exception = object(KYVERNO, "PolicyException", "e")
            .merge(json!({"spec": {"policyRefs": [{"name": "p", "kind": kind}]}}));
        let policies = documents![
            confined("a", validating("p", &["false"])),
            validating("p", &["true"]),
            exception
        ];
        check(policies, within("a", pod())).results("allowed")
    };
    assert_eq!(allowed("NamespacedValidatingPolicy"), json!([true]));
    assert_eq!(allowed("ValidatingPolicy"), json!([false]));
}

#[test]
fn global_context_gives_an_entrys_objects_or_its_projection() {
    let entry =
        entry(r#"projections: [{name: homes, jmesPath: "[?metadata.name == 'one'].data.home"}]"#);
    let policy = validating(
        "p",
        &[
            "size(globalContext.Get('all')) == 3 && size(globalContext.Get('all', '')) == 3",
            "object.metadata.namespace in globalContext.Get('all', 'homes')",
        ],
    );
    let allowed = check(documents![policy, entry], one_in_each_namespace())
        .exits(1)
        .results("allowed");
    assert_eq!(allowed, json!([true, true, false]));
}

#[test]
fn refuses_what_would_leave_the_namespace_or_cannot_be_found() {
    #[track_caller]
    fn refused(policies: impl Documents, cause: &str) {
        load(policies)
            .exits(2)
            .stderr_has("p.yaml:")
            .stderr_has(cause);
    }
    let reads_all = || on_config_maps("globalContext.Get('all') == []");
    for lookup in [
        "Get('v1', 'pods', 'b', 'c')",
        "List('v1', 'pods', 'b')",
        "List('v1', 'pods', 'b', {})",
    ] {
        refused(
            confined("a", on_config_maps(&format!("resource.{lookup} != null"))),
            "only its own namespace",
        );
    }
    refused(
        documents![confined("a", reads_all()), entry("{}")],
        "only its own namespace",
    );
    load(documents![
        confined("a", reads_all()),
        entry("kubernetesResource: {namespace: a}")
    ])
    .exits(0);
    refused(
        confined("", on_config_maps("true")),
        "a namespace is required",
    );
    refused(
        confined(
            "a",
            validating("p", &["true"]).on(config_maps().with("scope: Cluster")),
        ),
        "write a ValidatingPolicy",
    );

    refused(
        reads_all(),
        r#"no GlobalContextEntry among the policy files is named "all""#,
    );
    refused(
        documents![reads_all(), entry("{}"), entry("projections: []")],
        "duplicate name",
    );
    refused(
        documents![reads_all(), entry("apiCall: {urlPath: /api}")],
        "only a kubernetesResource",
    );
    refused(
        documents![
            reads_all(),
            entry("kubernetesResource: {resource: ../secrets}")
        ],
        "lower case",
    );
    refused(
        documents![
            reads_all(),
            entry("projections: [{name: a, jmesPath: 'a.'}]")
        ],
        "spec.projections[0].jmesPath: SyntaxError",
    );
    refused(
        documents![
            on_config_maps("globalContext.Get('all', 'a') == 1"),
            entry("{}")
        ],
        "no projection named",
    );
    refused(
        on_config_maps("globalContext.Get(object.kind) == 1"),
        "literal strings",
    );
}

/// An exception to the ValidatingPolicy `p`, for the namespace `a`.
fn exception(spec: &str) -> Value {
    object(KYVERNO, "PolicyException", "e").merge(json!({"spec": yaml(spec).with(
        "{policyRefs: [{name: p, kind: ValidatingPolicy}],
          matchConditions: [{name: a, expression: \"object.metadata.namespace == 'a'\"}]}",
    )}))
}

#[test]
fn an_exception_with_lists_allows_only_what_the_policy_reads_in_them() {
    for (expression, spec, expected) in [
        (
            "'x' in exceptions.allowedValues",
            "allowedValues: [x]",
            [true, false, false],
        ),
        (
            "exceptions.allowedImages == ['x']",
            "images: [x]",
            [true, false, false],
        ),
        ("'x' in exceptions.allowedValues", "images: [x]", [false; 3]),
        (
            "'x' in exceptions.allowedValues",
            "{allowedValues: [x], expiresAt: '2020-01-01T00:00:00Z'}",
            [false; 3],
        ),
        ("false", "allowedValues: [x]", [false; 3]),
        (
            "'x' in exceptions.allowedValues",
            "allowedValues: []",
            [true, false, false],
        ),
    ] {
        let policies = documents![validating("p", &[expression]), exception(spec)];
        let folder = Folder::new()
            .with("p.yaml", policies)
            .with("o.yaml", one_in_each_namespace());
        let allowed = folder
            .run("check o.yaml --policies p.yaml -ojson")
            .results("allowed");
        assert_eq!(allowed, json!(expected), "{expression} with {spec}");
        // A native policy would take the exception for one that skips it.
        folder
            .run("policies --policies p.yaml")
            .exits(0)
            .stdout_has("PolicyException")
            .lacks("apiserver");
    }
}

#[test]
fn only_kyvernos_policies_read_exceptions_and_only_their_two_lists() {
    load(vap("p", &["exceptions.allowedValues == []"]))
        .exits(2)
        .stderr_has("is undeclared");
    load(validating("p", &["exceptions.allowed == []"]))
        .exits(2)
        .stderr_has("is undeclared");
    load(documents![
        validating("p", &["true"]),
        exception("images: x")
    ])
    .exits(2)
    .stderr_has("spec.images: invalid type");
}
