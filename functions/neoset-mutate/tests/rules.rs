//! NeoSet's defaults.
#![allow(
    clippy::unwrap_used,
    reason = "a failed unwrap fails the test, as it should"
)]

use admission::Webhook;
use admission::testing::{create, decide, reviewer, with};
use neoset_mutate::NeoSetMutate;
use serde_json::{Value, json};

fn defaults() -> [(&'static str, Value); 7] {
    [
        ("/spec/replicas", json!(1)),
        ("/spec/updateStrategy/type", json!("InPlace")),
        ("/spec/updateStrategy/maxUnavailable", json!(1)),
        ("/spec/updateStrategy/partition", json!(0)),
        (
            "/spec/updateStrategy/inPlaceUpdateStrategy/readiness",
            json!("Probe"),
        ),
        (
            "/spec/updateStrategy/inPlaceUpdateStrategy/readinessTimeoutSeconds",
            json!(300),
        ),
        ("/spec/revisionHistoryLimit", json!(10)),
    ]
}

fn complete() -> Value {
    with(json!({}), &defaults())
}

fn mutate(object: Value) -> Value {
    let reviewer = reviewer(json!({}), NeoSetMutate::new).unwrap();
    let decision = decide(&reviewer, &create(&NeoSetMutate::SPEC, object.clone()));
    assert!(decision.is_allowed());
    let changes: Vec<_> = decision
        .patch
        .iter()
        .map(|each| (&*each.path, each.value.clone()))
        .collect();
    with(object, &changes)
}

#[test]
fn fills_everything_below_a_missing_or_null_parent() {
    for object in [
        json!({}),
        json!({"spec": null}),
        json!({"spec": {"updateStrategy": null}}),
    ] {
        assert_eq!(mutate(object), complete());
    }
}

#[test]
fn fills_null_and_for_the_two_strings_the_empty_string() {
    for (pointer, default) in defaults() {
        assert_eq!(
            mutate(with(complete(), &[(pointer, json!(null))])),
            complete()
        );
        let blank = with(complete(), &[(pointer, json!(""))]);
        let expected = if default.is_string() {
            complete()
        } else {
            blank.clone()
        };
        assert_eq!(mutate(blank), expected, "{pointer}");
    }
}

#[test]
fn leaves_zeros_other_values_and_mistyped_fields_alone() {
    let parents = [
        "/spec",
        "/spec/updateStrategy",
        "/spec/updateStrategy/inPlaceUpdateStrategy",
    ];
    for pointer in defaults()
        .map(|(pointer, _)| pointer)
        .into_iter()
        .chain(parents)
    {
        for value in [json!(0), json!("Other"), json!([]), json!(false)] {
            let object = with(complete(), &[(pointer, value)]);
            assert_eq!(mutate(object.clone()), object);
        }
    }
}

#[test]
fn a_general_mode_does_not_switch_the_defaults_off() {
    let review = create(&NeoSetMutate::SPEC, json!({}));
    for (settings, is_patched) in [
        (json!({"mode": "audit"}), true),
        (json!({"neoset-mutate": {"mode": "audit"}}), false),
    ] {
        let decision = decide(&reviewer(settings, NeoSetMutate::new).unwrap(), &review);
        assert_eq!(!decision.patch.is_empty(), is_patched);
    }
}
