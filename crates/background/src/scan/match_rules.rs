//! Which kinds the installed webhooks are for.

use std::collections::BTreeSet;

use admission::{Description, MatchRule};
use admission_manifest::apiserver::kinds::Kind;

/// What some webhooks are for, in the order in which they run.
#[derive(Clone)]
pub struct MatchRules(Vec<Description>);

impl MatchRules {
    /// Those of these webhooks.
    pub fn new(webhooks: Vec<Description>) -> Self {
        Self(webhooks)
    }

    /// Whether any of them is for `kind`.
    pub fn covers(&self, kind: &Kind) -> bool {
        self.place_of(kind).is_some()
    }

    /// The place of the first webhook that is for it.
    pub fn place_of(&self, kind: &Kind) -> Option<usize> {
        self.0.iter().position(|it| covers(it, kind))
    }

    /// Whether any of them looks up objects of `kind`.
    pub fn looks_up(&self, kind: &Kind) -> bool {
        let mut rbac = self.0.iter().flat_map(|it| &it.rbac);
        rbac.any(|it| it.group == kind.group && it.resource == kind.resource)
    }

    /// The match rules of them all.
    pub fn rules(&self) -> impl Iterator<Item = &MatchRule> {
        self.0.iter().flat_map(|it| &it.match_rules)
    }

    /// Each `[group, resource]` that a webhook is for, or looks up.
    pub fn named_resources(&self) -> impl Iterator<Item = [&str; 2]> {
        let matched = self.rules().flat_map(|rule| {
            let groups = rule.api_groups.iter();
            groups.flat_map(|group| rule.resources.iter().map(move |it| [group.as_str(), it]))
        });
        let rbac = self.0.iter().flat_map(|it| &it.rbac);
        matched.chain(rbac.map(|it| [it.group.as_str(), &it.resource]))
    }

    /// Whether any of them is for a resource of `group`.
    pub fn has_group(&self, group: &str) -> bool {
        self.rules().any(|rule| includes(&rule.api_groups, group))
    }

    /// Whether a rule is for this kind by its resource, or by one of the [`wildcard_kinds`].
    ///
    /// [`wildcard_kinds`]: admission_engine::ScanRules::wildcard_kinds
    pub fn is_meant_for(&self, kind: &Kind, wildcard_kinds: &BTreeSet<String>) -> bool {
        let mut resources = self.rules().flat_map(|it| &it.resources);
        resources.any(|it| it.trim_end_matches("/*") == kind.resource)
            || wildcard_kinds
                .iter()
                .any(|it| it == "*" || *it == kind.name)
    }

    /// Whether a rule spells out this kind's resource, and takes it in this very version.
    pub fn names(&self, kind: &Kind) -> bool {
        self.rules().any(|rule| {
            includes(&rule.api_versions, &kind.version) && rule.resources.contains(&kind.resource)
        })
    }
}

fn includes(listed: &[String], name: &str) -> bool {
    listed.iter().any(|it| it == "*" || it == name)
}

/// A policy is asked about any version, and says so itself if it cannot evaluate that one.
pub fn covers(description: &Description, kind: &Kind) -> bool {
    ["*", &kind.version].contains(&description.spec.version)
        && description.matches_resource(&kind.group, &kind.resource)
}
