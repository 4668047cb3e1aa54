//! No value of a Secret reaches a report or an error.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::command::{Folder, Output};
use crate::objects::*;
use crate::policies::*;

const VALUE: &str = "CANARY hunter2";

fn secret() -> Value {
    namespaced("v1", "Secret", "db")
        .merge(json!({"data": {"password": BASE64_STANDARD.encode(VALUE)}}))
}

fn secrets() -> Value {
    rule("", "secrets").with("operations: [CREATE, UPDATE]")
}

fn of_secrets(name: &str, expression: &str) -> Policy {
    validating(name, &[expression]).on(secrets())
}

/// A policy that denies, with a message from this expression.
fn with_message(name: &str, expression: &str) -> Policy {
    of_secrets(name, "false")
        .validation("messageExpression", expression)
        .variable("password", "string(object.data.password)")
}

/// Policies whose errors, messages, annotations or patches would quote the value.
fn quoting_policies() -> Vec<Policy> {
    let plain = "string(base64.decode(object.data.password))";
    vec![
        of_secrets("url", &format!("url({plain}).getScheme() == 'postgres'")),
        of_secrets("key", "{'a': true}[string(object.data.password)]"),
        of_secrets("quantity", &format!("quantity({plain}).isInteger()")),
        of_secrets("condition", "true").condition(&format!("ip({plain}).family() == 4")),
        with_message("message", "'not ' + variables.password"),
        with_message("bad-message", &format!("string(ip({plain}))")),
        of_secrets("annotation", "false")
            .with("auditAnnotations: [{key: k, valueExpression: object.data.password}]"),
        mutating(
            "copy",
            &[apply("Object{data: {'copy': object.data.password}}")],
        )
        .on(secrets()),
    ]
}

#[track_caller]
fn assert_no_value(output: Output) {
    output.lacks("CANARY").lacks(&BASE64_STANDARD.encode(VALUE));
}

#[test]
fn what_cannot_quote_a_value_is_still_shown() {
    let policies = vec![
        with_message("named", "'not ' + object.metadata.name"),
        of_secrets("missing", "object.data.user != ''"),
    ];
    Folder::new()
        .with("p.yaml", policies)
        .pipe(secret().text(), "check - --policies p.yaml")
        .stdout_has("not db")
        .stdout_has("no such key: user");
}

#[test]
fn a_replay_shows_no_value() {
    let folder = Folder::new()
        .with("p.yaml", quoting_policies())
        .with("review.json", review(&secret()));
    for format in ["text", "json"] {
        let output = folder.run(&format!(
            "replay review.json --policies p.yaml --output {format}"
        ));
        assert_no_value(output.stdout_has("hidden"));
    }
}

#[test]
fn a_failed_test_shows_no_value() {
    let test = "
        policies: [p.yaml]
        resources: [s.yaml]
        results:
          - {policy: copy, kind: Secret, patchedResources: s.yaml, result: pass}
          - {policy: message, kind: Secret, result: pass}";
    let output = Folder::new()
        .with("p.yaml", quoting_policies())
        .with("s.yaml", secret())
        .with("kyverno-test.yaml", yaml(test))
        .run("test .");
    assert_no_value(output.stderr_has("2 failed").stdout_has("+  copy:"));
}

#[test]
fn the_path_at_which_a_pattern_fails_shows_no_value() {
    let pattern = "{metadata: {'{{ request.object.data.password }}': a}}";
    for validate in [
        format!("pattern: {pattern}"),
        format!("anyPattern: [{pattern}]"),
    ] {
        let policy = classic(&format!(
            "{{match: {{resources: {{kinds: [Secret]}}}}, validate: {{{validate}}}}}"
        ));
        let output = Folder::new()
            .with("p.yaml", policy)
            .pipe(secret().text(), "check - --policies p.yaml");
        assert_no_value(output.stdout_has("hidden"));
    }
}
