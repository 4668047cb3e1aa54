//! What is refused when policies are loaded, and what a loaded policy becomes.

use serde_json::json;

use crate::command::{Folder, Output, assert_contains, each};
use crate::objects::*;
use crate::policies::*;

/// Runs `admitctl policies` on a file named `p.yaml`.
pub fn load(policies: impl Documents) -> Output {
    Folder::new()
        .with("p.yaml", policies)
        .run("policies --policies p.yaml")
}

#[test]
fn an_error_has_its_file_and_line() {
    #[track_caller]
    fn check(policies: impl Documents, on_the_line: &str, cause: &str) {
        let folder = Folder::new().with(
            "in/p.yaml",
            documents![validating("fine", &["true"]), policies],
        );
        let output = folder.run("policies --policies in").exits(2);
        assert_eq!(output.stdout, "");
        let (line, message) = output
            .stderr
            .split("in/p.yaml:")
            .nth(1)
            .unwrap()
            .split_once(": ")
            .unwrap();
        let line = folder.line("in/p.yaml", line.parse().unwrap());
        assert!(line.contains(on_the_line), "{line} in {output:#?}");
        assert!(message.contains(cause), "{output:#?}");
    }
    let kubernetes = |expression| vap("p", &[expression]);
    let kyverno = |expression| validating("p", &[expression]);
    check(
        kubernetes("true").with("validatoins: []"),
        "validatoins",
        "unknown field",
    );
    check(kubernetes("1 +"), "1 +", "yntax error");
    check(
        kubernetes("nope(1)"),
        "nope(1)",
        "undeclared reference to 'nope'",
    );
    check(kubernetes("variables.nope"), "variables.nope", "nope");
    check(kubernetes("params.x"), "params.x", "paramKind");
    check(kubernetes("'a'.matches('(')"), "matches(", "regex");
    check(kubernetes("true").binding.unwrap(), "policyName", "p");
    check(
        vec![kubernetes("true"), kubernetes("false")],
        r#""name": "p""#,
        "duplicate name",
    );
    check(
        kyverno("resource.Get('v1', 'Secret', 'a', 'b') != null"),
        "Secret",
        "such as 'deployments'",
    );
    check(
        kyverno("resource.Get('v1', object.kind, 'a', 'b') != null"),
        "Get",
        "literal",
    );
    check(
        kyverno("resource.List('v1', 'pods') != null"),
        "resource.List",
        "takes an",
    );
    check(
        kyverno("http.Get('https://example.com') != null"),
        "http.Get",
        "not supported",
    );
    check(
        object("externaldata.gatekeeper.sh/v1beta1", "Provider", "p"),
        "",
        "Provider",
    );
}

#[test]
fn an_error_in_a_mutating_policy_has_its_file_and_cause() {
    #[track_caller]
    fn check(policies: impl Documents, cause: &str) {
        load(policies)
            .exits(2)
            .stderr_has("p.yaml:")
            .stderr_has(cause);
    }
    let hostname = || apply("Object{spec: Object.spec{hostname: 'h'}}");
    let kubernetes = || map("p", &[hostname()]);
    let kyverno = || mutating("p", &[hostname()]);
    check(map("p", &[]), "a mutation is required");
    check(
        map("p", &[hostname().with("patchType: JSONPatch")]),
        "its patchType takes jsonPatch",
    );
    check(
        map("p", &[hostname().with("patchType: Merge")]),
        "unknown variant `Merge`",
    );
    check(
        map("p", &[apply("Object{")]),
        "spec.mutations[0].applyConfiguration.expression",
    );
    check(
        kubernetes().on(rule("", "pods").with("operations: [DELETE]")),
        "a DELETE cannot be mutated",
    );
    check(
        kubernetes().with("validations: [{expression: 'true'}]"),
        "validations",
    );
    check(
        kubernetes().bind("validationActions: [Deny]"),
        "validationActions",
    );
    check(
        documents![kubernetes().binding.unwrap(), vap("p", &["true"])],
        "no MutatingAdmissionPolicy",
    );
    check(vec![kyverno(), kyverno()], "duplicate name");
    check(
        kyverno().with("targetMatchConstraints: {expression: x}"),
        "targetMatch",
    );
    check(vap("p", &["Object{} != null"]), "Object");
}

