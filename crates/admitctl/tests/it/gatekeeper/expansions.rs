//! ExpansionTemplates: which object is generated, and what its violations lead to.

use super::*;

fn shop_deployment() -> Value {
    workload("apps/v1", "Deployment", "web", &shop_pod()).with("metadata: {namespace: shop}")
}

#[test]
fn expansions_follow_one_another_and_may_soften_the_action() {
    let cron_jobs = "{groups: [batch], versions: [v1], kinds: [CronJob]}";
    let jobs = "{groups: [batch], versions: [v1], kinds: [Job]}";
    let policies = vec![
        template("msg := input.review.object.metadata.name"),
        constraint("c", ON_PODS).with("spec: {match: {labelSelector: {matchLabels: {app: a}}}}"),
        expansion(
            "jobs",
            cron_jobs,
            "spec.jobTemplate",
            "{group: batch, version: v1, kind: Job}",
        ),
        expansion("pods", jobs, "spec.template", "{version: v1, kind: Pod}")
            .with("spec: {enforcementAction: warn}"),
    ];
    let pod = shop_pod().with("{apiVersion: null, kind: null, metadata: {labels: {app: a}}, spec: {restartPolicy: Never}}");
    let spec = json!({"schedule": "* * * * *", "jobTemplate": {"spec": {"template": pod}}});
    let cron_job =
        object("CronJob", "shop", "night").merge(json!({"apiVersion": "batch/v1", "spec": spec}));
    let output = check(folder(policies), vec![cron_job], "-ojson").exits(0);
    assert_eq!(
        output.results("warnings"),
        json!([["[c] [Implied by pods] night-job-pod"]])
    );
}

#[test]
fn an_empty_action_leaves_the_constraints_own() {
    let policies = vec![
        template(SAYS_NO),
        constraint("c", ON_PODS).with("spec: {enforcementAction: warn}"),
        deployments_to_pods().with("spec: {enforcementAction: ''}"),
    ];
    let output = check(folder(policies), vec![shop_deployment()], "-ojson").exits(0);
    assert_eq!(
        output.results("warnings"),
        json!([["[c] [Implied by pods] no"]])
    );
}

#[test]
fn a_generated_object_has_its_parent_as_an_owner_once_and_a_namespace() {
    let says_where = r#"metadata := input.review.object.metadata
        msg := concat(" ", array.concat([metadata.namespace], [it | it := metadata.ownerReferences[_].name]))"#;
    let owner = |name| json!({"apiVersion": "example.com/v1", "kind": "Fleet", "name": name});
    for (namespace, owners, expected) in [
        ("shop", vec![owner("other")], "shop other web"),
        ("", vec![owner("web")], "lab web"),
    ] {
        let from = "{groups: [example.com], versions: [v1], kinds: [Fleet]}";
        let pod = json!({"metadata": {"namespace": "lab", "ownerReferences": owners}});
        let fleet = object("Fleet", namespace, "web")
            .merge(json!({"apiVersion": "example.com/v1", "spec": {"pod": pod}}));
        let expansion = expansion("pods", from, "spec.pod", "{version: v1, kind: Pod}");
        run_gator(
            template(says_where),
            expansion,
            fleet,
            json!({"message": format!("\\] {expected}$")}),
        );
    }
}

#[test]
fn a_workload_that_is_deleted_generates_nothing() {
    for (operation, key, violations) in [("CREATE", "object", 1), ("DELETE", "oldObject", 0)] {
        let request = json!({"operation": operation, key: shop_deployment()});
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        run_gator(
            template(SAYS_NO),
            deployments_to_pods(),
            review,
            json!({"violations": violations}),
        );
    }
}

/// Expects `assertion` to hold of `object`, under a constraint for Pods.
#[track_caller]
fn run_gator(template: Value, expansion: Value, object: Value, assertion: Value) {
    let case = json!({"name": "one", "object": "o.yaml", "assertions": [assertion]});
    let test = yaml("{name: t, template: t.yaml, constraint: c.yaml, expansion: e.yaml}");
    let tests = [test.merge(json!({"cases": [case]}))];
    let suite =
        json!({"apiVersion": "test.gatekeeper.sh/v1alpha1", "kind": "Suite", "tests": tests});
    (Folder::new()
        .with("suite.yaml", suite)
        .with("t.yaml", template))
    .with("c.yaml", constraint("c", ON_PODS))
    .with("e.yaml", expansion)
    .with("o.yaml", object)
    .run("test .")
    .exits(0);
}

#[test]
fn only_a_mutator_for_every_operation_changes_a_generated_object() {
    for (operations, is_changed) in [
        ("[]", true),
        ("['*']", true),
        ("[CREATE, UPDATE]", true),
        ("[CREATE]", false),
        ("[UPDATE]", false),
    ] {
        let spec = format!(
            "{{applyTo: [{{groups: [''], versions: [v1], kinds: [Pod], operations: {operations}}}], \
             location: spec.hostname, parameters: {{assign: {{value: a}}}}}}"
        );
        let policies = vec![
            template(r#"not input.review.object.spec.hostname; msg := "no""#),
            constraint("c", ON_PODS),
            deployments_to_pods(),
            document("mutations.gatekeeper.sh/v1", "Assign", "m", &spec),
        ];
        check(folder(policies), vec![shop_deployment()], "").exits(i32::from(!is_changed));
    }
}

#[test]
fn an_ignored_error_in_an_expansion_does_not_hide_a_violation() {
    let source =
        yaml("{failurePolicy: Ignore, validations: [{expression: 'false', message: 'no'}]}");
    let policies = vec![
        with_target(json!({"code": [{"engine": "K8sNativeValidation", "source": source}]})),
        constraint("c", "{}"),
        deployments_to_pods().with("spec: {templateSource: spec.missing}"),
    ];
    let output = check(folder(policies), vec![shop_deployment()], "-ojson").exits(1);
    assert_eq!(output.results("messages"), json!([["[c] no"]]));
}

#[test]
fn a_stricter_action_fails_closed_and_obeys_the_settings() {
    let files = || {
        folder(vec![
            template(SAYS_NO),
            constraint("c", ON_PODS).with("spec: {enforcementAction: warn}"),
            deployments_to_pods().with("spec: {enforcementAction: deny}"),
        ])
    };
    let allowed =
        |files| check(files, vec![shop_deployment(), shop_pod()], "-ojson").results("allowed");
    assert_eq!(allowed(files()), json!([false, true]));
    let printed = files().run(&format!("manifests --url https://example.com {POLICIES}"));
    printed.stdout_has("failurePolicy: Fail");
    let lenient = "{builtins: false, policy-validate: {modes: {c: warn}}}";
    assert_eq!(
        allowed(files().with("settings.yaml", lenient)),
        json!([true, true])
    );
}

#[test]
fn the_settings_can_enforce_a_constraint_whose_expansion_is_stricter() {
    let files = folder(vec![
        template(SAYS_NO),
        constraint("c", ON_PODS).with("spec: {enforcementAction: warn}"),
        deployments_to_pods().with("spec: {enforcementAction: deny}"),
    ]);
    let strict = "{builtins: false, policy-validate: {modes: {c: deny}}}";
    check(files.with("settings.yaml", strict), vec![shop_pod()], "").exits(1);
}
