//! Loading and testing the rules that generate, delete and change stored objects.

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

/// Runs a test of `policy` on one ConfigMap. `x.yaml` has `other`, and `y.yaml` has `expected`.
fn tested(policy: Value, result: &str, keys: &str, [other, expected]: [&str; 2]) -> Output {
    let result = yaml("{policy: p, kind: ConfigMap, result: pass}").with(result);
    let test = json!({"policies": ["p.yaml"], "resources": ["o.yaml"], "results": [result]});
    let account = |more| namespaced("v1", "ServiceAccount", "s").with(more);
    let folder = Folder::new()
        .with("p.yaml", policy)
        .with("o.yaml", config_map("c"))
        .with("x.yaml", account(other))
        .with("y.yaml", account(expected))
        .with("kyverno-test.yaml", test.with(keys));
    folder.run("test kyverno-test.yaml")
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

#[test]
fn a_cleanup_policy_needs_a_schedule() {
    let spec = yaml("{match: {any: [{resources: {kinds: [ConfigMap]}}]}, schedule: daily}");
    let policy = object("kyverno.io/v2", "ClusterCleanupPolicy", "p").merge(json!({"spec": spec}));
    listed(&policy)
        .exits(2)
        .stderr_has("is not a cron schedule");

    let named = |name| {
        let condition =
            json!({"key": "{{target.metadata.name}}", "operator": "Equals", "value": name});
        (policy.clone())
            .merge(json!({"spec": {"schedule": "@daily", "conditions": {"all": [condition]}}}))
    };
    tested(named("c"), "{}", "{}", ["{}"; 2]).exits(0);
    tested(named("d"), "{}", "{}", ["{}"; 2])
        .exits(1)
        .stdout_has("it is not deleted");
}

#[test]
fn a_cleanup_policy_spares_all_that_kyverno_would_exclude() {
    let deletes = |excluded: &str| {
        let spec = yaml("{match: {any: [{resources: {kinds: [Namespace]}}]}, schedule: '@daily'}");
        let spec = spec.merge(json!({"exclude": {"any": [{"resources": yaml(excluded)}]}}));
        let policy = object("kyverno.io/v2", "ClusterCleanupPolicy", "p");
        let test = yaml("{apiVersion: cli.kyverno.io/v1alpha1, kind: Test, metadata: {name: t}}")
            .with("{policies: [p.yaml], resources: [r.yaml]}")
            .with("results: [{policy: p, kind: Namespace, resources: [pr-1], result: pass}]");
        Folder::new()
            .with("p.yaml", policy.merge(json!({"spec": spec})))
            .with("r.yaml", object("v1", "Namespace", "pr-1"))
            .with("kyverno-test.yaml", test)
            .run("test .")
    };
    deletes("{names: [pr-2]}").exits(0);
    for excluded in [
        "{names: [pr-1], operations: [DELETE]}",
        "{namespaceSelector: {matchLabels: {keep: 'true'}}}",
    ] {
        deletes(excluded).exits(1).stdout_has("got skip");
    }
}

#[test]
fn a_test_compares_what_is_generated_and_may_need_the_requester() {
    let policy = || {
        classic(generating(
            "data: {secrets: [{name: '{{request.userInfo.username || `\"x\"`}}'}]}",
        ))
    };
    let result = "generatedResource: y.yaml";
    tested(policy(), result, "{}", ["{}", "secrets: [{name: x}]"]).exits(0);
    tested(policy(), result, "{}", ["{}", "secrets: [{name: z}]"])
        .exits(1)
        .stdout_has("differs from generatedResource");
}

#[test]
fn a_test_clones_its_source() {
    let policy = || classic(generating("clone: {namespace: vault, name: s}"));
    let objects = [
        "{metadata: {namespace: vault}, secrets: [{name: x}]}",
        "secrets: [{name: x}]",
    ];
    tested(
        policy(),
        "{generatedResource: y.yaml, cloneSourceResource: x.yaml}",
        "{}",
        objects,
    )
    .exits(0);
    tested(policy(), "generatedResource: y.yaml", "{}", objects)
        .exits(1)
        .stdout_has("give a cloneSourceResource");
}

#[test]
fn a_test_of_targets_is_about_its_target_resources() {
    let mutate = yaml(
        "{targets: [{apiVersion: v1, kind: ServiceAccount}],
          patchStrategicMerge: {metadata: {labels: {by: '{{request.name}}', was: 'a-{{@}}'}}}}",
    );
    let run = |labels| {
        let (result, keys) = (
            "{kind: ServiceAccount, patchedResources: y.yaml}",
            "targetResources: [x.yaml]",
        );
        tested(
            classic(json!({"mutate": mutate})),
            result,
            keys,
            ["metadata: {labels: {was: b}}", labels],
        )
    };
    run("metadata: {labels: {by: c, was: a-b}}").exits(0);
    run("metadata: {labels: {by: d, was: a-b}}").exits(1);
}

fn in_cel(kind: &str, spec: Value) -> Value {
    let rule =
        yaml("{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}");
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}}).merge(spec);
    object("policies.kyverno.io/v1", kind, "p").merge(json!({"spec": spec}))
}

