//! What a background rule may match. The worker reads each trigger from the cluster, so it must be
//! a stored object of a resource that RBAC can name.

use std::collections::BTreeSet;

use admission::{Mode, RbacRule};
use serde_json::Value as Json;

use super::Background;
use crate::language::Purpose;
use crate::matching::{Match, NAMESPACE_NAME, Operator, ResourceRule};
use crate::phase::Phase;
use crate::rule::{Binding, Rule};

/// Why a rule that reads who made the request is refused.
pub const NEEDS_REQUESTER: &str = "a background rule cannot know who made a request, since it acts \
    on the stored object and never on a review's word: have a mutation put what it needs in an \
    annotation, and read that";

impl Rule {
    /// Makes it a background rule, which also reads its triggers and all that it writes.
    ///
    /// # Errors
    ///
    /// Why its triggers cannot be read back from a cluster. A test brings its own.
    pub fn move_to_background(
        &mut self,
        mut background: Background,
        purpose: Purpose,
    ) -> Result<(), String> {
        self.phase = Phase::Background;
        self.bindings = vec![Binding {
            mode: Mode::Deny,
            ..Binding::default()
        }];
        self.runs_on_stored_objects = false;
        (self.needs.function, self.needs.finalizers_or_owners) = (true, true);
        background.name_namespaces_of(&self.matches);
        let reads = background
            .writes
            .iter()
            .filter(|it| it.verb == "get")
            .cloned();
        self.needs
            .lookups
            .extend(reads.chain(self.trigger_rbac("get")));
        if !self.matches.namespace_selector.needs_only_the_name() {
            self.needs
                .lookups
                .insert(RbacRule::new("get", "v1", "namespaces"));
        }
        self.background = Some(background.into());
        let problem = self.matches.resource_rules.iter().find_map(why_unreadable);
        problem
            .filter(|_| purpose != Purpose::Test)
            .map_or(Ok(()), Err)
    }

    /// `verb` on each resource that it matches.
    pub fn trigger_rbac(&self, verb: &str) -> BTreeSet<RbacRule> {
        rbac_for(&self.matches.resource_rules, verb)
    }
}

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

fn rbac_for(rules: &[ResourceRule], verb: &str) -> BTreeSet<RbacRule> {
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

fn why_unreadable(rule: &ResourceRule) -> Option<String> {
    if let Some(subresource) = rule.resources.iter().find(|it| it.contains('/')) {
        return Some(format!(
            "{subresource} is a subresource, and the worker can confirm only a write that is stored \
             in an object: match the object itself"
        ));
    }
    if rule.resources.iter().any(|it| it.contains('*')) {
        return Some(
            "a background rule must name each kind that it matches, since it is granted access to \
             those alone. For a custom kind, add its CRD to the policy files"
                .to_owned(),
        );
    }
    (rule.operations == ["CONNECT"])
        .then(|| "a CONNECT stores nothing that the worker could confirm: remove it".to_owned())
}
