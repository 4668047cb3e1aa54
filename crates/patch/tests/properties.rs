//! What holds for any object and any mutation. The cases are seeded.
#![cfg(test)]

use std::time::{Duration, Instant};

use admission::Raw;
use admission_patch::{
    Atomics, Error, Schema, Schemas, diff, differs, ensure_storable, merge, patch, to_json,
};
use admission_value::Value;
use proptest::prelude::*;
use proptest::sample::{Index, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value as Json, json};

const BIG: i64 = (1 << 53) + 1;

fn value(json: &Json) -> Value<'static> {
    serde_json::from_str::<Raw<'_>>(json.to_string().leak())
        .unwrap()
        .into()
}

fn pod_shape() -> &'static Schema {
    Schema::built_in("v1", "Pod").unwrap()
}

fn patched(object: &Json, operations: &Json) -> Result<Value<'static>, Error> {
    patch(
        &value(object),
        &value(operations),
        Instant::now() + Duration::from_secs(600),
    )
}

/// By another implementation, which keeps strictly to the RFC.
fn applied(object: &Json, operations: impl serde::Serialize) -> Option<Json> {
    let (mut object, operations): (_, json_patch::Patch) = (
        object.clone(),
        serde_json::from_value(json!(operations)).unwrap(),
    );
    json_patch::patch(&mut object, &operations)
        .ok()
        .map(|()| object)
}

fn any_json() -> impl Strategy<Value = Json> {
    let leaf = prop::sample::select(vec![
        json!(null),
        json!(true),
        json!(1),
        json!(BIG),
        json!(0.5),
        json!("a"),
        json!("~/"),
    ]);
    leaf.prop_recursive(3, 24, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Json::from),
            prop::collection::vec(("[a/~]{0,2}", inner), 0..4).prop_map(Json::from_iter),
        ]
    })
}

fn some_of(items: Json) -> impl Strategy<Value = Vec<Json>> {
    let items = items.as_array().unwrap().clone();
    subsequence(items.clone(), 0..=items.len()).prop_shuffle()
}

/// Both an object and an ApplyConfiguration.
fn any_pod() -> impl Strategy<Value = Json> {
    let ports = json!([{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}, {"containerPort": 80, "name": "p"}]);
    let parts = prop::collection::vec((some_of(ports), "[ab]"), 4);
    let labels = prop::collection::btree_map("[a/~]{1,2}", "[ab]", 0..3);
    (
        some_of(json!(["a", "b", "c", "d"])),
        parts,
        labels,
        some_of(json!(["x", "y", "z"])),
    )
        .prop_map(|(names, parts, labels, finalizers)| {
            let container =
                |(name, (ports, image))| json!({"name": name, "ports": ports, "image": image});
            json!({
                "metadata": {"labels": labels, "finalizers": finalizers},
                "spec": {"containers": Vec::from_iter(names.iter().zip(parts).map(container))},
            })
        })
}

/// With fields that no schema has and no policy names.
fn with_strangers(mut pod: Json) -> Json {
    pod["spec"]["fromTheFuture"] = json!({"serial": BIG, "order": [3, 1, 2], "huge": u64::MAX});
    for container in pod["spec"]["containers"].as_array_mut().unwrap() {
        container["fromTheFuture"] = json!([BIG, container["name"]]);
    }
    pod
}

fn merged(object: &Json, configuration: &Json) -> (Vec<admission::PatchOperation>, Json) {
    let old = value(object);
    let new = merge(&old, &value(configuration), pod_shape(), Atomics::Refuse).unwrap();
    let operations = diff(&old, &new, pod_shape()).unwrap();
    let result = applied(object, &operations).unwrap();
    assert!(
        !differs(&value(&result), &new),
        "the patch does not give the mutated object"
    );
    (operations, result)
}

