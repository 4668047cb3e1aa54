//! Immutability, scaling down, and objects that were there first.

use admission::Decision;
use admission::testing::{response, update, with};
use serde_json::{Value, json};

use crate::{CPU, Changes, NEOSET, PROBE, REPLICAS, STORAGE, denials, evaluate, neoset};

const SELECTOR: &str = "/spec/selector";
const CLAIMS: &str = "/spec/volumeClaimTemplates";
const UPDATED: &str = "/status/updatedReplicas";

fn updating(settings: &Value, old: Changes<'_>, new: Changes<'_>) -> Decision {
    evaluate(settings, &update(&NEOSET, neoset(old), neoset(new)))
}

fn by_default(old: Changes<'_>, new: Changes<'_>) -> Decision {
    updating(&json!({}), old, new)
}

/// The vectors are the output of apimachinery v0.34.7's `equality.Semantic.DeepEqual`, but for the
/// three that spell out a claim's defaults. The API server fills those in before it compares.
#[test]
fn unchanged_is_kubernetes_semantic_equality() {
    for line in include_str!("deepequal.tsv").lines().skip(1) {
        let row: Vec<_> = line.split('\t').collect();
        let (pointer, message) = match row[0] {
            "sel" => (SELECTOR, "selector is immutable"),
            _ => (CLAIMS, "volumeClaimTemplates is immutable"),
        };
        let [a, b] = [row[1], row[2]].map(|json| [(pointer, serde_json::from_str(json).unwrap())]);
        let expected = (row[3] == "False").then_some(message);
        assert_eq!(by_default(&a, &b).message(), expected, "{line}");
        assert_eq!(by_default(&b, &a).message(), expected, "{line}");
    }
}

#[test]
fn the_first_update_rule_that_fails_is_the_whole_answer() {
    let all = [
        (SELECTOR, json!({})),
        (STORAGE, json!("2Gi")),
        (REPLICAS, json!(1)),
        (CPU, json!(9)),
    ];
    for (skipped, message) in [
        "selector is immutable",
        "volumeClaimTemplates is immutable",
        "cannot scale down below the 3 updated replicas",
    ]
    .into_iter()
    .enumerate()
    {
        let status = &response(&by_default(&[(UPDATED, json!(3))], &all[skipped..]))["status"];
        assert_eq!(
            status,
            &json!({"status": "Failure", "code": 403, "reason": "Forbidden", "message": message})
        );
    }
}

#[test]
fn what_cannot_be_read_in_the_stored_object_may_be_repaired() {
    for broken in [
        (SELECTOR, json!("app=db")),
        (STORAGE, json!("1GB")),
        (CLAIMS, json!({})),
        (REPLICAS, json!("many")),
        (UPDATED, json!("some")),
        ("/spec", json!(7)),
    ] {
        assert_eq!(
            by_default(std::slice::from_ref(&broken), &[]).message(),
            None,
            "{broken:?}"
        );
    }
    let breaking = by_default(&[], &[(SELECTOR, json!("app=db"))]);
    assert_eq!(
        breaking.message(),
        Some("cannot read spec.selector: expected an object, found \"app=db\"")
    );
}

#[test]
fn scaling_down_follows_its_setting() {
    // From five replicas. Whether `always`, `duringRollout` and `off` allow it:
    for (updated, replicas, expected) in [
        (3, 3, [true, true, true]),
        (3, 2, [false, false, true]),
        (5, 4, [false, true, true]),
        (0, 0, [true, true, true]),
        (9, 5, [true, true, true]),
        (9, 6, [true, true, true]),
    ] {
        let allowed = ["always", "duringRollout", "off"].map(|setting| {
            let settings = json!({"neoset-validate": {"scaleDown": setting}});
            let old = [(REPLICAS, json!(5)), (UPDATED, json!(updated))];
            updating(&settings, &old, &[(REPLICAS, json!(replicas))]).is_allowed()
        });
        assert_eq!(allowed, expected, "to {replicas}, with {updated} updated");
    }
}

#[test]
fn the_scale_down_denial_names_its_setting_and_skips_a_negative_count() {
    let rolled_out = [(UPDATED, json!(3))];
    let warnings = by_default(&rolled_out, &[(REPLICAS, json!(null))]).warnings;
    assert!(warnings[0].contains("neoset-validate.scaleDown") && !warnings[0].ends_with('…'));
    let negative = by_default(&rolled_out, &[(REPLICAS, json!(-1))]);
    assert_eq!(
        denials(&negative),
        ["spec.replicas: Invalid value: -1: must not be negative"]
    );
}

