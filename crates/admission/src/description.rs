//! What a webhook is called for, where that may depend on its settings.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::WebhookSpec;
use crate::names::is_subdomain;

/// Lets finalizers be removed without a call, so that deletions finish during an outage.
const UNLESS_TERMINATING: (&str, &str) = (
    "not-finishing-a-deletion",
    "oldObject == null || !has(oldObject.metadata.deletionTimestamp) \
     || object.?spec != oldObject.?spec",
);

/// What a webhook is called for. A [`WebhookSpec`] with one kind converts into one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Description {
    /// Its names, path and timeout.
    pub spec: WebhookSpec,
    /// The entries of its webhook configuration. With none, it has nothing to be called for.
    pub entries: Vec<WebhookEntry>,
    /// All that it may evaluate, in a write or in an audit.
    pub match_rules: Vec<MatchRule>,
    /// Whether a request that is not a dry run writes anything.
    pub has_side_effects: bool,
    /// What its policies look up in the cluster.
    pub rbac: BTreeSet<RbacRule>,
}

/// One verb on one resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[expect(missing_docs, reason = "the fields are Kubernetes' own")]
pub struct RbacRule {
    pub group: String,
    pub version: String,
    pub resource: String,
    pub verb: String,
    /// The only namespace that it is for, unless this is empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The only object that it is for, unless this is empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
}

impl RbacRule {
    /// The rule that allows `verb` on a resource of `api_version`.
    pub fn new(verb: &str, api_version: &str, resource: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let [group, version, resource, verb] = [group, version, resource, verb].map(str::to_owned);
        Self {
            group,
            version,
            resource,
            verb,
            namespace: String::new(),
            name: String::new(),
        }
    }

    /// Whether its `resource` is one of RBAC's `nonResourceURLs`, such as `/version`.
    pub fn is_for_a_url(&self) -> bool {
        self.resource.starts_with('/')
    }

    /// Whether its resource is Secrets.
    pub fn is_for_secrets(&self) -> bool {
        self.group.is_empty() && self.resource == "secrets"
    }
}

/// As `kubectl auth can-i` takes it.
impl fmt::Display for RbacRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(f, "{} {}{dot}{}", self.verb, self.resource, self.group)?;
        for (sign, part) in [("/", &self.name), (" -n ", &self.namespace)] {
            if !part.is_empty() {
                write!(f, "{sign}{part}")?;
            }
        }
        Ok(())
    }
}

/// One entry of a webhook configuration, with a URL of its own.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WebhookEntry {
    /// What its name begins with. The plain entry has none.
    pub name: String,
    /// What tells the function which entry calls it, in hex digits. It is part of the URL.
    pub id: String,
    /// The requests that it is called for.
    pub rules: Vec<MatchRule>,
    /// The `matchExpressions` that their Namespace must meet.
    pub namespace_requirements: Vec<Value>,
    /// The `objectSelector` that they must meet.
    pub object_selector: serde_json::Map<String, Value>,
    /// The CEL that they must meet, by name.
    pub conditions: BTreeMap<&'static str, String>,
    /// Whether a write that cannot be evaluated is refused, as long as the mode is `deny`.
    pub fails_closed: bool,
    /// Whether it shares its id with the entry before it, and takes what that one leaves.
    pub is_remainder: bool,
    /// Whether it is called again after a later mutator's change, even if its role does not ask for it.
    pub reinvokes: bool,
    /// The names of its policies, each under the CEL for the resources that it matches, and with
    /// the CEL for what else it asks of a request. `admitctl disable --policy` goes by them.
    pub policies: BTreeMap<String, BTreeMap<String, String>>,
}

/// Operations on resources, as a webhook configuration lists them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the fields are Kubernetes' own")]
pub struct MatchRule {
    pub api_groups: Vec<String>,
    pub api_versions: Vec<String>,
    pub operations: Vec<String>,
    pub resources: Vec<String>,
    pub scope: &'static str,
}

