//! The RBAC that lets the functions reach the cluster: what they need, and no more.

mod roles;

use admission::Need;
use admission::unstructured::items;
use admission_compiler::difference;
use admission_compiler::install::Install;
use admission_compiler::install::rbac::shipped;
use admission_compiler::webhooks::Hook;
use anyhow::Result;
use kube::api::ListParams;
use serde_json::{Value, json};

pub use self::roles::Roles;
use crate::cluster::Cluster;
use crate::objects::{self, name_of};

const API_VERSION: &str = "rbac.authorization.k8s.io/v1";

/// The roles and bindings that applying a built-in webhook's `install` would create or change, each
/// with the lines of its diff.
pub async fn changes(
    cluster: &Cluster,
    hook: &Hook,
    install: &Install,
    openshift: bool,
) -> Result<Vec<(Value, Vec<String>)>> {
    let for_reading = shipped(hook, |need| need.is_met(openshift, false))?;
    let grant = |it: &Value| json!({"rules": it["rules"], "subjects": it["subjects"]});
    let mut changes = Vec::new();
    for mut object in [for_reading, install.objects.clone(), install.rbac.clone()].concat() {
        include_other_readers(cluster, hook, &mut object).await?;
        let live = objects::get(cluster, &object).await?;
        let before = live.as_ref().map(grant).unwrap_or_default();
        let lines = difference::lines(&before, &grant(&object));
        if live.is_none() || !lines.is_empty() {
            changes.push((object, lines));
        }
    }
    Ok(changes)
}

/// Adds to a binding for side effects whoever else is bound to the function's ClusterRole.
///
/// A service account belongs to no group of ours, so its user binds it by hand. Without this, an
/// update that turns claims on would leave it unable to take them.
async fn include_other_readers(cluster: &Cluster, hook: &Hook, binding: &mut Value) -> Result<()> {
    let is_shipped = |need, kind: &str, name: &Value| -> Result<bool> {
        let mut shipped = shipped(hook, |it| it == need)?.into_iter();
        Ok(shipped.any(|it| it["kind"] == kind && it["metadata"]["name"] == *name))
    };
    let name = &binding["metadata"]["name"];
    if binding["kind"] != "RoleBinding" || !is_shipped(Need::ForSideEffects, "RoleBinding", name)? {
        return Ok(());
    }
    let mut subjects = items(&binding["subjects"]).to_vec();
    let type_meta = json!({"apiVersion": API_VERSION, "kind": "ClusterRoleBinding"});
    for live in objects::list(cluster, &type_meta, &ListParams::default()).await? {
        if is_shipped(Need::Always, "ClusterRole", &live["roleRef"]["name"])? {
            for reader in items(&live["subjects"]) {
                if !subjects.contains(reader) {
                    subjects.push(reader.clone());
                }
            }
        }
    }
    binding["subjects"] = subjects.into();
    Ok(())
}

/// A built-in webhook's roles and bindings, in whichever namespaces its settings have ever named.
/// The namespaces themselves are left out: someone may have put other things in them.
pub async fn installed(cluster: &Cluster, hook: &Hook) -> Result<Vec<Value>> {
    let mut found = Vec::new();
    for object in shipped(hook, |_| true)? {
        if object["kind"] != "Namespace" {
            let same_name = format!("metadata.name={}", name_of(&object));
            let query = ListParams::default().fields(&same_name);
            found.extend(objects::list(cluster, &object, &query).await?);
        }
    }
    Ok(found)
}
