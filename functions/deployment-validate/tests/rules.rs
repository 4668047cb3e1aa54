//! The runAsNonRoot rule, under each setting.
#![allow(
    clippy::unwrap_used,
    reason = "a failed unwrap fails the test, as it should"
)]

use admission::testing::{create, decide, response, reviewer, update, with};
use admission::{Decision, Webhook};
use deployment_validate::DeploymentValidate;
use serde_json::{Value, json};

const UNSET: Option<&str> = Some("need to set RunAsNonRoot");
const NOT_TRUE: Option<&str> = Some("need to set RunAsNonRoot to true");
const POD_FIELD: &str = "spec.template.spec.securityContext.runAsNonRoot";

/// `runAsNonRoot` of the pod, of an init container and of a container.
fn deployment([pod, init, container]: [Option<bool>; 3]) -> Value {
    let context = |value: Option<bool>| value.map(|value| json!({"runAsNonRoot": value}));
    json!({"spec": {"template": {"spec": {
        "securityContext": context(pod),
        "initContainers": [{"securityContext": context(init)}],
        "containers": [{"image": "app:1", "securityContext": context(container)}],
    }}}})
}

fn evaluate(section: Value, review: &Value) -> Decision {
    decide(
        &reviewer(
            json!({"deployment-validate": section}),
            DeploymentValidate::new,
        )
        .unwrap(),
        review,
    )
}

fn creating(object: Value) -> Value {
    create(&DeploymentValidate::SPEC, object)
}

#[test]
fn each_setting_accepts_what_it_says() {
    let settings = [
        json!({}),
        json!({"acceptContainerLevel": true}),
        json!({"requireTrue": true}),
        json!({"requireTrue": true, "acceptContainerLevel": true}),
    ];
    let (yes, no) = (Some(true), Some(false));
    for (values, messages) in [
        ([None, None, None], [UNSET, UNSET, UNSET, UNSET]),
        ([yes, None, None], [None, None, None, None]),
        ([no, None, None], [None, None, NOT_TRUE, NOT_TRUE]),
        ([yes, None, no], [None, None, NOT_TRUE, NOT_TRUE]),
        ([yes, no, None], [None, None, NOT_TRUE, NOT_TRUE]),
        ([None, yes, yes], [UNSET, None, UNSET, None]),
        ([None, None, yes], [UNSET, UNSET, UNSET, UNSET]),
        ([None, yes, no], [UNSET, None, UNSET, NOT_TRUE]),
        ([no, yes, yes], [None, None, NOT_TRUE, None]),
    ] {
        for (section, message) in settings.iter().zip(messages) {
            let decision = evaluate(section.clone(), &creating(deployment(values)));
            assert_eq!(decision.message(), message, "{values:?} under {section}");
        }
    }
}

#[test]
fn a_pod_without_containers_has_not_set_it_on_every_container() {
    let decision = evaluate(json!({"acceptContainerLevel": true}), &creating(json!({})));
    assert_eq!(decision.message(), UNSET);
}

#[test]
fn the_denial_has_no_reason_and_a_warning_with_the_fix() {
    let expected = json!({
        "uid": "705ab4f5",
        "allowed": false,
        "status": {"status": "Failure", "code": 403, "message": UNSET},
        "warnings": [format!("{POD_FIELD}: set it to true, or to false if the pod must run as root")],
    });
    assert_eq!(
        response(&evaluate(json!({}), &creating(deployment([None; 3])))),
        expected
    );
}

#[test]
fn rejects_a_mistyped_field_by_its_path() {
    let mistyped = [(
        "/spec/template/spec/securityContext/runAsNonRoot",
        json!("true"),
    )];
    let decision = evaluate(json!({}), &creating(with(json!({}), &mistyped)));
    let expected = format!("cannot read {POD_FIELD}: expected true or false, found \"true\"");
    assert_eq!(
        (decision.code(), decision.message()),
        (Some(400), Some(&*expected))
    );
}

#[test]
fn an_existing_violator_passes_until_its_pod_spec_changes() {
    let old = deployment([None; 3]);
    for (change, message) in [
        (("/metadata/labels/team", json!("a")), None),
        (("/spec/replicas", json!(5)), None),
        (
            (
                "/spec/template/metadata/annotations/restartedAt",
                json!("now"),
            ),
            None,
        ),
        (
            ("/spec/template/spec/containers/0/image", json!("app:2")),
            UNSET,
        ),
    ] {
        let new = with(old.clone(), &[change]);
        let decision = evaluate(
            json!({}),
            &update(&DeploymentValidate::SPEC, old.clone(), new),
        );
        assert_eq!(decision.message(), message);
        assert!(decision.warnings[0].contains(POD_FIELD));
    }
}

#[test]
fn someone_who_set_it_on_each_container_is_told_of_the_pod() {
    for (values, is_told) in [([None, Some(true), Some(true)], true), ([None; 3], false)] {
        let decision = evaluate(json!({}), &creating(deployment(values)));
        assert_eq!(
            decision.warnings[0].contains("acceptContainerLevel"),
            is_told
        );
    }
}
