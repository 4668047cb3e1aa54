//! What the functions need in the cluster: their CRDs, and the RBAC for the lookups.

use admission_catalog::settings::SettingsFile;
use admission_catalog::webhooks::Hook;
use admission_manifest as input;
use anyhow::{Context, Result};
use kube::api::{
    Api, ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch,
    PatchParams, PostParams,
};
use kube::{Resource, ResourceExt};

use crate::cluster::{Cluster, cause};

const CRDS: [&str; 2] = [
    include_str!("../../../infra/crds/neoset.yaml"),
    include_str!("../../../infra/crds/nodemaintenance.yaml"),
];
const READER: &str = include_str!("../../../infra/rbac/reader.yaml");
const ETCD_READER: &str = include_str!("../../../infra/rbac/openshift-etcd.yaml");
const CLAIMS: &str = include_str!("../../../infra/rbac/claims.yaml");

/// The CRD of a webhook's kind, if we ship it.
pub fn crd(hook: &Hook) -> Result<Option<DynamicObject>> {
    let name = format!("{}.{}", hook.registration.resource, hook.registration.group);
    Ok(parse(&CRDS.join("\n---\n"))?
        .into_iter()
        .find(|crd| crd.name_any() == name))
}

/// The roles and bindings that a function needs with these settings.
pub fn rbac(hook: &Hook, settings: &SettingsFile, openshift: bool) -> Result<Vec<DynamicObject>> {
    if !hook.needs_cluster() {
        return Ok(Vec::new());
    }
    let mut objects = parse(READER)?;
    if openshift {
        objects.extend(parse(ETCD_READER)?);
    }
    if hook.reviewer(settings)?.has_side_effects() {
        objects.extend(claims_rbac(hook, settings)?);
    }
    Ok(objects)
}

/// What [`rbac`] has given a function, in whichever namespaces its settings have ever named.
/// The namespaces themselves are left out: someone may have put other things in them.
pub async fn granted_rbac(cluster: &Cluster, hook: &Hook) -> Result<Vec<DynamicObject>> {
    if !hook.needs_cluster() {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for mut shipped in parse(&[READER, ETCD_READER, CLAIMS].join("\n---\n"))? {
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

fn claims_rbac(hook: &Hook, settings: &SettingsFile) -> Result<Vec<DynamicObject>> {
    let mut objects = parse(CLAIMS)?;
    if let Some(namespace) = settings.document()[hook.function()]["claimsNamespace"].as_str() {
        for object in &mut objects {
            let metadata = object.meta_mut();
            let field = metadata.namespace.as_mut().or(metadata.name.as_mut());
            *field.context("an object has no name")? = namespace.to_owned();
        }
    }
    Ok(objects)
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
