//! Which requests an exemption matches.

use admission::testing::{NOW, decide, response, with};
use serde_json::{Value, json};

use crate::widget::{IMMUTABILITY, NOTHING, creating, widget};

fn exempts(exemption: &Value, changes: &[(&str, Value)]) -> bool {
    let exemption = with(exemption.clone(), &[("/reason", json!("because"))]);
    let reviewer = widget::<NOTHING>(json!({"exemptions": [exemption]}));
    let decision = decide(&reviewer, &with(creating(json!({"bad": ["x"]})), changes));
    assert_eq!(decision.is_allowed(), decision.exemption.is_some());
    decision.is_allowed()
}

#[test]
fn needs_the_namespace_the_name_and_any_one_subject() {
    for (exemption, expected) in [
        (json!({"namespaces": ["default"]}), true),
        (json!({"namespaces": ["other", "def*"]}), true),
        (json!({"namespaces": ["defaul?"]}), true),
        (json!({"namespaces": ["defaul"]}), false),
        (json!({"namespaces": ["Default"]}), false),
        (json!({"namespaces": ["default"], "names": ["ex*"]}), true),
        (
            json!({"namespaces": ["default"], "names": ["other"]}),
            false,
        ),
        (
            json!({"namespaces": ["other"], "names": ["example"]}),
            false,
        ),
        (json!({"users": ["alice"]}), true),
        (json!({"users": ["bob"]}), false),
        (json!({"groups": ["developers"]}), true),
        (json!({"users": ["bob"], "groups": ["developers"]}), true),
        (json!({"users": ["alice"], "namespaces": ["other"]}), false),
        (json!({"serviceAccounts": ["*/*"]}), false),
    ] {
        assert_eq!(exempts(&exemption, &[]), expected, "{exemption}");
    }
}

#[test]
fn knows_a_service_account_by_its_user_name() {
    let exemption = json!({"serviceAccounts": ["argocd/*"]});
    for (user, expected) in [
        ("system:serviceaccount:argocd:controller", true),
        ("system:serviceaccount:argocd-two:controller", false),
        ("argocd/controller", false),
    ] {
        assert_eq!(
            exempts(&exemption, &[("/request/userInfo/username", json!(user))]),
            expected
        );
    }
}

#[test]
fn the_object_cannot_claim_an_exempt_namespace() {
    let metadata = json!({"namespace": "argocd", "labels": {"exempt": "true"}});
    assert!(!exempts(
        &json!({"namespaces": ["argocd"]}),
        &[("/request/object/metadata", metadata)]
    ));
}

#[test]
fn lapses_at_its_expiry() {
    for (expires, expected) in [
        ("2030-01-02T03:04:05.679Z", true),
        (NOW, false),
        ("2030-01-02T04:00:00+01:00", false),
        ("2030-01-03", true),
        ("2030-01-02", false),
    ] {
        assert_eq!(
            exempts(&json!({"users": ["alice"], "expires": expires}), &[]),
            expected,
            "{expires}"
        );
    }
}

#[test]
fn is_recorded_in_the_audit_log() {
    let reviewer = widget::<NOTHING>(json!({"exemptions": [{"reason": "legacy", "users": ["*"]}]}));
    let response = response(&decide(&reviewer, &creating(json!({"bad": ["x"]}))));
    assert_eq!(response["auditAnnotations"], json!({"exemption": "legacy"}));
}

#[test]
fn only_whole_and_lasting_namespaces_can_go_into_a_registration() {
    let settings = json!({"exemptions": [
        {"reason": "general", "namespaces": ["b", "a-*"]},
        {"reason": "named", "namespaces": ["c", "b"], "webhooks": ["widget"]},
        {"reason": "lapses", "namespaces": ["d"], "expires": "2031-01-01"},
        {"reason": "one name", "namespaces": ["e"], "names": ["x"]},
        {"reason": "one user", "namespaces": ["f"], "users": ["x"]},
    ]});
    assert_eq!(
        widget::<NOTHING>(settings.clone()).exempt_namespaces(),
        ["a-*", "b", "c"]
    );
    assert_eq!(
        widget::<IMMUTABILITY>(settings).exempt_namespaces(),
        ["b", "c"]
    );
}

/// Whether it is allowed, the number of warnings, and whether an exemption is on record.
fn outcome<const GUARD: usize>(exemption: Value, spec: Value) -> (bool, usize, bool) {
    let exemption = with(
        exemption,
        &[
            ("/reason", json!("because")),
            ("/namespaces", json!(["default"])),
        ],
    );
    let reviewer = widget::<GUARD>(json!({"exemptions": [exemption]}));
    assert!(
        reviewer.exempt_namespaces().is_empty(),
        "it must still be called"
    );
    let decision = decide(&reviewer, &creating(spec));
    (
        decision.is_allowed(),
        decision.warnings.len(),
        decision.exemption.is_some(),
    )
}

