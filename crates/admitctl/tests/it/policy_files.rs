//! Of the files behind `--policies`, what is only for a test is not loaded, and no Secret is.

use serde_json::{Value, json};

use crate::command::{Folder, each};
use crate::loading::load;
use crate::objects::*;
use crate::policies::*;

fn denies_everything() -> Policy {
    validating("p", &["false"]).on(config_maps())
}

fn exception() -> Value {
    object(KYVERNO, "PolicyException", "e")
        .with("spec: {policyRefs: [{name: p, kind: ValidatingPolicy}]}")
}

fn secret() -> Value {
    namespaced("v1", "Secret", "keys").with("stringData: {token: hunter2}")
}

fn test(keys: &str) -> Value {
    json!({"apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Test"}).with(keys)
}

/// A folder `in`, with the policy and these files.
fn beside_the_policy(files: &[(&str, Value)]) -> Folder {
    let folder = Folder::new().with("in/policy.yaml", denies_everything());
    files.iter().fold(folder, |folder, (name, file)| {
        folder.with(&format!("in/{name}"), file)
    })
}

/// Whether an exception to the policy was loaded.
#[track_caller]
fn is_excepted(folder: &Folder, flags: &str) -> bool {
    let output = folder.pipe(
        config_map("c").text(),
        &format!("check - --policies in {flags}"),
    );
    assert!(output.code < 2, "{output:#?}");
    output.code == 0
}

#[test]
fn a_tests_files_are_left_out_and_listed() {
    #[track_caller]
    fn check(files: [(&str, Value); 2], left_out: &[&str]) {
        let folder = beside_the_policy(&files);
        assert!(!is_excepted(&folder, ""));
        let expected: Vec<_> = left_out.iter().map(|name| format!("in/{name}")).collect();
        let listed = folder.run("policies --policies in -ojson").json();
        assert_eq!(each(&listed["leftOut"], "file"), json!(expected));
        folder
            .run("policies --policies in")
            .exits(0)
            .stderr_has(&format!("left out {}: ", expected[0]));
    }
    check(
        [
            ("tests/kyverno-test.yaml", test("{}")),
            ("tests/deeper/e.yaml", exception()),
        ],
        &["tests/deeper/e.yaml", "tests/kyverno-test.yaml"],
    );
    check(
        [
            ("tests/any-name.yaml", test("{}")),
            ("tests/e.yaml", exception()),
        ],
        &["tests/any-name.yaml", "tests/e.yaml"],
    );
    check(
        [
            ("kyverno-test.yaml", test("resources: [e.yaml]")),
            ("e.yaml", exception()),
        ],
        &["e.yaml"],
    );
    check(
        [
            (".test/kyverno-test.yaml", test("resources: [../e.yaml]")),
            ("e.yaml", exception()),
        ],
        &["e.yaml"],
    );
    check(
        [
            (".test/kyverno-test.yml", test("RESOURCES: [../data]")),
            ("data/e.yaml", exception()),
        ],
        &["data/e.yaml"],
    );
    check(
        [
            (
                "kyverno-test.yaml",
                test("results: [{patchedResources: s.yaml}]"),
            ),
            ("s.yaml", secret()),
        ],
        &["s.yaml"],
    );
}

#[test]
fn a_tests_parameter_does_not_replace_the_clusters() {
    let policy = vap("p", &["params.data.max == '1'"])
        .with("paramKind: {apiVersion: v1, kind: ConfigMap}")
        .bind("paramRef: {name: c, namespace: default, parameterNotFoundAction: Deny}");
    Folder::new()
        .with("policy.yaml", policy)
        .with("tests/kyverno-test.yaml", test("paramResources: [c.yaml]"))
        .with(
            "tests/c.yaml",
            config_map("c").with("data: {max: from-the-test}"),
        )
        .run("bundle --webhook=policy-validate --policies .")
        .exits(0)
        .stdout_has("params.data.max")
        .lacks("from-the-test");
}

