//! `admitctl manifests`.

use serde_json::{Value, json};

use crate::command::{Folder, Output, admitctl, each, read, root};
use crate::objects::*;
use crate::policies::*;

const URL: &str = "https://admission.example.com";
const SYSTEM: [&str; 3] = ["kube-node-lease", "kube-public", "kube-system"];
const MAINTENANCE: &str = "nodemaintenance-validate";
// Stated apart from the code, so that a path cannot change without a test noticing.
const PATHS: [(&str, &str); 5] = [
    (
        MAINTENANCE,
        "/validate-nodemaintenance-medik8s-io-v1beta1-nodemaintenance",
    ),
    ("neoset-mutate", "/mutate-apps-neo-io-v1alpha1-neoset"),
    ("neoset-validate", "/validate-apps-neo-io-v1alpha1-neoset"),
    ("deployment-mutate", "/mutate"),
    ("deployment-validate", "/validate"),
];

fn manifests(settings: &str, flags: &str) -> Output {
    let folder = Folder::new().with("s.yaml", settings);
    folder
        .run(&format!("manifests --url {URL} --settings s.yaml {flags}"))
        .exits(0)
}

/// One key of each function's first webhook entry, by the function's name.
fn by_function(output: &Output, key: &str) -> Value {
    let entry = |document: &Value| {
        let name = document["metadata"]["name"]
            .as_str()?
            .strip_prefix("lambda-admission-")?;
        Some((name.to_owned(), document.get("webhooks")?[0][key].clone()))
    };
    output.yaml().iter().filter_map(entry).collect()
}

fn for_all_five(value: impl Into<Value> + Copy) -> Value {
    PATHS.iter().map(|(name, _)| (*name, value)).collect()
}

fn excluded_namespaces(output: &Output) -> Value {
    let selectors = by_function(output, "namespaceSelector");
    let selectors = selectors.as_object().unwrap().iter();
    selectors
        .filter_map(|(name, it)| Some((name, it.get("matchExpressions")?[0]["values"].clone())))
        .collect()
}

/// The kind and the namespace of each object that is no webhook configuration.
fn other_objects(output: &Output) -> Vec<String> {
    let describe = |it: &Value| {
        let namespace = it["metadata"]
            .get("namespace")
            .unwrap_or(&it["metadata"]["name"]);
        format!(
            "{} {}",
            it["kind"].as_str().unwrap(),
            namespace.as_str().unwrap()
        )
    };
    output
        .yaml()
        .iter()
        .filter(|it| it.get("webhooks").is_none())
        .map(describe)
        .collect()
}

#[test]
fn the_defaults() {
    let output = Folder::new()
        .run(&format!("manifests --url {URL}"))
        .exits(0)
        .lacks("policy-validate");
    let entries = |key| by_function(&output, key);
    let urls: Value = PATHS
        .iter()
        .map(|(name, path)| (*name, json!({"url": format!("{URL}{path}")})))
        .collect();
    assert_eq!(entries("clientConfig"), urls);
    assert_eq!(
        entries("timeoutSeconds"),
        for_all_five(10).merge(json!({MAINTENANCE: 15}))
    );
    assert_eq!(entries("failurePolicy"), for_all_five("Fail"));
    assert_eq!(
        entries("sideEffects"),
        for_all_five("None").merge(json!({MAINTENANCE: "NoneOnDryRun"}))
    );
    assert_eq!(
        entries("reinvocationPolicy")["deployment-mutate"],
        "IfNeeded"
    );
    assert_eq!(
        entries("rules")["neoset-validate"][0]["resources"],
        json!(["neosets", "neosets/scale"])
    );
    assert_eq!(
        excluded_namespaces(&output),
        for_all_five(&SYSTEM[..]).merge(json!({MAINTENANCE: null}))
    );
}

#[test]
fn prints_only_the_named_webhooks() {
    let output = manifests(
        "{}",
        "--webhook deployment-validate --webhook neoset-mutate",
    );
    assert_eq!(
        by_function(&output, "failurePolicy"),
        json!({"deployment-validate": "Fail", "neoset-mutate": "Fail"})
    );
}

#[test]
fn a_webhook_with_nothing_to_deny_or_patch_fails_open() {
    let output = manifests("{mode: warn, deployment-mutate: {failurePolicy: Fail}}", "");
    assert_eq!(
        by_function(&output, "failurePolicy"),
        for_all_five("Fail").with("deployment-validate: Ignore")
    );
}

#[test]
fn claims_come_with_their_rbac_and_only_a_namespace_of_our_own() {
    let ours = ["Namespace", "Role", "RoleBinding"].map(|kind| format!("{kind} lambda-admission"));
    assert_eq!(other_objects(&manifests("{}", "")), ours);
    let in_cluster = Folder::new()
        .run("manifests --service lambda-admission/admitctl")
        .exits(0);
    assert_eq!(other_objects(&in_cluster), ours[1..]);
    assert_eq!(
        other_objects(&manifests("{}", "--webhook neoset-mutate")),
        [""; 0]
    );
    let moved = manifests("nodemaintenance-validate: {claimsNamespace: ops}", "");
    assert_eq!(other_objects(&moved), ["Role ops", "RoleBinding ops"]);
}

#[test]
fn without_claims_there_is_no_side_effect_and_no_rbac() {
    let output = manifests("nodemaintenance-validate: {claims: no}", "");
    assert_eq!(by_function(&output, "sideEffects"), for_all_five("None"));
    assert_eq!(other_objects(&output), [""; 0]);
}

