//! Users' validating policies, in `check`.

use serde_json::{Value, json};

use super::check_with_policies as check;
use crate::command::{Folder, assert_contains, each};
use crate::objects::*;
use crate::policies::*;

#[test]
fn reports_every_failing_policy_with_its_line_and_the_objects() {
    let failing =
        |name| validating(name, &["true", "false"]).validation("message", &format!("not {name}"));
    let folder = Folder::new()
        .with("p.yaml", vec![failing("a"), failing("b")])
        .with("o.yaml", vec![config_map("c"), deployment("web")]);
    let output = folder.run("check o.yaml --policies p.yaml -ojson").exits(1);
    let [findings]: [Value; 1] = serde_json::from_value(output.results("findings")).unwrap();
    assert_eq!(
        each(&findings, "webhook"),
        json!(["policy-validate", "policy-validate"])
    );
    assert_eq!(each(&findings, "rule"), json!(["a", "b"]));
    assert_eq!(each(&findings, "message"), json!(["not a", "not b"]));
    for finding in findings.as_array().unwrap() {
        // An item of a list, and an object, each open on the line before their first key.
        let line = finding["policy"]["line"].as_u64().unwrap();
        assert!((folder.line("p.yaml", line) + &folder.line("p.yaml", line + 1)).contains("false"));
        assert!(
            folder
                .line("o.yaml", finding["line"].as_u64().unwrap() + 1)
                .contains("apps/v1")
        );
    }
}

#[test]
fn does_not_pass_what_needs_a_namespaces_labels() {
    let policy = vap("p", &["false"])
        .with("matchConstraints: {namespaceSelector: {matchLabels: {tier: prod}}}");
    let object = config_map("p").with("metadata: {namespace: prod}");
    let labelled = namespace("prod").with("metadata: {labels: {tier: prod}}");

    assert_eq!(
        check(&policy, &object, "-ojson")
            .exits(0)
            .results("allowed"),
        json!([null])
    );
    check(&policy, &object, "--strict").exits(2);
    check(&policy, documents![object, labelled], "").exits(1);
    check(&policy, documents![object, namespace("prod")], "--strict").exits(0);
    check(
        documents![policy, validating("k", &["false"]).on(config_maps())],
        &object,
        "",
    )
    .exits(1);
}

#[test]
fn takes_a_kind_from_its_crd_or_says_that_it_guessed() {
    let policy = validating("p", &["false"]).on(rule("zoo.example", "mice cats"));
    let [mouse, cat] = ["Mouse", "Cat"].map(|kind| object("zoo.example/v1", kind, "a"));
    let mut report = check(policy, vec![mouse, cat, mouse_crd()], "-ojson").json();
    let [mouse, cat]: [Value; 2] = serde_json::from_value(report["results"].take()).unwrap();
    assert_eq!(mouse["allowed"], false);
    assert_eq!(mouse.get("namespace"), Some(&Value::Null));
    assert_eq!(mouse["warnings"], json!([]));
    assert_contains(&cat["warnings"][0], "guessed that its resource is cats");
}

#[test]
fn says_why_a_message_expression_failed_as_test_does() {
    for (expression, cause) in [
        ("'by ' + object.metadata.labels.owner", "no such key: owner"),
        ("object.data", "not map"),
    ] {
        let policy = validating("p", &["false"]).on(config_maps());
        let test = "{policies: [p.yaml], resources: [o.yaml], results: [{policy: p, kind: ConfigMap, result: fail}]}";
        let folder = Folder::new()
            .with("p.yaml", policy.validation("messageExpression", expression))
            .with("o.yaml", config_map("c").with("data: {a: b}"))
            .with("kyverno-test.yaml", yaml(test));
        let warning = "the messageExpression of p failed";
        folder
            .run("check o.yaml --policies p.yaml")
            .stdout_has(warning)
            .stdout_has(cause);
        folder
            .run("test .")
            .exits(0)
            .stderr_has(warning)
            .stderr_has(cause);
    }
}

#[test]
fn looks_in_its_input_and_in_lookup_from_and_never_guesses() {
    let stored = ingress("stored", "two");
    let folder = Folder::new()
        .with_examples()
        .with(
            "o.yaml",
            documents![
                ingress("a", "one"),
                ingress("b", "one"),
                ingress("c", "two"),
                stored
            ],
        )
        .with("stored.yaml", &stored);
    let allowed = |flags| {
        let policies = "--policies examples/policies/unique-ingress-host";
        folder
            .run(&format!("check o.yaml {policies} -ojson {flags}"))
            .results("allowed")
    };
    assert_eq!(allowed(""), json!([null, null, null, null]));
    assert_eq!(
        allowed("--lookup-from stored.yaml"),
        json!([true, false, false, true])
    );
}

#[test]
fn a_lookup_finds_an_earlier_object_that_no_policy_matches() {
    let account = object("v1", "ServiceAccount", "web");
    let workload = deployment("web").with("spec: {template: {spec: {serviceAccountName: web}}}");
    for (objects, code) in [
        (vec![&account, &workload], 0),
        (vec![&workload, &account], 1),
    ] {
        let folder = Folder::new()
            .with_examples()
            .with("o.yaml", objects)
            .with("none.yaml", "");
        folder
            .run("check o.yaml --policies examples/policies/references-exist --lookup-from none.yaml --strict")
            .exits(code);
    }
}

#[test]
fn says_once_that_a_rule_of_both_phases_was_not_checked() {
    let policy = classic(
        "
        verifyImages:
          - imageReferences: ['*nginx*']
            attestors: [{entries: [{keyless: {issuer: 'https://a.example', subject: b}}]}]",
    );
    let folder = Folder::new().with("p.yaml", policy).with("o.yaml", pod());
    let output = folder.run("check o.yaml --policies p.yaml").both();
    assert_eq!(output.matches("pass --registry").count(), 1, "{output}");
}
