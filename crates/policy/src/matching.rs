//! Which requests a policy is for, as the API server decides it.

mod attributes;
pub(crate) mod resource_rule;

pub(crate) use admission::NAMESPACE_NAME;
pub use admission::{Labels, Operator, Requirement, Selector};
use serde::{Deserialize, Serialize};

pub use self::attributes::{Attributes, Unmatchable};
pub use self::resource_rule::{ResourceRule, Scope};

/// The groups whose resources have one form in every Kubernetes that is supported.
const SINGLE_VERSION_GROUPS: [&str; 6] = [
    "",
    "apps",
    "batch",
    "networking.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
];

/// A policy's `matchConstraints`, or a binding's `matchResources`. The default matches everything.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Match {
    /// One of these must match, if there are any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_rules: Vec<ResourceRule>,
    /// None of these may.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude_resource_rules: Vec<ResourceRule>,
    /// For the labels of the object's Namespace.
    #[serde(skip_serializing_if = "Selector::is_empty")]
    pub namespace_selector: Selector,
    /// For the labels of the object, or of the old one.
    #[serde(skip_serializing_if = "Selector::is_empty")]
    pub object_selector: Selector,
    /// Whether a rule also matches the other versions of its resources.
    pub match_policy: MatchPolicy,
}

/// Whether a rule also matches the other versions of its resources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum MatchPolicy {
    /// It does not.
    Exact,
    /// It does, and the API server converts the object.
    #[default]
    Equivalent,
}

/// What is known of the labels of a request's Namespace.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Namespace<'a> {
    /// They meet the selector, which the API server has applied.
    Selected,
    /// They are these.
    Labelled(&'a Labels),
    /// Nothing is.
    Unknown,
}

/// How a request fits, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    No,
    /// It depends on the Namespace's labels, which are not known.
    NeedsLabels,
    /// Only when converted to another version, which takes an API server.
    NeedsConversion,
    Yes,
}

impl Match {
    pub(crate) fn fit(&self, request: &Attributes<'_>, namespace: Namespace<'_>) -> Fit {
        let fit = match self.resource_rules.as_slice() {
            [] => Fit::Yes,
            rules => self.fit_of_rules(rules, request),
        };
        if fit == Fit::No
            || self.fit_of_rules(&self.exclude_resource_rules, request) != Fit::No
            || !self.selects_object(request)
        {
            return Fit::No;
        }
        fit.min(self.fit_of_namespace(request, namespace))
    }

    /// A binding only selects. The object is converted to the version that its policy matched.
    pub(crate) fn fit_of_binding(&self, request: &Attributes<'_>, namespace: Namespace<'_>) -> Fit {
        match self.fit(request, namespace) {
            Fit::NeedsConversion => Fit::Yes,
            fit => fit,
        }
    }

    fn fit_of_rules(&self, rules: &[ResourceRule], request: &Attributes<'_>) -> Fit {
        let Attributes {
            sent, requested, ..
        } = request;
        let any_matches = |resource| rules.iter().any(|rule| rule.matches(request, resource));
        let in_another_version = |rule: &ResourceRule| rule.matches_but_for_version(request, sent);
        match self.match_policy {
            _ if any_matches(requested) => Fit::Yes,
            MatchPolicy::Exact => Fit::No,
            MatchPolicy::Equivalent if any_matches(sent) => Fit::Yes,
            _ if may_have_versions(&sent.group) && rules.iter().any(in_another_version) => {
                Fit::NeedsConversion
            }
            MatchPolicy::Equivalent => Fit::No,
        }
    }

    fn selects_object(&self, request: &Attributes<'_>) -> bool {
        let selector = &self.object_selector;
        selector.is_empty() || (request.labels().iter().flatten()).any(|it| selector.selects(it))
    }

    fn fit_of_namespace(&self, request: &Attributes<'_>, namespace: Namespace<'_>) -> Fit {
        let selector = &self.namespace_selector;
        if selector.is_empty() || !(request.is_namespaced() || request.is_for_a_namespace()) {
            return Fit::Yes;
        }
        let (name, labels) = match namespace {
            _ if request.is_for_a_namespace() => (&request.name, own_labels(request)),
            Namespace::Labelled(labels) => (&request.namespace, Some(labels)),
            Namespace::Selected | Namespace::Unknown => (&request.namespace, None),
        };
        let is_known = |key: &str| labels.is_some() || key == NAMESPACE_NAME;
        let label = |key: &str| match key {
            NAMESPACE_NAME => Some(&**name),
            _ => labels?.get(key).map(String::as_str),
        };
        let is_settled = labels.is_some()
            || selector.needs_only_the_name()
            || matches!(namespace, Namespace::Selected);
        match selector.allows(is_known, label) {
            false => Fit::No,
            true if is_settled => Fit::Yes,
            true => Fit::NeedsLabels,
        }
    }
}

/// A Namespace is selected by the labels that it is written with, or else by those that it has.
fn own_labels<'a>(request: &'a Attributes<'_>) -> Option<&'a Labels> {
    let [new, old] = request.labels();
    let new = new.as_ref().filter(|_| request.subresource.is_empty());
    new.or(old.as_ref())
}

/// Whether a resource of `group` may be served in several versions.
pub fn may_have_versions(group: &str) -> bool {
    !SINGLE_VERSION_GROUPS.contains(&group)
}
