//! CPU, memory and storage.

use admission::testing::{create, with};
use serde_json::{Value, json};

use crate::{CONTAINERS, CPU, MEMORY, NEOSET, STORAGE, check, container, evaluate, neoset};

const INIT: &str = "/spec/template/spec/initContainers";
const OVER_CPU: &str = "exceeds the per-Pod limit of 8 cores";
const OVER_MEMORY: &str = "exceeds the per-Pod limit of 16Gi";

#[test]
fn each_request_is_above_zero_and_at_most_its_cap() {
    let claim = "spec.volumeClaimTemplates[0].storage";
    for (pointer, field, at_cap, required, over) in [
        (CPU, "containers[0].cpu", "8000m", "a CPU request", OVER_CPU),
        (
            MEMORY,
            "containers[0].memory",
            "17179869184",
            "a memory request",
            OVER_MEMORY,
        ),
        (
            STORAGE,
            claim,
            "0.48828125Ti",
            "a storage size",
            "exceeds the per-PVC limit of 500Gi",
        ),
    ] {
        for accepted in [json!("1n"), json!(0.5), json!(at_cap)] {
            check(&[(pointer, accepted)], &[]);
        }
        for missing in [json!(null), json!(0), json!("0Gi"), json!("-0")] {
            check(
                &[(pointer, missing)],
                &[&format!("{field}: Required value: {required} is required")],
            );
        }
        for huge in ["10E", "1e30", "10e4294967295"] {
            check(
                &[(pointer, json!(huge))],
                &[&format!("{field}: Invalid value: \"{huge}\": {over}")],
            );
        }
        check(
            &[(pointer, json!(-1))],
            &[&format!(
                "{field}: Invalid value: \"-1\": must not be negative"
            )],
        );
        let unreadable = "expected a quantity such as 500m, 2 or 1Gi, found \"1GB\"";
        check(
            &[(pointer, json!("1GB"))],
            &[&format!("cannot read {field}: {unreadable}")],
        );
    }
}

#[test]
fn the_least_step_over_a_cap_is_denied_and_shown_in_canonical_form() {
    for (pointer, value, shown) in [
        (CPU, json!("8.0000000001"), "8000000001n"),
        (CPU, json!(8.5), "8500m"),
        (MEMORY, json!(17_179_869_185_u64), "17179869185"),
        (STORAGE, json!("536870912000.1"), "536870912000100m"),
    ] {
        let decision = crate::creating(&[(pointer, value)]);
        assert!(
            decision
                .message()
                .unwrap()
                .contains(&format!("Invalid value: \"{shown}\": exceeds"))
        );
    }
}

#[test]
fn containers_are_reported_in_turn_each_in_the_order_of_the_rules() {
    check(
        &[(
            CONTAINERS,
            json!([container("9", "0"), container("-1", "17Gi")]),
        )],
        &[
            "containers[0].memory: Required value: a memory request is required",
            &format!("containers[0].cpu: Invalid value: \"9\": {OVER_CPU}"),
            &format!("containers[1].memory: Invalid value: \"17Gi\": {OVER_MEMORY}"),
            "containers[1].cpu: Invalid value: \"-1\": must not be negative",
        ],
    );
}

#[test]
fn the_pods_effective_request_is_the_schedulers() {
    let init = |cpu| container(cpu, "1Mi");
    let sidecar = |cpu| with(init(cpu), &[("/restartPolicy", json!("Always"))]);
    let limited = |cpu| json!({"resources": {"limits": {"cpu": cpu}}});
    let own = |cpu: &str| ("/spec/template/spec/resources/requests/cpu", json!(cpu));
    // The one container asks for 1 CPU.
    for (change, total) in [
        ((CONTAINERS, json!([init("4"), init("4")])), None),
        (
            (CONTAINERS, json!([init("4"), init("4001m")])),
            Some("8001m"),
        ),
        ((INIT, json!([init("8"), init("8")])), None),
        ((INIT, json!([init("9")])), Some("9")),
        ((INIT, json!([sidecar("7")])), None),
        ((INIT, json!([sidecar("4"), sidecar("4")])), Some("9")),
        ((INIT, json!([init("7"), sidecar("3")])), None),
        ((INIT, json!([sidecar("3"), init("7")])), Some("10")),
        ((INIT, json!([sidecar("-5"), init("9")])), Some("9")),
        ((INIT, json!([limited("9")])), Some("9")),
        (
            (
                INIT,
                json!([with(
                    limited("9"),
                    &[("/resources/requests/cpu", json!("0"))]
                )]),
            ),
            None,
        ),
        (
            (INIT, json!([sidecar("1e30"), sidecar("1e30")])),
            Some("1e30"),
        ),
        (own("8"), None),
        (own("12"), Some("12")),
    ] {
        let denial = total
            .map(|total| format!("spec.template.spec: Invalid value: \"{total}\": {OVER_CPU}"));
        check(&[change], denial.as_deref().as_slice());
    }
}

#[test]
fn the_pods_total_is_one_cause_per_resource_unless_a_container_said_so() {
    let cpu = format!("spec.template.spec: Invalid value: \"10\": {OVER_CPU}");
    let memory = format!("spec.template.spec: Invalid value: \"18Gi\": {OVER_MEMORY}");
    check(
        &[(
            CONTAINERS,
            json!([container("5", "9Gi"), container("5", "9Gi")]),
        )],
        &[&cpu, &memory],
    );
    check(
        &[(
            CONTAINERS,
            json!([container("9", "9Gi"), container("1", "9Gi")]),
        )],
        &[
            &format!("containers[0].cpu: Invalid value: \"9\": {OVER_CPU}"),
            &memory,
        ],
    );
}

#[test]
fn a_limit_is_read_only_in_place_of_a_request() {
    check(
        &[(
            "/spec/template/spec/containers/0/resources/limits",
            json!("mistyped"),
        )],
        &[],
    );
}

#[test]
fn counting_stops_once_the_reply_is_full() {
    let review = create(
        &NEOSET,
        neoset(&[(CONTAINERS, Value::from(vec![json!({}); 50_000]))]),
    );
    let decision = evaluate(&json!({}), &review);
    assert_eq!(decision.violations().count() + decision.omitted, 2_005);
    assert!(decision.to_review("uid").len() < 100_000);
}

#[test]
fn a_list_that_was_not_read_to_its_end_does_not_pass() {
    let exempt = json!({"exemptions": [
        {"reason": "r", "users": ["*"], "rules": ["*-required", "readiness-probe"]},
    ]});
    let verdict = |count| {
        let containers = Value::from(vec![json!({}); count]);
        let decision = evaluate(
            &exempt,
            &create(&NEOSET, neoset(&[(CONTAINERS, containers)])),
        );
        decision.message().map(str::to_owned)
    };
    assert_eq!(verdict(500), None);
    assert!(
        verdict(502)
            .unwrap()
            .contains("the rest of it was not checked")
    );
    assert!(
        verdict(131_073)
            .unwrap()
            .contains("expected at most 131072 items")
    );
}
