//! The four mutators: what each makes of an object, and in which order.

use super::*;

fn mutator(kind: &str, name: &str, location: &str, parameters: &str) -> Value {
    let spec = "applyTo: [{groups: [''], versions: [v1], kinds: [Pod]}]";
    document("mutations.gatekeeper.sh/v1", kind, name, spec)
        .merge(json!({"spec": {"location": location, "parameters": yaml(parameters)}}))
}

fn assign(name: &str, location: &str, value: &str) -> Value {
    mutator(
        "Assign",
        name,
        location,
        &format!("assign: {{value: {value}}}"),
    )
}

fn tested(mutator: Value, path: &str, condition: &str) -> Value {
    let tests = json!([{"subPath": path, "condition": condition}]);
    mutator.merge(json!({"spec": {"parameters": {"pathTests": tests}}}))
}

#[track_caller]
fn mutated(policies: Vec<Value>) -> Value {
    let pod = shop_pod().with("metadata: {labels: {team: a}}");
    let pod =
        pod.with("spec: {containers: [{name: app, image: 'old.example/app:1', args: [a, b]}]}");
    check(folder(policies), vec![pod], "--print-mutated")
        .exits(0)
        .yaml()
        .remove(0)
}

#[test]
fn each_kind_makes_its_change() {
    const APP: &str = "/spec/containers/0";
    let image = |parameters| {
        mutator(
            "AssignImage",
            "m",
            "spec.containers[name: *].image",
            parameters,
        )
    };
    let args = |parameters| {
        mutator(
            "ModifySet",
            "m",
            "spec.containers[name: app].args",
            parameters,
        )
    };
    let label = |key, value| {
        mutator(
            "AssignMetadata",
            "m",
            &format!("metadata.labels.{key}"),
            value,
        )
    };
    let sidecar = assign("m", "spec.containers[name: log].tty", "true");
    for (mutator, pointer, expected) in [
        (
            assign("m", "spec.containers[name: *].env[name: A].value", "'1'"),
            format!("{APP}/env"),
            "[{name: A, value: '1'}]",
        ),
        (
            assign("m", "spec.volumes[name: v]", "{name: v, emptyDir: {}}"),
            "/spec/volumes".into(),
            "[{name: v, emptyDir: {}}]",
        ),
        (
            assign("m", "spec.initContainers[name: *].tty", "true"),
            "/spec/initContainers".into(),
            "null",
        ),
        (
            tested(sidecar, "spec.containers[name: log]", "MustExist"),
            "/spec/containers/1".into(),
            "null",
        ),
        (
            tested(
                assign("m", "spec.containers[name: *].args", "[]"),
                "spec.containers[name: *].args",
                "MustNotExist",
            ),
            format!("{APP}/args"),
            "[a, b]",
        ),
        (
            image("assignDomain: new.example"),
            format!("{APP}/image"),
            "new.example/app:1",
        ),
        (
            image("{assignPath: x/y, assignTag: ':2'}"),
            format!("{APP}/image"),
            "old.example/x/y:2",
        ),
        (
            args("values: {fromList: [b, c]}"),
            format!("{APP}/args"),
            "[a, b, c]",
        ),
        (
            args("{operation: prune, values: {fromList: [a, c]}}"),
            format!("{APP}/args"),
            "[b]",
        ),
        (
            label("team", "assign: {value: b}"),
            "/metadata/labels".into(),
            "{team: a}",
        ),
        (
            label("'a/b'", "assign: {fromMetadata: {field: name}}"),
            "/metadata/labels".into(),
            "{team: a, a/b: web}",
        ),
    ] {
        let object = mutated(vec![mutator.clone()]);
        assert_eq!(
            *object.pointer(&pointer).unwrap_or(&Value::Null),
            yaml(expected),
            "{mutator}"
        );
    }
}

