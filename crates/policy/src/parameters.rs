//! A binding's parameter objects, from the policy files or from the cluster.

use admission::Raw;
use admission_value::{Error, ErrorKind, Value};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::finder::Finder;
use crate::lookups::{Lookup, Target};
use crate::matching::{Attributes, Selector};

/// An object that policies see as `params`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Parameter {
    /// Its namespace. It is empty for a cluster-scoped one.
    pub namespace: String,
    /// All of it.
    pub object: Box<RawValue>,
}

/// What a binding's `paramRef` selects. The policy is evaluated once with each.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Parameters {
    /// Their places in [`PolicySet::parameters`](crate::PolicySet::parameters).
    pub selected: Vec<usize>,
    /// Where they are looked up, if none is among the files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_cluster: Option<Reference>,
    /// Whether only those in the request's own namespace count.
    pub is_per_namespace: bool,
    /// Whether they are chosen by a selector, and not by a name.
    #[serde(default)]
    pub is_by_label: bool,
    /// Whether it is an error that none does. Otherwise the binding is skipped.
    pub is_required: bool,
}

/// Where in the cluster a binding's parameters are.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(
    missing_docs,
    reason = "the fields are those of `paramKind` and `paramRef`"
)]
pub struct Reference {
    pub api_version: String,
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub selector: Option<Selector>,
}

impl Reference {
    /// The lookup that finds them in `namespace`.
    pub fn lookup(&self, namespace: &str) -> Lookup {
        let target = self
            .selector
            .clone()
            .map_or_else(|| Target::Name(self.name.clone()), Target::Labels);
        Lookup::new(&self.api_version, &self.resource, namespace, target)
    }
}

impl Parameters {
    /// Those for `request`, or the API server's words for what is wrong.
    pub(crate) fn find<'a>(
        &self,
        all: &'a [Parameter],
        request: &Attributes<'_>,
        finder: &Finder<'a>,
    ) -> Result<Vec<Value<'a>>, Error> {
        let wrong = |problem| Err(Error::new(ErrorKind::Failed, problem));
        if self.is_per_namespace && request.namespace.is_empty() {
            return wrong(
                "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources",
            );
        }
        let found = match &self.in_cluster {
            Some(it) => finder.all(&it.lookup(if self.is_per_namespace {
                &request.namespace
            } else {
                &it.namespace
            }))?,
            None => (self.selected.iter().map(|&place| &all[place]))
                .filter(|it| !self.is_per_namespace || it.namespace == request.namespace)
                .map(|it| Raw::from(&*it.object).into())
                .collect(),
        };
        if found.is_empty() && self.is_required {
            return wrong("no params found for policy binding with `Deny` parameterNotFoundAction");
        }
        Ok(found)
    }
}
