//! Modes, and what a general one must leave in force.

use admission::testing::{decide, response};
use admission::{FailurePolicy, Reviewer, Verdict};
use serde_json::{Value, json};

use crate::widget::{EVERYTHING, IMMUTABILITY, NOTHING, creating, widget};

fn answer(mode: &str, spec: Value) -> Value {
    response(&decide(
        &widget::<NOTHING>(json!({"mode": mode})),
        &creating(spec),
    ))
}

#[test]
fn warn_allows_with_each_violation_as_a_warning() {
    let expected = json!({
        "uid": "705ab4f5",
        "allowed": true,
        "warnings": [
            r#"would be denied: spec.bad[0]: Invalid value: "x": is bad"#,
            r#"would be denied: spec.bad[1]: Invalid value: "y": is bad"#,
        ],
        "auditAnnotations": {
            "mode": "warn",
            "would-be": "deny",
            "rules": "bad",
            "message": r#"Widget.example.com "example" is invalid: [spec.bad[0]: Invalid value: "x": is bad, spec.bad[1]: Invalid value: "y": is bad]"#,
        },
    });
    assert_eq!(answer("warn", json!({"bad": ["x", "y"]})), expected);
}

#[test]
fn audit_allows_silently_and_records_the_verdict() {
    let response = answer("audit", json!({"bad": ["x"], "advice": "careful"}));
    assert_eq!(response["allowed"], true);
    assert_eq!(response.get("warnings"), None);
    assert_eq!(response["auditAnnotations"]["would-be"], "deny");
}

#[test]
fn a_relaxed_mutator_reports_its_patch_and_does_not_apply_it() {
    let warned = json!([r#"would set /metadata/labels/a~1b~0c to "set""#]);
    for (mode, warnings) in [("warn", warned), ("audit", json!(null))] {
        let response = answer(mode, json!({"patch": true}));
        assert_eq!(
            (response.get("patch"), response.get("patchType")),
            (None, None)
        );
        assert_eq!(response["warnings"], warnings);
        assert_eq!(response["auditAnnotations"]["would-be"], "patch");
        assert!(
            response["auditAnnotations"]["patch"]
                .as_str()
                .unwrap()
                .contains("a~1b~0c")
        );
    }
}

#[test]
fn only_a_setting_that_names_the_webhook_relaxes_what_is_guarded() {
    use Verdict::{Allow, Deny, Patch};
    let verdicts = |reviewer: Reviewer| {
        [
            json!({"bad": ["x"]}),
            json!({"frozen": true}),
            json!({"patch": true}),
        ]
        .map(|spec| decide(&reviewer, &creating(spec)).verdict())
    };
    let for_alice = json!({"reason": "r", "users": ["alice"]});
    let named = json!({"reason": "r", "users": ["alice"], "webhooks": ["widget"]});

    for general in [
        json!({"mode": "warn"}),
        json!({"mode": "audit"}),
        json!({"exemptions": [for_alice]}),
    ] {
        assert_eq!(verdicts(widget::<NOTHING>(general.clone())), [Allow; 3]);
        assert_eq!(
            verdicts(widget::<IMMUTABILITY>(general.clone())),
            [Allow, Deny, Allow]
        );
        assert_eq!(verdicts(widget::<EVERYTHING>(general)), [Deny, Deny, Patch]);
    }
    for naming in [
        json!({"widget": {"mode": "warn"}}),
        json!({"exemptions": [for_alice, named]}),
    ] {
        assert_eq!(verdicts(widget::<IMMUTABILITY>(naming.clone())), [Allow; 3]);
        assert_eq!(verdicts(widget::<EVERYTHING>(naming)), [Allow; 3]);
    }
    let stricter = json!({"mode": "audit", "widget": {"mode": "deny"}});
    assert_eq!(verdicts(widget::<NOTHING>(stricter)), [Deny, Deny, Patch]);
}

#[test]
fn a_panic_becomes_an_answer_that_follows_the_mode() {
    for (mode, code) in [("deny", Some(500)), ("warn", None), ("audit", None)] {
        let reviewer = widget::<NOTHING>(json!({"mode": mode}));
        let decision = decide(&reviewer, &creating(json!({"panic": true})));
        assert_eq!(decision.code(), code);
        assert_eq!(decision.rules(), ["internal-error"]);
        assert!(decide(&reviewer, &creating(json!({}))).results.is_empty());
    }
}

#[test]
fn fails_open_only_with_nothing_left_to_enforce() {
    use FailurePolicy::{Fail, Ignore};
    let everywhere = json!({"reason": "r", "namespaces": ["*"]});
    let for_now = json!({"reason": "r", "namespaces": ["*"], "expires": "2031-01-01"});
    for (settings, expected) in [
        (json!({}), [Fail, Fail, Fail]),
        (json!({"mode": "warn"}), [Ignore, Fail, Fail]),
        (json!({"exemptions": [everywhere]}), [Ignore, Fail, Fail]),
        (json!({"exemptions": [for_now]}), [Fail, Fail, Fail]),
        (json!({"widget": {"mode": "audit"}}), [Ignore; 3]),
        (
            json!({"widget": {"mode": "audit", "failurePolicy": "Fail"}}),
            [Fail; 3],
        ),
        (json!({"widget": {"failurePolicy": "Ignore"}}), [Ignore; 3]),
    ] {
        let reviewers = [
            widget::<NOTHING>,
            widget::<IMMUTABILITY>,
            widget::<EVERYTHING>,
        ];
        let policies = reviewers.map(|build| build(settings.clone()).failure_policy());
        assert_eq!(policies, expected, "{settings}");
    }
}
