//! What policies read in the cluster.
//!
//! Evaluation never waits. What has no answer yet is noted as wanted, and is unknown to the expression.
//! The caller fetches all of that at once, and evaluates again.

use std::collections::BTreeMap;
use std::sync::Arc;

use admission::{RbacRule, is_dns_label, is_label_key, is_label_value};
use admission_value::{Projection, Value};
use serde_json::value::RawValue;

use crate::matching::{Labels, Selector};

/// One get, list or access review in the cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lookup {
    /// The resource, and the verb.
    pub rbac_rule: RbacRule,
    /// It is empty for all of them, or for a cluster-scoped resource.
    pub namespace: String,
    /// Which objects.
    pub target: Target,
    /// What the answer must have of each. It may have more.
    pub reads: Projection,
    /// Whether the policy spells out the namespace and the target. If not, a Secret is found
    /// without its values when a write is evaluated.
    pub is_literal: bool,
}

/// Which objects a lookup is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the variants are plain")]
pub enum Target {
    Name(String),
    Labels(Selector),
    /// The `spec` of a SubjectAccessReview, in JSON. The API server's reply is the one object.
    AccessReview(String),
    /// What the API server says at `/version` or a discovery path, which stands for the resource.
    Discovery,
}

/// All the objects, or why they could not be had.
pub type Answer = Arc<Result<Vec<Box<RawValue>>, String>>;
/// The results of the lookups so far.
pub type Answers = BTreeMap<Lookup, Answer>;

impl Lookup {
    /// One for whole objects.
    pub fn new(api_version: &str, resource: &str, namespace: &str, target: Target) -> Self {
        let verb = match target {
            Target::Name(_) | Target::Discovery => "get",
            Target::Labels(_) => "list",
            Target::AccessReview(_) => "create",
        };
        Self {
            rbac_rule: RbacRule::new(verb, api_version, resource),
            namespace: namespace.to_owned(),
            target,
            reads: Projection::Whole,
            is_literal: false,
        }
    }

    /// Asks whether someone may do something. The API server stores no such review.
    pub fn access_review(spec: String) -> Self {
        let target = Target::AccessReview(spec);
        Self::new(
            "authorization.k8s.io/v1",
            "subjectaccessreviews",
            "",
            target,
        )
    }

    /// Asks what the API server is or serves, at a path such as `/version` or `/apis/apps/v1`.
    pub fn discovery(path: &str) -> Self {
        Self::new("", path, "", Target::Discovery)
    }

    /// The same objects, whatever is read of them.
    pub fn objects(&self) -> Self {
        Self {
            rbac_rule: self.rbac_rule.clone(),
            namespace: self.namespace.clone(),
            target: self.target.clone(),
            reads: Projection::Nothing,
            is_literal: false,
        }
    }

    /// These come from the object under review. What can name nothing must not reach a URL.
    pub(crate) fn can_find_anything(&self) -> bool {
        let has_names = match &self.target {
            Target::Name(name) => {
                !["", ".", ".."].contains(&name.as_str()) && !name.contains(['/', '%'])
            }
            Target::Labels(selector) => selector
                .match_labels
                .iter()
                .all(|(key, value)| is_label_key(key) && is_label_value(value)),
            Target::AccessReview(_) | Target::Discovery => true,
        };
        has_names && (self.namespace.is_empty() || is_dns_label(&self.namespace))
    }
}

pub(crate) fn metadata<'v, 'a>(object: &'v Value<'a>, key: &str) -> Option<&'v Value<'a>> {
    object.member("metadata")?.member(key)
}

pub(crate) fn text(value: &Value<'_>) -> Option<String> {
    value.as_str().map(str::to_owned)
}

pub(crate) fn labels_of(object: &Value<'_>) -> Labels {
    (metadata(object, "labels").and_then(labels_in)).unwrap_or_default()
}

/// A map of strings, as labels.
pub fn labels_in(value: &Value<'_>) -> Option<Labels> {
    let Value::Map(map) = value else { return None };
    map.iter()
        .map(|(key, value)| text(key).zip(text(value)))
        .collect()
}
