//! `match` and `exclude`, and the match rules that a webhook is registered with for them.

use admission::RbacRule;
use admission::is_label_key;
use admission_policy::{Labels, Match, Operator, ResourceRule, Scope, Selector};

use super::formats::{self, SubjectKind};
use super::kinds::literal_or_any;
use super::parser::Parser;
use crate::matching::roles::{Roles, SERVICE_ACCOUNT_PREFIX, Subject};
use crate::matching::{Filter, Filters, KindSelector, LabelSelector};

pub(super) const OPERATIONS: [&str; 4] = ["CREATE", "UPDATE", "DELETE", "CONNECT"];

impl Parser<'_> {
    /// The inner `None` is for one that is empty. An empty filter selects nothing.
    pub(super) fn filters(
        &mut self,
        path: &str,
        written: &formats::MatchResources,
    ) -> Option<Option<Filters>> {
        let is_empty = formats::Filter::is_empty;
        let has_a_list = !written.any.is_empty() || !written.all.is_empty();
        let mut flat = written.flat();
        // Kyverno refuses `resources` there, but accepts subjects and roles, and ignores them.
        if flat
            .take_if(|it| has_a_list && it.resources == formats::Resources::default())
            .is_some()
        {
            let problem = "subjects and roles beside `any` or `all` have no effect, here as in \
                           Kyverno: move them into that list";
            self.warn(path, problem);
        }
        let filters = match (flat, &written.any[..], &written.all[..]) {
            (None, any, []) if any.iter().all(is_empty) => return Some(None),
            (None, [], all) if all.iter().any(is_empty) => return Some(None),
            (Some(flat), [], []) => Filters::All(vec![self.filter(path, &flat)?]),
            (None, any, []) => {
                let filters = self.each(&format!("{path}.any"), any, Self::filter)?;
                let given = filters.into_iter().zip(any).filter(|(_, it)| !is_empty(it));
                Filters::Any(given.map(|(it, _)| it).collect())
            }
            (None, [], all) => {
                Filters::All(self.each(&format!("{path}.all"), all, Self::filter)?)
            }
            _ => return self.refuse(path, "give only one of any, all, and a filter by itself"),
        };
        Some(Some(filters))
    }

    fn filter(&mut self, path: &str, written: &formats::Filter) -> Option<Filter> {
        let (resources, at) = (&written.resources, |key| format!("{path}.resources.{key}"));
        let kinds = self.each(&at("kinds"), &resources.kinds, |parser, path, it| {
            parser.kind(path, it)
        });
        self.each(
            &at("operations"),
            &resources.operations,
            |parser, path, it| {
                let problem = format!(
                    "unknown operation {it:?}, expected one of {}",
                    OPERATIONS.join(", ")
                );
                parser.require(OPERATIONS.contains(&it.as_str()), path, problem)
            },
        )?;
        let has_both = !resources.name.is_empty() && !resources.names.is_empty();
        self.require(!has_both, &at("name"), "give only one of name and names")?;
        if !written.roles.is_empty() || !written.cluster_roles.is_empty() {
            self.needs
                .lookups
                .extend(Roles::lookups().map(|it| it.rbac_rule));
        }
        let name = Some(&resources.name).filter(|it| !it.is_empty());
        Some(Filter {
            kinds: kinds?,
            operations: resources.operations.clone(),
            names: resources.names.iter().chain(name).cloned().collect(),
            namespaces: resources.namespaces.clone(),
            annotations: resources.annotations.clone().unwrap_or_default(),
            selector: self.selector(&at("selector"), resources.selector.as_ref())?,
            namespace_selector: self.selector(
                &at("namespaceSelector"),
                resources.namespace_selector.as_ref(),
            )?,
            is_namespace_selected: false,
            ignores_selector_for_namespaces: false,
            subjects: written.subjects.iter().map(subject).collect(),
            roles: written.roles.clone(),
            cluster_roles: written.cluster_roles.clone(),
        })
    }

    fn kind(&mut self, path: &str, written: &str) -> Option<KindSelector> {
        let kind = self.loader.kinds.parse(written).or_else(|| {
            let examples = "Pod, apps/v1/Deployment or Pod/exec";
            self.refuse(
                path,
                format!("{written:?} is not a kind: write one such as {examples}"),
            )
        })?;
        if let Some(advice) = self.loader.kinds.advice_on(&kind) {
            let problem = format!("{written:?} matches none of Kubernetes' kinds: {advice}");
            self.warn(path, problem);
        }
        Some(kind)
    }

    /// The inner `None` is for one that was left out.
    pub(super) fn selector(
        &mut self,
        path: &str,
        written: Option<&Selector>,
    ) -> Option<Option<LabelSelector>> {
        let Some(mut rest) = written.cloned() else {
            return Some(None);
        };
        self.each(
            &format!("{path}.matchExpressions"),
            &rest.match_expressions,
            |parser, path, it| {
                let takes_values = matches!(it.operator, Operator::In | Operator::NotIn);
                let problem = "In and NotIn need values, and Exists and DoesNotExist take none";
                parser.require(takes_values != it.values.is_empty(), path, problem)?;
                parser.require(
                    is_label_key(&it.key),
                    path,
                    format!("{:?} is not a label's key", it.key),
                )
            },
        )?;
        let is_plain =
            |(key, value): &(String, String)| is_label_key(key) && admission::is_label_value(value);
        let (plain, wildcards): (Labels, Labels) =
            rest.match_labels.into_iter().partition(is_plain);
        rest.match_labels = plain;
        Some(Some(LabelSelector { wildcards, rest }))
    }

    /// Adds the RBAC rule for reading the Namespace, if one of `filters` must.
    pub(super) fn allow_namespace_lookup<'f>(
        &mut self,
        filters: impl IntoIterator<Item = &'f Filters>,
    ) {
        let mut filters = filters.into_iter().flat_map(Filters::filters);
        if filters.any(|it| it.namespace_selector.is_some() && !it.is_namespace_selected) {
            self.needs.lookups.insert(namespace_lookup());
        }
    }

    /// Adds to `matches` what lets a webhook see every request that `filters` select. `operations`
    /// are those that the rule can act on.
    pub(super) fn register(
        &mut self,
        path: &str,
        filters: &Filters,
        operations: &[&str],
        matches: &mut Match,
    ) {
        for filter in filters.filters() {
            let mut selected = match filters {
                Filters::Any(_) => common_operations([filter]),
                Filters::All(all) => common_operations(all),
            };
            if selected.is_empty() {
                let problem = "it matches nothing, here as in Kyverno: the entries of `all` have \
                               no operation in common";
                self.warn(path, problem);
                selected = common_operations([filter]);
            }
            for kind in &filter.kinds {
                if self.loader.kinds.is_never_sent(kind) {
                    let problem = format!(
                        "{} is left out: the API server calls no webhook for it",
                        kind.kind
                    );
                    self.warn(path, problem);
                    continue;
                }
                let rule = self.resource_rule(path, kind, &selected, operations);
                if !matches.resource_rules.contains(&rule) {
                    matches.resource_rules.push(rule);
                }
            }
        }
    }

    fn resource_rule(
        &mut self,
        path: &str,
        kind: &KindSelector,
        selected: &[&str],
        useful: &[&str],
    ) -> ResourceRule {
        let kinds = &self.loader.kinds;
        let definitions = kinds
            .named_by(kind)
            .into_iter()
            .filter_map(|(_, it)| it.cloned());
        self.sources.extend(definitions);
        // Only a subresource has a CONNECT.
        let is_useful =
            |it: &&&str| useful.contains(it) && (**it != "CONNECT" || !kind.subresource.is_empty());
        let mut operations = Vec::from_iter(selected.iter().filter(is_useful));
        if operations.is_empty() {
            let problem = format!(
                "it does nothing in a {} of a {}",
                selected.join(" or "),
                kind.kind
            );
            self.warn(path, problem);
            operations.extend(selected);
        }
        ResourceRule {
            api_groups: vec![literal_or_any(kind.group.as_deref()).to_owned()],
            api_versions: vec![literal_or_any(kind.version.as_deref()).to_owned()],
            resources: kinds.resources(kind),
            operations: operations.into_iter().map(|it| (*it).to_owned()).collect(),
            scope: if self.namespace.is_empty() {
                Scope::Any
            } else {
                Scope::Namespaced
            },
            resource_names: Vec::new(),
        }
    }
}

