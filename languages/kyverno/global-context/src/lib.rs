//! Kyverno's GlobalContextEntry, which both its classic and its CEL policies read.
//!
//! The main type is [`Reference`]. Kyverno keeps an entry's objects in a cache. Here, reading an
//! entry is an ordinary lookup, so it is never stale and its RBAC is derived like any other.
//!
//! # Invariants
//!
//! - A reference is resolved when its policy is loaded, against the entries among the policy files.
//! - A failed lookup is an error, and never an empty list.

use admission::{RbacRule, is_dns_label, is_subdomain, quote};
use admission_jmespath::Expression;
use admission_policy::{Diagnostic, Document, Finder, Lookup, Selector, Target};
use admission_value::{Budget, Error, Value};
use serde::{Deserialize, Serialize};

/// The API group of a GlobalContextEntry.
pub const GROUP: &str = "kyverno.io";
/// Its kind.
pub const KIND: &str = "GlobalContextEntry";

/// The resource under which a test keeps its `globalContextEntries`, among its other objects. Each
/// has `data`, and may have a `fieldPath` into that and `projections`, as JMESPath by name.
pub const MOCKS: &str = "globalcontextentries";

/// What a policy reads of one entry: all its objects, or one of its projections.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    /// The name of the entry.
    pub entry: String,
    /// The name of the projection, or nothing.
    pub projection: String,
    /// It is empty for all of them, or for a cluster-scoped resource.
    pub namespace: String,
    api_version: String,
    resource: String,
    query: Option<Expression>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_mock: bool,
}

/// Why a policy cannot read an entry.
#[derive(Debug, thiserror::Error)]
pub enum Unresolved {
    /// The policy files have no entry of this name.
    #[error("no {KIND} among the policy files is named {}: add it to them", quote(.0))]
    NoEntry(String),
    /// The entry has no projection of this name.
    #[error("its {KIND} has no projection named {}", quote(.0))]
    NoProjection(String),
    /// The entry has a mistake, or asks for what is not supported.
    #[error(transparent)]
    Refused(#[from] Diagnostic),
}

#[derive(Deserialize)]
struct Manifest {
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Spec {
    kubernetes_resource: Option<KubernetesResource>,
    api_call: Option<serde::de::IgnoredAny>,
    projections: Option<Vec<Projection>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KubernetesResource {
    group: Option<String>,
    version: String,
    resource: String,
    namespace: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Projection {
    name: String,
    jmes_path: Expression,
}

impl Reference {
    /// Finds `entry` among `documents`, and gives its document too. `projection` may be empty.
    pub fn resolve<'d>(
        mut documents: impl Iterator<Item = &'d Document>,
        entry: &str,
        projection: &str,
    ) -> Result<(Self, &'d Document), Unresolved> {
        let is_the_entry = |it: &&Document| {
            (it.group_and_version().0, it.kind(), it.name()) == (GROUP, KIND, entry)
        };
        let document = documents
            .find(is_the_entry)
            .ok_or_else(|| Unresolved::NoEntry(entry.to_owned()))?;
        if let Some(second) = documents.find(is_the_entry) {
            let problem = format!(
                "duplicate name: {} has it too. Rename or remove one",
                document.origin("metadata.name")
            );
            return Err(second.diagnostic("metadata.name", problem).into());
        }
        let (resource, projections) = read(document)?;
        let query = projections.into_iter().find(|it| it.name == projection);
        if query.is_none() && !projection.is_empty() {
            return Err(Unresolved::NoProjection(projection.to_owned()));
        }
        let reference = Self {
            entry: entry.to_owned(),
            projection: projection.to_owned(),
            namespace: resource.namespace.unwrap_or_default(),
            api_version: match resource.group.as_deref() {
                None | Some("") => resource.version,
                Some(group) => format!("{group}/{}", resource.version),
            },
            resource: resource.resource,
            query: query.map(|it| it.jmes_path),
            is_mock: false,
        };
        Ok((reference, document))
    }

    /// For an entry that a test's policy files lack, and that the test may [mock](MOCKS). `namespace`
    /// is the policy's own.
    pub fn to_a_mock(entry: &str, projection: &str, namespace: &str) -> Self {
        Self {
            entry: entry.to_owned(),
            projection: projection.to_owned(),
            namespace: namespace.to_owned(),
            api_version: format!("{GROUP}/v2"),
            resource: MOCKS.to_owned(),
            query: None,
            is_mock: true,
        }
    }

    /// What the function must be allowed to do.
    pub fn rbac_rule(&self) -> RbacRule {
        self.lookup().rbac_rule
    }

    /// The list of the entry's objects, or what the projection makes of it.
    pub fn fetch<'a>(
        &self,
        finder: &Finder<'a>,
        budget: &mut Budget,
    ) -> admission_value::Result<Value<'a>> {
        if self.is_mock {
            return self.read_mock(finder, budget);
        }
        let objects = finder.list(&self.lookup())?;
        match &self.query {
            Some(query) => Ok(query.search_value(&objects, budget)?),
            None => Ok(objects),
        }
    }

