//! Gives a list's objects one at a time, and can go on where another process stopped.

use std::collections::VecDeque;

use admission_manifest::apiserver::kinds::Kind;
use kube::core::params::ListParams;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::client::{Client, Resource};
use crate::error::Result;
use crate::object::metadata;

/// The objects of one kind, of which one page is in memory.
pub struct List {
    pub(super) kind: Kind,
    namespace: String,
    name: String,
    position: Position,
    page: VecDeque<Json>,
    /// The token for the page after this one.
    next: Option<String>,
    next_limit: Option<u32>,
    is_last_page: bool,
    on_later_pages: u64,
    /// An earlier process has had the objects up to this key.
    skips_to: Option<String>,
}

/// How far a [`List`] has been read.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Position {
    /// The token for the page that is being read. The first has none.
    token: Option<String>,
    /// The key of the last object that was taken.
    after: String,
    is_done: bool,
}

impl List {
    /// Those in `namespace` that have this `name`. An empty one stands for all.
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self {
            kind,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            position: Position::default(),
            page: VecDeque::new(),
            next: None,
            next_limit: None,
            is_last_page: false,
            on_later_pages: 0,
            skips_to: None,
        }
    }

    pub(super) fn position(&self) -> Position {
        Position {
            is_done: self.is_last_page && self.page.is_empty(),
            ..self.position.clone()
        }
    }

    pub(super) fn resume(&mut self, position: Position) {
        self.next.clone_from(&position.token);
        self.skips_to = Some(position.after.clone());
        self.is_last_page = position.is_done;
        self.position = position;
    }

    pub(super) fn remaining(&self) -> u64 {
        self.page.len() as u64 + self.on_later_pages
    }

    /// Reads on until it holds an object, or there is none left.
    pub(super) async fn fill(&mut self, client: Client<'_>) -> Result<()> {
        while self.page.is_empty() && !self.is_last_page {
            let params = ListParams {
                continue_token: self.next.clone(),
                limit: self.next_limit,
                field_selector: (!self.name.is_empty())
                    .then(|| format!("metadata.name={}", self.name)),
                ..ListParams::default()
            };
            let resource = Resource::from(&self.kind);
            let page = client.page(&resource, &self.namespace, params).await?;
            self.position.token = std::mem::replace(&mut self.next, page.next);
            self.is_last_page = self.next.is_none();
            self.next_limit = Some(page.next_limit);
            self.on_later_pages = page.remaining;
            self.page = page.objects.into();
            if let Some(last) = &self.skips_to {
                self.page.retain(|it| key_of(it) > *last);
            }
        }
        self.skips_to = None;
        Ok(())
    }

    /// The namespace of the next object, and a slash, since that is how the API server orders them.
    pub(super) fn next_namespace(&self) -> Option<String> {
        Some(format!("{}/", metadata(self.page.front()?, "namespace")))
    }

    pub(super) fn take(&mut self) -> Option<Json> {
        let object = self.page.pop_front()?;
        self.position.after = key_of(&object);
        Some(object)
    }

    pub(super) fn close(&mut self) {
        (self.page, self.is_last_page, self.on_later_pages) = (VecDeque::new(), true, 0);
    }
}

fn key_of(object: &Json) -> String {
    ["namespace", "name"]
        .map(|key| metadata(object, key))
        .join("/")
}

impl From<&Kind> for Resource {
    fn from(kind: &Kind) -> Self {
        Self {
            group: kind.group.clone(),
            version: kind.version.clone(),
            plural: kind.resource.clone(),
            kind: kind.name.clone(),
            is_namespaced: kind.is_namespaced,
            has_status: false,
        }
    }
}

impl From<&Resource> for Kind {
    fn from(resource: &Resource) -> Self {
        Self {
            group: resource.group.clone(),
            version: resource.version.clone(),
            name: resource.kind.clone(),
            resource: resource.plural.clone(),
            is_namespaced: resource.is_namespaced,
        }
    }
}