#[test]
fn a_general_mode_leaves_immutability_in_force() {
    for (settings, message) in [
        (json!({"mode": "warn"}), Some("selector is immutable")),
        (
            json!({"exemptions": [{"reason": "r", "namespaces": ["default"]}]}),
            Some("selector is immutable"),
        ),
        (json!({"neoset-validate": {"mode": "warn"}}), None),
    ] {
        assert_eq!(
            updating(&settings, &[], &[(SELECTOR, json!({}))]).message(),
            message
        );
    }
}

#[test]
fn existing_violations_pass_while_they_stay_the_same_or_ease() {
    let ready = (
        "/spec/updateStrategy/inPlaceUpdateStrategy/readiness",
        json!("Ready"),
    );
    let image = ("/spec/template/spec/containers/0/image", json!("db:2"));
    let restart = (
        "/spec/template/metadata/annotations/restartedAt",
        json!("now"),
    );
    let replicas = |count: i32| (REPLICAS, json!(count));
    for (old, new, is_allowed) in [
        (
            vec![replicas(200)],
            vec![replicas(200), image.clone()],
            true,
        ),
        (vec![replicas(200)], vec![replicas(199)], true),
        (vec![replicas(200)], vec![replicas(201)], false),
        (
            vec![(CPU, json!("9"))],
            vec![(CPU, json!("9000m")), restart],
            true,
        ),
        (
            vec![(CPU, json!("9"))],
            vec![(CPU, json!("9")), image],
            false,
        ),
        (vec![(CPU, json!("10"))], vec![(CPU, json!("9"))], false),
        (
            vec![(STORAGE, json!("1Ti"))],
            vec![(STORAGE, json!("1099511627776"))],
            true,
        ),
        (
            vec![(STORAGE, json!("1GB"))],
            vec![(STORAGE, json!("1GB")), replicas(4)],
            true,
        ),
        (
            vec![(PROBE, json!(null)), ready],
            vec![(PROBE, json!(null))],
            false,
        ),
    ] {
        let decision = by_default(&old, &new);
        assert_eq!(decision.is_allowed(), is_allowed, "{old:?} to {new:?}");
        assert_eq!(decision.warnings.len(), usize::from(is_allowed));
        assert!(!updating(&json!({"existingViolations": "deny"}), &old, &new).is_allowed());
    }
}

#[test]
fn a_scale_request_meets_only_the_replica_rule() {
    let scale = [
        (
            "/request/kind",
            json!({"group": "autoscaling", "version": "v1", "kind": "Scale"}),
        ),
        ("/request/subResource", json!("scale")),
    ];
    let invalid = |cause| {
        Some(format!(
            "NeoSet.apps.neo.io \"example\" is invalid: spec.replicas: {cause}"
        ))
    };
    for (from, spec, expected) in [
        (3, json!({}), None),
        (3, json!({"replicas": 100}), None),
        (200, json!({"replicas": 150}), None),
        (
            3,
            json!({"replicas": 101}),
            invalid("Invalid value: 101: exceeds the limit of 100"),
        ),
        (
            3,
            json!({"replicas": -1}),
            invalid("Invalid value: -1: must not be negative"),
        ),
    ] {
        let old = json!({"spec": {"replicas": from}, "status": {"updatedReplicas": from}});
        let review = with(update(&NEOSET, old, json!({"spec": spec})), &scale);
        assert_eq!(evaluate(&json!({}), &review).message(), expected.as_deref());
    }
}

#[test]
fn a_claim_that_differs_from_a_default_is_a_change() {
    let plain =
        json!({"metadata": {"name": "d"}, "spec": {"resources": {"requests": {"storage": "1Gi"}}}});
    let mut block = plain.clone();
    block["spec"]["volumeMode"] = "Block".into();
    let mut bound = plain.clone();
    bound["status"] = json!({"phase": "Bound"});
    for changed in [block, bound] {
        let decision = by_default(&[(CLAIMS, json!([plain]))], &[(CLAIMS, json!([changed]))]);
        assert_eq!(
            decision.message(),
            Some("volumeClaimTemplates is immutable")
        );
    }
}
