//! `data.inventory`, as lookups. Gatekeeper keeps a copy of the cluster, and we ask for what a
//! reference can lead to: one object, a namespace's list, or the cluster's.

use admission::RbacRule;
use admission_policy::{Finder, Lookup, SECRET_VALUES, Selector, Target, Trigger, UnfilteredList};
use admission_rego::{Selection, Synced};
use admission_value::{Error, Projection, Result, Value};
use serde::{Deserialize, Serialize};

use crate::matching::{Glob, any_matches};
use crate::review::{metadata, text_at};

pub const NOTHING_IS_SYNCED: &str = "it reads data.inventory by a kind that is no literal, and \
    no Config or SyncSet among the policy files says which kinds there are: add the one that \
    Gatekeeper runs with";

/// The part of the cluster that one template's references can lead to.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inventory {
    pub resources: Vec<Resource>,
    /// The namespaces that the Config does not sync.
    pub excluded_namespaces: Vec<Glob>,
    /// Whether the template reads by a computed kind, and no Config or SyncSet lists the kinds.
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

    /// Whether a template that needs the fields in `reads` can see a Secret's values. In a write it
    /// sees only those of the Secrets that it spells out, and in a scan those of any that it finds.
    pub fn gives_secret_values(&self, reads: &Projection, trigger: Trigger) -> bool {
        let is_read = |path: &&[&str]| {
            path.iter().fold(reads.clone(), |it, key| it.of_field(key)) != Projection::Nothing
        };
        let is_of_secrets = |it: &Resource| it.rbac_rule("list").is_for_secrets();
        !self.literal_secrets.is_empty()
            || trigger != Trigger::Write
                && self.resources.iter().any(is_of_secrets)
                && SECRET_VALUES.iter().any(is_read)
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
        (!is_excluded).then(|| placed(object, &resource.kind))
    }
}

/// The inventory of a case in one of gator's suites. gator puts each object where its own
/// `apiVersion`, `kind` and `metadata` say, whether or not a cluster could have it there.
pub struct OfTestCase<'o, 'a>(pub &'o [Value<'a>]);

impl<'a> admission_rego::Inventory<'a> for OfTestCase<'_, 'a> {
    fn objects(&self, _: &Selection<String>) -> Result<Vec<Synced<'a>>> {
        Ok(Vec::from_iter(
            self.0.iter().map(|it| placed(it, text_at(it, "kind"))),
        ))
    }
}

fn placed<'a>(object: &Value<'a>, kind: &str) -> Synced<'a> {
    Synced {
        namespace: metadata(object, "namespace").to_owned(),
        // An object from a file is in the version that it was written in.
        api_version: text_at(object, "apiVersion").to_owned(),
        kind: kind.to_owned(),
        name: metadata(object, "name").to_owned(),
        object: object.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_sees_the_values_of_secrets_that_the_template_does_not_spell_out() {
        let listing = |kind: &str, plural: &str| Inventory {
            resources: vec![Resource {
                api_version: "v1".to_owned(),
                kind: kind.to_owned(),
                plural: plural.to_owned(),
                is_namespaced: Some(true),
                is_listed_whole: true,
            }],
            ..Inventory::default()
        };
        let (secrets, config_maps) = (
            listing("Secret", "secrets"),
            listing("ConfigMap", "configmaps"),
        );
        let field = |name| Projection::field(name, Projection::Whole);
        for (inventory, reads, trigger, expected) in [
            (&secrets, field("data"), Trigger::Audit, true),
            (&secrets, field("metadata"), Trigger::Audit, true),
            (&secrets, Projection::Whole, Trigger::Audit, true),
            (&secrets, with_keys(&field("type")), Trigger::Audit, false),
            (&secrets, Projection::Whole, Trigger::Write, false),
            (&config_maps, field("data"), Trigger::Audit, false),
        ] {
            assert_eq!(
                inventory.gives_secret_values(&reads, trigger),
                expected,
                "{reads:?}"
            );
        }
    }
}
