//! Which classic rules run in the API server.

mod convert;

use admission_compiler::install::annotated_rules;
use serde_json::{Value, json};

use crate::command::{Folder, admitctl, assert_contains, each, root};

const PODS: &str = "match: {any: [{resources: {kinds: [Pod]}}]}";
const NO_HOST_PID: &str = "validate: {message: No., pattern: {spec: {=(hostPID): false}}}";
const LOOKUP: &str = "context: [{name: c, configMap: {name: c, namespace: a}}], \
    validate: {deny: {conditions: [{key: '{{ c.data.a }}', operator: Equals, value: a}]}}";

/// An enforcing ClusterPolicy `p`, whose rules are `r0`, `r1` and so on.
fn policy(rules: &[&str]) -> Folder {
    let rules = (rules.iter().enumerate()).map(|(place, it)| format!("{{name: r{place}, {it}}}"));
    let text = format!(
        "apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nmetadata: {{name: p}}\n\
         spec: {{validationFailureAction: Enforce, background: false, rules: [{}]}}\n",
        Vec::from_iter(rules).join(", ")
    );
    Folder::new().with("p.yaml", text.as_str())
}

fn deny(key: &str, operator: &str, value: &str) -> String {
    let condition = json!({"key": key, "operator": operator, "value": value});
    format!("validate: {{deny: {{conditions: [{condition}]}}}}")
}

fn names(objects: &[Value]) -> Vec<&str> {
    let policies = objects
        .iter()
        .filter(|it| it["kind"] == "ValidatingAdmissionPolicy");
    policies
        .filter_map(|it| it["metadata"]["name"].as_str())
        .collect()
}

#[test]
fn every_pod_security_example_is_native_on_the_oldest_kubernetes() {
    let listed = admitctl(
        &root(),
        "policies --policies examples/classic/pod-security -ojson",
    );
    assert_eq!(
        each(&listed.exits(0).json()["policies"], "placement"),
        json!(vec!["apiserver"; 19])
    );
}

#[test]
fn names_the_part_that_keeps_a_rule_in_the_function() {
    let name = "{{ request.object.metadata.name }}";
    for (rule, reason) in [
        (LOOKUP.to_owned(), "it looks up configmaps"),
        (deny("{{ time_now() }}", "Equals", "a"), "its call of time_now()"),
        (deny("{{ images.containers.*.jsonPointer }}", "AnyIn", "a"), "an image's jsonPointer"),
        (
            format!(
                "context: [{{name: a, variable: {{jmesPath: b, default: c}}}}, {{name: b, variable: {{value: d}}}}], {}",
                deny("{{ b }}", "Equals", "{{ a }}")
            ),
            "reads b, which is defined after it",
        ),
        (deny("{{ request.uid }}", "Equals", "a"), "it reads request.uid"),
        (deny("a", "AnyIn", name), "may be JSON or a range"),
        (deny(name, "GreaterThan", "1.2.3"), "it compares versions"),
        (
            deny("{{ request.object.{{ request.object.spec.hostname }} }}", "Equals", "a"),
            "part of another's expression",
        ),
        (
            format!("validate: {{pattern: {{spec: {{hostname: '{name}'}}}}}}"),
            "its pattern has a variable",
        ),
        (
            "validate: {pattern: {spec: {containers: [{env: [{value: '*a?b*c*d*e*f*g*h*i*j*k*'}]}]}}}".to_owned(),
            "cost limit on a Pod of 50 containers",
        ),
        (
            "validate: {foreach: [{list: \"['a', 'b']\", deny: {conditions: [\
             {key: '{{ element }}', operator: Equals, value: a}, \
             {key: '{{ time_now() }}', operator: Equals, value: a}]}}]}"
                .to_owned(),
            "its call of time_now()",
        ),
        ("mutate: {patchStrategicMerge: {spec: {hostPID: false}}}".to_owned(), "only a classic rule's validate"),
    ] {
        let listed = policy(&[&format!("{PODS}, {rule}")]).run("policies --policies p.yaml -ojson");
        let listed = &listed.exits(0).json()["policies"][0];
        assert_eq!(listed["placement"], "function", "{rule}");
        assert_contains(&listed["reason"], reason);
    }
}

