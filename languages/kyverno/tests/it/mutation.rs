use admission_policy::Phase;
use serde_json::json;

use crate::harness::*;

#[track_caller]
fn check_patch(mutate: &str, before: &str, after: &str) {
    let policy = for_pods(&format!("mutate: {mutate}"));
    let (round, object) =
        Review::create(pod(&format!("spec: {before}"))).run(&policy, Phase::Mutate);
    assert_eq!(object["spec"], yaml(after));
    assert_eq!(
        describe(&round.results),
        if before == after { "skip" } else { "pass" }
    );
}

#[test]
fn a_merge_has_anchors_and_variables() {
    let patch = "{patchStrategicMerge: {spec: {containers: [{(image): 'a*', +(workingDir): '/{{ request.name }}'}]}}}";
    let other = "{containers: [{name: b, image: b}]}";
    check_patch(
        patch,
        "{containers: [{name: a, image: a}]}",
        "{containers: [{name: a, image: a, workingDir: /web}]}",
    );
    check_patch(patch, other, other);
    check_patch(
        "{patchStrategicMerge: {spec: {a: '{{ @ }}!'}}}",
        "{a: b}",
        "{a: b!}",
    );
    check_patch(
        r"{patchStrategicMerge: {spec: {a: '\$(HOME) \{{ b }}'}}}",
        "{}",
        "{a: '$(HOME) {{ b }}'}",
    );
}

#[test]
fn a_json_patch_makes_parents_and_passes_over_what_is_gone() {
    check_patch(
        "{patchesJson6902: '[{op: add, path: /spec/a/-, value: 1}]'}",
        "{}",
        "{a: [1]}",
    );
    check_patch(
        "{patchesJson6902: '[{op: add, path: /spec/a/b~1c, value: {{ request.name }}}]'}",
        "{}",
        "{a: {b/c: web}}",
    );
    check_patch(
        "{patchesJson6902: '[{op: add, path: /spec/a/-1/b/-1, value: 1}]'}",
        "{}",
        "{a: [{b: [1]}]}",
    );
    check_patch(
        "{patchesJson6902: '[{op: remove, path: /spec/a/b}]'}",
        "{}",
        "{}",
    );
    let policy = for_pods(
        "mutate: {patchesJson6902: '[{op: add, path: /spec/a, value: 1}, {op: test, path: /spec/a, value: 2}]'}",
    );
    let (round, object) = Review::create(pod("spec: {}")).run(&policy, Phase::Mutate);
    assert_eq!(
        describe(&round.results),
        "error: failed to patch resource: testing value /spec/a failed: test failed"
    );
    assert_eq!(object["spec"], yaml("{}"));
}

#[test]
fn foreach_goes_in_its_order() {
    let removal = "{foreach: [{list: request.object.spec.a, order: Descending, \
                   preconditions: {all: [{key: '{{ element }}', operator: LessThan, value: 3}]}, \
                   patchesJson6902: '[{op: remove, path: \"/spec/a/{{ elementIndex }}\"}]'}]}";
    check_patch(removal, "{a: [1, 5, 2, 6]}", "{a: [5, 6]}");
}

#[test]
fn autogen_leaves_a_deployments_replica_sets_alone() {
    let policy = for_pods("mutate: {patchStrategicMerge: {spec: {a: b}}}");
    let template = |rest: &str| {
        let replica_set = object(
            "apps/v1",
            "ReplicaSet",
            &format!("spec: {{template: {{spec: {{}}}}}}, {rest}"),
        );
        Review::create(replica_set).run(&policy, Phase::Mutate).1["spec"]["template"].take()
    };
    assert_eq!(template(""), yaml("{spec: {a: b}}"));
    assert_eq!(
        template("metadata: {ownerReferences: [{kind: Deployment}]}"),
        yaml("{spec: {}}")
    );
}

#[test]
fn autogen_puts_no_pods_json_patch_on_a_controller() {
    let policy = for_pods(
        "mutate: {foreach: [{list: request.object.spec.containers, foreach: [{list: element.args, \
         patchesJson6902: '[{op: replace, path: \"/spec/containers/{{elementIndex0}}/args/{{elementIndex1}}\", value: b}]'}]}]}",
    );
    let spec = "spec: {containers: [{args: [a]}]}";
    let (_, patched) = Review::create(pod(spec)).run(&policy, Phase::Mutate);
    assert_eq!(patched["spec"], yaml("{containers: [{args: [b]}]}"));
    let deployment = object(
        "apps/v1",
        "Deployment",
        &format!("spec: {{template: {{{spec}}}}}"),
    );
    let (round, patched) = Review::create(deployment.clone()).run(&policy, Phase::Mutate);
    assert_eq!(
        (describe(&round.results).as_str(), patched),
        ("skip", deployment)
    );
}

#[test]
fn a_value_changes_only_its_own_place_in_a_json_patch() {
    let run = |slot: &str, value: &str| {
        let patch = format!("- op: add\n  path: /spec/a\n  value: {slot}");
        let patch = patch.replace("VALUE", "{{ request.object.spec.given }}");
        let policy = for_pods(&format!("mutate: {}", json!({"patchesJson6902": patch})));
        let object = pod(&format!("spec: {}", json!({"given": value})));
        let (round, mut object) = Review::create(object).run(&policy, Phase::Mutate);
        (describe(&round.results), object["spec"]["a"].take())
    };
    for (slot, value, expected) in [
        ("'VALUE'", "a: b", json!("a: b")),
        ("VALUE", "nginx:1", json!("nginx:1")),
        ("VALUE", "[1, {a: b}]", json!([1, {"a": "b"}])),
        (
            "{image: 'mirror/VALUE!'}",
            "a:1",
            json!({"image": "mirror/a:1!"}),
        ),
        ("{'VALUE': 1}", "a b", json!({"a b": 1})),
        ("[VALUE]", "a, b", json!(["a", "b"])),
        (
            ">-\n    head\n    VALUE\n    tail",
            "line\n",
            json!("head line\ntail"),
        ),
    ] {
        assert_eq!(run(slot, value), ("pass".to_owned(), expected), "{slot}");
    }
    for (slot, value) in [
        (
            "'VALUE'",
            "a'\n- op: add\n  path: /spec/hostPID\n  value: 'b",
        ),
        ("VALUE", "a\n  path: /spec/hostPID"),
        ("{name: 'VALUE'}", "a', privileged: 'b"),
        ("'VALUE.example'", "a' #"),
        ("{'VALUE': x}", "a': b, 'c"),
        ("['VALUE']", "a', '--privileged"),
        // The dash is no YAML in its place, and is hidden in a second document.
        (
            "'VALUE'\n- op: add\n  path: /spec/b\n  value: {{ '-' }}",
            "a'\n---\n#",
        ),
    ] {
        let (result, _) = run(slot, value);
        assert!(
            result.ends_with("the YAML around it in patchesJson6902"),
            "{slot}: {result}"
        );
    }
}
