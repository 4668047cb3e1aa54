//! Unless a test says otherwise, `kyverno apply` 1.17 gives the same objects.

use std::time::{Duration, Instant};

use admission::Raw;
use admission_patch::to_json;
use admission_strategic_merge::apply;
use admission_value::comparison::equal;
use admission_value::{Budget, Value};
use serde_json::{Value as Json, json};

/// Here a condition is met by an equal value, or by any if it is `*`.
fn patched(object: &Json, patch: &Json) -> Result<Json, String> {
    let texts = [object.to_string(), patch.to_string()];
    let [object, patch] = (texts.each_ref())
        .map(|text| Value::from(serde_json::from_str::<Raw<'_>>(text).expect("it is JSON")));
    let mut budget = Budget::new(Instant::now() + Duration::from_secs(60));
    let result = apply(
        &object,
        &patch,
        &mut |value, pattern, budget| {
            Ok(pattern.as_str() == Some("*") || equal(value, pattern, budget)?)
        },
        &mut budget,
    );
    Ok(to_json(&result.map_err(|error| error.to_string())?).expect("it is JSON"))
}

fn pod(spec: &Json) -> Json {
    json!({"apiVersion": "v1", "kind": "Pod", "spec": spec})
}

#[track_caller]
fn check(spec: Json, patch: Json, expected: Json) {
    assert_eq!(
        patched(&pod(&spec), &json!({"spec": patch})),
        Ok(pod(&expected))
    );
}

/// Patches the containers `a` and `c`, whose image is `x`, and `b`, whose image is `z`.
#[track_caller]
fn check_containers(patch: Json, expected: Json) {
    let stored = json!([
        {"name": "a", "image": "x"}, {"name": "b", "image": "z"}, {"name": "c", "image": "x"}
    ]);
    let [stored, patch, expected] = [stored, patch, expected].map(|it| json!({"containers": it}));
    check(stored, patch, expected);
}

#[test]
fn the_items_that_a_patch_names_come_first() {
    check_containers(
        json!([{"name": "c", "tty": true}, {"name": "m"}]),
        json!([
            {"name": "c", "image": "x", "tty": true}, {"name": "m"},
            {"name": "a", "image": "x"}, {"name": "b", "image": "z"}
        ]),
    );
}

#[test]
fn a_condition_selects_the_items_of_a_list() {
    check_containers(
        json!([{"(image)": "z", "tty": true}]),
        json!([
            {"name": "b", "image": "z", "tty": true},
            {"name": "a", "image": "x"}, {"name": "c", "image": "x"}
        ]),
    );
}

/// Kyverno panics, or loses the containers' other fields.
#[test]
fn two_items_may_have_conditions() {
    check_containers(
        json!([{"(image)": "x", "tty": true}, {"(image)": "z", "stdin": true}]),
        json!([
            {"name": "a", "image": "x", "tty": true}, {"name": "c", "image": "x", "tty": true},
            {"name": "b", "image": "z", "stdin": true}
        ]),
    );
}

#[test]
fn a_global_condition_needs_one_item_that_meets_it() {
    let spec = json!({"containers": [{"name": "a", "image": "x"}, {"name": "b", "image": "z"}]});
    let patch = |image| json!({"containers": [{"<(image)": image}], "hostname": "h"});
    let mut changed = spec.clone();
    changed["hostname"] = "h".into();
    check(spec.clone(), patch("z"), changed);
    check(spec.clone(), patch("other"), spec);
    check(json!({}), patch("z"), json!({}));
}

#[test]
fn a_condition_compares_scalars_as_text() {
    let spec = json!({"priority": 1});
    let changed = json!({"priority": 1, "hostname": "h"});
    check(
        spec.clone(),
        json!({"(priority)": "1", "hostname": "h"}),
        changed,
    );
    check(
        spec.clone(),
        json!({"(priority)": 2, "hostname": "h"}),
        spec,
    );
}

#[test]
fn an_add_anchor_keeps_what_is_there() {
    check(
        json!({"hostname": "mine"}),
        json!({"+(hostname)": "h", "+(subdomain)": "s"}),
        json!({"hostname": "mine", "subdomain": "s"}),
    );
}

#[test]
fn the_first_item_settles_an_add_anchor_for_the_whole_list() {
    check(
        json!({"containers": [{"name": "a"}, {"name": "b", "tty": false}]}),
        json!({"containers": [{"(name)": "*", "+(tty)": true}]}),
        json!({"containers": [{"name": "a", "tty": true}, {"name": "b", "tty": true}]}),
    );
}

#[test]
fn null_removes_a_field_and_an_empty_map_adds_none() {
    check(
        json!({"hostname": "h"}),
        json!({"hostname": null, "securityContext": {}, "os": {"name": "linux", "other": null}}),
        json!({"os": {"name": "linux"}}),
    );
}

#[test]
fn a_field_that_was_a_string_stays_one() {
    check(
        json!({"nodeSelector": {"a": "x", "b": "x"}, "priority": 1}),
        json!({"nodeSelector": {"a": 1.5, "b": true, "c": 3}, "priority": "2"}),
        json!({"nodeSelector": {"a": "1.5", "b": "true", "c": 3}, "priority": "2"}),
    );
}

#[test]
fn directives_delete_and_replace() {
    check_containers(
        json!([{"name": "b", "$patch": "delete"}]),
        json!([{"name": "a", "image": "x"}, {"name": "c", "image": "x"}]),
    );
    check_containers(
        json!([{"name": "m"}, {"$patch": "replace"}]),
        json!([{"name": "m"}]),
    );
    check(
        json!({"nodeSelector": {"a": "1"}, "os": {"name": "linux"}}),
        json!({"nodeSelector": {"$patch": "replace", "b": "2"}, "os": {"$patch": "delete"}}),
        json!({"nodeSelector": {"b": "2"}}),
    );
}

#[test]
fn ports_keep_their_places_and_need_their_protocol() {
    let ports = |ports| json!({"containers": [{"name": "a", "ports": ports}]});
    let port = |number, protocol| json!({"containerPort": number, "protocol": protocol});
    let named = json!({"containerPort": 1, "protocol": "UDP", "name": "u"});
    check(
        ports(json!([port(1, "TCP"), port(1, "UDP"), port(2, "TCP")])),
        ports(json!([{"containerPort": 2, "name": "x"}, {"containerPort": 3}, named])),
        ports(json!([{"containerPort": 3}, port(1, "TCP"), named, port(2, "TCP")])),
    );
}

#[test]
fn only_the_lists_that_kustomize_knows_are_merged() {
    let gates = |name| json!({"schedulingGates": [{"name": name}]});
    check(gates("a"), gates("b"), gates("b"));
    for (kind, expected) in [
        ("Pod", json!(["c", "b", "a"])),
        ("Widget", json!(["c", "b"])),
    ] {
        let object =
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"finalizers": ["a", "b"]}});
        let result = patched(&object, &json!({"metadata": {"finalizers": ["c", "b"]}}));
        assert_eq!(
            result.map(|it| it["metadata"]["finalizers"].clone()),
            Ok(expected)
        );
    }
}

