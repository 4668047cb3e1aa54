//! `data.inventory`, as lookups. Gatekeeper keeps a copy of the cluster, and we ask for what a
//! reference can lead to: one object, a namespace's list, or the cluster's.

use admission::RbacRule;
use admission_policy::{Finder, Lookup, Selector, Target, UnfilteredList};
use admission_rego::{Selection, Synced};
use admission_value::{Error, Projection, Result, Value};
use serde::{Deserialize, Serialize};

use crate::matching::{Glob, any_matches};
use crate::review::{metadata, text_at};

pub const NOTHING_IS_SYNCED: &str = "it reads data.inventory by a kind that is no literal, and \
    no Config or SyncSet among the policy files says which kinds there are: add the one that \
    Gatekeeper runs with";

/// What one template can find.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inventory {
    pub resources: Vec<Resource>,
    /// The namespaces that the Config does not sync.
    pub excluded_namespaces: Vec<Glob>,
    /// Whether it is unknown which kinds there are, apart from those that the template spells out.
    pub lacks_synced_kinds: bool,
    /// The namespace and the name of each Secret that the template spells out.
    pub literal_secrets: Vec<[String; 2]>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    /// It is unknown for a custom kind whose CRD is not among the files.
    pub is_namespaced: Option<bool>,
    /// Whether a reference lists it in all namespaces, or in the cluster.
    pub is_listed_whole: bool,
}

impl Inventory {
    /// Its objects have at least the fields in `reads`.
    pub fn found_by<'f, 'a>(
        &'f self,
        finder: &'f Finder<'a>,
        reads: &'f Projection,
    ) -> impl admission_rego::Inventory<'a> {
        Found {
            inventory: self,
            finder,
            reads,
        }
    }

    pub fn reads_secret_values(&self) -> bool {
        !self.literal_secrets.is_empty()
    }

    pub fn unfiltered_lists(&self, reads: &Projection) -> Vec<UnfilteredList> {
        let listed = self.resources.iter().filter(|it| it.is_listed_whole);
        Vec::from_iter(listed.map(|it| UnfilteredList {
            rbac_rule: it.rbac_rule("list"),
            namespace: Some(String::new()),
            reads: with_keys(reads),
        }))
    }
}

impl Resource {
    pub fn rbac_rule(&self, verb: &'static str) -> RbacRule {
        RbacRule::new(verb, &self.api_version, &self.plural)
    }

    /// Whether a reference with these keys can lead to it. `None` stands for any.
    pub fn fits(
        &self,
        is_namespaced: Option<bool>,
        api_version: Option<&str>,
        kind: Option<&str>,
    ) -> bool {
        api_version.is_none_or(|it| it == self.api_version)
            && kind.is_none_or(|it| it == self.kind)
            && (is_namespaced.zip(self.is_namespaced)).is_none_or(|(wanted, own)| wanted == own)
    }
}

/// Whether a reference leads to one object of each resource, and so needs no list.
pub fn names_one_object<Key>(selection: &Selection<Key>) -> bool {
    let is_placed = selection.namespace.is_some() || selection.is_namespaced == Some(false);
    selection.name.is_some() && is_placed
}

/// With the fields that say where an object goes in the inventory.
fn with_keys(reads: &Projection) -> Projection {
    let [namespace, name, api_version] =
        ["namespace", "name", "apiVersion"].map(|key| Projection::field(key, Projection::Whole));
    Projection::field("metadata", namespace.union(&name))
        .union(&api_version)
        .union(reads)
}

struct Found<'f, 'a> {
    inventory: &'f Inventory,
    finder: &'f Finder<'a>,
    reads: &'f Projection,
}

impl<'a> admission_rego::Inventory<'a> for Found<'_, 'a> {
    fn objects(&self, selection: &Selection<String>) -> Result<Vec<Synced<'a>>> {
        let Self {
            inventory,
            finder,
            reads,
        } = self;
        let (api_version, kind) = (selection.api_version.as_deref(), selection.kind.as_deref());
        let resources = inventory.resources.iter();
        let resources = Vec::from_iter(
            resources.filter(|it| it.fits(selection.is_namespaced, api_version, kind)),
        );
        let is_spelt_out = |kind| inventory.resources.iter().any(|it| it.kind == kind);
        if inventory.lacks_synced_kinds && !kind.is_some_and(is_spelt_out) {
            return Err(Error::failed(NOTHING_IS_SYNCED));
        }
        // To a lookup, an empty namespace means all of them.
        if selection.namespace.as_deref() == Some("") {
            return Ok(Vec::new());
        }
        let namespace = selection.namespace.as_deref().unwrap_or_default();
        let name = selection
            .name
            .as_ref()
            .filter(|_| names_one_object(selection));
        let target = name.map_or(Target::Labels(Selector::default()), |it| {
            Target::Name(it.clone())
        });
        let is_literal = |[its_namespace, its_name]: &[String; 2]| {
            its_namespace == namespace && Some(its_name) == name
        };
        // Each is asked for before the first error ends this, so that one round fetches them all.
        let lists = Vec::from_iter(resources.iter().map(|it| {
            finder.list(&Lookup {
                reads: with_keys(reads),
                is_literal: inventory.literal_secrets.iter().any(is_literal),
                ..Lookup::new(&it.api_version, &it.plural, namespace, target.clone())
            })
        }));
        let mut all = Vec::new();
        for (resource, list) in resources.into_iter().zip(lists) {
            if let Value::List(objects) = list? {
                all.extend(objects.iter().filter_map(|it| self.synced(resource, it)));
            }
        }
        Ok(all)
    }
}

impl<'a> Found<'_, 'a> {
    fn synced(&self, resource: &Resource, object: &Value<'a>) -> Option<Synced<'a>> {
        let [namespace, name] = ["namespace", "name"].map(|key| metadata(object, key));
        let within = if resource.kind == "Namespace" {
            name
        } else {
            namespace
        };
        let is_excluded =
            !within.is_empty() && any_matches(&self.inventory.excluded_namespaces, within);
        (!is_excluded).then(|| Synced {
            namespace: namespace.to_owned(),
            // An object from a file is in the version that it was written in.
            api_version: text_at(object, "apiVersion").to_owned(),
            kind: resource.kind.clone(),
            name: name.to_owned(),
            object: object.clone(),
        })
    }
}
