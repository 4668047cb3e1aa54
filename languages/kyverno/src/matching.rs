//! A rule's `match` and `exclude`.

mod kinds;
pub mod roles;

use std::borrow::Cow;
use std::ops::Not;

use admission::Operation;
use admission_go::wildcard;
use admission_policy::{Input, Labels, Lookup, Selector, Target, Trigger, labels_in};
use admission_value::{Budget, Error, ErrorKind, Result, Value};
use serde::{Deserialize, Serialize};

pub use self::kinds::KindSelector;
#[cfg(feature = "compile")]
pub use self::kinds::{NODES_GROUP, NOT_REACHED_BY_WILDCARDS};
use self::roles::{Roles, Subject};
use crate::errors::{all, any};

/// The older flat form is `All`, with one filter.
#[derive(Deserialize, Serialize)]
pub enum Filters {
    Any(Vec<Filter>),
    All(Vec<Filter>),
}

/// It selects a request if each of its parts that is given does. In a list, one item is enough.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Filter {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<KindSelector>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    /// Each of these must match an annotation. Keys and values have wildcards.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub annotations: Labels,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// Whether the rule's own match has `namespace_selector` too. The API server has then applied
    /// it, and the Namespace need not be looked up.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_namespace_selected: bool,
    /// Whether `namespace_selector` is passed over when the object is itself a Namespace.
    #[serde(skip_serializing_if = "Not::not")]
    pub ignores_selector_for_namespaces: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<Subject>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cluster_roles: Vec<String>,
}

/// A label selector whose `matchLabels` may have wildcards.
#[derive(PartialEq, Eq, Deserialize, Serialize)]
pub struct LabelSelector {
    /// The `matchLabels` that do.
    pub wildcards: Labels,
    pub rest: Selector,
}

/// What a filter is applied to.
#[derive(Clone, Copy)]
pub struct Candidate<'c, 'a> {
    pub input: &'c Input<'c, 'a>,
    /// In a DELETE, the old object.
    pub object: &'c Value<'a>,
    pub operation: Operation,
    pub subresource: &'c str,
    pub requester: Requester,
}

/// Whom `subjects`, `roles` and `clusterRoles` are tested against.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Requester {
    OfTheRequest,
    /// One whom none of them selects.
    Nobody,
    /// One whom all of them select.
    Anybody,
}

impl Filters {
    pub fn filters(&self) -> &[Filter] {
        let (Self::Any(filters) | Self::All(filters)) = self;
        filters
    }

    /// As Kyverno reads those of a PolicyException or a cleanup policy, with a matcher of their own.
    #[cfg(feature = "compile")]
    pub fn ignoring_selector_for_namespaces(self) -> Self {
        self.edited(|it| it.ignores_selector_for_namespaces = true)
    }

    /// The same filters, with `edit` made to each.
    #[cfg(feature = "compile")]
    pub fn edited(mut self, edit: impl FnMut(&mut Filter)) -> Self {
        let (Self::Any(filters) | Self::All(filters)) = &mut self;
        filters.iter_mut().for_each(edit);
        self
    }

    /// A filter whose lookup fails matters only if the others leave the answer open.
    pub fn select(&self, candidate: Candidate<'_, '_>, budget: &mut Budget) -> Result<bool> {
        let decisive = matches!(self, Self::Any(_));
        let mut answer = Ok(!decisive);
        for filter in self.filters() {
            match filter.selects(candidate, budget) {
                Ok(selects) if selects == decisive => return Ok(decisive),
                Ok(_) => {}
                error => answer = error,
            }
        }
        answer
    }
}

impl Filter {
    /// The parts that take a lookup come last.
    fn selects(&self, candidate: Candidate<'_, '_>, budget: &mut Budget) -> Result<bool> {
        let is_for_operation = |it: &String| it == candidate.operation.name();
        Ok(
            (self.operations.is_empty() || self.operations.iter().any(is_for_operation))
                && (self.kinds.is_empty()
                    || kinds::any_selects(
                        &self.kinds,
                        candidate.subresource,
                        candidate.input,
                        budget,
                    )?)
                && (self.names.is_empty() || any_matches(&self.names, candidate.name(), budget)?)
                && (self.namespaces.is_empty()
                    || any_matches(&self.namespaces, candidate.namespace(), budget)?)
                && (self.annotations.is_empty()
                    || has_all(&candidate.labels("annotations"), &self.annotations, budget)?)
                && all(&self.selector, |it| {
                    it.selects(&candidate.labels("labels"), budget)
                })?
                && self.selects_requester(candidate, budget)?
                && self.selects_namespace(candidate, budget)?,
        )
    }

