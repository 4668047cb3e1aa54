//! The resources that a cluster serves.

use admission_policy::{ResourceRule, Scope, lists};
use kube::core::discovery::v2::APIGroupDiscovery;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::error::{Error, Result};
use crate::object::{Reference, metadata};

/// A resource in one version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    /// It is empty for the core group.
    pub group: String,
    /// The version within the group.
    pub version: String,
    /// The name in URLs and in match rules.
    pub plural: String,
    /// The `kind` of its objects.
    pub kind: String,
    /// Whether its objects are in namespaces.
    pub is_namespaced: bool,
    /// Whether their status is written through a subresource, and so is no part of an UPDATE.
    pub has_status: bool,
}

/// The resources that can be listed, with each group's preferred version first.
#[derive(Debug, Default)]
pub struct Discovery(Vec<Resource>);

impl Discovery {
    pub(super) fn add(&mut self, group: APIGroupDiscovery) {
        let name = group.metadata.and_then(|it| it.name).unwrap_or_default();
        for version in group.versions {
            let listable = (version.resources.into_iter())
                .filter(|it| it.verbs.iter().any(|verb| verb == "list"));
            self.0.extend(listable.filter_map(|it| {
                Some(Resource {
                    group: name.clone(),
                    version: version.version.clone()?,
                    plural: it.resource?,
                    kind: it.response_kind?.kind?,
                    is_namespaced: it.scope? == "Namespaced",
                    has_status: (it.subresources.iter())
                        .any(|it| it.subresource.as_deref() == Some("status")),
                })
            }));
        }
    }

    /// Every resource, in each of its versions.
    pub fn iter(&self) -> impl Iterator<Item = &Resource> {
        self.0.iter()
    }

    /// The resource of an object with this `apiVersion` and `kind`.
    pub fn find(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        (self.0.iter()).find(|it| it.kind == kind && it.api_version() == api_version)
    }

    /// The resources that match rules are for, each in the best version that they name.
    pub fn matching(&self, rules: &[ResourceRule]) -> Vec<&Resource> {
        let mut found = Vec::<&Resource>::new();
        for resource in &self.0 {
            let is_new = !found
                .iter()
                .any(|it| it.is(&resource.group, &resource.plural));
            if is_new && rules.iter().any(|rule| resource.is_matched_by(rule)) {
                found.push(resource);
            }
        }
        found
    }

    /// Whether `openshift-*` are system namespaces.
    pub fn is_openshift(&self) -> bool {
        self.find("config.openshift.io/v1", "ClusterVersion")
            .is_some()
    }
}

impl Resource {
    /// One of the core group's, in namespaces and with no status.
    pub(crate) fn core(plural: &str, kind: &str) -> Self {
        Self {
            group: String::new(),
            version: "v1".to_owned(),
            plural: plural.to_owned(),
            kind: kind.to_owned(),
            is_namespaced: true,
            has_status: false,
        }
    }

    /// As its objects have it.
    pub fn api_version(&self) -> String {
        match self.group.as_str() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// Whether it is this resource, in whichever version.
    pub fn is(&self, group: &str, plural: &str) -> bool {
        self.group == group && self.plural == plural
    }

    /// The reference to one of its objects. A cluster-scoped one has no namespace, whatever is given.
    pub fn named(&self, namespace: &str, name: &str) -> Result<Reference> {
        if self.is_namespaced && namespace.is_empty() {
            return Err(Error::Other(format!("a {} needs a namespace", self.kind)));
        }
        let namespace = if self.is_namespaced { namespace } else { "" };
        Reference::new([&self.group, &self.version, &self.plural, namespace, name])
            .map_err(Error::Other)
    }

    /// The reference to `object`, which is one of its own.
    pub fn reference(&self, object: &Json) -> Result<Reference> {
        self.named(metadata(object, "namespace"), metadata(object, "name"))
    }

    pub(crate) fn with_key(&self, key: &str) -> Result<Reference> {
        let (namespace, name) = key.split_once('/').unwrap_or(("", key));
        self.named(namespace, name)
    }

    fn is_matched_by(&self, rule: &ResourceRule) -> bool {
        let other_scope = match self.is_namespaced {
            true => Scope::Cluster,
            false => Scope::Namespaced,
        };
        lists(&rule.api_groups, &self.group)
            && lists(&rule.api_versions, &self.version)
            && lists(&rule.resources, &self.plural)
            && rule.scope != other_scope
    }
}
