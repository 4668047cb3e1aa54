//! When a Deployment is stamped, and when `runAsNonRoot` is defaulted.
#![allow(
    clippy::unwrap_used,
    reason = "a failed unwrap fails the test, as it should"
)]

use admission::Webhook;
use admission::testing::{NOW, create, decide, reviewer, update, with};
use deployment_mutate::DeploymentMutate;
use serde_json::{Value, json};

const STAMP: &str = "/metadata/annotations/deployment_timestamp";
const RUN_AS_NON_ROOT: &str = "/spec/template/spec/securityContext/runAsNonRoot";
const IMAGE: &str = "/spec/template/spec/containers/0/image";
const EARLIER: &str = "2029-01-01T00:00:00.000Z";

fn stored() -> Value {
    json!({
        "metadata": {"annotations": {"deployment_timestamp": EARLIER}},
        "spec": {"template": {"spec": {"securityContext": {}, "containers": [{"image": "app:1"}]}}},
    })
}

/// The patch, as `[path, value]` pairs.
fn patch(section: &Value, old: Option<Value>, new: Value) -> Value {
    let review = match old {
        Some(old) => update(&DeploymentMutate::SPEC, old, new),
        None => create(&DeploymentMutate::SPEC, new),
    };
    let reviewer = reviewer(json!({"deployment-mutate": section}), DeploymentMutate::new).unwrap();
    let decision = decide(&reviewer, &review);
    assert!(decision.is_allowed());
    decision
        .patch
        .into_iter()
        .map(|each| json!([each.path, each.value]))
        .collect()
}

#[test]
fn create_stamps_whatever_parents_there_are() {
    for (object, expected) in [
        (stored(), json!([[STAMP, NOW]])),
        (
            json!({"metadata": {}}),
            json!([["/metadata/annotations", {}], [STAMP, NOW]]),
        ),
        (
            json!({}),
            json!([
                ["/metadata", {}],
                ["/metadata/annotations", {}],
                [STAMP, NOW]
            ]),
        ),
        (json!({"metadata": {"annotations": "mistyped"}}), json!([])),
    ] {
        assert_eq!(patch(&json!({}), None, object), expected);
    }
}

#[test]
fn an_update_is_stamped_only_when_it_changes_spec() {
    for (change, expected) in [
        (("/metadata/labels/team", json!("a")), json!([])),
        (("/spec/replicas", json!(2)), json!([[STAMP, NOW]])),
        ((IMAGE, json!("app:2")), json!([[STAMP, NOW]])),
        ((STAMP, json!("forged")), json!([[STAMP, EARLIER]])),
        (
            ("/metadata/annotations", json!(null)),
            json!([["/metadata/annotations", {}], [STAMP, EARLIER]]),
        ),
    ] {
        assert_eq!(
            patch(&json!({}), Some(stored()), with(stored(), &[change])),
            expected
        );
    }
}

#[test]
fn an_update_is_stamped_when_the_stored_object_has_none_or_the_settings_say_so() {
    let unstamped = with(stored(), &[("/metadata/annotations", json!({}))]);
    assert_eq!(
        patch(&json!({}), Some(unstamped), stored()),
        json!([[STAMP, NOW]])
    );
    let always = json!({"stampEveryUpdate": true});
    assert_eq!(
        patch(&always, Some(stored()), stored()),
        json!([[STAMP, NOW]])
    );
}

#[test]
fn another_annotation_key_is_escaped_in_the_patch() {
    let section = json!({"annotation": "example.com/changed-at"});
    let expected = json!([["/metadata/annotations/example.com~1changed-at", NOW]]);
    assert_eq!(patch(&section, None, stored()), expected);
}

#[test]
fn rejects_an_annotation_key_that_kubernetes_would() {
    for key in [
        "",
        "a b",
        "a/b/c",
        "/a",
        "a/",
        "-a",
        "a~b",
        "a..b/c",
        &"a".repeat(64),
    ] {
        let settings = json!({"deployment-mutate": {"annotation": key}});
        let error = reviewer(settings, DeploymentMutate::new)
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("deployment-mutate.annotation: "),
            "{error}"
        );
        assert!(error.contains("is not an annotation key"), "{error}");
    }
}

#[test]
fn defaults_run_as_non_root_without_starting_a_rollout() {
    let section = json!({"defaultRunAsNonRoot": true});
    let changed = |pointer, value| with(stored(), &[(pointer, value)]);
    let (stamped, both) = (
        json!([[STAMP, NOW]]),
        json!([[RUN_AS_NON_ROOT, true], [STAMP, NOW]]),
    );
    for (old, new, expected) in [
        (None, stored(), &both),
        (None, changed(RUN_AS_NON_ROOT, json!(false)), &stamped),
        (Some(stored()), changed(IMAGE, json!("app:2")), &both),
        (
            Some(stored()),
            changed("/spec/replicas", json!(2)),
            &stamped,
        ),
        (Some(stored()), stored(), &json!([])),
        (
            Some(changed(RUN_AS_NON_ROOT, json!(false))),
            stored(),
            &both,
        ),
        // Replacing the object with its original manifest changes nothing in the end.
        (
            Some(changed(RUN_AS_NON_ROOT, json!(true))),
            stored(),
            &json!([[RUN_AS_NON_ROOT, true]]),
        ),
        (
            Some(changed(RUN_AS_NON_ROOT, json!(true))),
            changed(IMAGE, json!("app:2")),
            &both,
        ),
    ] {
        assert_eq!(
            &patch(&section, old.clone(), new.clone()),
            expected,
            "{old:?} to {new}"
        );
    }
}
