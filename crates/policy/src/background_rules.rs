//! Makes a background rule, and evaluates one. The worker reads each trigger from the cluster, so
//! that must be a stored object of a resource that RBAC can name.

use std::collections::BTreeSet;

use admission::{Mode, RbacRule, Request, RuleName};

use crate::background::{Background, rbac_for};
use crate::context::Context;
use crate::evaluator::{Evaluator, Round};
use crate::language::Purpose;
use crate::matching::{ResourceRule, Unmatchable};
use crate::phase::Phase;
use crate::rule::program::Decoder;
use crate::rule::{Binding, Rule};
use crate::set::PolicySet;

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

impl PolicySet {
    /// Evaluates the background rule of this name on a trigger, with what is known so far.
    pub fn run<'a>(
        &'a self,
        name: &RuleName,
        trigger: &Request<'a>,
        context: &Context<'a>,
        decoders: &'a [Decoder],
    ) -> Result<Round, Unmatchable> {
        let mut evaluator = Evaluator::new(self, trigger, context, decoders)?;
        for policy in &self.policies {
            if let Some(index) = policy.rules.iter().position(|it| it.name == *name) {
                evaluator.evaluate(policy, index, None, |_| true);
            }
        }
        Ok(evaluator.finish())
    }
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