fn pointers(json: &Json, path: &str) -> Vec<String> {
    let below: Vec<(String, &Json)> = match json {
        Json::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, it)| (index.to_string(), it))
            .collect(),
        Json::Object(fields) => fields
            .iter()
            .map(|(key, it)| (key.replace('~', "~0").replace('/', "~1"), it))
            .collect(),
        _ => Vec::new(),
    };
    below
        .into_iter()
        .flat_map(|(step, it)| {
            [
                vec![format!("{path}/{step}")],
                pointers(it, &format!("{path}/{step}")),
            ]
            .concat()
        })
        .collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..Config::default() })]

    #[test]
    fn the_patch_turns_any_object_into_any_other(old in any_json(), new in any_json()) {
        let (old, new) = (json!({"a": old}), json!({"a": new}));
        let operations = diff(&value(&old), &value(&new), &Schema::Any).unwrap();
        prop_assert_eq!(operations.is_empty(), old == new);
        prop_assert_eq!(differs(&value(&old), &value(&new)), old != new);
        prop_assert_eq!(applied(&old, operations), Some(new));
    }

    #[test]
    fn a_configuration_applied_twice_changes_nothing_more(pod in any_pod(), configuration in any_pod()) {
        let (_, once) = merged(&with_strangers(pod), &configuration);
        prop_assert_eq!(merged(&once, &configuration).0, []);
    }

    #[test]
    fn what_no_policy_names_is_untouched(pod in any_pod(), configuration in any_pod()) {
        let pod = with_strangers(pod);
        let (operations, result) = merged(&pod, &configuration);
        let containers = |pod: &Json| pod["spec"]["containers"].as_array().unwrap().clone();
        let unnamed = |pod| {
            let is_unnamed = |it: &Json| containers(&configuration).iter().all(|named| named["name"] != it["name"]);
            Vec::from_iter(containers(pod).into_iter().filter(is_unnamed))
        };
        prop_assert_eq!(unnamed(&result), unnamed(&pod));
        prop_assert_eq!(&result["spec"]["fromTheFuture"], &pod["spec"]["fromTheFuture"]);
        for before in containers(&pod) {
            prop_assert!(containers(&result).iter().any(|it| it["fromTheFuture"] == before["fromTheFuture"]));
        }
        prop_assert!(operations.iter().all(|it| it.path.matches('/').count() > 2 && !it.path.contains("fromTheFuture")));
    }

    #[test]
    fn what_the_rfc_applies_is_applied_alike(
        inner in any_json(),
        new in any_json(),
        op in prop::sample::select(vec!["add", "remove", "replace", "move", "copy"]),
        places in any::<[Index; 2]>(),
    ) {
        let object = json!({"a": inner, "b": [1]});
        let all = pointers(&object, "");
        let operations = json!([{"op": op, "path": places[0].get(&all), "from": places[1].get(&all), "value": new}]);
        if let Some(expected) = applied(&object, &operations) {
            prop_assert_eq!(to_json(&patched(&object, &operations).unwrap()).unwrap(), expected);
        }
    }
}

#[test]
fn an_insertion_shifts_no_other_item() {
    let pod = json!({"spec": {"containers": [{"name": "a"}, {"name": "b"}]}});
    let (operations, _) = merged(
        &pod,
        &json!({"spec": {"containers": [{"name": "new"}, {"name": "a", "image": "i"}]}}),
    );
    assert_eq!(
        json!(operations),
        json!([
            {"op": "add", "path": "/spec/containers/0", "value": {"name": "new"}},
            {"op": "add", "path": "/spec/containers/1/image", "value": "i"},
        ])
    );
}

#[test]
fn a_field_of_a_newer_kubernetes_may_be_copied_and_moved_but_not_made_up() {
    let pod = with_strangers(json!({"spec": {"containers": [{"name": "a"}, {"name": "b"}]}}));
    assert_eq!(
        merged(
            &pod,
            &json!({"spec": {"containers": pod["spec"]["containers"]}})
        )
        .0,
        []
    );

    let old = value(&pod);
    let stores = |operation| {
        let new = patch(
            &old,
            &value(&json!([operation])),
            Instant::now() + Duration::from_secs(600),
        )
        .unwrap();
        ensure_storable(&old, &new, pod_shape()).is_ok()
    };
    for (from, to) in [(0, 1), (1, 0)] {
        assert!(stores(
            json!({"op": "move", "from": format!("/spec/containers/{from}"), "path": format!("/spec/containers/{to}")})
        ));
    }
    assert!(!stores(
        json!({"op": "add", "path": "/spec/containers/-", "value": {"name": "c", "fromTheFuture": 1}})
    ));
}

#[test]
fn no_patch_grows_an_object_without_bound() {
    let refusal = |operations: Vec<Json>| {
        patched(
            &json!({"a": ["x".repeat(1000)], "b": {}}),
            &json!(operations),
        )
        .unwrap_err()
        .to_string()
    };
    let doubling = json!({"op": "copy", "from": "/a", "path": "/a/-"});
    assert!(refusal(vec![doubling; 64]).ends_with("it adds more than 3 MiB"));
    let sinking = [
        json!({"op": "move", "from": "/a", "path": "/b/a"}),
        json!({"op": "move", "from": "/b", "path": "/a"}),
        json!({"op": "add", "path": "/b", "value": {}}),
    ];
    assert!(
        refusal(sinking.into_iter().cycle().take(3000).collect())
            .ends_with("nested more than 100 levels deep")
    );
}

#[test]
fn a_patch_stops_at_the_deadline() {
    let late = patch(
        &value(&json!({})),
        &value(&json!([{"op": "add", "path": "/a"}])),
        Instant::now(),
    );
    assert_eq!(
        late.unwrap_err().to_string(),
        "the review's deadline has passed"
    );
}

#[test]
fn every_row_of_the_table_is_a_shape_and_names_only_others() {
    let table = include_str!("../src/schemas.tsv");
    let schemas = Schemas::from_iter(
        table
            .lines()
            .map(|row| row.split_once('\t').unwrap())
            .map(|(name, json)| (name.to_owned(), serde_json::from_str(json).unwrap())),
    );
    assert!(
        table
            .lines()
            .map(|row| row.split('\t').next().unwrap())
            .eq(schemas.keys())
    );
    for named in table.split(r#""named":""#).skip(1) {
        assert!(
            schemas.contains_key(named.split('"').next().unwrap()),
            "{named:.60}"
        );
    }
}
