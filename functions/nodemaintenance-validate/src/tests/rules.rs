//! Each rule, as the user reads it.

use admission::testing::{self, with};
use admission::{Reviewer, Webhook};
use serde_json::{Value, json};

use super::{budget, guard, maintenance, master, node, openshift, snapshot, worker};
use crate::NodeMaintenanceValidate as Validate;

const QUORUM: &str = "can not put master/control-plane node into maintenance at this moment, \
                      disrupting node m will violate etcd quorum";

fn reviewer(settings: Value, items: &[Value]) -> Reviewer {
    testing::reviewer(settings, |own| {
        Validate::from_snapshot(own, snapshot(items))
    })
    .unwrap()
}

fn respond(reviewer: &Reviewer, review: &Value) -> Value {
    testing::response(&testing::decide(reviewer, review))
}

fn message(response: &Value) -> &str {
    if response["allowed"] == true {
        return "allowed";
    }
    assert_eq!(response["status"]["code"], 403);
    assert_eq!(response["status"]["reason"], "Forbidden");
    response["status"]["message"].as_str().unwrap()
}

/// With no other NodeMaintenance in play, `claims` makes no difference.
#[track_caller]
fn check(items: &[Value], node: impl Into<Value>, expected: &str) {
    let review = testing::create(&Validate::SPEC, maintenance(node));
    for claims in [false, true] {
        let reviewer = reviewer(
            json!({"nodemaintenance-validate": {"claims": claims}}),
            items,
        );
        assert_eq!(message(&respond(&reviewer, &review)), expected, "{items:?}");
    }
}

#[track_caller]
fn check_quorum(etcd: &[Value], expected: &str) {
    check(&[&[openshift(), master("m")], etcd].concat(), "m", expected);
}

fn update(old: Value, new: Value) -> Value {
    let review = testing::update(&Validate::SPEC, old, new);
    respond(&reviewer(json!({}), &[]), &review)
}

#[test]
fn accepts_a_node_that_exists() {
    for name in ["w", "0", "ip-10-0-0-1.ec2.internal", &"a".repeat(253)] {
        check(&[worker(name), maintenance("other")], name, "allowed");
    }
}

#[test]
fn rejects_a_node_that_does_not_exist() {
    let absent = "invalid nodeName, no node with name x found";
    check(&[worker("w")], "x", absent);
    check(&[maintenance("x")], "x", absent);
    check(
        &[],
        Value::Null,
        "invalid nodeName, no node with name  found",
    );
}

#[test]
fn an_impossible_name_is_not_even_looked_up() {
    for name in [
        "", "a/b", "..", ".", "x?y", "x#y", "%2e", "a,b=c", "a b", "W", "-a", "a.", "é",
    ] {
        let expected = format!("invalid nodeName, no node with name {name} found");
        check(&[worker(name)], name, &expected);
    }
}

#[test]
fn an_echoed_name_is_cut_short_and_cannot_drive_a_terminal() {
    let (long, cut) = ("a".repeat(254), "a".repeat(252) + "…");
    for (name, shown) in [(&*long, &*cut), ("a\n\x1b[2J", "a\u{fffd}\u{fffd}[2J")] {
        let expected = format!("invalid nodeName, no node with name {shown} found");
        check(&[worker(name)], name, &expected);
    }
}

#[test]
fn rejects_a_duplicate_even_a_terminating_one_and_before_the_quorum() {
    let deleted = [("/metadata/deletionTimestamp", json!(testing::NOW))];
    for existing in [maintenance("m"), with(maintenance("m"), &deleted)] {
        let expected = "invalid nodeName, a NodeMaintenance for node m already exists";
        check(&[worker("m"), existing.clone()], "m", expected);
        check_quorum(&[existing], expected);
    }
}

#[test]
fn the_quorum_rule_is_for_openshifts_control_plane() {
    for (labels, expected) in [
        (json!({"node-role.kubernetes.io/master": ""}), QUORUM),
        (
            json!({"node-role.kubernetes.io/control-plane": "false"}),
            QUORUM,
        ),
        (
            json!({"node-role.kubernetes.io/worker": "", "role": "master"}),
            "allowed",
        ),
    ] {
        check(&[openshift(), node("m", labels.clone())], "m", expected);
        check(&[node("m", labels)], "m", "allowed");
    }
}

