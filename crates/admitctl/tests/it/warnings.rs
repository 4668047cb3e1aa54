//! Loading warns of a policy that cannot do what its author meant.

use serde_json::{Value, json};

use crate::command::read;
use crate::loading::load;
use crate::objects::*;
use crate::policies::*;

/// The warnings that have `text` in them.
#[track_caller]
fn warnings(policies: impl Documents, text: &str) -> Vec<String> {
    let output = load(policies).exits(0);
    output
        .stderr
        .lines()
        .filter(|it| it.contains(text))
        .map(str::to_owned)
        .collect()
}

fn of_deployments(expressions: &[&str]) -> Policy {
    vap("p", expressions)
        .on(rule("apps", "deployments"))
        .variable("count", "object.spec.replicas")
        .with("paramKind: {apiVersion: v1, kind: ConfigMap}")
        .bind("paramRef: {name: p, parameterNotFoundAction: Deny}")
}

fn of_neosets(expression: &str) -> Policy {
    vap("p", &[expression]).on(rule("apps.neo.io", "neosets"))
}

#[test]
fn a_comparison_that_the_types_decide_gets_one_warning_that_names_them() {
    let cases = [
        (
            "object.spec.replicas != '0'",
            "a number with a string, which are never equal",
        ),
        ("'0' == oldObject.spec.replicas", "a string with a number"),
        ("object.spec.replicas > '1'", "which have no order"),
        (
            "object.spec.replicas in ['1', '2']",
            "the items are a number and a string",
        ),
        (
            "object.metadata.name in [1, 2]",
            "the items are a string and a number",
        ),
        (
            "1 in object.metadata.labels",
            "the keys are a number and a string",
        ),
        ("'a' in object.metadata.name", "needs a list or a map"),
        (
            "'app' in object.spec.template.spec.containers",
            "a string and a map",
        ),
        ("object.spec.paused == 'true'", "a bool with a string"),
        (
            "object.metadata.labels['on'] == true",
            "a string with a bool",
        ),
        (
            "object.metadata.labels.all(k, object.metadata.labels[k] != 0)",
            "a string with a number",
        ),
        (
            "object.metadata.labels.all(k, v, v != 0)",
            "a string with a number",
        ),
        (
            "object.spec.?replicas.orValue(1) != '0'",
            "a number with a string",
        ),
        (
            "object.spec.?replicas != 0",
            "an optional with a plain value",
        ),
        ("variables.count == 'many'", "a number with a string"),
        ("size(object.metadata.name) < '9'", "no order"),
        ("object.metadata.finalizers != 'x'", "a list with a string"),
        (
            "object.metadata.finalizers > ['x']",
            "a list with a list, which have no order",
        ),
        (
            "object.metadata.creationTimestamp < timestamp('2030-01-01T00:00:00Z')",
            "a timestamp",
        ),
        (
            "object.spec.template.spec.containers.all(c, c.resources.limits.cpu <= 2)",
            "use quantity(",
        ),
        (
            "object.spec.template.spec.containers.all(c, c.ports.map(p, p.containerPort) != ['22'])",
            "the lists' items",
        ),
        (
            "object.spec.template.spec.containers.all(c, sets.contains(['80'], c.ports.map(p, p.hostPort)))",
            "the lists' items",
        ),
        (
            "object.spec.replicas <= params.data.most",
            "a number with a string",
        ),
        ("request.dryRun == 'true'", "a bool with a string"),
        (
            "request.userInfo.groups != 'admins'",
            "a list with a string",
        ),
        (
            "namespaceObject.metadata.labels.tier == 1",
            "a string with a number",
        ),
    ];
    let found = warnings(
        of_deployments(&cases.map(|(expression, _)| expression)),
        "p.yaml:",
    );
    for (index, (expression, words)) in cases.iter().enumerate() {
        let path = format!("validations[{index}]");
        let own: Vec<_> = found.iter().filter(|it| it.contains(&path)).collect();
        assert!(
            matches!(own[..], [warning] if warning.contains(words)),
            "{expression}: {own:?}"
        );
    }
}

