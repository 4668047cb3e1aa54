//! Reads and writes objects of any kind, and leaves alone what lacks our labels.

use std::time::{Duration, Instant};

use admission_compiler::install::LABELS;
use admission_manifest::apiserver::kinds::Kind;
use anyhow::{Context, Result, bail, ensure};
use kube::api::{Api, DeleteParams, DynamicObject, ListParams, PostParams};
use serde_json::{Value, json};

use super::switch::forget_failure_policy;
use super::{CRD, describe, exempt_own_objects, is_disabled, kind_defined_by, set_disabled, text};
use crate::cluster::{Cluster, cause, resource_of};

/// The policies' controller writes their status at any moment.
const ATTEMPTS: usize = 5;
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Store<'a> {
    pub cluster: &'a Cluster,
}

impl<'a> Store<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self { cluster }
    }

    /// `None` for a kind that the cluster does not serve.
    pub async fn api(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Result<Option<Api<DynamicObject>>> {
        let resources = self.cluster.resources_of(api_version).await?;
        Ok(resources
            .into_iter()
            .find(|it| it.kind == kind && !it.name.contains('/'))
            .map(|served| {
                let resource = resource_of(&Kind {
                    resource: served.name,
                    ..Kind::guess(api_version, kind)
                });
                match namespace {
                    Some(namespace) => {
                        Api::namespaced_with(self.cluster.client.clone(), namespace, &resource)
                    }
                    None => Api::all_with(self.cluster.client.clone(), &resource),
                }
            }))
    }

    async fn api_for(&self, object: &Value) -> Result<Option<Api<DynamicObject>>> {
        self.api(
            text(&object["apiVersion"]),
            text(&object["kind"]),
            object["metadata"]["namespace"].as_str(),
        )
        .await
    }

    pub async fn ours(&self, api_version: &str, kind: &str) -> Result<Vec<Value>> {
        let Some(api) = self.api(api_version, kind, None).await? else {
            return Ok(Vec::new());
        };
        let labels = LABELS
            .map(|(key, value)| format!("{key}={value}"))
            .join(",");
        let listed = api
            .list(&ListParams::default().labels(&labels))
            .await
            .map_err(cause);
        let typed = |object| {
            let mut object = json!(object);
            (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
            object
        };
        Ok(listed
            .with_context(|| format!("cannot list each {kind} of {}", self.cluster))?
            .into_iter()
            .map(typed)
            .collect())
    }

    /// The stored object of the same kind and name.
    pub async fn get(&self, object: &Value) -> Result<Option<Value>> {
        let Some(api) = self.api_for(object).await? else {
            return Ok(None);
        };
        let live = api.get_opt(text(&object["metadata"]["name"])).await;
        let live = live
            .map_err(cause)
            .with_context(|| format!("cannot read {}", describe(object)))?;
        Ok(live.map(|it| json!(it)))
    }

    pub async fn is_someone_elses(&self, object: &Value) -> Result<bool> {
        Ok(self.get(object).await?.is_some_and(|live| !is_ours(&live)))
    }

    pub async fn write_all(&self, objects: Vec<&Value>) -> Result<()> {
        for object in objects {
            let deadline = Instant::now() + PATIENCE;
            // Its CRD may be the object before it.
            while self.api_for(object).await?.is_none() && Instant::now() < deadline {
                tokio::time::sleep(PAUSE).await;
            }
            if let Some(refusal) = self.write(object, false).await? {
                bail!("cannot write {}: {refusal}", describe(object));
            }
        }
        Ok(())
    }

    /// Creates or replaces it, and gives the API server's words if it finds the object invalid.
    pub async fn write(&self, object: &Value, dry_run: bool) -> Result<Option<String>> {
        let Some(api) = self.api_for(object).await? else {
            return Ok((!dry_run).then(|| "the cluster does not serve its kind".to_owned()));
        };
        let (name, options) = (
            text(&object["metadata"]["name"]),
            PostParams {
                dry_run,
                field_manager: Some("admitctl".to_owned()),
            },
        );
        let cannot = || format!("cannot write {}", describe(object));
        let mut attempts = 0;
        loop {
            let live = api
                .get_opt(name)
                .await
                .map_err(cause)
                .with_context(cannot)?
                .map(|it| json!(it));
            if live.as_ref().is_some_and(|live| !is_ours(live)) {
                // A CRD is often an operator's, and serves as well.
                ensure!(
                    object["kind"] == CRD,
                    "{} exists and is not ours, so it is left alone. Delete it, or hand it over with the label {}={}",
                    describe(object),
                    LABELS[0].0,
                    LABELS[0].1
                );
                return Ok(None);
            }
            let replacement = serde_json::from_value(replacing(live.as_ref(), object))?;
            let written = match live {
                Some(_) => api.replace(name, &options, &replacement).await,
                None => api.create(&options, &replacement).await,
            };
            attempts += 1;
            match written {
                Err(kube::Error::Api(status)) if status.code == 409 && attempts < ATTEMPTS => {}
                Err(kube::Error::Api(status)) if matches!(status.code, 400 | 404 | 413 | 422) => {
                    return Ok(Some(status.message));
                }
                written => return written.map(|_| None).map_err(cause).with_context(cannot),
            }
        }
    }

    pub async fn edit(&self, object: &Value, edit: impl Fn(&mut Value)) -> Result<()> {
        let (name, cannot) = (text(&object["metadata"]["name"]), || {
            format!("cannot update {}", describe(object))
        });
        let api = self.api_for(object).await?.with_context(cannot)?;
        let mut attempts = 0;
        loop {
            let mut live = json!(api.get(name).await.map_err(cause).with_context(cannot)?);
            edit(&mut live);
            let live = serde_json::from_value(live)?;
            attempts += 1;
            match api.replace(name, &PostParams::default(), &live).await {
                Err(kube::Error::Api(status)) if status.code == 409 && attempts < ATTEMPTS => {}
                written => return written.map(drop).map_err(cause).with_context(cannot),
            }
        }
    }

    pub async fn delete(&self, object: &Value) -> Result<()> {
        let Some(api) = self.api_for(object).await? else {
            return Ok(());
        };
        match api
            .delete(text(&object["metadata"]["name"]), &DeleteParams::default())
            .await
        {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
            deleted => deleted
                .map(drop)
                .map_err(cause)
                .with_context(|| format!("cannot delete {}", describe(object))),
        }
    }

    /// Whether a CRD has objects, apart from those that `is_excepted`.
    pub async fn has_objects(
        &self,
        crd: &Value,
        is_excepted: impl Fn(&Value) -> bool,
    ) -> Result<bool> {
        let [version, kind] = kind_defined_by(crd);
        let Some(api) = self.api(&version, &kind, None).await? else {
            return Ok(true);
        };
        let listed = api.list_metadata(&ListParams::default()).await;
        let listed = listed
            .map_err(cause)
            .with_context(|| format!("cannot list each {kind}"))?;
        let mut objects = listed
            .iter()
            .map(|it| json!({"kind": kind, "metadata": it.metadata}));
        Ok(objects.any(|it| !is_excepted(&it)))
    }
}

fn is_ours(object: &Value) -> bool {
    object["metadata"]["labels"][LABELS[0].0] == LABELS[0].1
}

/// Labels and annotations that others have added stay, and so does the off switch.
fn replacing(live: Option<&Value>, object: &Value) -> Value {
    let (mut new, ours) = (object.clone(), &object["metadata"]);
    new["metadata"] = live.map_or_else(
        || json!({"name": ours["name"], "namespace": ours["namespace"]}),
        |it| it["metadata"].clone(),
    );
    forget_failure_policy(&mut new);
    for part in ["labels", "annotations"] {
        for (key, value) in ours[part].as_object().into_iter().flatten() {
            new["metadata"][part][key] = value.clone();
        }
    }
    exempt_own_objects(&mut new);
    if live.is_some_and(is_disabled) {
        set_disabled(&mut new, true);
    }
    new
}
