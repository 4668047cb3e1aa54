//! Reads a `spec.match`, and works out what the API server can test of it.

use std::collections::BTreeSet;

use admission::is_dns_label;
use admission_policy::{
    Document, Match, MatchPolicy, Operator, Requirement, ResourceRule, Selector,
};
use serde_json::Value;

use super::Loader;
use crate::matching::{ApplyTo, Criteria, Exclusions, Glob, Kinds, WRITES};

const FIELDS: [&str; 8] = [
    "excludedNamespaces",
    "kinds",
    "labelSelector",
    "name",
    "namespaceSelector",
    "namespaces",
    "scope",
    "source",
];

impl Loader<'_> {
    pub(super) fn criteria(&mut self, document: &Document) -> Option<Criteria> {
        let criteria: Criteria = self.read(document, "spec.match")?;
        let written = &document.value()["spec"]["match"];
        self.warn_of_unknown(document, "spec.match", other_keys(written, &FIELDS));
        for (index, entry) in written["kinds"]
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
        {
            let path = format!("spec.match.kinds[{index}]");
            self.warn_of_unknown(document, &path, other_keys(entry, &["apiGroups", "kinds"]));
        }
        for (key, globs) in [
            ("namespaces", &criteria.namespaces[..]),
            ("excludedNamespaces", &criteria.excluded_namespaces),
            ("name", std::slice::from_ref(&criteria.name)),
        ] {
            self.check_globs(document, &format!("spec.match.{key}"), globs);
        }
        for (key, selector) in [
            ("labelSelector", &criteria.label_selector),
            ("namespaceSelector", &criteria.namespace_selector),
        ] {
            for (path, problem) in selector.problems() {
                self.refuse(document, &format!("spec.match.{key}.{path}"), problem);
            }
        }
        Some(criteria)
    }

    pub(super) fn check_globs(&mut self, document: &Document, path: &str, globs: &[Glob]) {
        for glob in globs.iter().filter(|it| it.parts().1.contains('*')) {
            let problem = format!("{:?} may have a * only at its start or its end", glob.0);
            self.refuse(document, path, problem);
        }
    }

    /// The rules for a `match.kinds`.
    pub(super) fn rules_for_kinds(
        &mut self,
        document: &Document,
        kinds: &[Kinds],
    ) -> Vec<ResourceRule> {
        let (any, all) = (["*".to_owned()], [Kinds::default()]);
        let mut rules = Vec::new();
        for (index, entry) in (if kinds.is_empty() { &all } else { kinds })
            .iter()
            .enumerate()
        {
            let groups = if entry.api_groups.is_empty() {
                &any
            } else {
                &entry.api_groups[..]
            };
            for kind in if entry.kinds.is_empty() {
                &any
            } else {
                &entry.kinds[..]
            } {
                let path = format!("spec.match.kinds[{index}]");
                rules.extend(self.rules_or_warning(document, &path, groups, kind));
            }
        }
        rules
    }

    fn rules_or_warning(
        &mut self,
        document: &Document,
        path: &str,
        groups: &[String],
        kind: &str,
    ) -> Vec<ResourceRule> {
        let rules = groups
            .iter()
            .flat_map(|it| self.resources.rules_for(it, kind));
        let rules = Vec::from_iter(rules);
        if rules.is_empty() {
            let problem = format!("a webhook is sent no {kind} of the groups {groups:?}");
            self.warn(document, path, problem);
        }
        rules
    }

    /// The rules for an `applyTo`.
    pub(super) fn rules_for_apply_to(&mut self, apply_to: &[ApplyTo]) -> Vec<ResourceRule> {
        let mut rules = Vec::new();
        for ApplyTo { groups, kinds, .. } in apply_to {
            let pairs = groups
                .iter()
                .flat_map(|group| kinds.iter().map(move |kind| (group, kind)));
            let exact = pairs.filter(|(group, kind)| *group != "*" && *kind != "*");
            rules.extend(exact.flat_map(|(group, kind)| self.resources.rules_for(group, kind)));
        }
        rules
    }

    pub(super) fn check_apply_to(&mut self, document: &Document, apply_to: &[ApplyTo]) {
        if apply_to.is_empty() {
            self.refuse(document, "spec.applyTo", "at least one item is required");
        }
        for (index, item) in apply_to.iter().enumerate() {
            let (path, lists) = (
                format!("spec.applyTo[{index}]"),
                [&item.groups, &item.versions, &item.kinds],
            );
            let is_supported = |it: &String| it == "*" || WRITES.contains(&it.as_str());
            if !item.operations.iter().all(is_supported) {
                let problem = "the operations are CREATE, UPDATE and *";
                self.refuse(document, &format!("{path}.operations"), problem);
            }
            if lists.iter().any(|it| it.is_empty()) {
                self.refuse(
                    document,
                    &path,
                    "groups, versions and kinds are all required",
                );
            } else if lists.into_iter().flatten().any(|it| it == "*") {
                self.warn(
                    document,
                    &path,
                    "a * matches nothing here, as in Gatekeeper: spell it out",
                );
            } else {
                for kind in &item.kinds {
                    self.rules_or_warning(document, &path, &item.groups, kind);
                }
            }
        }
    }
}

/// Gatekeeper is sent each object in the version that it was written in.
pub fn of_rules(mut rules: Vec<ResourceRule>, namespace_selector: Selector) -> Match {
    rules.sort_by_key(|it| (it.resources[0].contains('/'), it.clone()));
    rules.dedup();
    Match {
        resource_rules: rules,
        namespace_selector,
        match_policy: MatchPolicy::Exact,
        ..Match::default()
    }
}

/// A `namespaceSelector` for `namespaces` and `excludedNamespaces`, so that an outage blocks no write
/// in a namespace that the rule is not for. A selector cannot hold a glob, so the function tests those.
pub fn selector_by_name(chosen: &[Glob], excluded: &[Glob], config: &Exclusions) -> Selector {
    let everywhere = config
        .on_writes
        .iter()
        .filter(|it| config.in_audits.contains(it));
    let names = |globs: &mut dyn Iterator<Item = &Glob>| {
        BTreeSet::from_iter(globs.map(|it| it.0.clone()).filter(|it| is_dns_label(it)))
    };
    let are_all_names = chosen.iter().all(|it| is_dns_label(&it.0));
    let requirements = [
        (
            Operator::In,
            names(&mut chosen.iter().filter(|_| are_all_names)),
        ),
        (
            Operator::NotIn,
            names(&mut excluded.iter().chain(everywhere)),
        ),
    ];
    let requirements = requirements
        .into_iter()
        .filter(|(_, values)| !values.is_empty());
    Selector {
        match_expressions: Vec::from_iter(requirements.map(|(operator, values)| Requirement {
            key: "kubernetes.io/metadata.name".to_owned(),
            operator,
            values,
        })),
        ..Selector::default()
    }
}

fn other_keys<'v>(value: &'v Value, known: &[&str]) -> Vec<&'v String> {
    let keys = value.as_object().into_iter().flat_map(|it| it.keys());
    keys.filter(|key| !known.contains(&key.as_str())).collect()
}