#[test]
fn rules_lift_only_those_and_warn_only_softens() {
    let (bad, frozen) = (json!({"bad": ["x"]}), json!({"frozen": true}));
    for (exemption, spec, expected) in [
        (json!({"rules": ["b*"]}), &bad, (true, 0, true)),
        (json!({"rules": ["b*"]}), &frozen, (false, 0, false)),
        (json!({"rules": ["b*"]}), &json!({}), (true, 0, false)),
        (
            json!({"rules": ["b*"], "kinds": ["Widget"]}),
            &bad,
            (true, 0, true),
        ),
        (
            json!({"rules": ["b*"], "kinds": ["Gadget"]}),
            &bad,
            (false, 0, false),
        ),
        (json!({"mode": "warn"}), &bad, (true, 1, true)),
        (json!({"mode": "warn"}), &json!({}), (true, 0, false)),
        (
            json!({"mode": "warn", "rules": ["frozen"]}),
            &bad,
            (false, 0, false),
        ),
    ] {
        assert_eq!(
            outcome::<NOTHING>(exemption.clone(), spec.clone()),
            expected,
            "{exemption} {spec}"
        );
    }
}

#[test]
fn a_guarded_rule_is_lifted_only_with_its_webhook() {
    let lifts = |exemption| outcome::<IMMUTABILITY>(exemption, json!({"frozen": true})).0;
    assert!(!lifts(json!({"rules": ["frozen"]})));
    assert!(!lifts(json!({"rules": ["bad"], "webhooks": ["widget"]})));
    assert!(lifts(json!({"rules": ["frozen"], "webhooks": ["widget"]})));
}

#[test]
fn lifting_a_rule_keeps_the_patch() {
    let exemption = json!({"reason": "because", "namespaces": ["default"], "rules": ["bad"]});
    let reviewer = widget::<NOTHING>(json!({"exemptions": [exemption]}));
    assert!(
        !decide(&reviewer, &creating(json!({"bad": ["x"], "patch": true})))
            .patch
            .is_empty()
    );
}

#[test]
fn only_an_object_outside_every_namespace_is_exempt_by_its_name_alone() {
    use admission::{Reviewer, WebhookSpec};

    struct AnyKind;
    const ANY: WebhookSpec = WebhookSpec {
        group: "*",
        version: "*",
        kind: "*",
        resource: "*",
        ..crate::widget::WIDGET
    };
    impl admission::DynWebhook for AnyKind {
        fn description(&self) -> admission::Description {
            ANY.into()
        }

        fn evaluate<'a>(
            &'a self,
            _: &'a admission::Request<'a>,
            _: &'a admission::Context,
            _: admission::ModeOf<'a>,
        ) -> std::pin::Pin<Box<dyn Future<Output = admission::Evaluation> + Send + 'a>> {
            Box::pin(async { admission::Violation::denied("never", "spec", "no").into() })
        }
    }
    let exemption = json!({"reason": "because", "names": ["example"], "webhooks": ["widget"]});
    let settings =
        admission::Settings::from_value(json!({"exemptions": [exemption]}), &["widget"]).unwrap();
    let reviewer = Reviewer::dynamic(ANY, &settings, |_: Value| Ok(AnyKind)).unwrap();
    for (namespace, resource, is_exempt) in [
        ("", "nodes", true),
        ("example", "namespaces", true),
        ("shop", "pods", false),
    ] {
        let changes = [
            ("/request/namespace", json!(namespace)),
            (
                "/request/resource",
                json!({"group": "", "version": "v1", "resource": resource}),
            ),
        ];
        assert_eq!(
            decide(&reviewer, &with(creating(json!({})), &changes)).is_allowed(),
            is_exempt,
            "{resource}"
        );
    }
}

#[test]
fn a_namespace_selector_does_not_apply_while_the_labels_are_unknown() {
    let absent = json!({"matchExpressions": [{"key": "checked", "operator": "DoesNotExist"}]});
    assert!(!exempts(&json!({"namespaceSelector": absent}), &[]));
}

#[test]
fn a_built_in_webhook_is_not_called_for_a_namespace_that_is_exempt_by_one_label() {
    let requirements = |labels: Value| {
        let exemption = json!({"reason": "r", "namespaceSelector": {"matchLabels": labels}});
        let reviewer = widget::<NOTHING>(json!({"exemptions": [exemption]}));
        json!(reviewer.description().entries[0].namespace_requirements)
    };
    assert_eq!(
        requirements(json!({"a": "b"})),
        json!([{"key": "a", "operator": "NotIn", "values": ["b"]}])
    );
    assert_eq!(requirements(json!({"a": "b", "c": "d"})), json!([]));
}