#[test]
fn an_exception_with_no_form_in_cel_keeps_its_rule_in_the_function() {
    let exception = "
        apiVersion: kyverno.io/v2
        kind: PolicyException
        metadata: {name: e, namespace: shop}
        spec:
          exceptions: [{policyName: p, ruleNames: [r0]}]
          match: {any: [{resources: {kinds: [Pod]}}]}
          conditions: {all: [{key: '{{ time_now() }}', operator: Equals, value: '2026*'}]}";
    let listed = policy(&[&format!("{PODS}, {NO_HOST_PID}")])
        .with("e.yaml", exception)
        .run("policies --policies p.yaml --policies e.yaml -ojson");
    let listed = &listed.exits(0).json()["policies"][0];
    assert_eq!(listed["placement"], "function");
    assert_contains(&listed["reason"], "its call of time_now()");
}

#[test]
fn removing_a_finalizer_is_denied_in_both_forms_only_if_that_makes_the_rule_apply() {
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a}}";
    let count = "{{ length(request.object.metadata.finalizers || `[]`) }}";
    for (fewer_than, code) in [(1, 1), (2, 0)] {
        let folder = policy(&[&format!(
            "match: {{any: [{{resources: {{kinds: [v1/ConfigMap]}}}}]}}, \
             preconditions: {{all: [{{key: '{count}', operator: LessThan, value: {fewer_than}}}]}}, \
             validate: {{cel: {{expressions: [{{expression: 'has(object.data)'}}]}}}}"
        )]);
        let converted = folder.run("convert --policies p.yaml").exits(0).stdout;
        let folder = (folder.with("converted.yaml", converted.as_str()))
            .with("new.yaml", map)
            .with("old.yaml", &*map.replace("}}", ", finalizers: [a/b]}}"));
        for file in ["p.yaml", "converted.yaml"] {
            let command = format!("check new.yaml --old old.yaml --policies {file}");
            folder.run(&command).exits(code);
        }
    }
}

/// Expects the rule to deny the same of `objects`, by their indexes, as written and as converted.
#[track_caller]
fn check_both_forms(rule: &str, objects: &[Value], denied: &[usize]) {
    let folder = policy(&[rule]).with("objects.yaml", objects.to_vec());
    let converted = folder.run("convert --policies p.yaml").exits(0).stdout;
    let folder = folder.with("converted.yaml", converted.as_str());
    let allowed = Vec::from_iter((0..objects.len()).map(|it| !denied.contains(&it)));
    for file in ["p.yaml", "converted.yaml"] {
        let checked = folder.run(&format!("check --policies {file} objects.yaml -ojson"));
        let checked = checked.lacks("resulted in error");
        assert_eq!(checked.results("allowed"), json!(allowed), "{file}: {rule}");
    }
}

fn pods_with_images(images: &[&str]) -> Vec<Value> {
    let pod = |(index, image): (usize, &&str)| {
        let containers = json!([{"name": "a", "image": "first"}, {"name": "b", "image": image, "args": ["-x", image]}]);
        let metadata = json!({"name": format!("p{index}"), "namespace": "shop"});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": containers}})
    };
    images.iter().enumerate().map(pod).collect()
}

#[test]
fn the_images_variable_is_native() {
    let digest = format!("sha256:{}", "0".repeat(64));
    let pods = pods_with_images(&[
        "nginx",
        "team/app:1",
        "localhost:5000/team/app",
        &format!("ghcr.io/app@{digest}"),
        &format!("ghcr.io/app:1@{digest}"),
        "a_b.c/app",
        // Each of these is an error.
        "Nginx",
        "ghcr.io/app@sha256:00",
        &format!("ghcr.io/{}", "a".repeat(256)),
    ]);
    for (part, value, denied) in [
        ("registry || 'none'", "docker.io", &[0, 1][..]),
        ("tag || 'none'", "latest", &[0, 2, 5]),
        ("reference", "ghcr.io/app@sha256:0*", &[3, 4]),
    ] {
        let key = format!("{{{{ images.containers.b.{part} }}}}");
        let rule = format!("{PODS}, {}", deny(&key, "Equals", value));
        check_both_forms(&rule, &pods, &[denied, &[6, 7, 8]].concat());
    }
    let all = deny("{{ images.*.*.registry[] }}", "AnyNotIn", "docker.io");
    check_both_forms(&format!("{PODS}, {all}"), &pods[..4], &[2, 3]);
}

