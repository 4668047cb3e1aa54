use admission_policy::Phase;
use serde_json::json;

use crate::harness::*;

#[track_caller]
fn check_match(filters: &str, review: &Review, is_matched: bool) {
    let policy = policy(&format!("{filters}, validate: {{deny: {{}}}}"));
    check_review(&policy, review, if is_matched { "deny" } else { "skip" });
}

fn kinds(kinds: &str) -> String {
    format!("match: {{resources: {{kinds: [{kinds}]}}}}")
}

/// The first match rule, as `groups versions resources operations`.
fn registration(rule: &str, phase: Phase) -> String {
    let set = load(&policy(rule), phase).unwrap().set;
    let rule = &set.policies[0].rules[0].matches.resource_rules[0];
    let parts = [
        &rule.api_groups,
        &rule.api_versions,
        &rule.resources,
        &rule.operations,
    ];
    parts.map(|it| it.join(",")).join(" ")
}

#[test]
fn a_rule_is_registered_for_what_it_can_act_on() {
    let (deny, pattern) = ("validate: {deny: {}}", "validate: {pattern: {a: b}}");
    let of = |kind, action| registration(&format!("{}, {action}", kinds(kind)), Phase::Validate);
    assert_eq!(
        of("Pod", deny),
        " * pods,pods/ephemeralcontainers CREATE,UPDATE,DELETE"
    );
    assert_eq!(of("Service", pattern), "* * services CREATE,UPDATE");
    assert_eq!(
        of("Pod/exec", deny),
        " * pods/exec CREATE,UPDATE,DELETE,CONNECT"
    );
    assert_eq!(
        of("example.com/v1/Mouse", pattern),
        "example.com v1 * CREATE,UPDATE"
    );
    let mutation = format!(
        "{}, mutate: {{patchStrategicMerge: {{a: b}}}}",
        kinds("apps/v1/Deployment")
    );
    assert_eq!(
        registration(&mutation, Phase::Mutate),
        "apps v1 deployments CREATE,UPDATE"
    );
}

#[test]
fn a_kind_whose_plural_is_unknown_is_told_by_the_request() {
    let mouse = Review::create(object("example.com/v1", "Mouse", ""));
    let mouse = mouse.with(
        "resource",
        json!({"group": "example.com", "version": "v1", "resource": "mice"}),
    );
    check_match(&kinds("Mouse"), &mouse, true);
    check_match(&kinds("Mouse"), &Review::create(pod("")), false);
    check_match(&kinds("other.com/*/Mouse"), &mouse, false);
}

#[test]
fn a_subresource_is_matched_by_its_parents_kind() {
    let on = |subresource: &str, kind: &str| {
        let review =
            Review::update(pod(""), pod("spec: {a: 1}")).with("subResource", json!(subresource));
        review
            .with("kind", json!({"group": "", "version": "v1", "kind": kind}))
            .with("operation", json!("CREATE"))
    };
    check_match(&kinds("Pod/eviction"), &on("eviction", "Eviction"), true);
    check_match(&kinds("Pod"), &on("eviction", "Eviction"), false);
    check_match(&kinds("Pod"), &on("ephemeralcontainers", "Pod"), true);
    check_match(&kinds("Pod"), &on("status", "Pod"), false);
}

#[test]
fn a_wildcard_leaves_out_what_kyvernos_chart_does() {
    let replica_set = Review::create(object("apps/v1", "ReplicaSet", ""));
    check_match(&kinds("'*'"), &Review::create(pod("")), true);
    check_match(&kinds("'*'"), &replica_set, false);
    check_match(&kinds("'*', ReplicaSet"), &replica_set, true);
    let kubelet = json!({"username": "system:node:a", "groups": ["system:nodes"]});
    check_match(
        &kinds("'*'"),
        &Review::create(pod("")).with("userInfo", kubelet),
        false,
    );
}

