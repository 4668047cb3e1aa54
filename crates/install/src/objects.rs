//! Reads and writes objects of any kind, as JSON.

use admission::unstructured::text;
use admission_manifest::apiserver::kinds::Kind;
use anyhow::{Context, Result};
use kube::api::{Api, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::cluster::{Cluster, cause};

pub(crate) const CRD: &str = "CustomResourceDefinition";
pub(crate) const FIELD_MANAGER: &str = "admitctl";
pub(crate) const NOT_SERVED: &str = "the cluster does not serve its kind";

/// How often a write is tried while someone else's keeps getting in first.
const ATTEMPTS: usize = 5;

/// Its kind, namespace and name, as a plan shows them.
pub fn describe(object: &Value) -> String {
    let (kind, name) = (text(&object["kind"]), name_of(object));
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{kind} {namespace}/{name}"),
        None => format!("{kind} {name}"),
    }
}

/// Its `metadata.name`.
pub fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// The API for the `apiVersion`, the `kind` and the namespace of `object`, if the cluster serves it.
pub(crate) async fn api(cluster: &Cluster, object: &Value) -> Result<Option<Api<DynamicObject>>> {
    let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let mut resources = cluster.resources_of(api_version).await?.into_iter();
    let Some(served) = resources.find(|it| it.kind == kind && !it.name.contains('/')) else {
        return Ok(None);
    };
    let mut kind = Kind::guess(api_version, kind);
    kind.resource = served.name;
    let namespace = object["metadata"]["namespace"].as_str();
    Ok(Some(cluster.api(&kind, namespace)))
}

/// The objects of the `apiVersion` and the `kind` that `type_meta` has, in all namespaces.
pub(crate) async fn list(
    cluster: &Cluster,
    type_meta: &Value,
    query: &ListParams,
) -> Result<Vec<Value>> {
    let type_meta = json!({"apiVersion": type_meta["apiVersion"], "kind": type_meta["kind"]});
    let Some(api) = api(cluster, &type_meta).await? else {
        return Ok(Vec::new());
    };
    let cannot = || format!("cannot list each {} of {cluster}", text(&type_meta["kind"]));
    let listed = api.list(query).await.map_err(cause);
    let mut objects = listed.with_context(cannot)?.items;
    for object in &mut objects {
        object.types = serde_json::from_value(type_meta.clone())?;
    }
    Ok(objects.iter().map(|it| json!(it)).collect())
}

/// The stored object of the same kind and name.
pub async fn get(cluster: &Cluster, object: &Value) -> Result<Option<Value>> {
    let Some(api) = api(cluster, object).await? else {
        return Ok(None);
    };
    let live = api.get_opt(name_of(object)).await.map_err(cause);
    let live = live.with_context(|| format!("cannot read {}", describe(object)))?;
    Ok(live.map(|it| json!(it)))
}

/// A server-side apply. A CRD or a namespace that exists is someone else's, and is left alone.
pub async fn apply(cluster: &Cluster, object: &Value) -> Result<()> {
    let api = api(cluster, object).await?.context(NOT_SERVED)?;
    let written = if object["kind"] == CRD || object["kind"] == "Namespace" {
        let new = serde_json::from_value(object.clone())?;
        match api.create(&PostParams::default(), &new).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => return Ok(()),
            created => created,
        }
    } else {
        let options = PatchParams::apply(FIELD_MANAGER).force();
        api.patch(name_of(object), &options, &Patch::Apply(object))
            .await
    };
    let written = written.map(drop).map_err(cause);
    written.with_context(|| format!("cannot apply {}", describe(object)))
}

/// Deletes the object of this kind and name, if there is one.
pub async fn delete(cluster: &Cluster, object: &Value) -> Result<()> {
    let Some(api) = api(cluster, object).await? else {
        return Ok(());
    };
    match api.delete(name_of(object), &DeleteParams::default()).await {
        Ok(_) => Ok(()),
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        Err(error) => Err(cause(error).context(format!("cannot delete {}", describe(object)))),
    }
}

/// Edits the stored object of this kind and name.
pub(crate) async fn edit(
    cluster: &Cluster,
    object: &Value,
    edit: impl Fn(&mut Value),
) -> Result<()> {
    let api = api(cluster, object).await?.context(NOT_SERVED)?;
    let written = compare_and_swap(&api, name_of(object), None, &PostParams::default(), edit).await;
    let written = written.map(drop).map_err(cause);
    written.with_context(|| format!("cannot update {}", describe(object)))
}

/// Edits the stored object, or creates `if_absent` in its place. Says whether anything changed.
pub(crate) async fn compare_and_swap<T: Clone + PartialEq + Serialize + DeserializeOwned>(
    api: &Api<DynamicObject>,
    name: &str,
    if_absent: Option<&T>,
    options: &PostParams,
    mut edit: impl FnMut(&mut T),
) -> kube::Result<bool> {
    let mut attempts = 0;
    loop {
        let written = match (api.get(name).await, if_absent) {
            (Ok(live), _) => {
                let mut edited: T = convert(&live)?;
                let before = edited.clone();
                edit(&mut edited);
                if edited == before {
                    return Ok(false);
                }
                let stored = api.replace(name, options, &convert(&edited)?).await;
                stored.map(|it| it.metadata.resource_version != live.metadata.resource_version)
            }
            (Err(kube::Error::Api(status)), Some(new)) if status.code == 404 => {
                api.create(options, &convert(new)?).await.map(|_| true)
            }
            (Err(error), _) => Err(error),
        };
        attempts += 1;
        match written {
            Err(kube::Error::Api(status)) if status.code == 409 && attempts < ATTEMPTS => {}
            written => return written,
        }
    }
}

fn convert<T: DeserializeOwned>(object: &impl Serialize) -> kube::Result<T> {
    serde_json::from_value(json!(object)).map_err(kube::Error::SerdeError)
}
