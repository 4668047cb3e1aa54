//! The roles and bindings of the functions.

use std::collections::BTreeSet;

use admission::{Grant, Need, RbacRule};
use admission_policy::Phase;
use anyhow::Result;
use serde_json::{Value, json};

use crate::settings::SettingsFile;
use crate::webhooks::Hook;

/// The group as which the functions read the cluster.
pub const READERS: &str = "lambda-admission:readers";
/// The group as which the function for background rules reads and writes.
pub const WRITERS: &str = "lambda-admission:background";
/// The API group of roles and bindings.
pub const GROUP: &str = "rbac.authorization.k8s.io";

/// The name of a phase's roles. Each phase has its own, so that one can be deployed alone.
pub fn name(phase: Phase) -> &'static str {
    match phase {
        Phase::Mutate => "lambda-admission-mutations",
        Phase::Validate => "lambda-admission-policies",
        Phase::Background => "lambda-admission-background",
    }
}

/// The roles for these lookups and no others, each followed by its binding: a ClusterRole, and a
/// Role in each of their [`namespaces`].
pub fn for_lookups(phase: Phase, lookups: &BTreeSet<RbacRule>) -> Vec<Value> {
    let everywhere = std::iter::once("").chain(namespaces(lookups));
    Vec::from_iter(everywhere.flat_map(|namespace| role_in(namespace, phase, lookups)))
}

/// The role for the lookups of one namespace, or with none, of the whole cluster. Then its binding.
pub fn role_in(namespace: &str, phase: Phase, lookups: &BTreeSet<RbacRule>) -> [Value; 2] {
    bound_role(namespace, name(phase), phase, rules(namespace, lookups))
}

/// A Role, or with no namespace a ClusterRole, and its binding to the group of `phase`.
pub fn bound_role(namespace: &str, name: &str, phase: Phase, rules: Vec<Value>) -> [Value; 2] {
    let version = format!("{GROUP}/v1");
    let labels = json!({"app.kubernetes.io/name": "lambda-admission"});
    let (mut kind, mut metadata) = ("ClusterRole", json!({"name": name, "labels": labels}));
    if !namespace.is_empty() {
        (kind, metadata["namespace"]) = ("Role", namespace.into());
    }
    [
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "rules": rules}),
        json!({
            "apiVersion": version,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": GROUP, "kind": kind, "name": name},
            "subjects": [{"apiGroup": GROUP, "kind": "Group", "name": group_of(phase)}],
        }),
    ]
}

/// The group as which the function of `phase` reaches the cluster.
pub fn group_of(phase: Phase) -> &'static str {
    if phase == Phase::Background {
        WRITERS
    } else {
        READERS
    }
}

/// The namespaces that some of these lookups are limited to.
pub fn namespaces(lookups: &BTreeSet<RbacRule>) -> BTreeSet<&str> {
    let namespaces = lookups.iter().map(|it| it.namespace.as_str());
    namespaces.filter(|it| !it.is_empty()).collect()
}

/// The `rules` of [that role](role_in). RBAC knows no versions, so two lookups may need the same rule.
pub fn rules(namespace: &str, lookups: &BTreeSet<RbacRule>) -> Vec<Value> {
    let mut rules = Vec::new();
    for it in lookups.iter().filter(|it| it.namespace == namespace) {
        let mut rule = match it.is_for_a_url() {
            true => json!({"nonResourceURLs": [it.resource], "verbs": [it.verb]}),
            false => {
                json!({"apiGroups": [it.group], "resources": [it.resource], "verbs": [it.verb]})
            }
        };
        if !it.name.is_empty() {
            rule["resourceNames"] = json!([it.name]);
        }
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }
    rules
}

/// The files of `infra/rbac/` that belong to a webhook.
pub fn grants(hook: &Hook) -> impl Iterator<Item = &Grant> {
    hook.reader.iter().flat_map(|reader| reader.grants)
}

/// The objects of those [`grants`] whose need `is_wanted`, as they are shipped.
pub fn shipped(hook: &Hook, is_wanted: impl Fn(Need) -> bool) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for grant in grants(hook).filter(|grant| is_wanted(grant.need)) {
        objects.extend(admission_manifest::documents(grant.manifests)?);
    }
    objects.retain(Value::is_object);
    Ok(objects)
}

/// What lets a function write, with the Namespace in which its settings have it do so.
pub(super) fn for_side_effects(hook: &Hook, settings: &SettingsFile) -> Result<Vec<Value>> {
    let mut objects = shipped(hook, |need| need == Need::ForSideEffects)?;
    let key = grants(hook)
        .filter(|grant| grant.need == Need::ForSideEffects)
        .find_map(|grant| grant.namespace_setting);
    if let Some(namespace) = key.and_then(|key| settings.document()[hook.function()][key].as_str())
    {
        for object in &mut objects {
            let is_namespace = object["kind"] == "Namespace";
            object["metadata"][if is_namespace { "name" } else { "namespace" }] = namespace.into();
        }
    }
    Ok(objects)
}