#[test]
fn common_expressions_are_native() {
    let pods = pods_with_images(&["nginx", "redis", "x' && 'nginx", r"x\'"]);
    let containers = "request.object.spec.containers";
    for (expression, value, denied) in [
        (
            format!("{containers}[?name == 'b'] | [0].image"),
            "redis",
            &[1][..],
        ),
        (
            format!("{containers}[?name == 'c'].image | [0] || 'none'"),
            "none",
            &[0, 1, 2, 3],
        ),
        (format!("join(' ', {containers}[1].args)"), "-x nginx", &[0]),
        (
            format!("subtract(length({containers}[1].image), `2`)"),
            "3",
            &[0, 1],
        ),
        (
            format!("ends_with('{{{{ {containers}[1].image }}}}', 'x\\'') && 'yes'"),
            "yes",
            &[2, 3],
        ),
        (
            format!("`{{\"b\": \"yes\"}}`.\"{{{{ {containers}[1].name }}}}\""),
            "yes",
            &[0, 1, 2, 3],
        ),
    ] {
        let key = format!("{{{{ {expression} }}}}");
        check_both_forms(
            &format!("{PODS}, {}", deny(&key, "Equals", value)),
            &pods,
            denied,
        );
    }
}

#[test]
fn two_fields_of_unknown_type_are_compared_natively() {
    let pairs = [
        json!(["a", "a"]),
        json!(["1m", 60.5]),
        json!([[1], [1]]),
        json!(["1m", 61]),
        json!(["1m", 1e30]),
        json!(["a", "b"]),
    ];
    let things = pairs.map(|it| {
        let spec = json!({"one": it[0], "other": it[1]});
        json!({"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a", "namespace": "shop"}, "spec": spec})
    });
    let differ = deny(
        "{{ request.object.spec.one }}",
        "NotEquals",
        "{{ request.object.spec.other }}",
    );
    check_both_forms(
        &format!("match: {{resources: {{kinds: [Thing]}}}}, {differ}"),
        &things,
        &[3, 4, 5],
    );
}

#[test]
fn a_rule_whose_cases_multiply_stays_in_the_function() {
    let link = |it| {
        format!(
            "{{name: v{it}, variable: {{jmesPath: 'v{0}.a || v{0}.b'}}}}",
            it - 1
        )
    };
    let rule = format!(
        "match: {{resources: {{kinds: [Thing]}}}}, \
         context: [{{name: v0, variable: {{jmesPath: request.object.spec}}}}, {}], {}",
        Vec::from_iter((1..=40).map(link)).join(", "),
        deny("{{ v40 }}", "Equals", "a")
    );
    let listed = policy(&[&rule]).run("policies --policies p.yaml -ojson");
    assert_contains(
        &listed.exits(0).json()["policies"][0]["reason"],
        "too many cases",
    );
}

