//! The writes that must go through for a rollout or a deletion to finish, even though the object
//! breaks a policy.
//!
//! Each is stated twice, side by side: in Rust for the function, and in CEL for the API server.

use admission::Operation;
use admission::workloads::{
    CONTROLLER_MANAGER, DEPLOYMENT_CONTROLLER, GARBAGE_COLLECTOR, WORKLOADS,
};
use admission_patch::differs;
use admission_value::Value;
use serde_json::json;

use crate::lookups::metadata;
use crate::matching::Attributes;

const USER: &str = "request.userInfo.?username.orValue('')";
const KUBELET_PREFIX: &str = "system:node:";
const DEPLOYMENT_CONTROLLER_USERS: [&str; 2] = [DEPLOYMENT_CONTROLLER, CONTROLLER_MANAGER];
/// The fields of `metadata` that differ after an update of finalizers or owners.
pub const FINALIZERS_AND_OWNERS: [&str; 3] = ["finalizers", "ownerReferences", "managedFields"];

/// Whether it is the Deployment controller's write of a ReplicaSet. Denying one would keep an old
/// ReplicaSet from scaling down, and the Deployment and the Pods are evaluated in any case.
pub(crate) fn is_rollout(request: &Attributes<'_>) -> bool {
    request.sent.group == "apps"
        && request.sent.name == "replicasets"
        && DEPLOYMENT_CONTROLLER_USERS.contains(&&*request.user)
}

/// The CEL for the Deployment controller's writes of ReplicaSets.
pub(crate) fn rollout_expression() -> String {
    format!(
        "request.resource.group == 'apps' && request.resource.resource == 'replicasets' \
         && {USER} in {}",
        json!(DEPLOYMENT_CONTROLLER_USERS)
    )
}

/// Whether it is a kubelet's deletion of a Pod, which has stopped by then. Denying one would leave
/// the Pod terminating, and its Node could never be drained.
pub(crate) fn is_deletion_by_a_kubelet(request: &Attributes<'_>) -> bool {
    request.operation == Operation::Delete
        && request.sent.group.is_empty()
        && request.sent.name == "pods"
        && request.user.starts_with(KUBELET_PREFIX)
}

/// The CEL for kubelets' deletions of Pods.
pub(crate) fn deletion_by_a_kubelet_expression() -> String {
    format!(
        "request.operation == 'DELETE' && request.resource.group == '' \
         && request.resource.resource == 'pods' && {USER}.startsWith('{KUBELET_PREFIX}')"
    )
}

/// Whether it is an update that only removes finalizers, or in which a controller only adopts or
/// orphans the object.
pub(crate) fn is_finalizer_or_owner_update<'a>(
    request: &Attributes<'_>,
    new: &Value<'a>,
    old: &Value<'a>,
) -> bool {
    if request.operation != Operation::Update {
        return false;
    }
    let [kept, before] = [new, old].map(|object| match metadata(object, "finalizers") {
        Some(Value::List(items)) => Vec::from_iter(items.iter().map(Value::as_str)),
        _ => Vec::new(),
    });
    let [owners, old_owners] =
        [new, old].map(|it| metadata(it, "ownerReferences").unwrap_or(&Value::Null));
    let is_such_a_change = if differs(old_owners, owners) {
        owner_changers().any(|it| it == request.user)
    } else {
        kept.len() < before.len()
    };
    is_such_a_change
        && kept.iter().all(|it| before.contains(it))
        && !differs(&without_those(old), &without_those(new))
}

/// The CEL for the updates that only remove finalizers, or in which a controller only changes owners.
pub fn finalizer_or_owner_update_expression() -> String {
    let same_but_for = |path: &str, keys: &[&str]| {
        let (new, old, keys) = (
            format!("dyn(object){path}"),
            format!("dyn(oldObject){path}"),
            json!(keys),
        );
        format!(
            "{old}.all(k, k in {keys} || k in {new}) \
             && {new}.all(k, k in {keys} || k in {old} && {new}[k] == {old}[k])"
        )
    };
    let field =
        |key: &str| ["object", "oldObject"].map(|it| format!("{it}.?metadata.?{key}.orValue([])"));
    let ([kept, before], [owners, old_owners]) = (field("finalizers"), field("ownerReferences"));
    format!(
        "request.operation == 'UPDATE' \
         && ({owners} != {old_owners} ? {USER} in {} : size({kept}) < size({before})) \
         && {kept}.all(it, it in {before}) && {} && {}",
        json!(Vec::from_iter(owner_changers())),
        same_but_for("", &["metadata"]),
        same_but_for(".metadata", &FINALIZERS_AND_OWNERS),
    )
}

fn owner_changers() -> impl Iterator<Item = &'static str> {
    let controllers = WORKLOADS.iter().map(|it| it.controller);
    controllers.chain([GARBAGE_COLLECTOR, CONTROLLER_MANAGER])
}

fn without_those<'a>(object: &Value<'a>) -> Value<'a> {
    let rest = object.member("metadata").map(|metadata| {
        let remove = |rest: Value<'a>, key: &'a str| rest.with_member(&key.into(), None);
        FINALIZERS_AND_OWNERS
            .into_iter()
            .fold(metadata.clone(), remove)
    });
    object.with_member(&"metadata".into(), rest)
}
