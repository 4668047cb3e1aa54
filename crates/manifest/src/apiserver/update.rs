//! What kubectl and the API server make of a manifest when its object exists.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::defaults;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The field by which kubectl merges a built-in kind's list, where it does not replace it.
fn merge_key(list: &str) -> Option<&'static str> {
    Some(match list {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets"
        | "resourceClaims" | "schedulingGates" => "name",
        "ports" => "containerPort",
        "volumeMounts" => "mountPath",
        "volumeDevices" => "devicePath",
        "hostAliases" => "ip",
        "topologySpreadConstraints" => "topologyKey",
        _ => return None,
    })
}

/// Turns both objects into the forms that a webhook would be sent.
pub fn prepare(old: &mut Value, new: &mut Value) {
    let is_built_in = new["apiVersion"] == "apps/v1";
    let last_applied = old["metadata"]["annotations"][LAST_APPLIED].as_str();
    let last = last_applied.and_then(|json| serde_json::from_str(json).ok());
    // kubectl merges into any stored object. An older manifest is only replaced.
    let is_stored = ["uid", "resourceVersion"]
        .iter()
        .any(|key| old["metadata"][key].is_string());
    if let Some(last) = last.or(is_stored.then_some(Value::Null)) {
        *new = merge(old, &last, new, is_built_in);
    }
    // A write cannot change either of these.
    if let Some(status) = old.get("status") {
        new["status"] = status.clone();
    }
    if let (Some(since), Some(metadata)) = (
        old["metadata"].get("deletionTimestamp"),
        new["metadata"].as_object_mut(),
    ) {
        metadata.insert("deletionTimestamp".to_owned(), since.clone());
    }
    if is_built_in {
        defaults::fill(old);
        defaults::fill(new);
    }
}

/// `kubectl apply`: a field that neither the last manifest nor this one sets belongs to someone
/// else, such as an autoscaler, and stays.
fn merge(live: &Value, last: &Value, new: &Value, merges_lists: bool) -> Value {
    let (Value::Object(live), Value::Object(new)) = (live, new) else {
        return new.clone();
    };
    let mut merged: Map<_, _> = live.clone();
    merged.retain(|key, _| last.get(key).is_none());
    for (key, new) in new {
        let value = match (live.get(key), new, merge_key(key)) {
            (_, Value::Null, _) => {
                merged.remove(key);
                continue;
            }
            (Some(Value::Array(live)), Value::Array(new), Some(by)) if merges_lists => merge_list(
                by,
                live,
                last[key].as_array().map_or(&[], Vec::as_slice),
                new,
            ),
            (Some(live), ..) => merge(live, &last[key], new, merges_lists),
            (None, ..) => new.clone(),
        };
        merged.insert(key.clone(), value);
    }
    merged.into()
}

fn merge_list(by: &str, live: &[Value], last: &[Value], new: &[Value]) -> Value {
    let [in_live, in_last, in_new] =
        [live, last, new].map(|items| identified(by, items).collect::<HashMap<_, _>>());
    let mut ours = identified(by, new).map(|(id, item)| {
        let [live, last] =
            [&in_live, &in_last].map(|items| items.get(&id).copied().unwrap_or(&Value::Null));
        merge(live, last, item, true)
    });
    // Others' items keep their places, and ours fill the rest in their new order.
    let mut merged = Vec::new();
    for (id, item) in identified(by, live) {
        if in_new.contains_key(&id) {
            merged.extend(ours.next());
        } else if !in_last.contains_key(&id) {
            merged.push(item.clone());
        }
    }
    merged.extend(ours);
    merged.into()
}

/// Items that share a key, such as port 53 over TCP and over UDP, are told apart by their order.
fn identified<'a>(
    by: &'a str,
    items: &'a [Value],
) -> impl Iterator<Item = ((&'a Value, usize), &'a Value)> {
    let mut seen = HashMap::new();
    items.iter().map(move |item| {
        let count = seen.entry(&item[by]).or_insert(0);
        *count += 1;
        ((&item[by], *count), item)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tells_apart_items_that_share_a_key() {
        let port = |protocol| json!({"containerPort": 53, "protocol": protocol});
        let live = json!({"ports": [port("TCP"), port("UDP")]});
        let new = json!({"ports": [{"containerPort": 53}, port("UDP")]});
        assert_eq!(merge(&live, &Value::Null, &new, true), live);
    }

    #[test]
    fn keeps_what_others_set_and_drops_what_the_author_removed() {
        let (injected, a, b) = (
            json!({"name": "x"}),
            json!({"name": "a"}),
            json!({"name": "b"}),
        );
        let live = json!({"replicas": 7, "paused": true, "env": [injected, a, b]});
        let last = json!({"paused": true, "env": [a, b]});
        let new = json!({"env": [{"name": "a", "value": "2"}, {"name": "c"}]});
        assert_eq!(
            merge(&live, &last, &new, true),
            json!({"replicas": 7, "env": [injected, new["env"][0], new["env"][1]]})
        );
        assert_eq!(
            merge(&live, &last, &new, false),
            json!({"replicas": 7, "env": new["env"]})
        );
    }
}
