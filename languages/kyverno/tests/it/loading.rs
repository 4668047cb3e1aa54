use admission_policy::Phase;

use crate::harness::*;

#[track_caller]
fn rejects(policies: &str, expected: &str) {
    let errors =
        String::from_iter(Phase::ADMISSION.map(|it| load(policies, it).err().unwrap_or_default()));
    assert!(
        errors.contains(expected),
        "expected {expected:?}, found {errors:?}"
    );
}

#[test]
fn an_error_has_its_file_line_and_rule() {
    let policy = "\
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: p}
spec:
  rules:
    - name: first
      match: {resources: {kinds: [Pod]}}
      validate:
        pattern:
          spec:
            hostname: '{{ nmae }}'
    - name: second
      match: {resources: {kinds: [Pod]}}
      validate:
        cel:
          expressions:
            - expression: object.(
";
    rejects(
        policy,
        r#"p.yaml:11: ClusterPolicy "p": spec.rules[0].validate.pattern.spec.hostname: rule "first": nothing defines the variable "nmae""#,
    );
    rejects(
        policy,
        r#"p.yaml:17: ClusterPolicy "p": spec.rules[1].validate.cel.expressions[0].expression: rule "second": "#,
    );
    assert_eq!(
        load(policy, Phase::Validate)
            .err()
            .unwrap()
            .matches("p.yaml")
            .count(),
        2
    );
}

#[test]
fn rejects_mistakes() {
    for (rule, expected) in [
        (
            "validate: {patern: {}}",
            r#"rule "r": unknown field `patern`"#,
        ),
        ("validate: {message: a}", "it does nothing"),
        ("validate: {deny: {}, pattern: {}}", "exactly one of"),
        ("validate: {pattern: {'!(a)': b}}", "this is not an anchor"),
        ("validate: {pattern: {'=(a': b}}", "this is not an anchor"),
        (
            "validate: {pattern: {+(a): b}}",
            "this anchor has no meaning here",
        ),
        ("validate: {pattern: {^(a): b}}", "takes a list of maps"),
        ("validate: {pattern: {a: $(./../b)}}", "leads to no text"),
        (
            "validate: {pattern: {a: '{{ request.[ }}'}}",
            "is not valid JMESPath",
        ),
        (
            "validate: {pattern: {a: '{{ element }}'}}",
            "nothing defines",
        ),
        (
            "validate: {deny: {conditions: [{key: a, operator: Is, value: b}]}}",
            "unknown operator",
        ),
        (
            "validate: {foreach: [{list: '{{ request.a }}', deny: {}}]}",
            "without {{ }}",
        ),
        ("validate: {podSecurity: {level: strict}}", "strict"),
        (
            "mutate: {patchesJson6902: '[{op: put, path: /a}]'}",
            "write a list of operations",
        ),
        (
            "exclude: {resources: {kinds: [pods]}}, validate: {deny: {}}",
            "is not a kind",
        ),
        (
            "exclude: {resources: {operations: [PATCH]}}, validate: {deny: {}}",
            "unknown operation",
        ),
        (
            "context: [{name: a, globalReference: {name: b}}], validate: {deny: {}}",
            "no GlobalContextEntry",
        ),
    ] {
        rejects(&for_pods(rule), expected);
    }
    rejects(&policy("validate: {deny: {}}"), "say which resources");
    rejects(
        &for_pods("validate: {deny: {}}").replace("/v1", "/v3"),
        "write it as kyverno.io/v1",
    );
}

#[test]
fn rejects_by_name_what_cannot_be_honoured() {
    let calling = |call: &str| {
        for_pods(&format!(
            "context: [{{name: a, apiCall: {call}}}], validate: {{deny: {{}}}}"
        ))
    };
    rejects(
        &calling("{service: {url: 'https://example.com'}}"),
        "apiCall.service",
    );
    rejects(
        &calling("{urlPath: '/api/v1/{{ request.name }}'}"),
        "must be written out",
    );
    rejects(
        &calling("{urlPath: /api/v1/namespaces/a/pods/b/log}"),
        "only an object or a list",
    );
    rejects(
        &calling("{urlPath: /api/v1/namespaces/a/pods, method: POST}"),
        "may post only to",
    );
    rejects(
        &for_pods("validate: {manifests: {attestors: [{}]}}"),
        "validate.manifests is not supported",
    );
    rejects(
        &for_pods("validate: {assert: {object: {a: b}}}"),
        "validate.assert is not supported",
    );
}

#[test]
fn drops_the_kinds_that_reach_no_webhook() {
    let of_kinds = |kinds| {
        policy(&format!(
            "match: {{resources: {{kinds: [{kinds}]}}}}, validate: {{deny: {{}}}}"
        ))
    };
    let loaded = load(
        &of_kinds("Service, ValidatingWebhookConfiguration"),
        Phase::Validate,
    )
    .unwrap();
    assert!(
        loaded.warnings[0]
            .message
            .contains("ValidatingWebhookConfiguration is left out")
    );
    rejects(
        &of_kinds("ValidatingWebhookConfiguration"),
        "it matches no request",
    );
}

#[test]
fn accepts_an_export_with_its_defaults_and_status() {
    let rule = |name, kind| {
        format!(
            "{{name: {name}, match: {{any: [{{resources: {{kinds: [{kind}]}}}}], resources: {{}}}}, exclude: {{resources: {{}}}}, \
             generate: {{clone: {{}}, cloneList: {{}}}}, mutate: {{}}, preconditions: null, skipBackgroundRequests: true, \
             validate: {{allowExistingViolations: true, deny: {{}}}}}}"
        )
    };
    let export = format!(
        "{{apiVersion: kyverno.io/v2beta1, kind: ClusterPolicy, metadata: {{name: p, uid: a}}, status: {{ready: true}}, \
         spec: {{admission: true, emitWarning: false, validationFailureAction: audit, schemaValidation: true, rules: [{}, {}]}}}}",
        rule("r", "Pod"),
        rule("autogen-r", "Deployment")
    );
    let loaded = load(&export, Phase::Validate).unwrap();
    assert_eq!((loaded.set.rules().count(), loaded.warnings.len()), (1, 0));
}
