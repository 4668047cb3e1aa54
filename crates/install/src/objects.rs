//! What the functions need in the cluster: their CRDs, and the RBAC for the lookups.

use admission::{Grant, Need};
use admission_compiler::difference;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Hook};
use admission_manifest as input;
use anyhow::{Context, Result};
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, Subject};
use kube::api::{
    Api, ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch,
    PatchParams, PostParams,
};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use crate::cluster::{Cluster, cause};

/// The CRD of a webhook's kind, if we ship it.
pub fn crd(hook: &Hook) -> Result<Option<DynamicObject>> {
    Ok(parse(webhooks::crd_of(hook).unwrap_or_default())?.pop())
}

pub(crate) fn grants(hook: &Hook) -> impl Iterator<Item = &Grant> {
    hook.reader.iter().flat_map(|reader| reader.grants)
}

/// The roles and bindings that a function needs with these settings.
pub fn rbac(hook: &Hook, settings: &SettingsFile, openshift: bool) -> Result<Vec<DynamicObject>> {
    let has_side_effects = settings.reviewer(hook)?.has_side_effects();
    objects_for(hook, settings, |need| {
        need.is_met(openshift, has_side_effects)
    })
}

/// The part of [`rbac`] that lets a function write, with the namespace in which it does.
///
/// A namespace that the settings name is left out. It is the user's: `kubectl apply` would replace
/// its labels, and `kubectl delete` would delete all that is in it.
pub fn rbac_for_side_effects(hook: &Hook, settings: &SettingsFile) -> Result<Vec<Value>> {
    if !settings.reviewer(hook)?.has_side_effects() {
        return Ok(Vec::new());
    }
    let shipped = shipped(hook, |_| true)?;
    let mut objects = objects_for(hook, settings, |need| need == Need::ForSideEffects)?;
    objects.retain(|object| kind(object) != "Namespace" || shipped.contains(object));
    Ok(objects.iter().map(|object| json!(object)).collect())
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
    let wanted = grants(hook).filter(|grant| is_wanted(grant.need));
    parse(&Vec::from_iter(wanted.map(|grant| grant.manifests)).join("\n---\n"))
}

fn objects_for(
    hook: &Hook,
    settings: &SettingsFile,
    is_wanted: impl Fn(Need) -> bool,
) -> Result<Vec<DynamicObject>> {
    let mut objects = Vec::new();
    for grant in grants(hook).filter(|grant| is_wanted(grant.need)) {
        let namespace = grant
            .namespace_setting
            .and_then(|key| settings.document()[hook.function()][key].as_str());
        for mut object in parse(grant.manifests)? {
            let metadata = object.meta_mut();
            if let (Some(namespace), Some(field)) = (
                namespace,
                metadata.namespace.as_mut().or(metadata.name.as_mut()),
            ) {
                namespace.clone_into(field);
            }
            objects.push(object);
        }
    }
    Ok(objects)
}

/// What [`rbac`] has given a function, in whichever namespaces its settings have ever named.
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

pub async fn delete(cluster: &Cluster, object: &DynamicObject) -> Result<()> {
    let deleted = api(cluster, object)?
        .delete(&object.name_any(), &DeleteParams::default())
        .await;
    deleted
        .map(drop)
        .map_err(cause)
        .with_context(|| format!("cannot delete {}", describe(object)))
}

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

fn parse(yaml: &str) -> Result<Vec<DynamicObject>> {
    let documents = input::documents(yaml)?
        .into_iter()
        .filter(|document| !document.is_null());
    Ok(documents
        .map(serde_json::from_value)
        .collect::<Result<_, _>>()?)
}
