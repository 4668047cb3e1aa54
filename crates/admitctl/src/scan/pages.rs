//! Lists a kind page by page, holding one page as unparsed JSON.

use admission_install::cluster::{Cluster, cause, is_object_name, resource_of};
use admission_manifest::apiserver::kinds::Kind;
use anyhow::{Result, ensure};
use kube::Resource;
use kube::api::{DynamicObject, ListMeta, ListParams, Request};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::terminal;

const PAGE_SIZE: u32 = 250;

#[derive(Deserialize)]
pub struct Page {
    metadata: ListMeta,
    pub items: Vec<Box<RawValue>>,
}

impl Page {
    pub fn remaining(&self) -> u64 {
        let count = self.metadata.remaining_item_count;
        count.unwrap_or_default().unsigned_abs()
    }
}

pub struct Pages {
    client: kube::Client,
    request: Request,
    /// `None` after the last page.
    next: Option<ListParams>,
}

impl Pages {
    pub fn new(cluster: &Cluster, kind: &Kind, namespace: Option<&str>) -> Result<Self> {
        ensure!(
            namespace.is_none_or(is_object_name),
            "--namespace is not the name of a namespace"
        );
        Ok(Self {
            client: cluster.client.clone(),
            request: Request::new(DynamicObject::url_path(&resource_of(kind), namespace)),
            next: Some(ListParams::default().limit(PAGE_SIZE)),
        })
    }

    pub async fn next(&mut self) -> Result<Option<Page>> {
        while let Some(params) = self.next.take() {
            let after = |list: &ListMeta| {
                let token = list.continue_.as_deref().filter(|it| !it.is_empty())?;
                Some(params.clone().continue_token(token))
            };
            let request = self.request.list(&params)?;
            match self.client.request::<Page>(request).await {
                Ok(page) => {
                    self.next = after(&page.metadata);
                    return Ok(Some(page));
                }
                // A slow reader outlives the list's snapshot, and is offered a newer one's rest.
                Err(kube::Error::Api(status)) if status.code == 410 => {
                    self.next = status.metadata.as_ref().and_then(after);
                    let can_go_on = self.next.as_ref().is_some_and(|next| *next != params);
                    ensure!(can_go_on, "{}", status.message);
                    terminal::warn("the list has expired, so its rest is read from a later moment");
                }
                Err(error) => return Err(cause(error)),
            }
        }
        Ok(None)
    }
}