const ACCOUNT: &str =
    "{'apiVersion': dyn('v1'), 'kind': dyn('ServiceAccount'), 'metadata': dyn({'name': 's'})}";

fn applying(arguments: &str) -> Value {
    let spec = json!({
        "variables": [{"name": "account", "expression": ACCOUNT}],
        "generate": [{"expression": format!("generator.Apply({arguments})")}],
    });
    in_cel("GeneratingPolicy", spec)
}

#[test]
fn a_generating_policy_may_write_the_kinds_that_its_expressions_show() {
    for (objects, resources) in [
        ("[variables.account]", "serviceaccounts"),
        (
            "['a'].map(it, variables.account) + [dyn(object)]",
            "configmaps; create serviceaccounts",
        ),
        (
            "true ? [resource.Get('v1', 'limitranges', 'a', 'b')] : []",
            "limitranges",
        ),
        (
            "resource.List('v1', 'services', 'a').items.filter(it, true)",
            "services",
        ),
        ("[resource.List('v1', 'services', 'a')]", "services"),
    ] {
        let output = listed(&applying(&format!("'a', {objects}"))).exits(0);
        output.stdout_has(&format!("It may create {resources}\""));
    }
    for (arguments, message) in [
        (
            "'a', [{'apiVersion': 'v1', 'kind': object.data.kind}]",
            "a literal apiVersion and kind",
        ),
        (
            "'a', [object.data.manifest]",
            "a literal apiVersion and kind",
        ),
        (
            "request.userInfo.username, [variables.account]",
            "cannot know who made a request",
        ),
        (
            "'a', [resource.Get('v1', 'secrets', 'a', 'b')]",
            "allowSecrets",
        ),
    ] {
        listed(&applying(arguments)).exits(2).stderr_has(message);
    }
}

#[test]
fn a_namespaced_generating_policy_generates_only_in_its_namespace() {
    let run = |arguments| {
        let policy = applying(arguments).with("kind: NamespacedGeneratingPolicy");
        tested(policy, "generatedResource: y.yaml", "{}", ["{}"; 2])
    };
    run("[variables.account]").exits(0);
    run("'default', [variables.account]").exits(0);
    run("'other', [variables.account]")
        .exits(1)
        .stdout_has("only in its own namespace");
}

#[test]
fn an_exception_keeps_a_deleting_policy_from_an_object() {
    let policy = in_cel("DeletingPolicy", json!({"schedule": "0 1 * * *"}));
    let exception = namespaced("policies.kyverno.io/v1", "PolicyException", "e")
        .with("spec: {policyRefs: [{kind: DeletingPolicy, name: p}]}");
    tested(policy.clone(), "isDeletingPolicy: true", "{}", ["{}"; 2]).exits(0);
    let both = json!({"apiVersion": "v1", "kind": "List", "items": [policy, exception]});
    tested(both, "result: skip", "{}", ["{}"; 2]).exits(0);
}

#[test]
fn a_mutating_policy_with_targets_leaves_the_written_object_alone() {
    let mutation = yaml(
        "{patchType: ApplyConfiguration, applyConfiguration: {expression: 'Object{automountServiceAccountToken: false}'}}",
    );
    let placements = |more: &str| {
        let policy = in_cel(
            "MutatingPolicy",
            json!({"mutations": [mutation]}).with(more),
        );
        crate::command::each(&listed(&policy).exits(0).json()["policies"], "placement")
    };
    assert_eq!(
        placements("evaluation: {mutateExisting: {enabled: true}}"),
        json!(["function", "background"])
    );
    let targets = r#"targetMatchConstraints: {expression: "resource.Get('v1', 'serviceaccounts', request.namespace, 's')"}"#;
    assert_eq!(placements(targets), json!(["background"]));

    let policy = in_cel(
        "MutatingPolicy",
        json!({"mutations": [mutation]}).with(targets),
    );
    let (result, keys) = (
        "{kind: ServiceAccount, patchedResources: y.yaml}",
        "targetResources: [x.yaml]",
    );
    tested(
        policy,
        result,
        keys,
        ["{}", "automountServiceAccountToken: false"],
    )
    .exits(0);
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

#[test]
fn nothing_is_deleted_if_its_exception_cannot_be_evaluated() {
    let deletes_despite = |condition: &str| {
        let policy = object("policies.kyverno.io/v1", "DeletingPolicy", "p").with(
            "spec: {schedule: '0 * * * *', matchConstraints: {resourceRules: [
               {apiGroups: [''], apiVersions: [v1], resources: [configmaps]}]}}",
        );
        let exception =
            namespaced("policies.kyverno.io/v1", "PolicyException", "keep").merge(json!({"spec": {
                "policyRefs": [{"kind": "DeletingPolicy", "name": "p"}],
                "matchConditions": [{"name": "kept", "expression": condition}],
            }}));
        let both = json!({"apiVersion": "v1", "kind": "List", "items": [policy, exception]});
        tested(both, "{}", "{}", ["{}", "{}"]).code == 0
    };
    assert!(deletes_despite("false"));
    assert!(!deletes_despite("object.data.missing == 'a'"));
}
