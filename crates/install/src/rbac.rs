//! The RBAC that lets the functions look things up: what they need, and no more.

use std::collections::BTreeSet;

use admission::{Need, RbacRule};
use admission_compiler::difference;
use admission_compiler::install::Install;
use admission_compiler::install::rbac::{name, namespaces, role_in, shipped};
use admission_compiler::webhooks::{Hook, Phase};
use anyhow::Result;
use kube::api::ListParams;
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::objects::{self, items, name_of, text};

const API_VERSION: &str = "rbac.authorization.k8s.io/v1";

/// What [`grant`] last gave. RBAC knows no versions, so these have none.
pub(crate) async fn granted(cluster: &Cluster, phase: Phase) -> Result<BTreeSet<RbacRule>> {
    let [cluster_role, _] = role_in("", phase, &BTreeSet::new());
    let mut roles = namespaced_roles(cluster, phase).await?;
    roles.extend(objects::get(cluster, &cluster_role).await?);
    let rbac_rule = |role: &Value, rule: &Value| {
        let first = |key: &str| rule[key][0].as_str();
        let group = format!("{}/", first("apiGroups")?);
        Some(RbacRule {
            namespace: text(&role["metadata"]["namespace"]).to_owned(),
            name: first("resourceNames").unwrap_or_default().to_owned(),
            ..RbacRule::new(first("verbs")?, &group, first("resources")?)
        })
    };
    let mut granted = BTreeSet::new();
    for role in &roles {
        granted.extend(
            items(&role["rules"])
                .iter()
                .filter_map(|it| rbac_rule(role, it)),
        );
    }
    Ok(granted)
}

/// Grants a phase's policies exactly these lookups. A role that is left with none is deleted.
pub(crate) async fn grant(
    cluster: &Cluster,
    phase: Phase,
    lookups: &BTreeSet<RbacRule>,
) -> Result<()> {
    let roles = namespaced_roles(cluster, phase).await?;
    let earlier = roles.iter().map(|it| text(&it["metadata"]["namespace"]));
    for namespace in BTreeSet::from_iter(earlier.chain(namespaces(lookups)).chain([""])) {
        let is_needed = lookups.iter().any(|it| it.namespace == namespace);
        for object in role_in(namespace, phase, lookups) {
            if is_needed {
                objects::apply(cluster, &object).await?;
            } else if objects::get(cluster, &object).await?.is_some() {
                objects::delete(cluster, &object).await?;
            }
        }
    }
    Ok(())
}

/// A phase's Roles, in whichever namespaces `allowSecrets` has named.
async fn namespaced_roles(cluster: &Cluster, phase: Phase) -> Result<Vec<Value>> {
    let query = ListParams::default().fields(&format!("metadata.name={}", name(phase)));
    objects::list(
        cluster,
        &json!({"apiVersion": API_VERSION, "kind": "Role"}),
        &query,
    )
    .await
}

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