impl From<WebhookSpec> for Description {
    fn from(spec: WebhookSpec) -> Self {
        let WebhookSpec {
            group,
            version,
            resource,
            ..
        } = spec;
        let scale = spec.scale.then(|| format!("{resource}/scale"));
        let rule = MatchRule {
            api_groups: vec![group.to_owned()],
            api_versions: vec![version.to_owned()],
            operations: vec!["CREATE".to_owned(), "UPDATE".to_owned()],
            resources: [resource.to_owned()].into_iter().chain(scale).collect(),
            scope: if spec.namespaced {
                "Namespaced"
            } else {
                "Cluster"
            },
        };
        let (name, expression) = UNLESS_TERMINATING;
        let entry = WebhookEntry {
            rules: vec![rule.clone()],
            conditions: [(name, expression.to_owned())].into(),
            fails_closed: true,
            ..WebhookEntry::default()
        };
        Self {
            spec,
            entries: vec![entry],
            match_rules: vec![rule],
            has_side_effects: false,
            rbac: BTreeSet::new(),
        }
    }
}

impl Description {
    /// Whether an object of this resource may be evaluated when it is created or updated.
    pub fn matches_resource(&self, group: &str, resource: &str) -> bool {
        let lists = |all: &[String], one: &str| all.iter().any(|each| each == "*" || each == one);
        self.match_rules.iter().any(|rule| {
            let mut resources = rule
                .resources
                .iter()
                .map(|each| each.trim_end_matches("/*"));
            lists(&rule.api_groups, group)
                && resources.any(|each| each == "*" || each == resource)
                && (lists(&rule.operations, "CREATE") || lists(&rule.operations, "UPDATE"))
        })
    }
}

impl WebhookEntry {
    /// The id of the entry by which a function for any kinds is probed. No policy is on it.
    pub const PROBE_ID: &str = "0";

    /// What stands before its id in its URL, after the webhook's path.
    pub const PREFIX: &str = "/route-";
    /// What stands before the name of each disabled policy, after the id.
    const WITHOUT: &str = "/without/";

    /// What an entry's URL has after the webhook's path, and before the secret.
    pub fn path_of(id: &str) -> String {
        match id {
            "" => String::new(),
            id => format!("{}{id}", Self::PREFIX),
        }
    }

    /// What follows [`Self::path_of`] in a URL that leaves these policies out.
    ///
    /// Each name is a segment, since the API server takes only DNS names in a Service's path.
    pub fn path_without(policies: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        let segments = policies
            .into_iter()
            .map(|name| format!("{}{}", Self::WITHOUT, name.as_ref()));
        segments.collect()
    }

    /// Splits what follows a webhook's path into an entry's id, the names of the policies to leave
    /// out, and the rest, which is for the secret.
    pub fn split_path(path: &str) -> (&str, Vec<&str>, &str) {
        let is_id = |id: &str| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        // A long id has several segments.
        let mut rest = path;
        while let Some((_, after)) = segment_after(rest, Self::PREFIX, is_id) {
            rest = after;
        }
        let id = path
            .get(Self::PREFIX.len()..path.len() - rest.len())
            .unwrap_or_default();
        let mut disabled = Vec::new();
        while let Some((name, after)) = segment_after(rest, Self::WITHOUT, is_subdomain) {
            disabled.push(name);
            rest = after;
        }
        (id, disabled, rest)
    }
}

/// What stands between `prefix` and the next slash, if it is valid, and what follows it.
fn segment_after<'a>(
    path: &'a str,
    prefix: &str,
    is_valid: impl Fn(&str) -> bool,
) -> Option<(&'a str, &'a str)> {
    let rest = path.strip_prefix(prefix)?;
    let (segment, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    is_valid(segment).then_some((segment, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_gives_back_its_route_and_its_disabled_policies() {
        let names = ["without", "route-1", "a.b"];
        for (id, secret) in [("", ""), ("a11", "/without"), ("0", "/s3cret")] {
            let path = format!(
                "{}{}{secret}",
                WebhookEntry::path_of(id),
                WebhookEntry::path_without(names)
            );
            assert_eq!(
                WebhookEntry::split_path(&path),
                (id, names.to_vec(), secret)
            );
        }
    }

    #[test]
    fn what_is_no_id_and_no_name_is_left_for_the_secret_to_refuse() {
        for path in ["/route-/s", "/route-xyz", "/without//s", "/without/*/s"] {
            assert_eq!(WebhookEntry::split_path(path), ("", Vec::new(), path));
        }
    }
}
