//! The entries of `kinds`, such as `Pod`, `apps/v1/Deployment`, `Pod/exec` and `*`.

use admission_go::wildcard;
use admission_policy::{Input, Trigger};
use admission_value::{Budget, Result, Value};
use serde::{Deserialize, Serialize};

use super::any_matches;
use super::roles::groups_of;
use crate::errors::any;

/// The resources that Kyverno's chart filters out, beside those that no wildcard covers here anyway.
pub const NOT_REACHED_BY_WILDCARDS: [&str; 3] = ["apiservices", "bindings", "replicasets"];

/// Kyverno's chart leaves out the kubelets' requests too.
pub const NODES_GROUP: &str = "system:nodes";

/// Each part may have wildcards.
#[derive(Clone, Deserialize, Serialize)]
pub struct KindSelector {
    pub kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subresource: String,
    /// With a subresource, the plurals that `kind` may have. The request's own kind is then that of
    /// the subresource, such as `Scale`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plurals: Vec<String>,
}

impl KindSelector {
    pub fn has_wildcard_kind(&self) -> bool {
        self.kind.contains(['*', '?'])
    }

    /// `kind` is the request's.
    fn selects(
        &self,
        kind: &str,
        subresource: &str,
        input: &Input<'_, '_>,
        budget: &mut Budget,
    ) -> Result<bool> {
        let resource = &input.attributes.sent;
        // `kubectl debug` adds a container to a Pod, so a rule for Pods must see it.
        let is_debugging = subresource == "ephemeralcontainers" && resource.group.is_empty();
        let mut matches = |pattern: Option<&str>, text: &str| {
            pattern.map_or(Ok(true), |it| wildcard::matches(it, text, budget))
        };
        let is_kind = matches(Some(&self.kind), kind)?;
        Ok((is_kind || !subresource.is_empty())
            && matches(self.group.as_deref(), &resource.group)?
            && matches(self.version.as_deref(), &resource.version)?
            && (matches(Some(&self.subresource), subresource)?
                || is_debugging && self.subresource.is_empty())
            && (is_kind || any_matches(&self.plurals, &resource.name, budget)?)
            && !(self.has_wildcard_kind() && is_filtered_by_kyverno(input)))
    }
}

/// Whether one of `selectors` is for the request's kind.
pub(super) fn any_selects(
    selectors: &[KindSelector],
    subresource: &str,
    input: &Input<'_, '_>,
    budget: &mut Budget,
) -> Result<bool> {
    let kind = input
        .request
        .member("kind")
        .and_then(|it| it.member("kind"));
    let kind = kind.and_then(Value::as_str).unwrap_or_default();
    any(selectors, |it| it.selects(kind, subresource, input, budget))
}

fn is_filtered_by_kyverno(input: &Input<'_, '_>) -> bool {
    input.context.trigger != Trigger::Test
        && (NOT_REACHED_BY_WILDCARDS.contains(&&*input.attributes.sent.name)
            || groups_of(input).any(|it| it == NODES_GROUP))
}