/// Kyverno takes the argument for a condition, and drops the container.
#[test]
fn a_value_in_brackets_is_text() {
    let spec = json!({"containers": [{"name": "a", "args": ["(cd /tmp)"]}]});
    check(json!({}), spec.clone(), spec);
}

#[test]
fn rejects_a_patch_that_does_not_fit() {
    let object = pod(&json!({"containers": [{"name": "a"}], "os": {"name": "linux"}}));
    for (patch, expected) in [
        (
            json!({"os": 1}),
            "/spec/os: the patch has a scalar where the object has a map",
        ),
        (
            json!({"os": {"$patch": "x"}}),
            "/spec/os: $patch must be merge, replace or delete",
        ),
        // Kyverno empties the list.
        (
            json!({"containers": [{"image": "x"}]}),
            "/spec/containers: an item of the patch has no name to be merged by",
        ),
    ] {
        assert_eq!(
            patched(&object, &json!({"spec": patch})),
            Err(expected.to_owned())
        );
    }
}

#[test]
fn conditions_in_nested_lists_are_paid_for() {
    let items = |inner: Json| Json::from_iter((0..200).map(|it| json!({"name": it, "in": inner})));
    let object = json!({"in": items(items(Json::Null))});
    let patch = json!({"in": [{"(name)": "*", "in": [{"(name)": "*", "a": 1}]}]});
    assert_eq!(
        patched(&object, &patch),
        Err(admission_value::Error::over_budget().to_string())
    );
}
