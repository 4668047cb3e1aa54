//! What holds for every webhook.

use admission::testing::{create, decide, response, update, with};
use admission::{PROBE_LABEL, Request};
use base64::Engine;
use serde_json::{Value, json};

use crate::widget::{NOTHING, WIDGET, by_default, creating, widget};

fn bad() -> Value {
    creating(json!({"bad": ["x"]}))
}

#[test]
fn an_allow_says_nothing_more() {
    let reply: Value =
        serde_json::from_str(&by_default(&creating(json!({}))).to_review("u")).unwrap();
    let expected = json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "response": {"uid": "u", "allowed": true},
    });
    assert_eq!(reply, expected);
}

#[test]
fn a_patch_is_base64_creates_parents_and_escapes_keys() {
    for (metadata, parents) in [
        (json!(null), vec!["/metadata", "/metadata/labels"]),
        (json!({"labels": null}), vec!["/metadata/labels"]),
        (json!({"labels": {"other": "kept"}}), vec![]),
    ] {
        let object = json!({"metadata": metadata, "spec": {"patch": true}});
        let response = response(&by_default(&create(&WIDGET, object)));
        let encoded = response["patch"].as_str().unwrap();
        let patch = base64::engine::general_purpose::STANDARD
            .decode(encoded)
            .unwrap();

        let add = |path, value| json!({"op": "add", "path": path, "value": value});
        let mut expected: Vec<_> = parents
            .into_iter()
            .map(|path| add(path, json!({})))
            .collect();
        expected.push(add("/metadata/labels/a~1b~0c", json!("set")));
        assert_eq!(
            serde_json::from_slice::<Vec<Value>>(&patch).unwrap(),
            expected
        );
        assert_eq!(response["patchType"], "JSONPatch");
    }
}

#[test]
fn rejects_bodies_that_cannot_be_answered() {
    let changed = |pointer, value| with(bad(), &[(pointer, value)]).to_string();
    for (body, problem) in [
        (String::new(), "invalid JSON at line 1 column 0"),
        (
            r#""hush""#.to_owned(),
            "unexpected value at line 1 column 6",
        ),
        (
            changed("/apiVersion", json!("admission.k8s.io/v1beta1")),
            "its apiVersion or kind differs",
        ),
        (
            changed("/kind", json!("Pod")),
            "its apiVersion or kind differs",
        ),
        (changed("/request", json!(null)), "it has no request"),
        (changed("/request/uid", json!("")), "its request has no uid"),
        (changed("/request/uid", json!(7)), "its request has no uid"),
    ] {
        let expected = format!("the body is not an admission.k8s.io/v1 AdmissionReview: {problem}");
        assert_eq!(Request::parse(&body).unwrap_err().to_string(), expected);
    }
}

#[test]
fn allows_delete_connect_and_status_untouched() {
    for change in [
        ("/request/operation", json!("DELETE")),
        ("/request/operation", json!("CONNECT")),
        ("/request/subResource", json!("status")),
    ] {
        let response = response(&by_default(&with(bad(), &[change])));
        assert_eq!(response, json!({"uid": "705ab4f5", "allowed": true}));
    }
}

#[test]
fn allows_another_kind_and_names_the_misregistration() {
    for (change, sent) in [
        (
            (
                "/request/kind",
                json!({"group": "", "version": "v1", "kind": "Pod"}),
            ),
            "v1 Pod",
        ),
        (
            ("/request/kind/version", json!("v2")),
            "example.com/v2 Widget",
        ),
        (
            ("/request/subResource", json!("scale")),
            "example.com/v1 Widget scale",
        ),
    ] {
        let decision = by_default(&with(bad(), &[change]));
        let expected = format!(
            "webhook widget.example.com is misregistered: it is for example.com/v1 Widget, \
             and was sent \"{sent}\", which it allowed unchecked"
        );
        assert!(decision.is_allowed());
        assert_eq!(decision.warnings, [expected]);
    }
}

#[test]
fn denies_what_it_cannot_read_with_400() {
    for (pointer, value, message) in [
        (
            "/request/object",
            json!(null),
            "object: expected an object, found null",
        ),
        (
            "/request/object",
            json!([]),
            "object: expected an object, found a list",
        ),
        (
            "/request/object/spec",
            json!(3),
            "spec: expected an object, found 3",
        ),
        (
            "/request/object/spec/bad",
            json!(["x", {}]),
            "spec.bad[1]: expected a string, found an object",
        ),
        (
            "/request/operation",
            json!("PATCH"),
            "request.operation: expected CREATE, UPDATE, DELETE or CONNECT",
        ),
        (
            "/request/kind",
            json!(null),
            "request.kind: expected the object's kind",
        ),
    ] {
        let decision = by_default(&with(bad(), &[(pointer, value)]));
        assert_eq!(decision.code(), Some(400));
        assert_eq!(
            decision.message().unwrap(),
            format!("cannot read {message}")
        );
    }
}

