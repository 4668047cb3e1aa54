//! gator's suites in `admitctl test`.

use super::*;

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
