//! Reads and writes the configurations in a cluster.

use admission_compiler::install::webhook::{
    self, FAILURE_POLICY_ANNOTATION, LOOKUPS_ANNOTATION, PRODUCT_LABEL,
};
use admission_compiler::install::{PolicyIndex, VERSION};
use admission_compiler::provenance;
use admission_compiler::webhooks::Hook;
use anyhow::{Context, Result};
use kube::api::{Api, DeleteParams, DynamicObject, ListParams, PostParams, TypeMeta};
use kube::core::{ApiResource, GroupVersionKind};

use super::disabled_policies::NAMES_ANNOTATION;
use super::{Configuration, entry, is_entry_of};
use crate::cluster::{Cluster, cause};

/// How often a write is tried while someone else's keeps getting in first.
const ATTEMPTS: usize = 5;

impl Configuration {
    /// Finds it by name or, where a tool such as Kustomize has renamed it, by label.
    pub async fn fetch(cluster: &Cluster, hook: &Hook) -> Result<Option<Self>> {
        Ok(Self::fetch_all(cluster, hook).await?.into_iter().next())
    }

    /// Every configuration of a webhook: a rename can leave two.
    pub async fn fetch_all(cluster: &Cluster, hook: &Hook) -> Result<Vec<Self>> {
        let types = TypeMeta {
            api_version: VERSION.to_owned(),
            kind: webhook::kind(hook).to_owned(),
        };
        let resource = ApiResource::from_gvk(&GroupVersionKind::try_from(&types)?);
        let list = Api::<DynamicObject>::all_with(cluster.client.clone(), &resource)
            .list(&ListParams::default())
            .await
            .map_err(cause)
            .with_context(|| format!("cannot list the {} of {cluster}", resource.plural))?;
        let name = webhook::name(hook);
        let mut found: Vec<_> = (list.into_iter())
            .map(|object| Self {
                object: DynamicObject {
                    types: Some(types.clone()),
                    ..object
                },
            })
            .filter(|one| {
                one.name() == name
                    || one.is_labelled() && is_entry_of(entry::name_of(one.webhook()), &hook.spec)
            })
            .collect();
        found.sort_by_key(|one| one.name() != name);
        Ok(found)
    }

    /// Creates it, or replaces the stored one's webhooks. Says whether anything changed.
    pub async fn apply(&self, cluster: &Cluster) -> Result<bool> {
        let existing = self.api(cluster)?.get_opt(self.name()).await;
        if existing
            .map_err(|error| self.cannot("read", error))?
            .is_some()
        {
            return self.update(cluster, |live| self.overwrite(live)).await;
        }
        let mut new = Self {
            object: DynamicObject {
                metadata: Default::default(),
                ..self.object.clone()
            },
        };
        new.object.metadata.name = Some(self.name().to_owned());
        self.overwrite(&mut new);
        let created = self
            .api(cluster)?
            .create(&PostParams::default(), &new.object)
            .await;
        created
            .map(|_| true)
            .map_err(|error| self.cannot("create", error))
    }

    /// Edits the stored configuration by compare-and-swap. Says whether anything changed.
    pub async fn update(&self, cluster: &Cluster, edit: impl Fn(&mut Self)) -> Result<bool> {
        let api = self.api(cluster)?;
        let mut attempts = 0;
        loop {
            let object = api
                .get(self.name())
                .await
                .map_err(|error| self.cannot("read", error))?;
            let mut edited = Self {
                object: object.clone(),
            };
            edit(&mut edited);
            if edited.object == object {
                return Ok(false);
            }
            attempts += 1;
            match api
                .replace(self.name(), &PostParams::default(), &edited.object)
                .await
            {
                Ok(stored) => {
                    return Ok(stored.metadata.resource_version != object.metadata.resource_version);
                }
                Err(kube::Error::Api(status)) if status.is_conflict() && attempts < ATTEMPTS => {}
                Err(error) => return Err(self.cannot("update", error)),
            }
        }
    }

    /// Gives back what was deleted.
    pub async fn delete(cluster: &Cluster, hook: &Hook) -> Result<Vec<Self>> {
        let found = Self::fetch_all(cluster, hook).await?;
        for one in &found {
            let deleted = one
                .api(cluster)?
                .delete(one.name(), &DeleteParams::default())
                .await;
            deleted.map_err(|error| one.cannot("delete", error))?;
        }
        Ok(found)
    }

    /// Labels and annotations that others have added stay.
    fn overwrite(&self, live: &mut Self) {
        let (ours, theirs) = (&self.object.metadata, &mut live.object.metadata);
        if let Some(annotations) = &mut theirs.annotations {
            annotations.retain(|key, _| {
                ![
                    FAILURE_POLICY_ANNOTATION,
                    LOOKUPS_ANNOTATION,
                    provenance::ANNOTATION,
                    PolicyIndex::ANNOTATION,
                    NAMES_ANNOTATION,
                ]
                .contains(&key.as_str())
            });
        }
        for (ours, theirs) in [
            (&ours.labels, &mut theirs.labels),
            (&ours.annotations, &mut theirs.annotations),
        ] {
            if let Some(ours) = ours {
                theirs.get_or_insert_default().extend(ours.clone());
            }
        }
        live.object.data = self.object.data.clone();
        live.exempt_own_objects();
    }

    fn is_labelled(&self) -> bool {
        let labels = self.object.metadata.labels.as_ref();
        labels
            .and_then(|labels| labels.get(PRODUCT_LABEL.0))
            .is_some_and(|value| value == PRODUCT_LABEL.1)
    }

    fn api(&self, cluster: &Cluster) -> Result<Api<DynamicObject>> {
        let types = self
            .object
            .types
            .as_ref()
            .context("a configuration has no kind")?;
        let resource = ApiResource::from_gvk(&GroupVersionKind::try_from(types)?);
        Ok(Api::all_with(cluster.client.clone(), &resource))
    }

    fn cannot(&self, action: &str, error: kube::Error) -> anyhow::Error {
        let cause = crate::path_secret::redact(&cause(error).to_string());
        anyhow::anyhow!(
            "cannot {action} the webhook configuration {}: {cause}",
            self.name()
        )
    }
}
