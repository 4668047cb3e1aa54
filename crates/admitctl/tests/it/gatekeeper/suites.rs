//! gator's suites in `admitctl test`.

use super::*;
use crate::command::assert_contains;

const SAYS_THE_OPERATION: &str = r#"msg := sprintf("<%v>", [input.review.operation])"#;

fn run(test: &str, policy: &str, object: Value) -> Output {
    let test = yaml("{name: t, template: t.yaml, constraint: c.yaml}").with(test);
    let suite =
        json!({"apiVersion": "test.gatekeeper.sh/v1alpha1", "kind": "Suite", "tests": [test]});
    (Folder::new().with("any-name.yaml", suite))
        .with("t.yaml", template(SAYS_THE_OPERATION))
        .with("c.yaml", constraint("c", policy))
        .with("o.yaml", object)
        .run("test . -ojson")
}

fn case(assertions: &str) -> String {
    format!("cases: [{{name: one, object: o.yaml, assertions: [{assertions}]}}]")
}

#[test]
fn the_examples_pass() {
    let output = Folder::new()
        .with_examples()
        .run("test examples/gatekeeper -ojson")
        .exits(0);
    assert_eq!(
        output.json()["summary"],
        json!({"passed": 3, "failed": 0, "errors": 0})
    );
}

#[test]
fn assertions_count_the_violations_that_match() {
    for (assertions, code) in [
        ("{}", 0),
        (
            "{violations: 'yes'}, {violations: 1, message: '^<>$'}, {violations: 'no', message: x}",
            0,
        ),
        ("{violations: false}", 1),
        ("{violations: 2}", 1),
        ("{message: CREATE}", 1),
        ("{violations: some}", 2),
        ("{violation: 0}", 2),
        ("", 2),
    ] {
        run(&case(assertions), "{}", shop_pod()).exits(code);
    }
}

#[test]
fn an_admission_review_brings_its_own_operation() {
    let request = json!({"operation": "DELETE", "oldObject": shop_pod()});
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    run(
        &case("{message: DELETE}"),
        "match: {kinds: [{kinds: [Pod]}]}",
        review,
    )
    .exits(0);
}

#[test]
fn a_test_may_expect_its_constraint_to_be_refused() {
    run("invalid: true", "enforcementAction: block", shop_pod()).exits(0);
    run("invalid: true", "{}", shop_pod()).exits(1);
    run(&case("{}"), "enforcementAction: block", shop_pod()).exits(2);
}

#[test]
fn a_test_with_no_cases_does_not_pass() {
    let misspelt = case("{}").replace("cases", "case");
    let output = run(&misspelt, "{}", shop_pod()).exits(2);
    assert_contains(&output.json()["errors"][0]["message"], "it has no cases");
}

#[test]
fn a_suite_in_a_hidden_folder_is_run() {
    let empty = "{apiVersion: test.gatekeeper.sh/v1alpha1, kind: Suite, tests: []}";
    (Folder::new().with_examples())
        .with("own/.tests/suite.yaml", empty)
        .run("test examples/gatekeeper own")
        .exits(2)
        .stderr_has("it has no tests");
}

/// Expects exactly these violations of `object`.
#[track_caller]
fn check_messages(files: Folder, object: Value, inventory: Vec<Value>, expected: &[&str]) {
    let each = expected
        .iter()
        .map(|it| json!({"violations": 1, "message": format!("^{it}$")}));
    let assertions = Vec::from_iter(each.chain([json!({"violations": expected.len()})]));
    let case = json!({"name": "one", "object": "o.yaml", "inventory": ["i.yaml"], "assertions": assertions});
    let test = json!({"name": "t", "template": "t.yaml", "constraint": "c.yaml", "cases": [case]});
    let suite =
        json!({"apiVersion": "test.gatekeeper.sh/v1alpha1", "kind": "Suite", "tests": [test]});
    (files.with("suite.yaml", suite).with("o.yaml", object))
        .with("i.yaml", inventory)
        .run("test .")
        .exits(0);
}

fn files_with(template: Value) -> Folder {
    (Folder::new().with("t.yaml", template)).with("c.yaml", constraint("c", "{}"))
}

#[test]
fn the_inventory_has_each_object_where_its_own_fields_say() {
    let template = template(
        r#"walk(data.inventory, [path, {"apiVersion": _, "kind": _, "metadata": _}])
        msg := concat(" ", path)"#,
    );
    let ingress = |version: &str| {
        object("Ingress", "shop", "web")
            .merge(json!({"apiVersion": format!("networking.k8s.io/{version}")}))
    };
    let inventory = vec![
        ingress("v1beta1"),
        ingress("v1").with("metadata: {labels: {is: replaced}}"),
        ingress("v1"),
        object("Service", "", "no-namespace"),
    ];
    let expected = [
        "cluster v1 Service no-namespace",
        "namespace shop networking.k8s.io/v1 Ingress web",
        "namespace shop networking.k8s.io/v1beta1 Ingress web",
    ];
    check_messages(files_with(template), shop_pod(), inventory, &expected);
}

#[test]
fn only_the_first_document_is_the_template_or_the_constraint() {
    let constraints = vec![constraint("first", "{}"), constraint("second", "{}")];
    let files = Folder::new()
        .with(
            "t.yaml",
            [vec![template(r#"msg := "no""#)], constraints.clone()].concat(),
        )
        .with("c.yaml", constraints);
    check_messages(files, shop_pod(), vec![shop_pod()], &["no"]);
}

#[test]
fn what_an_admission_review_leaves_out_is_empty() {
    let template = template(
        r#"msg := concat("/", [input.review.kind.group, input.review.resource.resource])"#,
    );
    let request = json!({"resource": {"resource": "pods"}, "object": shop_pod()});
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    check_messages(files_with(template), review, vec![shop_pod()], &["/pods"]);
}

#[test]
fn namespace_object_is_null_unless_the_inventory_has_it() {
    let source = yaml("validations: [{expression: 'namespaceObject == null', message: known}]");
    let template =
        with_target(json!({"code": [{"engine": "K8sNativeValidation", "source": source}]}));
    for (namespace, expected) in [("shop", &["known"][..]), ("other", &[])] {
        let inventory = vec![object("Namespace", "", namespace)];
        check_messages(
            files_with(template.clone()),
            shop_pod(),
            inventory,
            expected,
        );
    }
}
