//! Each key of Kyverno's test files has its effect in `admitctl test`, or is named in an error.

mod classic;
mod global_context;

use serde_json::{Value, json};

use crate::command::{Folder, Output, each, read};
use crate::objects::*;
use crate::policies::*;

fn fails_if(condition: &str) -> Policy {
    validating("p", &[&format!("!({condition})")]).on(config_maps())
}

/// The files of a test, with one ConfigMap as its resource.
fn files(policy: Policy) -> Folder {
    Folder::new()
        .with("p.yaml", policy)
        .with("o.yaml", config_map("c"))
}

/// Runs a test that expects the policy to fail, so that a skip shows too. `result` is merged into
/// that expectation, and `keys` into the test.
fn run(folder: &Folder, result: &str, keys: &str) -> Output {
    let result = yaml("{policy: p, kind: ConfigMap, result: fail}").with(result);
    let test = json!({"policies": ["p.yaml"], "resources": ["o.yaml"], "results": [result]});
    folder.write("kyverno-test.yaml", test.with(keys).text());
    folder.run("test kyverno-test.yaml")
}

fn mouse() -> Value {
    object("zoo.example/v1", "Mouse", "m")
}

#[test]
fn a_namespace_has_its_labels() {
    let live = namespace("default").with("metadata: {labels: {Tier: live}}");
    let policy =
        fails_if("true").with("matchConstraints: {namespaceSelector: {matchLabels: {Tier: live}}}");
    let folder = files(policy).with("cluster.yaml", json!({"spec": {"resources": [live]}}));
    for keys in [
        &format!("values: {{namespaces: [{live}]}}"),
        "values: {namespaceSelector: [{name: default, labels: {Tier: live}}]}",
        "context: cluster.yaml",
        "clusterResources: [cluster.yaml]",
    ] {
        run(&folder, "{}", keys).exits(0);
    }
}

#[test]
fn a_result_or_the_values_choose_the_operation() {
    for operation in ["UPDATE", "DELETE"] {
        let folder = files(fails_if(&format!(
            "request.operation == '{operation}' && oldObject.metadata.name == 'c'"
        )));
        run(&folder, "{}", "{}").exits(1);
        run(&folder, &format!("operation: {operation}"), "{}").exits(0);
        let resource = json!({"name": "c", "values": {"request.operation": operation}});
        run(
            &folder,
            "{}",
            &format!("values: {{policies: [{{name: p, resources: [{resource}]}}]}}"),
        )
        .exits(0);
    }
}

#[test]
fn lookups_find_the_cluster_resources_by_their_crds_plurals() {
    let cluster =
        json!({"kind": "ClusterResource", "spec": {"crds": ["crd.yaml"], "resources": [mouse()]}});
    let folder = files(fails_if(
        "size(dyn(resource.List('zoo.example/v1', 'mice', '')).items) == 1",
    ))
    .with("cluster.yaml", cluster)
    .with("crd.yaml", mouse_crd());
    run(&folder, "{}", "clusterResources: [cluster.yaml]").exits(0);
}

#[test]
fn a_crd_among_the_policies_or_the_resources_gives_the_plural() {
    let folder = files(fails_if("true").on(rule("zoo.example", "mice"))).with("o.yaml", mouse());
    run(&folder, "kind: Mouse", "{}").stdout_has("add its CRD");
    let folder = folder.with("crd.yaml", mouse_crd());
    run(&folder, "kind: Mouse", "policies: [p.yaml, crd.yaml]").exits(0);
    run(&folder, "kind: Mouse", "resources: [o.yaml, crd.yaml]").exits(0);
}

#[test]
fn the_user_has_a_uid_and_extras() {
    let folder = files(fails_if(
        "request.userInfo.uid == '7' && request.userInfo.extra.Scopes == ['a']",
    ))
    .with(
        "u.yaml",
        yaml("{userInfo: {uid: '7', extra: {Scopes: [a]}}, clusterRoles: [view]}"),
    );
    run(&folder, "{}", "userinfo: u.yaml").exits(0);
}

#[test]
fn resource_specs_choose_the_objects() {
    let both = vec![
        config_map("c"),
        config_map("c").with("metadata: {namespace: shop}"),
    ];
    let folder = files(fails_if("request.namespace == 'shop'")).with("o.yaml", both);
    run(
        &folder,
        "resourceSpecs: [{kind: ConfigMap, namespace: shop, name: c}]",
        "{}",
    )
    .stderr_has("1 passed, 0 failed");
}

#[test]
fn the_values_send_a_kind_to_a_subresource() {
    let folder = files(fails_if("true").on(rule("", "pods/eviction")))
        .with("o.yaml", object("policy/v1", "Eviction", "web"));
    let values = "
        values:
          subresources:
            - subresource: {name: pods/eviction, kind: Eviction, group: policy}
              parentResource: {name: pods, kind: Pod, version: v1}";
    run(&folder, "kind: Eviction", values).exits(0);
}