#[test]
fn types_that_can_be_compared_get_no_warning() {
    let policy = of_deployments(&[
        "object.spec.replicas != 0 && object.spec.replicas < 2.5 && object.spec.replicas > 1u",
        "string(object.spec.replicas) != '0' && object.spec.replicas <= int(params.data.most)",
        "object.spec.replicas != null && oldObject != null",
        "object.spec.strategy.rollingUpdate.maxSurge in [1] || object.spec.strategy.rollingUpdate.maxSurge == '25%'",
        "object.spec.?replicas.orValue('') != '' && object.spec.?replicas == optional.of(1)",
        "object.spec.?replicas == oldObject.spec.?replicas && has(object.?spec.paused) == true",
        "'a' in object.metadata.labels && 'a' in object.metadata.?finalizers.orValue([])",
        "object.metadata.?labels.orValue({}) != {} && object.metadata.finalizers != []",
        "object.metadata.finalizers.all(i, f, i < 3 && f != '')",
        "object.metadata.labels.all(k, k != 'a' && k < 'z')",
        "{'a': 1}.all(k, v, k == 'a' && v == 1) && {'a': optional.of(1)}.a == optional.of(1)",
        "object.spec.template.spec.containers.all(c, c.resources.limits.cpu != '2' && c.image.split(':')[0] != 'a')",
        "request.kind.kind == 'Deployment' && request.options.anything == 1",
        "timestamp(object.metadata.creationTimestamp) + duration('1h') > timestamp(0)",
    ]);
    assert_eq!(warnings(policy, "p.yaml:"), [""; 0]);
}

#[test]
fn a_custom_kinds_types_come_from_its_crd() {
    let policy = of_neosets("object.spec.replicas != '0'");
    assert_eq!(warnings(&policy, "p.yaml:").len(), 0);
    assert_eq!(
        warnings(
            documents![policy, read("infra/crds/neoset.yaml")],
            "p.yaml:"
        )
        .len(),
        1
    );
}

