//! Which resources a template's references to `data.inventory` can lead to, and so its RBAC.

use std::collections::BTreeSet;

use admission::RbacRule;
use admission_manifest::apiserver::kinds::Kind;
use admission_policy::{Document, Purpose};
use admission_rego::Program;

use super::Loader;
use super::config::GroupVersionKind;
use super::templates::RegoSource;
use crate::inventory::{Inventory, NOTHING_IS_SYNCED, Resource, names_one_object};

impl Loader<'_> {
    pub(super) fn inventory(
        &mut self,
        template: &Document,
        source: &RegoSource,
        program: &Program,
    ) -> (Inventory, BTreeSet<RbacRule>) {
        let (mut inventory, mut rbac) = (Inventory::default(), BTreeSet::new());
        for (location, selection) in program.inventory_references() {
            let literal = |key: &Option<Option<String>>| key.clone().flatten();
            let (api_version, kind) = (literal(&selection.api_version), literal(&selection.kind));
            let found = self.resources_of(api_version.as_deref(), kind.as_deref());
            let is_test = self.purpose == Purpose::Test;
            if kind.is_none() && self.config.synced.is_empty() && !is_test {
                inventory.lacks_synced_kinds = true;
                let warning = source.diagnostic(template, *location, NOTHING_IS_SYNCED);
                self.loaded.warnings.push(warning);
            } else if let Some(kind) = kind
                .as_ref()
                .filter(|_| found.is_empty() && api_version.is_none() && !is_test)
            {
                let problem = format!(
                    "the group and the version of {kind} in data.inventory are not known: add its \
                     CRD to the policy files, or a SyncSet that lists it"
                );
                self.errors
                    .push(source.diagnostic(template, *location, &problem));
            }
            let is_listed = !names_one_object(selection);
            for mut resource in found {
                if !resource.fits(
                    selection.is_namespaced,
                    api_version.as_deref(),
                    kind.as_deref(),
                ) {
                    continue;
                }
                rbac.insert(resource.rbac_rule(if is_listed { "list" } else { "get" }));
                let is_same = |it: &Resource| {
                    it.api_version == resource.api_version && it.kind == resource.kind
                };
                let earlier = inventory
                    .resources
                    .iter()
                    .position(is_same)
                    .map(|it| inventory.resources.remove(it));
                resource.is_listed_whole = is_listed && selection.namespace.is_none()
                    || earlier.is_some_and(|it| it.is_listed_whole);
                inventory.resources.push(resource);
            }
            if let (Some("Secret"), Some(namespace), Some(name)) = (
                kind.as_deref(),
                literal(&selection.namespace),
                literal(&selection.name),
            ) {
                inventory.literal_secrets.push([namespace, name]);
            }
        }
        if !inventory.resources.is_empty() {
            inventory
                .excluded_namespaces
                .clone_from(&self.config.not_synced);
        }
        (inventory, rbac)
    }

    /// What is synced. A kind that the template spells out is found even if it is not.
    fn resources_of(&mut self, api_version: Option<&str>, kind: Option<&str>) -> Vec<Resource> {
        let synced = self.config.synced.clone().into_iter().filter(|it| {
            kind.is_none_or(|kind| kind == it.kind)
                && api_version.is_none_or(|wanted| wanted == it.api_version())
        });
        let found = Vec::from_iter(synced.filter_map(|it| self.served(&it)));
        match (api_version, kind) {
            (Some(api_version), Some(kind)) => {
                let Kind {
                    group,
                    version,
                    name,
                    ..
                } = Kind::guess(api_version, kind);
                Vec::from_iter(self.served(&GroupVersionKind {
                    group,
                    version,
                    kind: name,
                }))
            }
            (None, Some(kind)) if found.is_empty() => {
                // Of a group's versions, the last is the newest.
                let mut known = self.resources.named(kind);
                known.reverse();
                known.dedup_by(|a, b| a.group == b.group);
                known.into_iter().map(|it| resource(it, true)).collect()
            }
            _ => found,
        }
    }

    /// It is `None` for a version that Kubernetes has removed, of which Gatekeeper finds nothing.
    fn served(&mut self, wanted: &GroupVersionKind) -> Option<Resource> {
        let mut known = self.resources.named(&wanted.kind).into_iter();
        match known.rfind(|it| it.group == wanted.group && it.version == wanted.version) {
            Some(kind) => Some(resource(kind, true)),
            None if self.resources.is_closed(&wanted.group) => None,
            None => Some(resource(
                Kind::guess(&wanted.api_version(), &wanted.kind),
                false,
            )),
        }
    }
}

fn resource(kind: Kind, is_scope_known: bool) -> Resource {
    Resource {
        api_version: kind.api_version(),
        is_namespaced: is_scope_known.then_some(kind.is_namespaced),
        kind: kind.name,
        plural: kind.resource,
        is_listed_whole: false,
    }
}