#[test]
fn an_exception_beside_its_policy_or_named_outright_is_loaded() {
    let test = || test("exceptions: [e.yaml]");
    let apart = beside_the_policy(&[
        ("tests/kyverno-test.yaml", test()),
        ("tests/e.yaml", exception()),
    ]);
    assert!(is_excepted(&apart, "--policies in/tests/e.yaml"));
    let beside = beside_the_policy(&[("kyverno-test.yaml", test()), ("e.yaml", exception())]);
    assert!(is_excepted(&beside, ""));
}

#[test]
fn a_tests_exception_in_a_third_folder_is_loaded_with_a_warning() {
    Folder::new()
        .with("a/policy.yaml", denies_everything())
        .with("a/kyverno-test.yaml", test("exceptions: [../b/e.yaml]"))
        .with("b/e.yaml", exception())
        .run("policies --policies . -ojson")
        .stderr_has("uses it, and it is loaded too");
}

#[test]
fn a_broken_policy_beside_its_test_is_refused_and_not_left_out() {
    for (right, wrong) in [
        ("{", "{["),
        ("ValidatingPolicy", "validatingpolicy"),
        (r#""kind""#, r#""Kind""#),
        ("policies.kyverno.io", "\u{a0}policies.kyverno.io"),
    ] {
        Folder::new()
            .with("in/fine.yaml", validating("fine", &["true"]))
            .with("in/p/kyverno-test.yaml", test("{}"))
            .with(
                "in/p/policy.yaml",
                denies_everything()
                    .policy
                    .to_string()
                    .replacen(right, wrong, 1),
            )
            .run("policies --policies in -ojson")
            .exits(2)
            .stderr_has("in/p/policy.yaml:1: ");
    }
}

#[test]
fn a_secret_that_is_a_parameter_is_refused_and_not_quoted() {
    let classic = "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}, spec: {rules: [
        {name: r, match: {resources: {kinds: [Pod]}}, validate: {cel: {expressions: [{expression: 'true'}],
         paramKind: {apiVersion: v1, kind: Secret}, paramRef: {name: keys, parameterNotFoundAction: Deny}}}}]}}";
    let mut policies = vec![yaml(classic).text()];
    for reference in ["name: keys", "selector: {}"] {
        let mut policy = vap("p", &["true"]).bind(&format!(
            "paramRef: {{{reference}, parameterNotFoundAction: Deny}}"
        ));
        policy.policy["spec"]["paramKind"] = yaml("{apiVersion: v1, kind: Secret}");
        policies.push(policy.text());
    }
    for policy in policies {
        Folder::new()
            .with("in/p.yaml", policy)
            .with("in/s.yaml", secret())
            .run("policies --policies in")
            .exits(2)
            .stderr_has("a Secret may not be among the policy files if it is a parameter")
            .stderr_has("take out the one at in/s.yaml:")
            .lacks("hunter2");
    }
}

#[test]
fn any_other_secret_is_left_out_with_a_warning() {
    let applied =
        "metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}}";
    for document in [
        secret().with(applied),
        json!({"apiVersion": "v1", "kind": "List", "items": [secret()]}),
        yaml("{apiVersion: v1, kind: SecretList, items: [{stringData: {a: hunter2}}]}"),
    ] {
        let folder = beside_the_policy(&[("s.yaml", document)]);
        for command in [
            "policies -ojson",
            "bundle --webhook policy-validate",
            "chart-values",
        ] {
            folder
                .run(&format!("{command} --policies in"))
                .exits(0)
                .stderr_has("admitctl neither reads nor deploys a Secret")
                .lacks("hunter2");
        }
    }
}

#[test]
fn the_newer_keys_of_an_exception_load() {
    let newer = exception().with("spec: {properties: {ticket: '42'}, evaluationMode: Kubernetes}");
    assert!(is_excepted(&beside_the_policy(&[("e.yaml", newer)]), ""));
    load(documents![
        denies_everything(),
        exception().with("spec: {evaluationMode: JSON}")
    ])
    .stderr_has("spec.evaluationMode: only Kubernetes");
}