/// Those that each of `filters` selects. One that names no operation selects them all.
fn common_operations<'f>(filters: impl IntoIterator<Item = &'f Filter>) -> Vec<&'static str> {
    let mut common = OPERATIONS.to_vec();
    for filter in filters.into_iter().filter(|it| !it.operations.is_empty()) {
        common.retain(|operation| filter.operations.iter().any(|it| it == operation));
    }
    common
}

pub(super) fn namespace_lookup() -> RbacRule {
    RbacRule::new("get", "v1", "namespaces")
}

/// The namespace selector that every request of `filters` must meet, which the API server can then
/// apply. The filters that have it are marked.
pub(super) fn share_namespace_selector(filters: &mut Filters) -> Selector {
    let needs_all = matches!(filters, Filters::All(_));
    let (Filters::Any(filters) | Filters::All(filters)) = filters;
    let selector_of = |filter: &Filter| {
        let selector = filter
            .namespace_selector
            .as_ref()
            .filter(|it| it.wildcards.is_empty());
        selector.map(|it| it.rest.clone())
    };
    let shared = filters.iter().find_map(selector_of);
    if shared.is_none() || !needs_all && filters.iter().any(|it| selector_of(it) != shared) {
        return Selector::default();
    }
    for filter in filters {
        filter.is_namespace_selected = selector_of(filter) == shared;
    }
    shared.unwrap_or_default()
}

fn subject(written: &formats::Subject) -> Subject {
    let formats::Subject {
        name, namespace, ..
    } = written;
    match written.kind {
        SubjectKind::User => Subject::User(name.clone()),
        SubjectKind::Group => Subject::Group(name.clone()),
        SubjectKind::ServiceAccount => {
            Subject::User(format!("{SERVICE_ACCOUNT_PREFIX}{namespace}:{name}"))
        }
    }
}
