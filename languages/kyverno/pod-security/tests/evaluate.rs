//! `make differential` compares far more Pods, with the API server and with Kyverno.

use std::time::{Duration, Instant};

use admission::Raw;
use admission_pod_security::{Exclusion, PodSecurity, Verdict};
use admission_value::{Budget, Value};
use serde_json::{Value as Json, from_value, json};

fn verdict(rule: &Json, object: &Json, exceptions: &[&Exclusion]) -> Result<Verdict, String> {
    let rule: PodSecurity = from_value(rule.clone()).expect("it is a rule");
    assert_eq!(rule.problems(), [""; 0]);
    let text = object.to_string();
    let object = Value::from(serde_json::from_str::<Raw<'_>>(&text).expect("it is JSON"));
    let mut budget = Budget::new(Instant::now() + Duration::from_secs(60));
    (rule.evaluate(&object, exceptions, &mut budget)).map_err(|error| error.to_string())
}

fn pod(spec: Json) -> Json {
    json!({"kind": "Pod", "spec": spec})
}

fn passes(rule: &Json, spec: Json) -> bool {
    verdict(rule, &pod(spec), &[]).expect("it can be evaluated") == Verdict::Pass
}

fn adding(image: &str, capabilities: &[&str]) -> Json {
    let context = json!({"capabilities": {"add": capabilities}});
    json!({"name": image, "image": image, "securityContext": context})
}

#[test]
fn each_level_has_the_checks_of_the_one_before() {
    let hardened = json!({"containers": [{"name": "a", "securityContext": {
        "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
    }}], "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}});
    let specs = [
        json!({"hostPID": true}),
        json!({"containers": [{"name": "a"}]}),
        hardened,
    ];
    for (level, expected) in [
        ("privileged", [true, true, true]),
        ("baseline", [false, true, true]),
        ("restricted", [false, false, true]),
    ] {
        assert_eq!(
            specs.clone().map(|it| passes(&json!({"level": level}), it)),
            expected
        );
    }
}

#[test]
fn a_version_has_the_standard_of_its_release() {
    let spec = json!({"securityContext": {"sysctls": [{"name": "net.ipv4.tcp_keepalive_time"}]}});
    let results = ["v1.28", "v1.29", "latest"].map(|version| {
        passes(
            &json!({"level": "baseline", "version": version}),
            spec.clone(),
        )
    });
    assert_eq!(results, [false, true, true]);
}

#[test]
fn the_message_is_kyvernos() {
    let spec =
        json!({"hostPID": true, "containers": [adding("a", &["SYS_ADMIN", "KILL", "NET_RAW"])]});
    let deployment = json!({"kind": "Deployment", "spec": {"template": {"spec": spec}}});
    let expected = "It violates PodSecurity \"baseline:latest\": \
        (Forbidden reason: non-default capabilities, field error list: \
        [spec.template.spec.containers[0].securityContext.capabilities.add is forbidden, \
        forbidden values found: [NET_RAW SYS_ADMIN]])\
        (Forbidden reason: host namespaces, field error list: \
        [spec.template.spec.hostPID is forbidden, forbidden values found: true])";
    let rule = json!({"level": "baseline", "version": "latest"});
    assert_eq!(
        verdict(&rule, &deployment, &[]),
        Ok(Verdict::Fail(expected.to_owned()))
    );
}

#[test]
fn an_exclusion_covers_only_its_images_and_values() {
    let rule = json!({"level": "baseline", "exclude": [{
        "controlName": "Capabilities", "images": ["mesh*"], "values": ["NET_*"],
        "restrictedField": "spec.containers[*].securityContext.capabilities.add",
    }]});
    let mesh = adding("mesh:1", &["NET_RAW"]);
    assert!(passes(&rule, json!({"containers": [mesh]})));
    assert!(!passes(&rule, json!({"initContainers": [mesh]})));
    assert!(!passes(
        &rule,
        json!({"containers": [mesh, adding("app", &["NET_RAW"])]})
    ));
    assert!(!passes(
        &rule,
        json!({"containers": [adding("mesh:1", &["NET_RAW", "SYS_ADMIN"])]})
    ));
}

#[test]
fn an_exception_counts_only_where_it_is_needed_and_enough() {
    let exception = from_value(json!({"controlName": "Host Namespaces"})).expect("it is one");
    let of = |spec| verdict(&json!({"level": "baseline"}), &pod(spec), &[&exception]);
    assert_eq!(of(json!({})), Ok(Verdict::Pass));
    assert_eq!(of(json!({"hostPID": true})), Ok(Verdict::Excepted));
    let more = json!({"hostPID": true, "volumes": [{"hostPath": {"path": "/"}}]});
    assert!(matches!(of(more), Ok(Verdict::Fail(it)) if !it.contains("hostPID")));
}

#[test]
fn rejects_what_is_not_a_pod() {
    let rule = json!({"level": "baseline"});
    assert!(!passes(&rule, json!({"hostPID": "true"})));
    for (object, expected) in [
        (
            pod(json!({"containers": {}})),
            "the Pod's containers is not a list",
        ),
        (
            json!({"kind": "Service"}),
            "podSecurity checks Pods and their controllers, and not a Service",
        ),
    ] {
        assert_eq!(verdict(&rule, &object, &[]), Err(expected.to_owned()));
    }
}

#[test]
fn names_each_mistake() {
    let rule: PodSecurity = from_value(json!({"level": "baseline", "version": "1.29", "exclude": [
        {"controlName": "Host Ports"},
        {"controlName": "Sysctls", "images": ["a"]},
        {"controlName": "Seccomp", "values": ["a"]},
        {"controlName": "Ports"},
    ]}))
    .expect("it is a rule");
    let expected = [
        "version must be `latest`, or `v1.19` or later, not `1.29`",
        "exclude[0]: `Host Ports` is a control of containers, so it needs `images`",
        "exclude[1]: `Sysctls` is a control of the whole Pod, so it takes no `images`",
        "exclude[2]: `restrictedField` and `values` must be given together",
        "exclude[3]: there is no control \"Ports\": controlName is one of /proc Mount Type, AppArmor",
    ];
    let problems = rule.problems();
    assert_eq!(problems.len(), expected.len());
    for (problem, start) in problems.iter().zip(expected) {
        assert!(problem.starts_with(start), "{problem}");
    }
}