#[test]
fn the_quorum_table() {
    let no_status = |object| with(object, &[("/status", json!({}))]);
    let elsewhere = |object| with(object, &[("/metadata/namespace", json!("default"))]);
    for (etcd, expected) in [
        (vec![], QUORUM),
        (vec![elsewhere(budget(1))], QUORUM),
        (vec![budget(1), budget(1)], QUORUM),
        (vec![budget(1), guard("m", "True")], "allowed"),
        (vec![budget(0), guard("m", "True")], QUORUM),
        (vec![budget(-1), guard("m", "True")], QUORUM),
        (vec![no_status(budget(1)), guard("m", "True")], QUORUM),
        (vec![budget(0), guard("m", "Unknown")], QUORUM),
        (
            vec![budget(0), guard("m", "False"), guard("m", "True")],
            QUORUM,
        ),
        (vec![budget(0), guard("m", "False")], "allowed"),
        (vec![budget(0), no_status(guard("m", "True"))], "allowed"),
        (vec![budget(0), guard("other", "True")], "allowed"),
        (vec![budget(0)], "allowed"),
    ] {
        check_quorum(&etcd, expected);
    }
}

#[test]
fn the_whole_selector_counts() {
    let expression = |key, operator, values: &[&str]| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
    let and_app = |selector, app| with(selector, &[("/matchLabels/app", json!(app))]);
    for (selector, selects) in [
        (Value::Null, true),
        (json!({}), true),
        (json!({"matchLabels": {"app": "etcd"}}), false),
        (json!({"matchLabels": {"app": "guard", "tier": "x"}}), false),
        (expression("app", "In", &["etcd", "guard"]), true),
        (expression("app", "In", &["etcd"]), false),
        (expression("app", "NotIn", &["guard"]), false),
        (expression("tier", "NotIn", &["x"]), true),
        (expression("app", "Exists", &[]), true),
        (expression("tier", "Exists", &[]), false),
        (expression("app", "DoesNotExist", &[]), false),
        (
            and_app(expression("tier", "DoesNotExist", &[]), "guard"),
            true,
        ),
        (
            and_app(expression("tier", "DoesNotExist", &[]), "etcd"),
            false,
        ),
        (expression("app", "Resembles", &["etcd"]), true),
    ] {
        let budget = with(budget(0), &[("/spec/selector", selector)]);
        check_quorum(
            &[budget, guard("m", "True")],
            if selects { QUORUM } else { "allowed" },
        );
    }
}

#[test]
fn an_update_may_change_anything_but_the_node() {
    let changed = "updating spec.NodeName isn't allowed";
    let with_reason = with(maintenance("a"), &[("/spec/reason", json!("later"))]);
    for (old, new, expected) in [
        (maintenance("a"), with_reason, "allowed"),
        (maintenance("a"), maintenance("b"), changed),
        (maintenance("a"), json!({}), changed),
        (json!({}), maintenance("b"), changed),
        (maintenance(7), maintenance("b"), "allowed"),
        (maintenance(7), maintenance(7), "allowed"),
    ] {
        assert_eq!(message(&update(old, new)), expected);
    }
}

#[test]
fn a_mistyped_name_is_a_400_that_names_the_field() {
    let create = testing::create(&Validate::SPEC, maintenance(7));
    let created = respond(&reviewer(json!({}), &[]), &create);
    for response in [created, update(maintenance("a"), maintenance(7))] {
        let status = &response["status"];
        assert_eq!(status["code"], 400);
        assert!(
            status["message"]
                .as_str()
                .unwrap()
                .contains("spec.nodeName")
        );
    }
}

#[test]
fn only_a_mode_that_names_the_webhook_relaxes_it() {
    let review = testing::create(&Validate::SPEC, maintenance("x"));
    let allowed = |settings| respond(&reviewer(settings, &[]), &review)["allowed"].take();
    assert_eq!(allowed(json!({"mode": "audit"})), false);
    assert_eq!(
        allowed(json!({"nodemaintenance-validate": {"mode": "audit"}})),
        true
    );
}

#[test]
fn claims_are_on_by_default_and_are_the_only_side_effect() {
    assert!(reviewer(json!({}), &[]).has_side_effects());
    let without = json!({"nodemaintenance-validate": {"claims": false}});
    assert!(!reviewer(without, &[]).has_side_effects());
}

#[test]
fn the_claims_namespace_cannot_reshape_a_url() {
    for name in ["", "a/../b", "a.b", &"a".repeat(64)] {
        let settings = json!({"nodemaintenance-validate": {"claimsNamespace": name}});
        let error = testing::reviewer(settings, Validate::from_env)
            .unwrap_err()
            .to_string();
        assert!(error.contains("claimsNamespace"), "{error}");
        assert!(
            error.contains("expected the name of a namespace"),
            "{error}"
        );
    }
}
