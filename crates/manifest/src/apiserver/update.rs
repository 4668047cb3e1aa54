//! What kubectl and the API server make of a manifest when its object exists.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::creation::is_stored;
use super::go_types::{self, Field};
use super::kinds::Kind;
use super::{add_missing, defaults};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Turns both objects into the forms that a webhook would be sent.
pub fn prepare(kind: &Kind, old: &mut Value, new: &mut Value) {
    let last_applied = old["metadata"]["annotations"][LAST_APPLIED].as_str();
    let last = last_applied.and_then(|json| serde_json::from_str(json).ok());
    // kubectl merges into any stored object. An older manifest is only replaced, and so is an
    // object of which the new one is an edited copy, as in `kubectl edit`.
    let uid = &new["metadata"]["uid"];
    let is_edited_copy = uid.is_string() && *uid == old["metadata"]["uid"];
    let last = last.or(is_stored(old).then_some(Value::Null));
    if let Some(last) = last.filter(|_| !is_edited_copy) {
        // kubectl always sends an annotation of its own, so it never removes those of others.
        if old["metadata"]["annotations"].is_object() {
            add_missing(new, &json!({"metadata": {"annotations": {}}}));
        }
        *new = merge(&kind.type_name(), old, &last, new);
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
    if kind.group == "apps" {
        defaults::fill(old);
        defaults::fill(new);
    }
}

/// Counts a change to anything but the metadata and the status. Both objects have been decoded.
pub fn advance_generation(old: &Value, new: &mut Value) {
    let keys = [old, &*new]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(Map::keys);
    let has_changed = keys
        .filter(|key| *key != "metadata" && *key != "status")
        .any(|key| old[key] != new[key]);
    if let (Some(before), Some(generation)) = (
        old["metadata"]["generation"].as_i64(),
        new.pointer_mut("/metadata/generation"),
    ) {
        *generation = before.saturating_add(has_changed.into()).into();
    }
}

/// `result` without what it only inherited from the stored object: `written` was `merged` with
/// that, and mutations then made `result` of it.
pub fn without_inherited(written: &Value, merged: &Value, result: &Value) -> Value {
    let Value::Object(fields) = result else {
        return result.clone();
    };
    let own = |(key, value): (&String, &Value)| {
        let value = match merged.get(key) == Some(value) {
            true => written.get(key)?.clone(),
            false => without_inherited(&written[key], &merged[key], value),
        };
        Some((key.clone(), value))
    };
    fields.iter().filter_map(own).collect()
}

/// `kubectl apply`: a field that neither the last manifest nor this one sets belongs to someone
/// else, such as an autoscaler, and stays. Only lists in Kubernetes' own types are merged.
fn merge(type_name: &str, live: &Value, last: &Value, new: &Value) -> Value {
    let (Value::Object(live), Value::Object(new)) = (live, new) else {
        return new.clone();
    };
    let (fields, plain) = (go_types::fields_of(type_name), Field::default());
    let mut merged: Map<_, _> = live.clone();
    merged.retain(|key, _| last.get(key).is_none());
    for (key, new) in new {
        let field = fields.and_then(|it| it.get(key)).unwrap_or(&plain);
        let value = match (live.get(key), new) {
            (_, Value::Null) => {
                merged.remove(key);
                continue;
            }
            (Some(Value::Array(live)), Value::Array(new)) if field.is_patched_by("merge") => {
                let last = last[key].as_array().map_or(&[][..], Vec::as_slice);
                merge_list(field, live, last, new)
            }
            (Some(live), _) if !field.is_patched_by("replace") => {
                merge_field(field, live, &last[key], new)
            }
            _ => new.clone(),
        };
        merged.insert(key.clone(), value);
    }
    merged.into()
}

/// With `retainKeys`, a change to a field such as `strategy` also clears what the manifest omits.
fn merge_field(field: &Field, live: &Value, last: &Value, new: &Value) -> Value {
    let type_name = if field.is_map { "" } else { &field.r#type };
    let mut merged = merge(type_name, live, last, new);
    if field.is_patched_by("retainKeys")
        && merged != *live
        && let Value::Object(members) = &mut merged
    {
        members.retain(|key, _| new.get(key).is_some());
    }
    merged
}

fn merge_list(field: &Field, live: &[Value], last: &[Value], new: &[Value]) -> Value {
    let by = field.merge_key.as_deref();
    let [in_live, in_last, in_new] =
        [live, last, new].map(|items| identified(by, items).collect::<HashMap<_, _>>());
    let mut ours = identified(by, new).map(|(id, item)| {
        let [live, last] =
            [&in_live, &in_last].map(|items| items.get(&id).copied().unwrap_or(&Value::Null));
        merge_field(field, live, last, item)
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
    by: Option<&'a str>,
    items: &'a [Value],
) -> impl Iterator<Item = ((&'a Value, usize), &'a Value)> {
    let mut seen = HashMap::new();
    items.iter().map(move |item| {
        let key = by.map_or(item, |by| &item[by]);
        let count = seen.entry(key).or_insert(0);
        *count += 1;
        ((key, *count), item)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONTAINER: &str = "core.v1.Container";

    #[test]
    fn tells_apart_items_that_share_a_key() {
        let port = |protocol| json!({"containerPort": 53, "protocol": protocol});
        let live = json!({"ports": [port("TCP"), port("UDP")]});
        let new = json!({"ports": [{"containerPort": 53}, port("UDP")]});
        assert_eq!(merge(CONTAINER, &live, &Value::Null, &new), live);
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
            merge(CONTAINER, &live, &last, &new),
            json!({"replicas": 7, "env": [injected, new["env"][0], new["env"][1]]})
        );
        assert_eq!(
            merge("a custom kind", &live, &last, &new),
            json!({"replicas": 7, "env": new["env"]})
        );
    }
}