#[test]
fn deep_nesting_is_refused() {
    let expression = format!("{}true{}", "(".repeat(10_000), ")".repeat(10_000));
    load(vap("deep", &[&expression]))
        .exits(2)
        .stderr_has("250 levels");
}

#[test]
fn a_match_condition_of_kubernetes_may_not_read_the_namespace() {
    for policy in [vap("p", &["true"]), map("p", &[annotate("a", "'b'")])] {
        load(policy.condition("namespaceObject.metadata.?labels.?stage.hasValue()"))
            .exits(2)
            .stderr_has("is always null in a match condition");
    }
}

#[test]
fn a_folder_with_no_policy_is_an_error_and_an_unbound_policy_a_warning() {
    let folder = Folder::new().with("c.yaml", config_map("c"));
    folder.run("policies --policies .").exits(2);
    let folder = folder.with("p.yaml", vap("p", &["false"]).policy);
    folder
        .run("policies --policies .")
        .exits(0)
        .stderr_has("no binding");
}

#[test]
fn the_settings_policies_and_the_flags_add_up_and_modes_replace_actions() {
    let output = Folder::new()
        .with("in/own/a.yaml", vap("a", &["true"]).on(rule("*", "*")))
        .with(
            "in/s.yaml",
            "{placement: function, policies: [own], policy-validate: {modes: {'b*': audit}}}",
        )
        .with("b.yaml", validating("b", &["true"]))
        .run("policies --settings in/s.yaml --policies b.yaml -ojson");
    let listed = &output.exits(0).json()["policies"];
    assert_eq!(each(listed, "name"), json!(["a", "b"]));
    assert_eq!(each(listed, "actions"), json!([["deny"], ["audit"]]));
    assert_eq!(each(listed, "placement"), json!(["function", "function"]));
    assert_contains(&listed[0]["reason"], "secrets");
    assert!(!listed[1]["reason"].as_str().unwrap().contains("secrets"));
}

#[test]
fn a_bundle_depends_on_neither_the_files_names_nor_their_order() {
    let (a, b) = (vap("a", &["false"]), validating("b", &["true"]));
    let folder = Folder::new()
        .with("1.yaml", documents![a, b])
        .with("2.yaml", documents![b, a.binding.unwrap(), a.policy]);
    let bundle = |file| {
        folder
            .run(&format!(
                "bundle --webhook policy-validate --policies {file}"
            ))
            .exits(0)
            .stdout
    };
    assert_eq!(bundle("1.yaml"), bundle("2.yaml"));
}

#[test]
fn a_mutation_of_a_custom_kind_is_listed_as_having_no_schema_until_its_crd_is_given() {
    let widgets = rule("example.com", "widgets").with("operations: [CREATE, UPDATE]");
    let policy = map("p", &[annotate("a", "''")]).on(widgets);
    let crd = object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "widgets.example.com",
    )
    .with(
        "
        spec:
          group: example.com
          scope: Namespaced
          names: {kind: Widget, plural: widgets}
          versions:
            - name: v1
              served: true
              storage: true
              schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object}}}}",
    );
    assert!(load(&policy).both().contains("no schema"));
    load(documents![policy, crd])
        .stdout_has("mutate")
        .lacks("no schema");
}

