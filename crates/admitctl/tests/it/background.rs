//! Loading the classic rules that generate, delete and change stored objects.

mod cel;
mod test_command;

use serde_json::{Value, json};

use crate::command::{Folder, Output};
use crate::objects::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn classic(rule: Value) -> Value {
    let rule = yaml("{name: r, match: {any: [{resources: {kinds: [ConfigMap]}}]}}").merge(rule);
    object("kyverno.io/v1", "ClusterPolicy", "p").merge(json!({"spec": {"rules": [rule]}}))
}

/// `more` is merged into a `generate` that makes a ServiceAccount beside its trigger.
fn generating(more: &str) -> Value {
    let generate =
        yaml("{apiVersion: v1, kind: ServiceAccount, name: s, namespace: '{{request.namespace}}'}");
    json!({"generate": generate.with(more)})
}

fn listed(policy: &Value) -> Output {
    Folder::new()
        .with("p.yaml", policy.clone())
        .run("policies -ojson --policies p.yaml")
}

#[test]
fn a_rule_is_listed_with_what_it_may_write() {
    let binding = format!(
        "{{apiVersion: {RBAC}, kind: RoleBinding, synchronize: true, data: {{roleRef: {{kind: ClusterRole, name: view}}}}}}"
    );
    let rule = &listed(&classic(generating(&binding))).exits(0).json()["policies"][0];
    assert_eq!(
        [&rule["placement"], &rule["actions"][0]],
        ["background", "generate"]
    );
    let reason = rule["reason"].as_str().unwrap();
    assert!(
        reason.contains("It may create,delete,update rolebindings; bind clusterroles view"),
        "{reason}"
    );
}

#[test]
fn what_cannot_be_read_back_or_granted_is_refused() {
    let triggered_by =
        |resources: &str| generating("{}").with(&format!("match: {{any: [{resources}]}}"));
    let rbac = |kind, data| {
        generating(&format!(
            "{{apiVersion: {RBAC}, kind: {kind}, data: {data}}}"
        ))
    };
    let all = "{rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]}";
    let secrets = "{rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]}";
    for (rule, message) in [
        (
            generating("name: '{{request.userInfo.username}}'"),
            "cannot know who made a request",
        ),
        (
            generating("name: '{{serviceAccountName}}'"),
            "cannot know who made a request",
        ),
        (
            triggered_by("{resources: {kinds: [Pod]}, clusterRoles: [admin]}"),
            "cannot know who made a request",
        ),
        (
            triggered_by("{resources: {kinds: [Pod/exec]}}"),
            "pods/exec is a subresource",
        ),
        (
            triggered_by("{resources: {kinds: [Pod/eviction]}}"),
            "pods/eviction is a subresource",
        ),
        (
            triggered_by("{resources: {kinds: ['*']}}"),
            "must name each kind",
        ),
        (
            triggered_by("{resources: {kinds: [Secret]}}"),
            "allowSecrets",
        ),
        (generating("kind: Secret"), "allowSecrets"),
        (
            generating("kind: '{{request.object.kind}}'"),
            "spell out an apiVersion and a kind",
        ),
        (
            generating("clone: {name: s}"),
            "the namespace and the name of one object",
        ),
        (
            generating("{clone: {name: s, namespace: a}, data: {a: b}}"),
            "only one of data, clone",
        ),
        (generating("synchronise: true"), "unknown field"),
        (
            rbac(
                "RoleBinding",
                "{roleRef: {kind: Role, name: '{{request.name}}'}}",
            ),
            "roleRef",
        ),
        (rbac("Role", all), "`escalate`"),
        (rbac("Role", secrets), "list */* under this key"),
        (
            generating(
                "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding}",
            ),
            "switch every policy off",
        ),
    ] {
        listed(&classic(rule)).exits(2).stderr_has(message);
    }
}

#[test]
fn a_namespaced_policy_stays_in_its_namespace() {
    let in_shop =
        |more| classic(generating(more)).with("{kind: Policy, metadata: {namespace: shop}}");
    listed(&in_shop("{}")).exits(0);
    for more in [
        "namespace: other",
        "clone: {namespace: other, name: s}",
        "kind: Namespace",
    ] {
        listed(&in_shop(more))
            .exits(2)
            .stderr_has("only in its own namespace");
    }
}

/// A rule for `kinds` that labels a target.
fn labelling(kinds: &str, target: &str) -> Value {
    classic(yaml(&format!(
        "{{match: {{any: [{{resources: {{kinds: {kinds}}}}}]}},
          mutate: {{targets: [{target}], patchStrategicMerge: {{metadata: {{labels: {{a: b}}}}}}}}}}"
    )))
}

#[test]
fn a_target_may_have_the_kind_of_its_trigger_if_that_is_known() {
    let target = "{apiVersion: '{{ request.object.apiVersion }}', kind: '{{request.object.kind}}'}";
    (listed(&labelling("[Ingress]", target)).exits(0)).stdout_has("It may update ingresses");
    for kinds in ["[Ingress, Service]", "[Unknown]"] {
        (listed(&labelling(kinds, target)).exits(2))
            .stderr_has("spell out an apiVersion and a kind");
    }
}

#[test]
fn an_rbac_object_is_refused_as_a_target() {
    let policy = labelling(
        "[Pod]",
        &format!("{{apiVersion: {RBAC}, kind: RoleBinding}}"),
    );
    (listed(&policy).exits(2))
        .stderr_has("to change rolebindings, the rule would need every permission");
}

#[test]
fn a_rule_whose_trigger_will_never_come_gets_a_warning() {
    listed(&classic(generating("{}"))).exits(0).lacks("warning");
    for (more, warning) in [
        (
            "skipBackgroundRequests: false",
            "what another rule writes never triggers it",
        ),
        (
            "match: {any: [{resources: {kinds: [ClusterPolicy]}}]}",
            "once Kyverno is uninstalled",
        ),
    ] {
        (listed(&classic(generating("{}").with(more))).exits(0)).stderr_has(warning);
    }
}