#[test]
fn a_key_that_would_have_no_effect_is_named() {
    let folder = files(fails_if("true")).with("x.yaml", "# A key on line 3.\n\nmisSpelt: 1\n");
    for (keys, message) in [
        ("userInfos: u.yaml", "userInfos: unknown field"),
        (
            "values: {namespaceSelectors: []}",
            "values.namespaceSelectors: unknown field",
        ),
        ("variables: x.yaml", "x.yaml:3: misSpelt: unknown field"),
        ("userinfo: x.yaml", "x.yaml:3: misSpelt: unknown field"),
        ("context: x.yaml", "x.yaml:3: misSpelt: unknown field"),
        (
            "clusterResources: [x.yaml]",
            "x.yaml:3: misSpelt: unknown field",
        ),
        ("checks: [{assert: {}}]", "checks: it is not supported"),
    ] {
        run(&folder, "{}", keys).exits(2).stderr_has(message);
    }
    for (result, message) in [
        ("Operaton: DELETE", "results[0].Operaton: unknown field"),
        ("operation: PATCH", "results[0].operation: unknown variant"),
    ] {
        run(&folder, result, "{}").exits(2).stderr_has(message);
    }
}

#[test]
fn names_the_validations_that_failed_in_no_test() {
    let policy = validating(
        "p",
        &[
            "!has(object.data.a)",
            "!has(object.dta)",
            "!has(object.data.b)",
        ],
    );
    let test = yaml(
        "
        policies: [../p.yaml]
        resources: [o.yaml]
        results: [{policy: p, kind: ConfigMap, resources: [c], result: fail}]",
    );
    let folder = Folder::new()
        .with("p.yaml", policy.on(config_maps()))
        .with("a/o.yaml", config_map("c").with("data: {a: ''}"))
        .with("b/o.yaml", config_map("c").with("data: {b: ''}"))
        .with("a/kyverno-test.yaml", &test)
        .with("b/kyverno-test.yaml", &test);
    let never_failed = |path| {
        each(
            &folder.run(&format!("test {path} -ojson")).exits(0).json()["neverFailed"],
            "index",
        )
    };
    assert_eq!(never_failed("."), json!([1]));
    assert_eq!(never_failed("a"), json!([1, 2]));
    folder
        .run("test .")
        .exits(0)
        .stderr_has("p: spec.validations[1] never failed in any test");
}

#[test]
fn a_wrong_test_of_a_mutation_does_not_pass() {
    for (file, right, wrong, code, message) in [
        (
            "patched.yaml",
            "fluent-bit:4.0",
            "fluent-bit:3",
            1,
            "image: fluent/fluent-bit:3\n  +",
        ),
        (
            "kyverno-test.yaml",
            "patched.yaml",
            "absent.yaml",
            2,
            "absent.yaml",
        ),
        (
            "kyverno-test.yaml",
            "result: skip",
            "result: pass",
            1,
            "expected pass, got skip",
        ),
    ] {
        let example = |name| read(&format!("examples/mutations/log-sidecar/{name}"));
        let folder = Folder::new();
        for name in [
            "kyverno-test.yaml",
            "objects.yaml",
            "patched.yaml",
            "policy.yaml",
        ] {
            folder.write(name, example(name));
        }
        let output = folder
            .with(file, example(file).replace(right, wrong))
            .run("test .")
            .exits(code);
        assert!(output.both().contains(message), "{output:#?}");
    }
}

#[test]
fn a_wrong_test_of_a_validation_does_not_pass_even_in_a_hidden_folder() {
    let example = |name| read(&format!("examples/policies/no-load-balancer/{name}"));
    for (right, wrong, code, message) in [
        (
            "result: fail",
            "result: pass",
            1,
            "default/outside: expected pass, got fail",
        ),
        ("[inside]", "[insid]", 1, "no such object"),
        (
            "policy: no-load",
            "policy: no-lad",
            1,
            "no policy of the test has that name",
        ),
        (
            "result: fail",
            "result: maybe",
            2,
            "unknown variant `maybe`",
        ),
        ("results:", "reslts:", 2, "it has no results"),
        ("[objects.yaml]", "[absent.yaml]", 2, "absent.yaml"),
        // Kyverno reads keys in any case.
        ("results:", "RESULTS:", 0, "2 passed"),
    ] {
        let output = Folder::new()
            .with(".hidden/policy.yaml", example("policy.yaml"))
            .with(".hidden/objects.yaml", example("objects.yaml"))
            .with(
                ".hidden/kyverno-test.yaml",
                example("kyverno-test.yaml").replace(right, wrong),
            )
            .run("test .")
            .exits(code);
        assert!(output.both().contains(message), "{output:#?}");
    }
}

#[test]
fn finding_no_test_is_an_error() {
    Folder::new().run("test .").exits(2);
}

#[test]
fn takes_a_file_of_variables_and_a_user_and_skips_what_is_not_matched() {
    let expression = "request.operation == 'DELETE' && request.userInfo.username == 'ann' \
        && namespaceObject.metadata.labels.Tier == 'a'";
    let policy = validating("p", &[expression])
        .on(rule("", "pods deployments"))
        .with("matchConstraints: {namespaceSelector: {matchLabels: {Tier: a}}}");
    let job = workload("batch/v1", "Job", "web", &pod()["spec"]);
    let values = "
        kind: Value
        globalValues: {request.operation: DELETE}
        namespaceSelector: [{name: default, labels: {Tier: a}}]";
    let test = "
        policies: [p.yaml]
        resources: [o.yaml]
        variables: v.yaml
        userinfo: u.yaml
        results:
          - {policy: p, kind: Pod, resources: [default/web], result: pass}
          - {policy: p, kind: Job, resources: [default/web], result: pass}";
    let output = files(policy)
        .with("o.yaml", vec![pod(), job])
        .with(
            "u.yaml",
            yaml("{kind: UserInfo, userInfo: {username: ann}}"),
        )
        .with("v.yaml", values)
        .with("kyverno-test.yaml", test)
        .run("test . -ojson");
    assert_eq!(output.results("actual"), json!(["pass", "skip"]));
}
