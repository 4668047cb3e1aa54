//! The form in which a generated object is written, and how a stored one is compared with that.

use std::collections::BTreeSet;

use admission::{RuleName, is_label_value};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value as Json, json};

use crate::object::{Reference, content, digest, metadata};
use crate::trigger::Trigger;

/// The label that every generated object has. Its value is the policy's name.
pub const POLICY_LABEL: &str = "generate.kyverno.io/policy-name";
const POLICY_NAMESPACE_LABEL: &str = "generate.kyverno.io/policy-namespace";
const RULE_LABEL: &str = "generate.kyverno.io/rule-name";
/// Kyverno puts this on what it clones from.
const SOURCE_LABEL: &str = "generate.kyverno.io/clone-source";
/// A label has no room for every name.
const TRIGGER_ANNOTATION: &str = "lambda-admission/trigger";
const LONGEST_LABEL: usize = 63;

/// `object` as it is to be stored at `at`, with the labels that Kyverno would give it.
pub(crate) fn labelled(
    object: &Json,
    at: &Reference,
    source: Option<&Json>,
    rule: &RuleName,
    trigger: &Trigger<'_>,
) -> Json {
    let mut object = content(object);
    let map_at = |key| {
        object["metadata"][key]
            .as_object()
            .cloned()
            .unwrap_or_default()
    };
    let (mut labels, mut annotations) = (map_at("labels"), map_at("annotations"));
    let mut label = |key: &str, value: &str| labels.insert(key.to_owned(), as_label(value).into());
    label(POLICY_LABEL, rule.name());
    label(POLICY_NAMESPACE_LABEL, rule.namespace());
    label(RULE_LABEL, &rule.rule());
    let gone = json!({
        "apiVersion": trigger.resource.api_version(),
        "kind": trigger.resource.kind,
        "metadata": {"namespace": trigger.reference.namespace, "name": trigger.reference.name},
    });
    describe(
        &mut labels,
        "trigger",
        trigger.live.as_ref().unwrap_or(&gone),
    );
    source
        .into_iter()
        .for_each(|it| describe(&mut labels, "source", it));
    labels
        .entry("app.kubernetes.io/managed-by")
        .or_insert("kyverno".into());
    annotations.insert(TRIGGER_ANNOTATION.to_owned(), json!(trigger.reference));

    let mut metadata = json!({"name": at.name, "labels": labels, "annotations": annotations});
    if !at.namespace.is_empty() {
        metadata["namespace"] = at.namespace.clone().into();
    }
    for key in ["finalizers", "ownerReferences"] {
        if object["metadata"][key].is_array() {
            metadata[key] = object["metadata"][key].take();
        }
    }
    object["metadata"] = metadata;
    if at.is_secret() {
        as_stored_secret(&mut object);
    }
    object
}

fn describe(labels: &mut Map<String, Json>, role: &str, object: &Json) {
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let values = [
        ("group", group),
        ("version", version),
        ("kind", object["kind"].as_str().unwrap_or_default()),
        ("namespace", metadata(object, "namespace")),
        ("name", metadata(object, "name")),
        ("uid", metadata(object, "uid")),
    ];
    for (key, value) in values {
        labels.insert(
            format!("generate.kyverno.io/{role}-{key}"),
            as_label(value).into(),
        );
    }
}

/// As much of `text` as a label holds, or a digest if a label cannot hold its characters.
fn as_label(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(LONGEST_LABEL)];
    let start = start.trim_end_matches(['-', '_', '.']);
    match is_label_value(start) {
        true => start.to_owned(),
        false => digest(&text),
    }
}

/// No record may hold a digest of a Secret's values, so it must compare equal to the stored one.
fn as_stored_secret(secret: &mut Json) {
    if secret["type"].is_null() {
        secret["type"] = "Opaque".into();
    }
    let texts = secret["stringData"]
        .as_object()
        .filter(|it| it.values().all(Json::is_string));
    let Some(texts) = texts.cloned() else { return };
    let mut data = secret["data"].as_object().cloned().unwrap_or_default();
    for (key, text) in texts {
        data.insert(
            key,
            BASE64_STANDARD
                .encode(text.as_str().unwrap_or_default())
                .into(),
        );
    }
    secret["data"] = data.into();
    secret.as_object_mut().map(|it| it.remove("stringData"));
}

