//! Where `admitctl policies` says that a policy runs, and why.

mod classic;

use serde_json::{Value, json};

use crate::command::{Folder, assert_contains, each};
use crate::objects::*;
use crate::policies::*;

const NATIVE: &str = "needs only the request";

/// Expects a reason for each policy. Any but `NATIVE` keeps it in the function, as 1.35 does all.
#[track_caller]
fn check_mutations(policies: &[Policy], settings: &str, reasons: &[&str]) {
    let folder = Folder::new()
        .with("p.yaml", policies.to_vec())
        .with("s.yaml", settings);
    let listed = |version| -> Vec<Value> {
        let output = folder.run(&format!(
            "policies --policies p.yaml --settings s.yaml -ojson --kube-version={version}"
        ));
        serde_json::from_value(output.exits(0).json()["policies"].take()).unwrap()
    };
    let (newer, older) = (listed("1.36"), listed("1.35"));
    assert_eq!((newer.len(), older.len()), (reasons.len(), reasons.len()));
    for (policy, &reason) in newer.iter().zip(reasons) {
        let placement = if reason == NATIVE {
            "apiserver"
        } else {
            "function"
        };
        assert_eq!(policy["placement"], placement, "{policy}");
        assert_contains(&policy["reason"], reason);
    }
    assert!(
        older.iter().all(|it| it["placement"] == "function"),
        "{}",
        json!(older)
    );
}

fn annotates_pods() -> Policy {
    map("a", &[annotate("a", "''")]).for_any_label()
}

fn hostname() -> Value {
    apply("Object{spec: Object.spec{hostname: 'h'}}")
}

#[test]
fn two_mutations_are_native_only_if_their_order_cannot_matter() {
    #[track_caller]
    fn check(second: Policy, reasons: [&str; 2]) {
        check_mutations(&[annotates_pods(), second], "{}", &reasons);
    }
    let of_pods = |mutation| map("b", &[mutation]).for_any_label();
    let of_config_maps =
        |mutation| of_pods(mutation).on(config_maps().with("operations: [CREATE]"));
    let lookup = || {
        annotate(
            "z",
            "string(resource.Get('v1', 'services', 'a', 'b') == null)",
        )
    };
    let same_field = ["the same field"; 2];
    check(of_pods(hostname()), [NATIVE; 2]);
    check(of_pods(annotate("b", "''")), [NATIVE; 2]);
    check(of_pods(annotate("a", "'x'")), same_field);
    check(
        of_pods(annotate("b", "object.metadata.annotations.a")),
        same_field,
    );
    check(
        of_pods(json_patch(
            "op: 'add', path: '/metadata/annotations/b', value: ''",
        )),
        same_field,
    );
    check(of_config_maps(annotate("a", "'x'")), [NATIVE; 2]);
    check(
        of_pods(lookup()),
        ["keep its order with b", "looks up services"],
    );
    check(of_config_maps(lookup()), [NATIVE, "looks up services"]);
}

#[test]
fn a_mutation_stays_in_the_function_if_the_api_server_would_store_another_object() {
    #[track_caller]
    fn check(policy: Policy, reason: &str) {
        check_mutations(&[policy], "{}", &[reason]);
    }
    check(
        map("a", &[hostname(), annotate("a", "object.spec.hostname")]),
        "builds on",
    );
    check(annotates_pods().on(rule("zoo.io", "mice")), "has not seen");
    check(
        mutating("a", &[hostname()]).with("evaluation: {useServerSideApply: true}"),
        "atomic",
    );
    check(
        mutating("a", &[json_patch("op: 'add', path: '/spec/x', value: 1")]),
        "a JSONPatch of Kyverno's",
    );
    let in_stage = "namespaceObject.metadata.?labels.?stage.hasValue()";
    check(
        mutating("a", &[annotate("a", "'b'")]).condition(in_stage),
        "namespaceObject",
    );
}

#[test]
fn a_mutation_stays_in_the_function_if_the_api_server_cannot_follow_the_settings() {
    check_mutations(
        &[annotates_pods()],
        "mode: warn",
        &["no warn or audit mode"],
    );
    let expiring = "exemptions: [{reason: r, users: [u], expires: 2999-01-01}]";
    check_mutations(
        &[annotates_pods()],
        expiring,
        &["an exemption that expires"],
    );
}

#[test]
fn a_validation_is_native_only_if_that_api_server_can_run_it() {
    let long_exemption = format!(
        "exemptions: [{{reason: r, users: [{}]}}]",
        "u".repeat(100_000)
    );
    for (expression, settings, version, placement, reason) in [
        ("true", "{}", "1.30", "apiserver", NATIVE),
        (
            "true",
            "{}",
            "1.29",
            "function",
            "has no ValidatingAdmissionPolicy",
        ),
        (
            "true",
            "placement: function",
            "1.34",
            "function",
            "placement: function",
        ),
        ("true", &long_exemption, "1.34", "function", "do not fit"),
        (
            "isSemver('1')",
            "{}",
            "1.33",
            "function",
            "isSemver, which Kubernetes 1.33 lacks",
        ),
        ("isSemver('1')", "{}", "v1.34.3", "apiserver", NATIVE),
        (
            "time.now().getHours() < 18",
            "{}",
            "1.34",
            "function",
            "the clock",
        ),
        (
            "resource.get('v1', 'pods', 'a', 'b') != null",
            "{}",
            "1.34",
            "function",
            "looks up pods",
        ),
    ] {
        let folder = Folder::new()
            .with("p.yaml", vap("p", &[expression]))
            .with("s.yaml", settings);
        let flags = format!("--policies p.yaml --settings s.yaml --kube-version {version}");
        let listed = folder
            .run(&format!("policies {flags} -ojson"))
            .exits(0)
            .json();
        assert_eq!(
            each(&listed["policies"], "placement"),
            json!([placement]),
            "{expression}"
        );
        assert_contains(&listed["policies"][0]["reason"], reason);

        // Only a policy in the function needs `--url`.
        let code = if placement == "apiserver" { 0 } else { 2 };
        folder
            .run(&format!("manifests --webhook policy-validate {flags}"))
            .exits(code);
    }
}