    fn selects_requester(&self, candidate: Candidate<'_, '_>, budget: &mut Budget) -> Result<bool> {
        let has_roles = !self.roles.is_empty() || !self.cluster_roles.is_empty();
        if !has_roles && self.subjects.is_empty() {
            return Ok(true);
        } else if candidate.requester != Requester::OfTheRequest {
            return Ok(candidate.requester == Requester::Anybody);
        }
        let input = candidate.input;
        let is_subject =
            self.subjects.is_empty() || any(&self.subjects, |it| it.is_requester(input, budget))?;
        if !(is_subject && has_roles) {
            return Ok(is_subject);
        }
        let held = Roles::of_requester(input, budget)?;
        let has_one = |wanted: &[String], held: &[String]| {
            wanted.is_empty() || wanted.iter().any(|it| held.contains(it))
        };
        Ok(has_one(&self.roles, &held.roles) && has_one(&self.cluster_roles, &held.cluster_roles))
    }

    /// In a rule, Kyverno's `namespaceSelector` never selects a Namespace.
    fn selects_namespace(&self, candidate: Candidate<'_, '_>, budget: &mut Budget) -> Result<bool> {
        let input = candidate.input;
        match &self.namespace_selector {
            None => Ok(true),
            Some(_) if is_for_a_namespace(input) => Ok(self.ignores_selector_for_namespaces),
            Some(_) if self.is_namespace_selected && !input.attributes.namespace.is_empty() => {
                Ok(true)
            }
            Some(selector) => selector.selects(&*namespace_labels(input)?, budget),
        }
    }
}

impl LabelSelector {
    pub fn selects(&self, labels: &Labels, budget: &mut Budget) -> Result<bool> {
        Ok(self.rest.selects(labels) && has_all(labels, &self.wildcards, budget)?)
    }
}

impl<'c, 'a> Candidate<'c, 'a> {
    fn metadata(self, key: &str) -> Option<&'c Value<'a>> {
        self.object.member("metadata")?.member(key)
    }

    fn labels(self, key: &str) -> Labels {
        self.metadata(key).and_then(labels_in).unwrap_or_default()
    }

    /// The object of a CONNECT has no name of its own.
    fn name(self) -> &'c str {
        let text = |key| self.metadata(key)?.as_str().filter(|it| !it.is_empty());
        (text("name").or_else(|| text("generateName"))).unwrap_or(&self.input.attributes.name)
    }

    /// A Namespace counts as being in itself.
    fn namespace(self) -> &'c str {
        match is_for_a_namespace(self.input) {
            true => self.name(),
            false => &self.input.attributes.namespace,
        }
    }
}

/// The namespace that the request's object is in. It is empty for a Namespace.
pub fn namespace_of<'i>(input: &'i Input<'_, '_>) -> &'i str {
    match is_for_a_namespace(input) {
        true => "",
        false => &input.attributes.namespace,
    }
}

fn is_for_a_namespace(input: &Input<'_, '_>) -> bool {
    input.attributes.sent.group.is_empty() && input.attributes.sent.name == "namespaces"
}

/// Those of the request's Namespace. A cluster-scoped object has none.
pub fn namespace_labels<'a>(input: &Input<'_, 'a>) -> Result<Cow<'a, Labels>> {
    let name = namespace_of(input);
    if name.is_empty() {
        return Ok(Cow::default());
    } else if let Some(labels) = input.context.namespace_labels {
        return Ok(Cow::Borrowed(labels));
    }
    let lookup = Lookup::new("v1", "namespaces", "", Target::Name(name.to_owned()));
    let namespace = input.finder.one(&lookup)?;
    if matches!(namespace, Value::Null) && input.context.trigger != Trigger::Test {
        let message = "it selects by the labels of the Namespace, which are not known";
        return Err(Error::new(ErrorKind::Unknown, message));
    }
    let labels = namespace
        .member("metadata")
        .and_then(|it| it.member("labels"));
    Ok(Cow::Owned(labels.and_then(labels_in).unwrap_or_default()))
}

pub fn any_matches(patterns: &[String], text: &str, budget: &mut Budget) -> Result<bool> {
    any(patterns, |it| wildcard::matches(it, text, budget))
}

/// Whether each of `patterns` matches the key and the value of one of `labels`.
fn has_all(labels: &Labels, patterns: &Labels, budget: &mut Budget) -> Result<bool> {
    all(patterns, |(key_pattern, value_pattern)| {
        any(labels, |(key, value)| {
            Ok(wildcard::matches(key_pattern, key, budget)?
                && wildcard::matches(value_pattern, value, budget)?)
        })
    })
}