#[test]
fn they_run_by_kind_and_then_by_name_until_nothing_changes() {
    let args = "spec.containers[name: *].args";
    let policies = vec![
        mutator("ModifySet", "a", args, "values: {fromList: [last]}"),
        assign("c", args, "[second]"),
        assign("b", args, "[first]"),
        assign("sees-the-label", "spec.hostname", "seen")
            .with("spec: {match: {labelSelector: {matchLabels: {new: x}}}}"),
        mutator(
            "AssignMetadata",
            "adds-a-label",
            "metadata.labels.new",
            "assign: {value: x}",
        ),
    ];
    let spec = &mutated(policies)["spec"];
    assert_eq!(spec["containers"][0]["args"], json!(["second", "last"]));
    assert_eq!(spec["hostname"], "seen");
}

#[test]
fn mutators_that_never_settle_are_an_error_that_names_them() {
    // The second renames the container that the first looks for, so the first adds another.
    let policies = vec![
        assign("adds", "spec.containers[name: log].image", "log"),
        assign("renames", "spec.containers[image: log].name", "other"),
        assign("settles", "spec.hostname", "web"),
    ];
    let output = check(folder(policies), vec![shop_pod()], "").exits(1);
    output
        .stdout_has("mutation not converging")
        .stdout_has("adds, renames")
        .lacks("settles");
}

#[test]
fn they_share_one_webhook_entry_whatever_their_modes() {
    let policies = ["a", "b", "c"].map(|it| assign(it, &format!("spec.nodeSelector.{it}"), "x"));
    let settings = "{builtins: false, policy-mutate: {modes: {b: warn}}}";
    let folder = folder(policies.into()).with("settings.yaml", settings);
    let manifests = folder
        .run(&format!("manifests --url https://h {POLICIES}"))
        .exits(0)
        .yaml();
    let configuration = manifests
        .iter()
        .find(|it| it["kind"] == "MutatingWebhookConfiguration");
    let entries = configuration.unwrap()["webhooks"].as_array().unwrap();
    assert_eq!(
        entries
            .iter()
            .filter(|it| it["rules"].to_string().contains("pods"))
            .count(),
        1
    );
    let object = check(folder, vec![shop_pod()], "--print-mutated")
        .yaml()
        .remove(0);
    assert_eq!(object["spec"]["nodeSelector"], json!({"a": "x", "c": "x"}));
}

#[test]
fn rejects_what_gatekeeper_rejects_and_external_data() {
    let image = |parameters| mutator("AssignImage", "m", "spec.image", parameters);
    for (mutator, expected) in [
        (
            assign("m", "spec.a/b", "1"),
            "put a name that has one in quotes",
        ),
        (assign("m", "metadata.name", "a"), "only an AssignMetadata"),
        (
            assign("m", "spec.volumes[name: v]", "{name: w}"),
            "the location's name",
        ),
        (
            assign("m", "spec.a", "1").with("spec: {applyTo: null}"),
            "at least one item",
        ),
        (
            assign("m", "spec.a", "1").with(
                "spec: {applyTo: [{groups: [''], versions: [v1], kinds: [Pod], operations: [DELETE]}]}",
            ),
            "the operations are CREATE, UPDATE and *",
        ),
        (
            tested(assign("m", "spec.a", "1"), "spec.b", "MustExist"),
            "must be a prefix",
        ),
        (
            mutator(
                "Assign",
                "m",
                "spec.a",
                "assign: {externalData: {provider: p}}",
            ),
            "external data",
        ),
        (
            mutator("AssignMetadata", "m", "metadata", "assign: {value: a}"),
            "one label or annotation",
        ),
        (
            mutator(
                "AssignMetadata",
                "m",
                "metadata.labels.a",
                "assign: {value: 1}",
            ),
            "a string",
        ),
        (image("assignTag: latest"), "`:TAG` or `@DIGEST`"),
        (image("assignPath: a.example/b"), "put that in assignDomain"),
    ] {
        let output = check(folder(vec![mutator]), vec![], "").exits(2);
        output.stderr_has("policies.yaml:").stderr_has(expected);
    }
}

#[test]
fn a_misspelt_kind_in_apply_to_gets_a_warning() {
    let apply_to = "spec: {applyTo: [{groups: [''], versions: [v1], kinds: [Pods]}]}";
    let mutator = assign("a", "spec.schedulerName", "other").with(apply_to);
    (folder(vec![mutator])
        .run(&format!("policies {POLICIES}"))
        .exits(0))
    .stderr_has("spec.applyTo[0]: a webhook is sent no Pods");
}