#[test]
fn a_classic_rule_for_every_kind_is_sent_ephemeral_containers() {
    for (kind, is_sent) in [("'*'", true), ("apps/v1/*", false), ("Widget", false)] {
        let rule =
            format!("{{match: {{resources: {{kinds: [{kind}]}}}}, validate: {{deny: {{}}}}}}");
        let folder = Folder::new().with("p.yaml", classic(&rule));
        let printed = folder.run("convert --policies p.yaml").exits(0).stdout;
        assert_eq!(
            printed.contains("- pods/ephemeralcontainers"),
            is_sent,
            "{printed}"
        );
    }
}

#[test]
fn an_exclusion_with_empty_annotations_excludes_nothing() {
    let policy = classic("{exclude: {resources: {annotations: {}}}, validate: {deny: {}}}");
    let folder = Folder::new().with("p.yaml", policy).with("o.yaml", pod());
    folder.run("check o.yaml --policies p.yaml").exits(1);
}

#[test]
fn a_rule_that_pins_and_verifies_is_listed_once() {
    let policy = classic("verifyImages: [{imageReferences: ['*'], required: false}]");
    let output = Folder::new()
        .with("p.yaml", policy)
        .run("policies -ojson --policies p.yaml");
    assert_eq!(
        each(&output.json()["policies"], "actions"),
        json!([["deny"]])
    );
}

#[test]
fn every_rule_that_needs_a_secret_is_named() {
    let lookup = "{context: [{name: s, apiCall: {urlPath: /api/v1/namespaces/a/secrets/b}}], validate: {deny: {}}}";
    let policies = vec![classic(lookup), classic(lookup).with("metadata: {name: q}")];
    load(policies)
        .exits(2)
        .stderr_has("p/r, at")
        .stderr_has("q/r, at");
}

#[test]
fn the_settings_can_enforce_a_rule_that_has_an_override() {
    let overrides = "[{action: Enforce, namespaces: [other]}]";
    let rule = format!(
        "validate: {{failureAction: Audit, failureActionOverrides: {overrides}, deny: {{}}}}"
    );
    for (modes, code) in [("{}", 0), ("{p: deny}", 1)] {
        let folder = (Folder::new()
            .with("p.yaml", classic(&rule))
            .with("o.yaml", pod()))
        .with(
            "s.yaml",
            yaml(&format!("policy-validate: {{modes: {modes}}}")),
        );
        let files = "--policies p.yaml --settings s.yaml";
        folder.run(&format!("check o.yaml {files}")).exits(code);
        let native = folder.run(&format!("convert {files}")).stdout;
        assert_eq!(native.contains("- Audit"), code == 0, "{native}");
    }
}

#[test]
fn a_bad_variable_does_not_hide_the_mistakes_after_it() {
    let policy = validating("p", &["variables.a == 1", "objekt.b"]).variable("a", "1 +");
    let output = load(policy).exits(2).stderr_has("spec.variables[0]");
    output
        .stderr_has("spec.validations[1]")
        .lacks("spec.validations[0]");
}

#[test]
fn a_cleanup_policy_must_name_its_namespace() {
    let policy = object("kyverno.io/v2", "CleanupPolicy", "p")
        .with("spec: {schedule: '0 * * * *', match: {any: [{resources: {kinds: [ConfigMap]}}]}}");
    load(policy.clone())
        .exits(2)
        .stderr_has("would delete in the namespace default");
    load(policy.with("metadata: {namespace: ci}")).exits(0);
}

#[test]
fn what_has_no_form_in_cel_stays_in_the_function_whatever_the_failure_policy() {
    let joined = "{{ join(' ', request.object.spec.containers[*].args[?!(@)]) }}";
    let conditions = json!({"all": [{"key": ["*"], "operator": "AnyIn", "value": joined}]});
    let rule = json!({"validate": {"deny": {"conditions": conditions}}}).to_string();
    for failure_policy in ["Fail", "Ignore"] {
        let policy = classic(&rule).with(&format!("spec: {{failurePolicy: {failure_policy}}}"));
        load(policy).stdout_has("its call of join() has no exact form in CEL");
    }
}