/// The trigger that an object says it was generated for. Anyone who may edit it can say so.
pub(crate) fn trigger_of(object: &Json) -> Option<Reference> {
    let text = object["metadata"]["annotations"][TRIGGER_ANNOTATION].as_str()?;
    Reference::try_from(text.to_owned()).ok()
}

/// Whether its labels say that this rule generated it, here or in Kyverno.
pub(crate) fn is_labelled_for(object: &Json, rule: &RuleName) -> bool {
    let label = |key| object["metadata"]["labels"][key].as_str();
    // Kyverno gives a GeneratingPolicy's objects no label for the rule or the namespace.
    label(POLICY_LABEL) == Some(&as_label(rule.name()))
        && label(POLICY_NAMESPACE_LABEL).is_none_or(|it| it == rule.namespace())
        && label(RULE_LABEL).is_none_or(|it| it.is_empty() || it == as_label(&rule.rule()))
        && label(SOURCE_LABEL).is_none()
}

/// The keys of the annotations that the rule itself gives `wanted`.
pub(crate) fn annotation_keys(wanted: &Json) -> BTreeSet<String> {
    let annotations = wanted["metadata"]["annotations"]
        .as_object()
        .into_iter()
        .flatten();
    let keys = annotations.map(|(key, _)| key.clone());
    keys.filter(|key| key != TRIGGER_ANNOTATION).collect()
}

/// What `live` is replaced with. Controllers keep their finalizers and annotations, or they and the
/// worker would undo each other's writes for ever. `own` are the keys that the rule set last time.
pub(crate) fn replacement(wanted: &Json, live: &Json, own: &BTreeSet<String>) -> Json {
    let (mut object, stored) = (wanted.clone(), &live["metadata"]);
    for (key, value) in stored["annotations"].as_object().into_iter().flatten() {
        if !own.contains(key) && object["metadata"]["annotations"][key].is_null() {
            object["metadata"]["annotations"][key] = value.clone();
        }
    }
    for key in ["finalizers", "ownerReferences", "resourceVersion"] {
        if !stored[key].is_null() && (key == "finalizers" || object["metadata"][key].is_null()) {
            object["metadata"][key] = stored[key].clone();
        }
    }
    if !live["status"].is_null() {
        object["status"] = live["status"].clone();
    }
    object
}

/// It changes when anything that [`replacement`] would restore does.
pub(crate) fn stored_digest(at: &Reference, live: &Json, own: &BTreeSet<String>) -> String {
    if at.is_secret() {
        return metadata(live, "resourceVersion").to_owned();
    }
    let mut object = content(live);
    if let Json::Object(fields) = &mut object["metadata"] {
        fields.remove("finalizers");
    }
    if let Json::Object(annotations) = &mut object["metadata"]["annotations"] {
        annotations.retain(|key, _| own.contains(key) || key == TRIGGER_ANNOTATION);
    }
    digest(&object)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_becomes_a_valid_label() {
        let long = format!("{}-and-more", "a".repeat(62));
        assert_eq!(as_label(&long), "a".repeat(62));
        assert_eq!(as_label(""), "");
        assert!(is_label_value(&as_label("system:node \"é\"")));
    }

    #[test]
    fn a_replacement_keeps_what_controllers_added_and_drops_what_the_rule_no_longer_says() {
        let wanted =
            json!({"metadata": {"labels": {}, "annotations": {"new": "1"}}, "data": {"a": "1"}});
        let live = json!({
            "metadata": {
                "labels": {"added": "x"}, "annotations": {"old": "1", "revision": "3"},
                "finalizers": ["f"], "resourceVersion": "9",
            },
            "data": {"a": "2", "b": "3"},
        });
        let metadata = json!({
            "labels": {}, "annotations": {"new": "1", "revision": "3"},
            "finalizers": ["f"], "resourceVersion": "9",
        });
        assert_eq!(
            replacement(&wanted, &live, &["old".to_owned()].into()),
            json!({"metadata": metadata, "data": {"a": "1"}})
        );
    }

    #[test]
    fn the_source_of_a_clone_is_never_taken_for_a_generated_object() {
        let rule = RuleName::of_policy("ClusterPolicy", "", "copy").with_rule("key");
        let mut object = json!({"metadata": {"labels": {POLICY_LABEL: "copy", RULE_LABEL: "key"}}});
        assert!(is_labelled_for(&object, &rule));
        assert!(!is_labelled_for(&object, &rule.with_rule("other")));
        object["metadata"]["labels"][SOURCE_LABEL] = "".into();
        assert!(!is_labelled_for(&object, &rule));
    }
}
