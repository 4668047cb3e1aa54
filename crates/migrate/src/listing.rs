//! Lists a cluster's objects, a page at a time.

use std::collections::BTreeSet;

use admission_install::cluster::{Cluster, cause, resource_of};
use admission_manifest::apiserver::kinds::Kind;
use anyhow::{Context, Result};
use kube::api::{Api, DynamicObject, ListParams};
use serde_json::{Value, json};

const PAGE_SIZE: u32 = 500;

/// The objects of one kind, in all namespaces.
pub struct Pages<'a> {
    api: Api<DynamicObject>,
    kind: &'a Kind,
    /// It is `None` after the last page.
    next: Option<ListParams>,
    wants_only_metadata: bool,
}

impl<'a> Pages<'a> {
    pub fn new(cluster: &Cluster, kind: &'a Kind) -> Self {
        Self {
            api: Api::all_with(cluster.client.clone(), &resource_of(kind)),
            kind,
            next: Some(ListParams::default().limit(PAGE_SIZE)),
            wants_only_metadata: false,
        }
    }

    /// Only the metadata of the objects that have this label.
    pub fn labelled(self, key: &str) -> Self {
        Self {
            next: self.next.map(|it| it.labels(key)),
            wants_only_metadata: true,
            ..self
        }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<Value>>> {
        let Some(params) = self.next.take() else {
            return Ok(None);
        };
        let page = match self.wants_only_metadata {
            true => self.api.list_metadata(&params).await.map(|it| json!(it)),
            false => self.api.list(&params).await.map(|it| json!(it)),
        };
        let resource = qualified_resource(self.kind);
        let mut page = page
            .map_err(cause)
            .with_context(|| format!("cannot list {resource}"))?;
        let token = page["metadata"]["continue"]
            .as_str()
            .filter(|it| !it.is_empty());
        self.next = token.map(|it| params.continue_token(it));

        let mut objects: Vec<Value> = serde_json::from_value(page["items"].take())?;
        for object in &mut objects {
            object["apiVersion"] = self.kind.api_version().into();
            object["kind"] = self.kind.name.as_str().into();
        }
        Ok(Some(objects))
    }

    /// All of the objects that `is_wanted`.
    pub async fn filter(mut self, is_wanted: impl Fn(&Value) -> bool) -> Result<Vec<Value>> {
        let mut wanted = Vec::new();
        while let Some(page) = self.next().await? {
            wanted.extend(page.into_iter().filter(&is_wanted));
        }
        Ok(wanted)
    }
}

/// All objects of a kind.
pub async fn list(cluster: &Cluster, kind: &Kind) -> Result<Vec<Value>> {
    Pages::new(cluster, kind).filter(|_| true).await
}

/// Each resource once, in its preferred version.
pub fn preferred(kinds: impl IntoIterator<Item = Kind>) -> Vec<Kind> {
    let mut seen = BTreeSet::new();
    Vec::from_iter(
        kinds
            .into_iter()
            .filter(|it| seen.insert(qualified_resource(it))),
    )
}

/// As `deployments.apps`, which is also the name of a CRD.
pub fn qualified_resource(kind: &Kind) -> String {
    let both = format!("{}.{}", kind.resource, kind.group);
    both.trim_end_matches('.').to_owned()
}
