//! Which requests each policy of an entry may match, as CEL for a webhook's match conditions.
//!
//! With these, `admitctl disable --policy` can stop the calls that only that policy needed. Each
//! expression may be true for too many requests, but never for too few.

use std::collections::BTreeMap;

use serde_json::json;

use admission_policy::{Operator, ResourceRule, may_have_versions};

use super::Member;

/// The policies' names, each under the CEL for its resources, and with the CEL for the rest of
/// what it asks, which may be empty. The first never reads the object, which a mutation may change.
pub(super) fn of_each(members: &[Member<'_>]) -> BTreeMap<String, BTreeMap<String, String>> {
    let mut found = BTreeMap::<_, BTreeMap<_, String>>::new();
    for &member in members {
        let rules = member.match_rules();
        if rules.is_empty() {
            continue;
        }
        let resources = any_of(rules.iter().map(in_any_version));
        let rest = narrowing(member);
        let of_another_binding = |other: &mut String| {
            *other = match other.is_empty() || rest.is_empty() {
                true => String::new(),
                false => any_of([other.clone(), rest.clone()].into_iter()),
            }
        };
        let policies = found.entry(resources).or_default();
        let entry = policies.entry(member.rule.name.to_string());
        entry
            .and_modify(of_another_binding)
            .or_insert_with(|| rest.clone());
    }
    found
}

/// The API server may convert the object, and the rule still match.
pub(super) fn in_any_version(rule: &ResourceRule) -> String {
    let unversioned = ResourceRule {
        api_versions: vec!["*".to_owned()],
        ..rule.clone()
    };
    unversioned.expression()
}

fn narrowing(member: Member<'_>) -> String {
    let binding = member.binding;
    let mut tests = Vec::new();
    for matching in [&member.rule.matches, &binding.resources] {
        let is_for_every_version = |rule: &&ResourceRule| {
            rule.api_versions == ["*"]
                || rule.api_versions == ["v1"]
                    && !rule.api_groups.iter().any(|group| may_have_versions(group))
        };
        let excluded = matching.exclude_resource_rules.iter();
        let excluded = excluded.filter(is_for_every_version).map(in_any_version);
        tests.extend(excluded.map(|it| format!("!({it})")));
        if !matching.object_selector.is_empty() {
            tests.push(matching.object_selector.expression());
        }
    }
    // Of a Namespace's labels, a webhook's match condition can tell only the name.
    for it in member.namespace_selector().match_expressions {
        let is_listed = format!("request.namespace in {}", json!(it.values));
        let test = match it.operator {
            _ if it.key != "kubernetes.io/metadata.name" => continue,
            Operator::In => is_listed,
            Operator::NotIn => format!("!({is_listed})"),
            Operator::Exists | Operator::DoesNotExist => continue,
        };
        tests.push(format!("request.?namespace.orValue('') == '' || {test}"));
    }
    tests.extend(binding.filter.as_ref().and_then(|it| it.condition.clone()));
    Vec::from_iter(tests.iter().map(|it| format!("({it})"))).join(" && ")
}

fn any_of(terms: impl Iterator<Item = String>) -> String {
    Vec::from_iter(terms).join(" || ")
}
