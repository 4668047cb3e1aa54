//! A rule's `match` and `exclude`, and its `failureActionOverrides`. It mirrors `matching.rs`.

use admission::Mode;
use admission_cel_tree::{Cases, Expr};
use admission_policy::{Labels, Operator, Requirement, Selector};
use serde_json::json;

use super::requests::{RequestClass, namespace, request};
use super::value::{Value, ValuesExt};
use super::wildcards::{any_matches, has_wildcards, matches};
use crate::matching::roles::Subject;
use crate::matching::{
    Filter, Filters, KindSelector, LabelSelector, NODES_GROUP, NOT_REACHED_BY_WILDCARDS,
};
use crate::program::Validation;

/// What a filter is applied to.
#[derive(Clone, Copy)]
pub struct Candidate<'c> {
    pub class: &'c RequestClass,
    /// In a DELETE, the old object.
    pub object: &'c Value,
    pub operation: &'c str,
    /// Otherwise it stands for a request that creates the old object. That is for no subresource,
    /// and no `subjects` or roles select it.
    pub is_the_request: bool,
}

impl Candidate<'_> {
    pub fn is_selected_by(self, filters: &Filters) -> Expr {
        let each = filters.filters().iter().map(|it| self.filter(it));
        match filters {
            Filters::Any(_) => Expr::any(each),
            Filters::All(_) => Expr::all(each),
        }
    }

    fn filter(self, filter: &Filter) -> Expr {
        let is_for_operation =
            filter.operations.is_empty() || filter.operations.iter().any(|it| it == self.operation);
        let is_for_kind = Expr::from(filter.kinds.is_empty())
            | Expr::any(filter.kinds.iter().map(|it| self.kind(it)));
        if !is_for_operation || is_for_kind.is(false) {
            return false.into();
        }
        let one_of = |patterns: &[String], text: Expr| {
            Expr::from(patterns.is_empty()) | any_matches(patterns, &text)
        };
        // A Namespace counts as being in itself.
        let own_namespace = Expr::choose(self.class.is_for_a_namespace(), self.name(), namespace());
        Expr::all([
            is_for_kind,
            one_of(&filter.names, self.name()),
            one_of(&filter.namespaces, own_namespace),
            has_all(&self.labels("annotations"), &filter.annotations),
            Expr::all(
                filter
                    .selector
                    .iter()
                    .map(|it| selects(it, &self.labels("labels"))),
            ),
            self.requester(filter),
            Expr::all(filter.namespace_selector.iter().map(|selector| {
                let by_labels = match filter.is_namespace_selected {
                    true => self.class.has_namespace() | selects(selector, &json!({}).into()),
                    false => selects(selector, &namespace_labels(self.class)),
                };
                let is_for_a_namespace = self.class.is_for_a_namespace();
                match filter.ignores_selector_for_namespaces {
                    true => is_for_a_namespace | by_labels,
                    false => !is_for_a_namespace & by_labels,
                }
            })),
        ])
    }

    fn kind(self, selector: &KindSelector) -> Expr {
        let class = self.class;
        let subresource = Expr::choose(self.is_the_request, class.subresource(), "");
        let part = |pattern: &Option<String>, text: Expr| {
            pattern
                .as_ref()
                .map_or(true.into(), |it| matches(it, &text))
        };
        let is_debugging = Expr::from(selector.subresource.is_empty())
            & subresource.equals("ephemeralcontainers")
            & class.group().equals("");
        let is_filtered_by_kyverno =
            Expr::any(NOT_REACHED_BY_WILDCARDS.map(|it| class.resource().equals(it)))
                | Expr::from(NODES_GROUP).is_in(groups());
        Expr::all([
            matches(&selector.kind, &class.kind_name())
                | (!subresource.equals("") & any_matches(&selector.plurals, &class.resource())),
            part(&selector.group, class.group()),
            part(&selector.version, class.version()),
            matches(&selector.subresource, &subresource) | is_debugging,
            !(Expr::from(selector.has_wildcard_kind()) & is_filtered_by_kyverno),
        ])
    }

    fn requester(self, filter: &Filter) -> Expr {
        let has_roles = !filter.roles.is_empty() || !filter.cluster_roles.is_empty();
        if !has_roles && filter.subjects.is_empty() {
            return true.into();
        }
        let is_subject = |subject: &Subject| match subject {
            Subject::User(name) => matches(
                name,
                &request().member("userInfo").member_or("username", ""),
            ),
            Subject::Group(name) => groups().exists(|it| matches(name, &it)),
        };
        Expr::from(self.is_the_request)
            & (Expr::from(filter.subjects.is_empty())
                | Expr::any(filter.subjects.iter().map(is_subject)))
            & (Expr::from(!has_roles) | Expr::untranslatable("it looks up the user's roles"))
    }

    /// The API server has generated a name by now. The object of a CONNECT has none of its own.
    fn name(self) -> Expr {
        let name = self
            .object
            .member("metadata")
            .and_then(|it| it.member("name"));
        let name = name.then(Value::typed);
        name.select(|it| it.as_string().unwrap_or(request().member_or("name", "")))
    }

    /// A map of strings, which is empty if the object has none.
    fn labels(self, key: &str) -> Expr {
        let metadata = self.object.member("metadata").then(Value::as_map);
        metadata.select(|it| match it {
            Some(Value::Map(metadata, _)) => metadata.member_or(key, json!({})),
            _ => json!({}).into(),
        })
    }
}

