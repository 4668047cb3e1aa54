//! Helm's templates can make no stamp, but the cluster holds all that one is made from.

use admission_compiler::provenance::Provenance;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::Hook;
use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, ResourceExt};

use crate::cluster::{Cluster, cause, is_object_name};

pub async fn provenance(cluster: &Cluster, hook: &Hook, place: (&str, &str)) -> Result<Provenance> {
    let (settings, version) = settings(cluster, place).await?;
    Ok(Provenance::of(&settings, hook).by_version(version))
}

/// What the chart's ConfigMap holds, and the chart's version.
pub async fn settings(
    cluster: &Cluster,
    (namespace, name): (&str, &str),
) -> Result<(SettingsFile, String)> {
    let read = async {
        ensure!(
            is_object_name(namespace) && is_object_name(name),
            "that is no name"
        );
        let map = Api::<ConfigMap>::namespaced(cluster.client.clone(), namespace)
            .get(name)
            .await
            .map_err(cause)?;
        let files = map.data.clone().unwrap_or_default();
        let version = map
            .labels()
            .get("app.kubernetes.io/version")
            .cloned()
            .unwrap_or_default();
        let settings = SettingsFile::from_texts(
            files
                .get("settings.json")
                .context("it has no settings.json")?,
            &files,
        )?;
        Ok((settings, version))
    };
    read.await
        .with_context(|| format!("cannot read the chart's ConfigMap {namespace}/{name}"))
}