#[test]
fn fields_that_no_rule_reads_are_no_reason_to_fail() {
    let odd = [
        ("/request/userInfo", json!(5)),
        ("/request/object/status", json!("NUMBERS")),
    ];
    let body = with(creating(json!({})), &odd).to_string();
    let body = body.replace(r#""NUMBERS""#, r#"[1e999, "\ud800"], "\ud800": 0"#);
    assert!(admission::testing::decide_text(&widget::<NOTHING>(json!({})), &body).is_allowed());
}

#[test]
fn a_dry_run_gets_the_same_answer() {
    let dry_run = with(bad(), &[("/request/dryRun", json!(true))]);
    assert_eq!(
        response(&by_default(&dry_run)),
        response(&by_default(&bad()))
    );
}

#[test]
fn a_probe_is_acknowledged_only_in_a_dry_run_and_is_still_judged() {
    let labelled = with(
        bad(),
        &[("/request/object/metadata/labels", json!({PROBE_LABEL: ""}))],
    );
    assert!(by_default(&labelled).warnings.is_empty());
    let probe = by_default(&with(labelled, &[("/request/dryRun", json!(true))]));
    assert_eq!(probe.warnings, ["probe reached widget"]);
    assert_eq!(probe.code(), Some(422));
}

#[test]
fn only_the_same_violation_with_the_same_value_is_existing() {
    let template = |bad, image| json!({"template": {"bad": [bad], "spec": {"image": image}}});
    for (old, new, is_allowed) in [
        (
            json!({"bad": ["x"]}),
            json!({"bad": ["x"], "other": 1}),
            true,
        ),
        (json!({"bad": ["x"]}), json!({"bad": ["y"]}), false),
        (json!({"bad": ["x"]}), json!({"bad": ["x", "x"]}), false),
        (json!({"bad": 5}), json!({"bad": 5}), true),
        (json!({"bad": 5}), json!({"bad": 6}), false),
        (json!({"bad": 5}), json!({}), true),
        (template("x", "v1"), template("x", "v1"), true),
        (template("x", "v1"), template("x", "v2"), false),
    ] {
        let review = update(&WIDGET, json!({"spec": old}), json!({"spec": new}));
        assert_eq!(
            by_default(&review).is_allowed(),
            is_allowed,
            "{old} to {new}"
        );
    }
}

#[test]
fn an_existing_violation_is_a_warning_unless_the_settings_deny_it() {
    let object = json!({"spec": {"bad": ["x"]}});
    let review = update(&WIDGET, object.clone(), object);
    let warning = r#"existing violation: spec.bad[0]: Invalid value: "x": is bad"#;
    assert_eq!(by_default(&review).warnings, [warning]);

    let strict = widget::<NOTHING>(json!({"existingViolations": "deny"}));
    assert_eq!(decide(&strict, &review).code(), Some(422));
}

#[test]
fn a_terminating_object_may_change_anything_but_its_spec() {
    let strict = widget::<NOTHING>(json!({"existingViolations": "deny"}));
    let old = json!({
        "metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z", "finalizers": ["f"]},
        "spec": {"bad": ["x"]},
    });
    for (change, code) in [
        (("/metadata/finalizers", json!([])), None),
        (("/spec/other", json!(1)), Some(422)),
    ] {
        let review = update(&WIDGET, old.clone(), with(old.clone(), &[change]));
        assert_eq!(decide(&strict, &review).code(), code);
    }
    assert_eq!(decide(&strict, &create(&WIDGET, old)).code(), Some(422));
}

#[test]
fn a_description_reaches_only_its_own_resource() {
    let description = admission::Description::from(crate::widget::WIDGET);
    let asked = [
        ("example.com", "widgets"),
        ("example.com", "gadgets"),
        ("other.com", "widgets"),
    ];
    assert_eq!(
        asked.map(|(group, resource)| description.matches_resource(group, resource)),
        [true, false, false]
    );
    assert!(!description.has_side_effects);
    assert_eq!(
        ["", "a1"].map(admission::WebhookEntry::path_of),
        ["", "/route-a1"]
    );
}

#[test]
fn each_member_of_a_request_is_its_own() {
    let keys = [
        "kind",
        "object",
        "oldObject",
        "options",
        "requestKind",
        "requestResource",
        "resource",
        "userInfo",
    ];
    let mut review = creating(json!({}));
    keys.iter()
        .for_each(|key| review["request"][key] = json!({"is": key}));
    review["request"]["subResource"] = "scale".into();
    let body = review.to_string();
    let request = admission::Request::parse(&body).unwrap();
    for key in keys.into_iter().chain(["subResource"]) {
        assert_eq!(
            request.member(key).unwrap().text(),
            review["request"][key].to_string()
        );
    }
    assert_eq!(request.uid(), review["request"]["uid"]);
}

#[test]
fn a_description_carries_its_rule_and_spares_a_deletion() {
    let description = admission::Description::from(crate::widget::WIDGET);
    assert_eq!(description.entries[0].rules, description.match_rules);
    assert!(
        description.entries[0]
            .conditions
            .contains_key("not-finishing-a-deletion")
    );
    assert!(!crate::widget::widget::<0>(json!({})).has_side_effects());
}
