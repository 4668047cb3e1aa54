//! A binding's parameter objects, which come from the policy files.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::matching::Attributes;

/// An object that policies see as `params`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Parameter {
    /// Its namespace. It is empty for a cluster-scoped one.
    pub namespace: String,
    /// All of it.
    pub object: Box<RawValue>,
}

/// What a binding's `paramRef` selects. The policy is judged once with each.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Parameters {
    /// Their places in [`PolicySet::parameters`](crate::PolicySet::parameters).
    pub selected: Vec<usize>,
    /// Whether only those in the request's own namespace count.
    pub is_per_namespace: bool,
    /// Whether it is an error that none does. Otherwise the binding is skipped.
    pub is_required: bool,
}

impl Parameters {
    /// The places in `all` of those for `request`, or the API server's words for what is amiss.
    pub(crate) fn find(
        &self,
        all: &[Parameter],
        request: &Attributes<'_>,
    ) -> Result<Vec<usize>, &'static str> {
        if self.is_per_namespace && request.namespace.is_empty() {
            return Err(
                "cannot use namespaced paramRef in policy binding that matches \
                        cluster-scoped resources",
            );
        }
        let counts =
            |place: &usize| !self.is_per_namespace || all[*place].namespace == request.namespace;
        let found: Vec<_> = self.selected.iter().copied().filter(counts).collect();
        if found.is_empty() && self.is_required {
            return Err("no params found for policy binding with `Deny` parameterNotFoundAction");
        }
        Ok(found)
    }
}
