//! What the functions need in the cluster: their CRDs, and the RBAC for the lookups.

use admission::Need;
use admission_compiler::difference;
use admission_compiler::install::{Install, rbac};
use admission_compiler::webhooks::{self, Hook};
use admission_manifest as input;
use anyhow::{Context, Result};
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, Subject};
use kube::ResourceExt;
use kube::api::{
    Api, ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch,
    PatchParams, PostParams,
};
use serde_json::{Value, json};

use crate::cluster::{Cluster, cause};

/// The CRD of a webhook's kind, if we ship it.
pub fn crd(hook: &Hook) -> Result<Option<DynamicObject>> {
    let documents = input::documents(webhooks::crd_of(hook).unwrap_or_default())?;
    Ok(typed(documents.into_iter().filter(Value::is_object))?.pop())
}

/// All the roles and bindings of a built-in webhook, of which `install` is the compiled part.
pub fn rbac(hook: &Hook, install: &Install, openshift: bool) -> Result<Vec<DynamicObject>> {
    let for_reading = rbac::shipped(hook, |need| need.is_met(openshift, false))?;
    typed([for_reading, install.objects.clone(), install.rbac.clone()].concat())
}

/// Adds to the bindings for side effects whoever else is bound to the function's ClusterRole.
///
/// A service account belongs to no group of ours, so its user binds it by hand. Without this, an
/// update that turns claims on would leave it unable to take them.
pub async fn include_other_readers(
    cluster: &Cluster,
    hook: &Hook,
    objects: &mut [DynamicObject],
) -> Result<()> {
    let names = |need, of_kind| -> Result<Vec<String>> {
        let shipped = shipped(hook, |it| it == need)?;
        let of_kind = shipped.iter().filter(|object| kind(object) == of_kind);
        Ok(of_kind.map(ResourceExt::name_any).collect())
    };
    let reader_roles = names(Need::Always, "ClusterRole")?;
    let writer_bindings = names(Need::ForSideEffects, "RoleBinding")?;
    for binding in objects {
        if kind(binding) != "RoleBinding" || !writer_bindings.contains(&binding.name_any()) {
            continue;
        }
        let mut subjects: Vec<Subject> = serde_json::from_value(binding.data["subjects"].take())?;
        let live = Api::<ClusterRoleBinding>::all(cluster.client.clone())
            .list(&ListParams::default())
            .await
            .map_err(cause)
            .context("cannot list the ClusterRoleBindings")?;
        let readers = live
            .into_iter()
            .filter(|it| reader_roles.contains(&it.role_ref.name))
            .flat_map(|it| it.subjects.unwrap_or_default());
        for reader in readers {
            if !subjects.contains(&reader) {
                subjects.push(reader);
            }
        }
        binding.data["subjects"] = json!(subjects);
    }
    Ok(())
}

/// The objects of `infra/rbac/` as they are, whatever the settings say.
fn shipped(hook: &Hook, is_wanted: impl Fn(Need) -> bool) -> Result<Vec<DynamicObject>> {
    typed(rbac::shipped(hook, is_wanted)?)
}

/// What [`rbac()`] has given a function, in whichever namespaces its settings have ever named.
/// The namespaces themselves are left out: someone may have put other things in them.
pub async fn granted_rbac(cluster: &Cluster, hook: &Hook) -> Result<Vec<DynamicObject>> {
    let mut found = Vec::new();
    for mut shipped in shipped(hook, |_| true)? {
        if kind(&shipped) == "Namespace" {
            continue;
        }
        shipped.metadata.namespace = None;
        let same_name =
            ListParams::default().fields(&format!("metadata.name={}", shipped.name_any()));
        let copies = api(cluster, &shipped)?
            .list(&same_name)
            .await
            .map_err(cause);
        for copy in copies.with_context(|| format!("cannot look for {}", describe(&shipped)))? {
            found.push(DynamicObject {
                types: shipped.types.clone(),
                ..copy
            });
        }
    }
    Ok(found)
}

/// Brings RBAC up to date. A CRD or a namespace that exists is someone else's, and is left alone.
pub async fn apply(cluster: &Cluster, object: &DynamicObject) -> Result<()> {
    let (api, name) = (api(cluster, object)?, object.name_any());
    let written = if matches!(kind(object), "CustomResourceDefinition" | "Namespace") {
        match api.create(&PostParams::default(), object).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            created => created.map(drop),
        }
    } else {
        let options = PatchParams::apply("admitctl").force();
        api.patch(&name, &options, &Patch::Apply(object))
            .await
            .map(drop)
    };
    written
        .map_err(cause)
        .with_context(|| format!("cannot apply {}", describe(object)))
}

/// Whether the cluster has an object of this kind and name.
pub async fn exists(cluster: &Cluster, object: &DynamicObject) -> Result<bool> {
    let found = api(cluster, object)?
        .get_metadata_opt(&object.name_any())
        .await;
    Ok(found
        .map_err(cause)
        .with_context(|| format!("cannot read {}", describe(object)))?
        .is_some())
}

/// How [`apply`] would change whom it grants what. `None` if it is there, and would stay as it is.
pub async fn changes(cluster: &Cluster, object: &DynamicObject) -> Result<Option<Vec<String>>> {
    let live = api(cluster, object)?.get_opt(&object.name_any()).await;
    let live = live
        .map_err(cause)
        .with_context(|| format!("cannot read {}", describe(object)))?;
    let grant =
        |it: &DynamicObject| json!({"rules": it.data["rules"], "subjects": it.data["subjects"]});
    let lines = difference::lines(
        &live.as_ref().map(grant).unwrap_or_default(),
        &grant(object),
    );
    Ok((live.is_none() || !lines.is_empty()).then_some(lines))
}

/// Deletes the object of this kind and name, which must exist.
pub async fn delete(cluster: &Cluster, object: &DynamicObject) -> Result<()> {
    let deleted = api(cluster, object)?
        .delete(&object.name_any(), &DeleteParams::default())
        .await;
    deleted
        .map(drop)
        .map_err(cause)
        .with_context(|| format!("cannot delete {}", describe(object)))
}

/// Its kind and name, as a plan shows them.
pub fn describe(object: &DynamicObject) -> String {
    let namespace = object
        .namespace()
        .map(|namespace| namespace + "/")
        .unwrap_or_default();
    format!("{} {namespace}{}", kind(object), object.name_any())
}

fn kind(object: &DynamicObject) -> &str {
    object.types.as_ref().map_or("", |types| &types.kind)
}

fn api(cluster: &Cluster, object: &DynamicObject) -> Result<Api<DynamicObject>> {
    let types = object.types.as_ref().context("an object has no kind")?;
    let resource = ApiResource::from_gvk(&GroupVersionKind::try_from(types)?);
    let client = cluster.client.clone();
    Ok(match object.namespace() {
        Some(namespace) => Api::namespaced_with(client, &namespace, &resource),
        None => Api::all_with(client, &resource),
    })
}

fn typed(objects: impl IntoIterator<Item = Value>) -> Result<Vec<DynamicObject>> {
    let typed = objects.into_iter().map(serde_json::from_value);
    Ok(typed.collect::<Result<_, _>>()?)
}