    /// As in `kyverno test`, a mock that has projections is a map of their results.
    fn read_mock<'a>(
        &self,
        finder: &Finder<'a>,
        budget: &mut Budget,
    ) -> admission_value::Result<Value<'a>> {
        let name = Target::Name(self.entry.clone());
        let mock = finder.one(&Lookup::new(&self.api_version, MOCKS, "", name))?;
        let lacking = |what: &str, name: &str| {
            let name = quote(name);
            Error::failed(format!(
                "the test's globalContextEntries have no {what} {name}"
            ))
        };
        let mut search = |query: &Value<'a>, data: &Value<'a>| -> admission_value::Result<_> {
            let query = Expression::parse(query.as_str().unwrap_or_default());
            let query = query.map_err(|error| Error::failed(error.to_string()))?;
            Ok(query.search_value(data, budget)?)
        };
        let mut data = mock
            .member("data")
            .ok_or_else(|| lacking("entry", &self.entry))?
            .clone();
        if let Some(query) = mock.member("fieldPath") {
            data = search(query, &data)?;
        }
        if let Some(Value::Map(projections)) = mock.member("projections") {
            let results = projections
                .iter()
                .map(|(name, query)| Ok((name.clone(), search(query, &data)?)));
            data = Value::map(results.collect::<admission_value::Result<_>>()?);
        }
        match self.projection.as_str() {
            "" => Ok(data),
            name => data
                .member(name)
                .cloned()
                .ok_or_else(|| lacking("projection", name)),
        }
    }

    fn lookup(&self) -> Lookup {
        let all = Target::Labels(Selector::default());
        Lookup::new(&self.api_version, &self.resource, &self.namespace, all)
    }
}

fn read(document: &Document) -> Result<(KubernetesResource, Vec<Projection>), Diagnostic> {
    let Manifest { spec } = serde_path_to_error::deserialize(document.value())
        .map_err(|error| document.diagnostic(&error.path().to_string(), error.inner()))?;
    let (Some(it), None) = (spec.kubernetes_resource, spec.api_call) else {
        let problem =
            "only a kubernetesResource is supported: name the resource there, and have no apiCall";
        return Err(document.diagnostic("spec.apiCall", problem));
    };
    let is_absent_or = |text: &Option<String>, is_valid: fn(&str) -> bool| {
        text.as_deref()
            .is_none_or(|it| it.is_empty() || is_valid(it))
    };
    if !(is_absent_or(&it.group, is_subdomain)
        && is_absent_or(&it.namespace, is_dns_label)
        && is_dns_label(&it.version)
        && is_dns_label(&it.resource))
    {
        let problem = "its names must be in lower case, such as apps, v1 and deployments";
        return Err(document.diagnostic("spec.kubernetesResource", problem));
    }
    Ok((it, spec.projections.unwrap_or_default()))
}