#[test]
fn exclude_takes_names_selectors_and_subjects() {
    let review = Review::create(pod("metadata: {labels: {app: web}, annotations: {a/b: c}}"));
    let excludes = |filter: &str, is_excluded: bool| {
        check_match(&format!("{PODS}, exclude: {filter}"), &review, !is_excluded)
    };
    excludes("{resources: {}}", false);
    excludes("{resources: {namespaces: ['sh*']}}", true);
    excludes(
        "{resources: {selector: {matchLabels: {'a*': 'w?b'}}}}",
        true,
    );
    excludes("{resources: {annotations: {'a/*': d}}}", false);
    excludes(
        "{any: [{subjects: [{kind: Group, name: staff}]}, {resources: {names: [db]}}]}",
        true,
    );
    excludes(
        "{all: [{subjects: [{kind: Group, name: staff}]}, {resources: {names: [db]}}]}",
        false,
    );
}

#[test]
fn all_needs_an_operation_that_each_entry_has() {
    for (second, is_matched) in [("CREATE", true), ("DELETE", false)] {
        let filters = format!(
            "match: {{all: [{{resources: {{kinds: [Pod], operations: [CREATE]}}}},
                            {{resources: {{operations: [{second}]}}}}]}}"
        );
        check_match(&filters, &Review::create(pod("")), is_matched);
    }
}

#[test]
fn roles_come_from_the_clusters_bindings() {
    let binding = |kind, rest| object("rbac.authorization.k8s.io/v1", kind, rest);
    let review = Review::create(pod(""))
        .in_cluster_with(binding(
            "RoleBinding",
            "roleRef: {kind: Role, name: dev}, subjects: [{kind: Group, name: staff}]",
        ))
        .in_cluster_with(binding(
            "ClusterRoleBinding",
            "roleRef: {kind: ClusterRole, name: admin}, subjects: [{kind: User, name: bob}]",
        ));
    check_match(
        &format!("{PODS}, exclude: {{roles: ['shop:dev']}}"),
        &review,
        false,
    );
    let admins = format!("{PODS}, exclude: {{clusterRoles: [admin]}}");
    check_match(&admins, &review, true);
    check_match(
        &admins,
        &review.with("userInfo", json!({"username": "bob"})),
        false,
    );
}

#[test]
fn a_namespace_is_looked_up_only_where_the_api_server_cannot_select_it() {
    let selector = "namespaceSelector: {matchLabels: {stage: live}}";
    let lookups = |filters: &str| {
        let set = load(
            &policy(&format!("{filters}, validate: {{deny: {{}}}}")),
            Phase::Validate,
        )
        .unwrap()
        .set;
        Vec::from_iter(
            set.rules()
                .flat_map(|it| it.rbac())
                .map(|it| it.to_string()),
        )
    };
    assert!(
        lookups(&format!(
            "match: {{resources: {{kinds: [Pod], {selector}}}}}"
        ))
        .is_empty()
    );
    let excluding = format!("{PODS}, exclude: {{resources: {{{selector}}}}}");
    assert_eq!(lookups(&excluding), ["get namespaces"]);
    for (stage, is_matched) in [("live", false), ("test", true)] {
        let namespace = yaml(&format!(
            "{{apiVersion: v1, kind: Namespace, metadata: {{name: shop, labels: {{stage: {stage}}}}}}}"
        ));
        check_match(
            &excluding,
            &Review::create(pod("")).in_cluster_with(namespace),
            is_matched,
        );
    }
}

#[test]
fn an_exceptions_namespace_selector_is_passed_over_for_a_namespace_as_in_kyverno() {
    let policies = policy("match: {resources: {kinds: [Namespace, Pod]}}, validate: {deny: {}}")
        + "---\n{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: e}, spec: {
           exceptions: [{policyName: p, ruleNames: [r]}],
           match: {any: [{resources: {names: [shop, web], namespaceSelector: {matchLabels: {a: b}}}}]}}}";
    let namespace = |name: &str| {
        yaml(&format!(
            "{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}"
        ))
    };
    check(&policies, namespace("shop"), "excepted");
    check(&policies, namespace("bank"), "deny");
    let review = Review::create(pod("")).in_cluster_with(namespace("shop"));
    check_review(&policies, &review, "deny");
}
