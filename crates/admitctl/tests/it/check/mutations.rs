//! Users' mutating policies, in `check`.

use serde_json::json;

use super::check_with_policies as check;
use crate::command::{Folder, each};
use crate::objects::*;
use crate::policies::*;

const SET_HOSTNAME: &str = "Object{spec: Object.spec{hostname: 'h'}}";

fn needs_hostname() -> Policy {
    vap("web", &["has(object.spec.hostname)"]).on(rule("", "pods"))
}

#[test]
fn mutates_and_then_validates() {
    check(needs_hostname(), pod(), "").exits(1);
    let folder = Folder::new()
        .with(
            "p.yaml",
            vec![needs_hostname(), map("web", &[apply(SET_HOSTNAME)])],
        )
        .with("o.yaml", pod())
        .with("warn.yaml", "policy-mutate: {mode: warn}");
    folder
        .run("check o.yaml --policies p.yaml --settings warn.yaml")
        .exits(1);
    let output = folder
        .run("check o.yaml --policies p.yaml --print-mutated")
        .exits(0);
    assert_eq!(output.yaml(), [pod().with("spec: {hostname: h}")]);
}

#[test]
fn a_mutation_that_fails_denies() {
    let policy = map("web", &[json_patch("op: 'remove', path: '/spec/x'")]);
    let findings = &check(policy, pod(), "-ojson").exits(1).results("findings")[0];
    assert_eq!(each(findings, "webhook"), json!(["policy-mutate"]));
    assert_eq!(each(findings, "rule"), json!(["web"]));
}

#[test]
fn a_mutation_whose_lookup_cannot_be_made_does_not_pass() {
    let lookup = annotate("a", "resource.Get('v1', 'configmaps', 'a', 'b').data.c");
    let policy = map("web", &[lookup, apply(SET_HOSTNAME)]);
    let output = check(&policy, pod(), "-ojson --strict").exits(2);
    assert_eq!(output.results("allowed"), json!([null]));
    check(vec![policy, needs_hostname()], pod(), "")
        .exits(1)
        .stdout_has("not checked: web");
}

#[test]
fn with_no_schema_a_list_is_set_only_if_it_loses_nothing() {
    let add_a_part = apply("Object{spec: Object.spec{parts: [Object.spec.parts{id: 'new'}]}}");
    let widgets = rule("example.com", "widgets").with("operations: [CREATE, UPDATE]");
    let policy = map("part", &[add_a_part]).on(widgets).for_any_label();
    let mutate = |parts| {
        let widget =
            namespaced("example.com/v1", "Widget", "w").with(&format!("spec: {{parts: {parts}}}"));
        check(&policy, widget, "--print-mutated")
    };
    mutate("[{id: a}, {id: b}]")
        .exits(1)
        .stderr_has(".spec.parts: with no schema")
        .stderr_has("add the kind's CRD");
    for parts in ["[]", "[{id: new}]"] {
        assert_eq!(
            mutate(parts).yaml()[0]["spec"]["parts"],
            json!([{"id": "new"}])
        );
    }
}
