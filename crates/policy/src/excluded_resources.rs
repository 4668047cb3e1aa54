//! The resources that no wildcard covers, wherever a policy runs. In a function it would export
//! secrets or let an outage stop the control plane, and a policy has one verdict in every place.

use std::collections::BTreeSet;

use serde_json::json;

use crate::matching::Attributes;
use crate::matching::ResourceRule;
use crate::matching::resource_rule::{lists, split};

/// What only a policy that names it matches. Each is a group and a resource.
pub const EXCLUDED_RESOURCES: [(&str, &str); 11] = [
    ("", "events"),
    ("", "nodes"),
    ("", "secrets"),
    ("authentication.k8s.io", "selfsubjectreviews"),
    ("authentication.k8s.io", "tokenreviews"),
    ("authorization.k8s.io", "localsubjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectrulesreviews"),
    ("authorization.k8s.io", "subjectaccessreviews"),
    ("coordination.k8s.io", "leases"),
    ("events.k8s.io", "events"),
];

/// The API server calls no webhook for this group, so that a broken one can always be removed.
pub const NEVER_SENT_GROUP: &str = "admissionregistration.k8s.io";

/// Whether `request` is for such a resource, and none of the rules that `rules` gives names it.
pub(crate) fn is_excluded(
    request: &Attributes<'_>,
    rules: impl FnOnce() -> Vec<ResourceRule>,
) -> bool {
    let resource = &request.sent;
    let names_it = |mut rule: ResourceRule| {
        (rule.resources).retain(|entry| split(entry).0 == resource.name);
        rule.matches_but_for_version(request, resource)
    };
    resource.group == NEVER_SENT_GROUP
        || EXCLUDED_RESOURCES.contains(&(&resource.group, &resource.name))
            && !rules().into_iter().any(names_it)
}

/// The excluded resources that `rules` name, and those that only their wildcards cover.
pub(crate) fn named_and_left_out(rules: &[ResourceRule]) -> [BTreeSet<&'static str>; 2] {
    let reached_by = |pattern: Option<&str>| {
        let is_reached = |(group, resource): &(&str, &str)| {
            entries(rules, group, pattern.unwrap_or(resource))
                .next()
                .is_some()
        };
        let reached = EXCLUDED_RESOURCES.into_iter().filter(is_reached);
        reached
            .map(|(_, resource)| resource)
            .collect::<BTreeSet<_>>()
    };
    let named = reached_by(None);
    let left_out = &reached_by(Some("*")) - &named;
    [named, left_out]
}

/// The CEL that keeps from a webhook or a native policy with `rules` what only their wildcards cover, if they do.
pub fn wildcard_condition(rules: &[ResourceRule]) -> Option<String> {
    const KEY: &str = "request.resource.group + '/' + request.resource.resource";
    let is_covered = |(group, _): &(&str, &str)| entries(rules, group, "*").next().is_some();
    if !EXCLUDED_RESOURCES.iter().any(is_covered) {
        return None;
    }
    let keys = EXCLUDED_RESOURCES.map(|(group, resource)| format!("{group}/{resource}"));
    let mut named = BTreeSet::new();
    for (group, resource) in EXCLUDED_RESOURCES {
        for (rule, subresource) in entries(rules, group, resource) {
            let only_it = ResourceRule {
                api_groups: vec![group.to_owned()],
                api_versions: vec!["*".to_owned()],
                resources: vec![format!("{resource}/{subresource}")],
                ..rule.clone()
            };
            named.insert(format!(" || {}", only_it.expression()));
        }
    }
    Some(format!(
        "!({KEY} in {}){}",
        json!(keys),
        String::from_iter(named)
    ))
}

/// The rule and the subresource of each entry that spells out `resource`, for `group`.
fn entries<'a>(
    rules: &'a [ResourceRule],
    group: &'a str,
    resource: &'a str,
) -> impl Iterator<Item = (&'a ResourceRule, &'a str)> {
    let rules = rules.iter().filter(|rule| lists(&rule.api_groups, group));
    rules.flat_map(move |rule| {
        let entries = rule.resources.iter().map(|entry| split(entry));
        entries.filter_map(move |(name, subresource)| {
            (name == resource).then_some((rule, subresource))
        })
    })
}
