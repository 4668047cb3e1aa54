//! What a background rule takes from its match rules and selectors.

use std::collections::BTreeSet;

use admission::RbacRule;
use serde_json::Value as Json;

use super::Background;
use crate::matching::{Match, NAMESPACE_NAME, Operator, ResourceRule};

impl Background {
    /// Lets it change or delete the objects that `rules` match.
    ///
    /// # Errors
    ///
    /// As for [`Self::allow_writes`].
    pub fn allow_writes_to_all(&mut self, rules: &[ResourceRule]) -> Result<(), String> {
        let mut resources = rbac_for(rules, "get").into_iter();
        resources.try_for_each(|it| self.allow(it, &Json::Null))
    }

    /// Notes the namespaces that `matches` asks for by name.
    pub fn name_namespaces_of(&mut self, matches: &Match) {
        let selector = matches.namespace_selector.and(&Default::default());
        let by_name = (selector.match_expressions.into_iter())
            .filter(|it| it.key == NAMESPACE_NAME && it.operator == Operator::In);
        self.named_namespaces
            .extend(by_name.flat_map(|it| it.values));
        let of_namespaces = matches
            .resource_rules
            .iter()
            .filter(|it| it.is_for("", "namespaces"));
        self.named_namespaces
            .extend(of_namespaces.flat_map(|it| it.resource_names.clone()));
    }
}

/// `verb` on each resource of `rules`.
pub(crate) fn rbac_for(rules: &[ResourceRule], verb: &str) -> BTreeSet<RbacRule> {
    let mut rbac = BTreeSet::new();
    for rule in rules {
        for (group, resource) in rule
            .api_groups
            .iter()
            .flat_map(|group| rule.resources.iter().map(move |it| (group, it)))
        {
            // Or every Secret would be granted, past `allowSecrets`.
            let group = if group == "*" && resource == "secrets" {
                ""
            } else {
                group
            };
            let in_version = |it| RbacRule::new(verb, &format!("{group}/{it}"), resource);
            rbac.extend(rule.api_versions.iter().map(in_version));
        }
    }
    rbac
}