#[test]
fn only_whole_and_lasting_exemptions_go_into_the_selectors() {
    let settings = "
        exemptions:
          - {reason: test, namespaces: [general]}
          - {reason: test, namespaces: [named], webhooks: [neoset-validate]}
          - {reason: test, namespaces: [expiring], expires: 2999-01-01}
          - {reason: test, namespaces: [partly], names: [one]}";
    let expected = "
        deployment-mutate: [general, kube-node-lease, kube-public, kube-system]
        deployment-validate: [general, kube-node-lease, kube-public, kube-system]
        neoset-mutate: [kube-node-lease, kube-public, kube-system]
        neoset-validate: [kube-node-lease, kube-public, kube-system, named]";
    assert_eq!(
        excluded_namespaces(&manifests(settings, "")),
        yaml(expected)
    );
}

#[test]
fn the_example_settings_exempt_the_tools_that_repair_a_cluster() {
    let excluded = excluded_namespaces(&manifests(&read("examples/settings.yaml"), ""));
    assert_eq!(
        excluded["deployment-validate"],
        json!([["argocd", "flux-system", "karpenter"], SYSTEM].concat())
    );
}

#[test]
fn a_placeholder_stands_for_the_secret() {
    for (text, placeholder) in [
        ("", "${ADMISSION_PATH_SECRET}"),
        ("<path:a#b>", "<path:a#b>"),
    ] {
        let output = manifests("{}", &format!("--path-secret-placeholder {text}"));
        let url = &by_function(&output, "clientConfig")["deployment-mutate"]["url"];
        assert_eq!(*url, format!("{URL}/mutate/{placeholder}"));
    }
}

#[test]
fn bad_input_prints_nothing() {
    for (flags, message) in [
        ("--url http://example.com", "only https:// URLs"),
        ("--url example.com", "only https:// URLs"),
        (
            "--url https://example.com/?a=1",
            "no user, query or fragment",
        ),
        ("--service admitctl", "expected NAMESPACE/NAME"),
        (
            "--url https://example.com --webhook nope",
            "deployment-validate",
        ),
        (
            "--url https://example.com --ca-bundle LICENSE",
            "it holds no PEM certificate",
        ),
        (
            "--url https://example.com --settings examples/good/neoset.yaml",
            "apiVersion: unknown field",
        ),
    ] {
        let output = admitctl(&root(), &format!("manifests {flags}"))
            .exits(2)
            .stderr_has(message);
        assert_eq!(output.stdout, "");
    }
}

#[test]
fn never_publishes_a_private_key() {
    let block = |label| format!("-----BEGIN {label}-----\nAAAA\n-----END {label}-----\n");
    Folder::new()
        .with("ca.pem", block("CERTIFICATE") + &block("PRIVATE KEY"))
        .run(&format!("manifests --url {URL} --ca-bundle ca.pem"))
        .stderr_has("it holds a private key");
}

#[test]
fn a_policys_webhook_entry_has_its_match_rules_and_fails_closed_only_if_it_denies() {
    let deletions = rule("", "services").with("operations: [DELETE]");
    let warns = vap("w", &["true"])
        .on(deletions)
        .bind("validationActions: [Warn]");
    let output = Folder::new()
        .with("p.yaml", vec![vap("d", &["true"]), warns])
        .with("s.yaml", "placement: function")
        .run("manifests --url=https://h --policies p.yaml --settings s.yaml --webhook policy-validate");
    let [configuration]: [Value; 1] = output.exits(0).yaml().try_into().unwrap();
    let (_probe, entries) = configuration["webhooks"]
        .as_array()
        .unwrap()
        .split_last()
        .unwrap();
    let found: Value = entries
        .iter()
        .map(|it| {
            let rules = [
                each(&it["rules"], "resources"),
                each(&it["rules"], "operations"),
            ];
            (it["failurePolicy"].as_str().unwrap(), json!(rules))
        })
        .collect();
    assert_eq!(
        found,
        yaml("{Fail: [[[configmaps]], [['*']]], Ignore: [[[services]], [[DELETE]]]}")
    );
}

/// What is printed for a cluster that can run both kinds of native policy.
fn native(webhook: &str, policies: impl Documents) -> Output {
    let folder = Folder::new().with("p.yaml", policies);
    folder
        .run(&format!(
            "manifests --policies p.yaml --kube-version=1.36 --webhook {webhook}"
        ))
        .exits(0)
}

#[test]
fn a_native_mutation_has_the_stable_version_on_1_36() {
    let printed = json!(
        native(
            "policy-mutate",
            map("a", &[annotate("a", "''")]).for_any_label()
        )
        .yaml()
    );
    assert_eq!(
        each(&printed, "kind"),
        json!(["MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"])
    );
    assert_eq!(
        each(&printed, "apiVersion"),
        Value::from(vec!["admissionregistration.k8s.io/v1"; 2])
    );
}

#[test]
fn a_native_mutation_drops_audit_annotations_since_its_kind_has_none() {
    let annotations = "  auditAnnotations: [{key: pod, valueExpression: object.metadata.name}]\n";
    native(
        "policy-mutate",
        read("examples/mutations/log-sidecar/policy.yaml") + annotations,
    )
    .stdout_has("kind: MutatingAdmissionPolicy\n")
    .lacks("\n  auditAnnotations");
}

#[test]
fn a_parameter_that_no_expression_could_hold_stays_an_object() {
    let kind = json!({"apiVersion": "example.com/v1", "kind": "Limit"});
    let policy = vap("p", &["params.spec.text != ''"])
        .merge(json!({"paramKind": kind}))
        .bind("paramRef: {name: l, parameterNotFoundAction: Deny}");
    let limit = object("example.com/v1", "Limit", "l")
        .merge(json!({"spec": {"text": "x".repeat(100_000)}}));
    let printed = native("policy-validate", documents![policy, limit]).yaml();
    assert_eq!(printed[0]["kind"], "Limit");
    assert_eq!(printed[1]["spec"]["paramKind"], kind);
}
