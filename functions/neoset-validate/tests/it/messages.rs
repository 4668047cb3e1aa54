//! The denial's form, its language, and the caps that it shows.

use admission::testing::{create, response, reviewer, update};
use neoset_validate::NeoSetValidate;
use serde_json::json;

use crate::{
    CONTAINERS, CPU, MAX_UNAVAILABLE, MEMORY, NEOSET, PARTITION, PROBE, REPLICAS, STORAGE,
    container, creating, denials, evaluate, neoset,
};

#[test]
fn the_denial_is_the_status_that_kubernetes_gives_an_invalid_object() {
    let cpu = "spec.template.spec.containers[0].resources.requests.cpu";
    let over = "Invalid value: 200: exceeds the limit of 100";
    let required = "Required value: a CPU request is required";
    let expected = json!({
        "status": "Failure",
        "code": 422,
        "reason": "Invalid",
        "message": format!("NeoSet.apps.neo.io \"example\" is invalid: [spec.replicas: {over}, {cpu}: {required}]"),
        "details": {"name": "example", "group": "apps.neo.io", "kind": "NeoSet", "causes": [
            {"reason": "FieldValueInvalid", "field": "spec.replicas", "message": over},
            {"reason": "FieldValueRequired", "field": cpu, "message": required},
        ]},
    });
    let decision = creating(&[(REPLICAS, json!(200)), (CPU, json!(null))]);
    assert_eq!(response(&decision)["status"], expected);
}

#[test]
fn an_unreadable_field_is_the_whole_answer() {
    let decision = creating(&[(REPLICAS, json!(200)), (CONTAINERS, json!({}))]);
    let message = "cannot read spec.template.spec.containers: expected a list, found an object";
    assert_eq!(
        (decision.code(), decision.message()),
        (Some(400), Some(message))
    );
}

#[test]
fn every_message_has_its_chinese_text_and_its_place_in_the_order() {
    let chinese = json!({"language": "zh"});
    let claim = |size| json!({"spec": {"resources": {"requests": {"storage": size}}}});
    let object = neoset(&[
        (REPLICAS, json!(101)),
        (PARTITION, json!(102)),
        (MAX_UNAVAILABLE, json!("x")),
        (
            CONTAINERS,
            json!([container("0", "0"), container("9", "17Gi")]),
        ),
        (
            "/spec/volumeClaimTemplates",
            json!([claim("0"), claim("501Gi"), claim("-1")]),
        ),
        (PROBE, json!(null)),
    ]);
    let expected = [
        "spec.replicas: Invalid value: 101: 超过上限 100",
        "partition: Invalid value: 102: 不能大于 replicas",
        "maxUnavailable: Invalid value: \"x\": 格式错误",
        "containers[0].cpu: Required value: CPU request 必填",
        "containers[0].memory: Required value: Memory request 必填",
        "containers[1].cpu: Invalid value: \"9\": 超过单 Pod 上限 8 核",
        "containers[1].memory: Invalid value: \"17Gi\": 超过单 Pod 上限 16Gi",
        "spec.volumeClaimTemplates[0].storage: Required value: 存储大小必填",
        "spec.volumeClaimTemplates[1].storage: Invalid value: \"501Gi\": 超过单 PVC 上限 500Gi",
        "spec.volumeClaimTemplates[2].storage: Invalid value: \"-1\": 不能为负数",
        "containers[0].readinessProbe: Required value: InPlace + Probe 模式必须配置 readinessProbe",
    ];
    assert_eq!(
        denials(&evaluate(&chinese, &create(&NEOSET, object))),
        expected
    );

    for (change, message) in [
        (("/spec/selector", json!({})), "selector 不允许修改"),
        ((STORAGE, json!("2Gi")), "volumeClaimTemplates 不允许修改"),
        ((REPLICAS, json!(1)), "缩容不能低于已更新副本数 2"),
    ] {
        let old = neoset(&[("/status/updatedReplicas", json!(2))]);
        assert_eq!(
            evaluate(&chinese, &update(&NEOSET, old, neoset(&[change]))).message(),
            Some(message)
        );
    }
}

#[test]
fn messages_show_the_caps_as_configured() {
    let settings = json!({"neoset-validate": {
        "maxReplicas": 2, "maxCpu": 0.5, "maxMemory": "1024Mi", "maxStorage": "1G",
    }});
    let expected = [
        "spec.replicas: Invalid value: 3: exceeds the limit of 2",
        "containers[0].cpu: Invalid value: \"1\": exceeds the per-Pod limit of 0.5 cores",
        "containers[0].memory: Invalid value: \"2Gi\": exceeds the per-Pod limit of 1024Mi",
        "spec.volumeClaimTemplates[0].storage: Invalid value: \"1Gi\": exceeds the per-PVC limit of 1G",
    ];
    let review = create(&NEOSET, neoset(&[(MEMORY, json!("2Gi"))]));
    assert_eq!(denials(&evaluate(&settings, &review)), expected);
}

#[test]
fn rejects_a_cap_that_makes_no_sense() {
    for (key, value, problem) in [
        ("maxReplicas", json!(-1), "invalid value: integer `-1`"),
        ("maxCpu", json!("eight"), "expected a quantity such as"),
        ("maxMemory", json!("Gi"), "expected a quantity above 0"),
        (
            "maxStorage",
            json!("1e24"),
            "expected a quantity above 0 and below 1e24",
        ),
        ("scaleDown", json!("never"), "unknown variant `never`"),
    ] {
        let settings = json!({"neoset-validate": {key: value}});
        let error = reviewer(settings, NeoSetValidate::new)
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with(&format!("neoset-validate.{key}: {problem}")),
            "{error}"
        );
    }
}