#[test]
fn a_field_that_no_matched_kind_has_gets_the_nearest_name() {
    #[track_caller]
    fn check(policies: impl Documents, field: &str, advice: &str) {
        let [warning]: [String; 1] = warnings(policies, "no matched kind").try_into().unwrap();
        assert!(warning.contains("p.yaml:"), "{warning}");
        assert!(warning.contains(&format!("a field {field:?}")), "{warning}");
        assert!(warning.ends_with(advice), "{warning}");
    }
    let of_pods = |expression: &str| vap("p", &[expression]).on(rule("", "pods"));
    let all = "object.spec.containers + object.spec.?initContainers.orValue([])";
    check(
        of_pods("!has(object.spec.hostNetwrok)"),
        "hostNetwrok",
        r#""hostNetwork""#,
    );
    check(
        validating("p", &["!object.spec.?hostPid.orValue(false)"]),
        "hostPid",
        r#""hostPID""#,
    );
    check(of_pods("oldObject['Spec'] != null"), "Spec", r#""spec""#);
    check(
        of_pods(&format!("({all}).filter(c, true).all(i, c, has(c.imag))")),
        "imag",
        r#""image""#,
    );
    check(
        of_pods("object.spec.containers[0].?tyt.hasValue()"),
        "tyt",
        r#""tty""#,
    );
    check(
        of_pods("has(object.spec.containers.image)"),
        "image",
        "has no fields",
    );
    check(
        vap("p", &["has(namespaceObject.metadata.lables)"]),
        "lables",
        r#""labels""#,
    );
    let through_a_variable =
        of_pods("variables.all.map(c, c.securityContext).all(s, !has(s.priviliged))")
            .on(rule("", "pods pods/ephemeralcontainers"))
            .variable("all", all);
    check(through_a_variable, "priviliged", r#""privileged""#);
    let with_a_crd = documents![
        read("infra/crds/neoset.yaml"),
        of_neosets("has(object.spec.replica)")
    ];
    check(with_a_crd, "replica", r#""replicas""#);
}

#[test]
fn a_field_that_may_be_there_gets_no_warning() {
    #[track_caller]
    fn check(rule: Value, expression: &str) {
        assert_eq!(
            warnings(vap("p", &[expression]).on(rule), "no matched kind"),
            [""; 0]
        );
    }
    let pods = || rule("", "pods");
    check(
        rule("*", "pods deployments"),
        "has(object.spec.hostNetwork) || has(object.spec.template)",
    );
    check(
        config_maps(),
        "has(object.metadata.labels.anything) && has(object.data.key)",
    );
    check(rule("*", "*"), "has(object.spec.anything)");
    check(rule("zoo.example", "mice"), "has(object.spec.anything)");
    check(
        rule("", "services").with("apiGroups: ['', serving.knative.dev]"),
        "has(object.spec.traffic)",
    );
    check(rule("", "pods/exec"), "has(object.command)");
    check(pods(), "object.metadata.labels.all(k, k.size() > 1)");
    check(
        pods(),
        "object.spec.containers.map(c, {'own': c}).all(it, has(it.own))",
    );
    check(
        pods(),
        "(object.spec.containers + [{'own': 1}]).exists(it, has(it.own))",
    );
}

#[test]
fn a_subresource_that_turns_autogen_off_gets_a_warning() {
    #[track_caller]
    fn check(resources: &[&str], spec: &str, warns: bool) {
        let rules: Value = resources
            .iter()
            .map(|it| rule("", it).with("apiVersions: [v1]"))
            .collect();
        let policy =
            validating("p", &["true"]).merge(json!({"matchConstraints": {"resourceRules": rules}}));
        assert_eq!(
            !warnings(policy.with(spec), "turns autogen off").is_empty(),
            warns
        );
    }
    check(&["pods pods/ephemeralcontainers"], "{}", true);
    check(&["pods", "pods/resize"], "{}", true);
    check(
        &["pods pods/resize"],
        "autogen: {podControllers: {controllers: []}}",
        false,
    );
    check(&["pods/exec"], "{}", false);
    check(&["pods"], "{}", false);
}

#[test]
fn a_classic_rules_kind_that_is_nearly_one_of_kubernetes_gets_a_warning() {
    for (kind, meant) in [
        ("Pods", Some("Pod")),
        ("apps/v1/Statefulset", Some("StatefulSet")),
        ("PodExecOptions", Some("Pod/exec")),
        ("Pod/exec", None),
        ("Widget", None),
        ("example.com/v1/Pods", None),
        ("'*'", None),
    ] {
        let rule =
            format!("{{match: {{resources: {{kinds: [{kind}]}}}}, validate: {{deny: {{}}}}}}");
        let found = warnings(classic(&rule), "did you mean");
        let found = Vec::from_iter(found.iter().filter_map(|it| it.rsplit(' ').next()));
        assert_eq!(
            found,
            Vec::from_iter(meant.map(|it| format!("{it}?"))),
            "{kind}"
        );
    }
}

#[test]
fn an_attestation_with_no_attestors_gets_one_warning() {
    let rule = "verifyImages: [{imageReferences: ['*'], attestations: [{type: a}]}]";
    let found = warnings(classic(rule), "anyone who signs");
    assert_eq!(found.len(), 1, "{found:?}");
    assert!(
        found[0].contains("attestations[0]: rule \"r\": it has no attestors"),
        "{found:?}"
    );
}

#[test]
fn a_classic_policy_that_cannot_do_what_it_says_gets_a_warning() {
    let denying = || classic("validate: {deny: {}}");
    let of_kind = |kind| {
        classic(&format!(
            "{{match: {{resources: {{kinds: [{kind}]}}}}, validate: {{deny: {{}}}}}}"
        ))
    };
    let rollouts =
        "metadata: {annotations: {pod-policies.kyverno.io/autogen-controllers: 'Job,Rollout'}}";
    let on_deletion = "{match: {resources: {operations: [DELETE]}}, validate: {pattern: {a: b}}}";
    let never = "{match: {resources: null, all: [{resources: {kinds: [Pod], operations: [CREATE]}},
                   {resources: {operations: [DELETE]}}]}, validate: {deny: {}}}";
    assert_eq!(warnings(denying(), "warning"), [""; 0]);
    for (policy, text) in [
        (of_kind("apps/v1/Deploymnet"), "check its spelling"),
        (of_kind("core/v1/Pod"), "write v1/Pod"),
        (
            denying().with("kind: Policy"),
            "only for the namespace default",
        ),
        (denying().with(rollouts), "autogen leaves out \"Rollout\""),
        (classic(on_deletion), "it does nothing in a DELETE of a Pod"),
        (classic(never), "no operation in common"),
        (
            classic("mutate: {patchStrategicMerge: {spec: {X(hostPID): true}}}"),
            "this anchor is for patterns",
        ),
        (
            classic(
                "verifyImages: [{imageReferences: ['*'], required: false, failureAction: Audit}]",
            ),
            "it pins tags even under Audit",
        ),
    ] {
        assert_eq!(warnings(policy, text).len(), 1, "{text}");
    }
}
