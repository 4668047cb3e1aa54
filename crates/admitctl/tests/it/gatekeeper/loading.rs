//! What is refused, with its file and line, and what gets a warning.

use super::*;

const TEMPLATE: &str = "\
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: test}
spec:
  crd:
    spec:
      names: {kind: Test}
      validation:
        openAPIV3Schema:
          type: object
          properties:
            sizes: {type: array, items: {type: integer, maximum: 9}}
            level: {type: string, enum: [low, high]}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package test
        violation[{\"msg\": msg}] {
          msg := data.lib.words.first
        }
      libs:
        - |
          package lib.words

          first := \"no\"
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Test
metadata: {name: c}
spec:
  enforcementAction: deny
  match:
    namespaces: [shop]
  parameters:
    sizes: [1, 2]
    level: low
";

/// Replaces some text, and expects a diagnostic on the line of the new text.
#[track_caller]
fn check_diagnostic(old: &str, new: &str, code: i32, expected: &str) {
    let text = TEMPLATE.replacen(old, new, 1);
    let line = text[..text.rfind(new).unwrap()].matches('\n').count() + 1;
    let output = Folder::new()
        .with("p.yaml", text)
        .run("policies --policies p.yaml")
        .exits(code);
    let is_it = |it: &str| it.contains(&format!("p.yaml:{line}: ")) && it.contains(expected);
    assert!(output.stderr.lines().any(is_it), "line {line}: {output:#?}");
}

#[test]
fn rejects_what_cannot_be_honoured() {
    const CALL: &str = "data.lib.words.first";
    for (old, new, expected) in [
        (CALL, "lower(]", "line 3 of the Rego: expected a term"),
        (CALL, "http.send({}).body", "http.send is not supported"),
        (
            CALL,
            "external_data({}).responses",
            "external_data is not supported",
        ),
        (
            CALL,
            "uuid.rfc4122(\"a\")",
            "the builtin uuid.rfc4122 is not supported",
        ),
        (CALL, "data.inventory.cluster[_].Octopus[_]", "add its CRD"),
        (
            "first := \"no\"",
            "first := second",
            "libs[0]: line 3 of the Rego: var second is unsafe",
        ),
        (
            "[1, 2]",
            "[1, two]",
            "spec.parameters.sizes[1]: it must be of type integer",
        ),
        ("[1, 2]", "[10]", "it breaks maximum: 9"),
        ("level: low", "level: medium", "it must be one of"),
        (
            "kind: Test\n",
            "kind: Other\n",
            "no ConstraintTemplate among the policy files",
        ),
        ("Action: deny", "Action: block", "unknown variant `block`"),
        ("[shop]", "[sh*p]", "only at its start or its end"),
        (
            "kind: ConstraintTemplate",
            "kind: ConstrainTemplate",
            "there is no such kind",
        ),
    ] {
        check_diagnostic(old, new, 2, expected);
    }
}

#[test]
fn warns_of_what_gatekeeper_passes_over() {
    for (old, new, expected) in [
        ("level: low", "levle: low", "so it is dropped"),
        (
            "namespaces:",
            "namespace:",
            "spec.match.namespace: unknown field",
        ),
        (
            "namespaces: [shop]",
            "kinds: [{apiGroups: [''], kinds: [Job]}]",
            "is sent no Job",
        ),
        (
            "msg := ",
            "input.review.operation == \"DELETE\"; msg := ",
            "extraOperations",
        ),
    ] {
        check_diagnostic(old, new, 0, expected);
    }
}

#[test]
fn a_mistake_in_cel_is_shown_where_it_is_written() {
    let source =
        yaml("{variables: [{name: a, expression: '1 +'}], validations: [{expression: 'true'}]}");
    let template =
        with_target(json!({"code": [{"engine": "K8sNativeValidation", "source": source}]}));
    let output = check(folder(vec![template]), vec![], "").exits(2);
    output.stderr_has(
        "ConstraintTemplate \"test\": spec.targets[0].code[0].source.variables[0].expression",
    );
}

#[test]
fn a_template_with_no_constraint_does_nothing() {
    let output = check(
        folder(vec![
            template(r#"msg := "no""#),
            constraint("c", "{}").with("kind: Other"),
            template("false; msg := 1")
                .with("{metadata: {name: other}, spec: {crd: {spec: {names: {kind: Other}}}}}"),
        ]),
        vec![shop_pod()],
        "",
    );
    output
        .exits(0)
        .stderr_has("it has no constraint, so it does nothing: add a Test");
    folder(vec![cel_template()])
        .run(&format!("policies {POLICIES}"))
        .exits(0);
}

#[test]
fn rejects_external_data_and_endless_expansions() {
    let provider = document("externaldata.gatekeeper.sh/v1beta1", "Provider", "p", "{}");
    let pods = "{groups: [''], versions: [v1], kinds: [Pod]}";
    let back = expansion(
        "back",
        pods,
        "spec",
        "{group: apps, version: v1, kind: Deployment}",
    );
    let output = check(
        folder(vec![provider, deployments_to_pods(), back]),
        vec![],
        "",
    )
    .exits(2);
    output
        .stderr_has("external data is not supported")
        .stderr_has("without end");
}

#[test]
fn rejects_a_path_that_is_long_enough_to_overflow_the_stack() {
    let rule = format!("first{} := 1", "[x]".repeat(100_000));
    check_diagnostic("first := \"no\"", &rule, 2, "a path has over 64 keys");
}

#[test]
fn cel_that_reads_params_is_told_where_the_parameters_are() {
    let source = yaml("validations: [{expression: 'params.spec.parameters.size > 1'}]");
    let template =
        with_target(json!({"code": [{"engine": "K8sNativeValidation", "source": source}]}));
    check(folder(vec![template, constraint("c", "{}")]), vec![], "")
        .exits(2)
        .stderr_has("parameters are in variables.params");
}
