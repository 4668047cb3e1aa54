//! Reads and writes the configurations in a cluster.

use admission_compiler::install::webhook::{
    self, FAILURE_POLICY_ANNOTATION, LOOKUPS_ANNOTATION, PRODUCT_LABEL,
};
use admission_compiler::install::{PolicyIndex, VERSION};
use admission_compiler::provenance;
use admission_compiler::webhooks::Hook;
use admission_manifest::apiserver::kinds::Kind;
use anyhow::{Context, Result, anyhow};
use kube::ResourceExt;
use kube::api::{Api, DeleteParams, DynamicObject, ListParams, TypeMeta};

use super::disabled_policies::NAMES_ANNOTATION;
use super::{Configuration, entry, is_entry_of};
use crate::cluster::{Cluster, cause};
use crate::objects::compare_and_swap;
use crate::path_secret::redact;

/// The annotations that a deploy removes, unless it writes them anew.
const OUR_ANNOTATIONS: [&str; 5] = [
    FAILURE_POLICY_ANNOTATION,
    LOOKUPS_ANNOTATION,
    provenance::ANNOTATION,
    PolicyIndex::ANNOTATION,
    NAMES_ANNOTATION,
];

impl Configuration {
    /// Finds it by name or, where a tool such as Kustomize has renamed it, by label.
    pub async fn fetch(cluster: &Cluster, hook: &Hook) -> Result<Option<Self>> {
        Ok(Self::fetch_all(cluster, hook).await?.into_iter().next())
    }

    /// Every configuration of a webhook: a rename can leave two.
    pub async fn fetch_all(cluster: &Cluster, hook: &Hook) -> Result<Vec<Self>> {
        let kind = Kind::guess(VERSION, webhook::kind(hook));
        let listed = cluster.api(&kind, None).list(&ListParams::default()).await;
        let cannot = || format!("cannot list the {} of {cluster}", kind.resource);
        let (name, mut found) = (webhook::name(hook), Vec::new());
        for mut object in listed.map_err(cause).with_context(cannot)? {
            object.types = Some(TypeMeta {
                api_version: VERSION.to_owned(),
                kind: kind.name.clone(),
            });
            let label = object.labels().get(PRODUCT_LABEL.0);
            let is_labelled = label.is_some_and(|value| value == PRODUCT_LABEL.1);
            let one = Self { object };
            if one.name() == name
                || is_labelled && is_entry_of(entry::name_of(one.webhook()), &hook.spec)
            {
                found.push(one);
            }
        }
        found.sort_by_key(|one| one.name() != name);
        Ok(found)
    }

    /// Creates it, or replaces the stored one's webhooks. Says whether anything changed.
    pub async fn apply(&self, cluster: &Cluster) -> Result<bool> {
        let mut new = self.clone();
        new.object.metadata = Default::default();
        new.object.metadata.name = Some(self.name().to_owned());
        self.overwrite(&mut new);
        self.write(cluster, Some(&new), |live| self.overwrite(live))
            .await
    }

    /// Edits the stored configuration by compare-and-swap. Says whether anything changed.
    pub async fn update(&self, cluster: &Cluster, edit: impl Fn(&mut Self)) -> Result<bool> {
        self.write(cluster, None, edit).await
    }

    async fn write(
        &self,
        cluster: &Cluster,
        if_absent: Option<&Self>,
        edit: impl Fn(&mut Self),
    ) -> Result<bool> {
        let (api, options) = (self.api(cluster), Default::default());
        let written = compare_and_swap(&api, self.name(), if_absent, &options, edit).await;
        written.map_err(|error| self.cannot("write", error))
    }

    /// Gives back what was deleted.
    pub async fn delete(cluster: &Cluster, hook: &Hook) -> Result<Vec<Self>> {
        let found = Self::fetch_all(cluster, hook).await?;
        for one in &found {
            let api = one.api(cluster);
            let deleted = api.delete(one.name(), &DeleteParams::default()).await;
            deleted.map_err(|error| one.cannot("delete", error))?;
        }
        Ok(found)
    }

    /// Labels and annotations that others have added stay.
    fn overwrite(&self, live: &mut Self) {
        let annotations = live.object.annotations_mut();
        annotations.retain(|key, _| !OUR_ANNOTATIONS.contains(&key.as_str()));
        annotations.extend(self.object.annotations().clone());
        let labels = self.object.labels().clone();
        live.object.labels_mut().extend(labels);
        live.object.data = self.object.data.clone();
        live.exempt_own_objects();
    }

    fn api(&self, cluster: &Cluster) -> Api<DynamicObject> {
        let kind = self.object.types.as_ref().map_or("", |it| &it.kind);
        cluster.api(&Kind::guess(VERSION, kind), None)
    }

    fn cannot(&self, action: &str, error: kube::Error) -> anyhow::Error {
        let (name, cause) = (self.name(), redact(&cause(error).to_string()));
        anyhow!("cannot {action} the webhook configuration {name}: {cause}")
    }
}