/// The mode that `validation` has in the request's namespace.
pub fn mode(validation: &Validation, class: &RequestClass) -> Cases<Mode> {
    let name = Expr::choose(class.is_for_a_namespace(), "", namespace());
    let overrides = validation.overrides.iter().map(|it| {
        let by_name = Expr::from(it.namespaces.is_empty()) | any_matches(&it.namespaces, &name);
        let by_labels = it
            .namespace_selector
            .iter()
            .map(|it| selects(it, &namespace_labels(class)));
        (by_name & Expr::all(by_labels), it.mode)
    });
    Cases::first_of(overrides, validation.mode)
}

fn groups() -> Expr {
    request().member("userInfo").member_or("groups", json!([]))
}

fn namespace_labels(class: &RequestClass) -> Expr {
    let labels = Expr::name("namespaceObject")
        .member("metadata")
        .member_or("labels", json!({}));
    Expr::choose(
        class.has_namespace() & !class.is_for_a_namespace(),
        labels,
        json!({}),
    )
}

fn selects(selector: &LabelSelector, labels: &Expr) -> Expr {
    if labels.as_literal().is_some() {
        return (selector.wildcards.is_empty() && selector.rest.selects(&Labels::new())).into();
    }
    let meets = |Requirement {
                     key,
                     operator,
                     values,
                 }: &Requirement| {
        let is_there = Expr::from(key.as_str()).is_in(labels.clone());
        let is_listed = Expr::any(
            values
                .iter()
                .map(|it| labels.index(key.as_str()).equals(it.as_str())),
        );
        match operator {
            Operator::In => is_there & is_listed,
            Operator::NotIn => !(is_there & is_listed),
            Operator::Exists => is_there,
            Operator::DoesNotExist => !is_there,
        }
    };
    let requirements = selector.rest.and(&Selector::default()).match_expressions;
    Expr::all(requirements.iter().map(meets)) & has_all(labels, &selector.wildcards)
}

/// Whether each of `patterns` matches the key and the value of one of `labels`.
fn has_all(labels: &Expr, patterns: &Labels) -> Expr {
    Expr::all(
        patterns
            .iter()
            .map(|(key, value)| match has_wildcards(key) {
                _ if labels.as_literal().is_some() => false.into(),
                true => labels.exists(|it| matches(key, &it) & matches(value, &labels.index(it))),
                false => {
                    Expr::from(key.as_str()).is_in(labels.clone())
                        & matches(value, &labels.index(key.as_str()))
                }
            }),
    )
}