#[test]
fn a_kind_with_an_unknown_plural_sends_no_other_kind_to_the_function() {
    let rule = format!("match: {{resources: {{kinds: [Mouse]}}}}, {NO_HOST_PID}");
    let folder = policy(&[&rule]).with("s.yaml", "{placement: function, builtins: false}");
    let printed = folder.run("manifests --policies p.yaml --settings s.yaml --url https://h");
    let printed = printed.exits(0).yaml();
    let entries = printed
        .iter()
        .flat_map(|it| it["webhooks"].as_array())
        .flatten();
    let for_all = Vec::from_iter(entries.filter(|it| it["rules"][0]["resources"] == json!(["*"])));
    assert!(!for_all.is_empty());
    for entry in for_all {
        let conditions = entry["matchConditions"].to_string();
        assert!(
            conditions.contains(r#"request.kind.kind == \"Mouse\""#),
            "{entry}"
        );
    }
}

#[test]
fn registers_a_rule_only_for_the_operations_that_it_can_refuse() {
    let rule = format!(
        "{PODS}, {}",
        deny("{{ request.operation }}", "Equals", "DELETE")
    );
    let printed = policy(&[&rule])
        .run("convert --policies p.yaml")
        .exits(0)
        .yaml();
    let rules = &printed[0]["spec"]["matchConstraints"]["resourceRules"];
    assert_eq!(each(rules, "operations"), json!(vec![["DELETE"]; 3]));
}

#[test]
fn an_override_takes_a_policy_with_its_own_action() {
    let rule = format!(
        "{PODS}, validate: {{failureActionOverrides: [{{action: Audit, namespaces: [dev-*]}}], \
         pattern: {{spec: {{=(hostPID): false}}}}}}"
    );
    let printed = policy(&[&rule])
        .run("convert --policies p.yaml")
        .exits(0)
        .yaml();
    assert_eq!(names(&printed), ["p.r0", "p.r0.override-audit"]);
    let actions = printed.iter().map(|it| &it["spec"]["validationActions"]);
    assert_eq!(
        json!(Vec::from_iter(actions.filter(|it| !it.is_null()))),
        json!([["Deny"], ["Audit"]])
    );
}

/// The name of each native policy that `manifests` prints, with the rules that it runs.
#[track_caller]
fn check_sharing(rules: &[&str], settings: &str, expected: Value) {
    let command =
        "manifests --webhook policy-validate --url https://a --policies p.yaml --settings s.yaml";
    let folder = policy(rules).with("s.yaml", settings);
    let printed = folder.run(command).exits(0).yaml();
    let policies = printed
        .iter()
        .filter(|it| it["kind"] == "ValidatingAdmissionPolicy");
    let rules_by_name = policies.map(|it| {
        (
            it["metadata"]["name"].as_str().unwrap(),
            annotated_rules(it),
        )
    });
    assert_eq!(Value::from_iter(rules_by_name), expected);
}

#[test]
fn rules_share_a_policy_only_if_they_have_one_match_and_one_action() {
    let pods = &format!("{PODS}, {NO_HOST_PID}");
    let audited = &format!("{PODS}, validate: {{failureAction: Audit, deny: {{}}}}");
    let services = "match: {any: [{resources: {kinds: [Service]}}]}, validate: {deny: {}}";
    let lookup = &format!("{PODS}, {LOOKUP}");
    check_sharing(&[pods], "{}", json!({"p": ["p/r0"]}));
    check_sharing(
        &[pods, services, lookup, pods, audited, services],
        "{}",
        json!({"p": ["p/r0", "p/r3"], "p.r1": ["p/r1", "p/r5"], "p.r4": ["p/r4"]}),
    );
    check_sharing(
        &[pods, pods, pods],
        "exemptions: [{namespaces: [a], rules: [p/r0], reason: moving}]",
        json!({"p": ["p/r0"], "p.r1": ["p/r1", "p/r2"]}),
    );
    check_sharing(
        &[pods, pods],
        "exemptions: [{namespaces: [a], mode: warn, reason: moving}]",
        json!({"p": ["p/r0", "p/r1"], "p.warn": ["p/r0", "p/r1"]}),
    );
}

#[test]
fn rules_share_a_policy_only_within_the_api_servers_limits() {
    let pods = format!("{PODS}, {NO_HOST_PID}");
    let first_ten = Vec::from_iter((0..10).map(|it| format!("p/r{it}")));
    let expected = json!({"p": first_ten, "p.r10": ["p/r10"]});
    check_sharing(&[pods.as_str(); 11], "{}", expected);

    let with_variable = |value: u8| {
        format!(
            "match: {{any: [{{resources: {{kinds: [Service]}}}}]}}, validate: {{cel: {{\
             variables: [{{name: v, expression: '{value}'}}], expressions: [{{expression: 'variables.v > 0'}}]}}}}"
        )
    };
    check_sharing(
        &[&with_variable(1), &with_variable(2), &with_variable(1)],
        "{}",
        json!({"p": ["p/r0", "p/r2"], "p.r1": ["p/r1"]}),
    );
}

#[test]
fn an_audited_message_quotes_no_secret() {
    let rule = "match: {any: [{resources: {kinds: [Secret]}}]}, validate: {failureAction: Audit, \
                message: 'It is {{ request.object.data.key }}', deny: {}}";
    let printed = policy(&[rule]).run("convert --policies p.yaml").exits(0);
    assert_eq!(names(&printed.yaml()), ["p.r0"]);
    printed.lacks("messageExpression");
}
