//! The URLs at which the API server calls the function, each with its own registration.
//!
//! A review does not hold the Namespace's labels, so each `namespaceSelector` gets a route whose
//! registration carries it. A binding is on one route only, so it judges no request twice.

use std::collections::BTreeMap;

use admission::{FailurePolicy, Mode};

use crate::matching::may_have_versions;
use crate::matching::rule::lists;
use crate::{Binding, Filter, MatchPolicy, Policy, PolicySet, Rule, Selector, withheld};

/// One webhook of the function's registration. Its `matchPolicy` must be `Equivalent`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// A digest that is the same for the same selector. It is empty for the plain route.
    pub id: String,
    /// What the registration must select namespaces by.
    pub namespace_selector: Selector,
    /// What its policies can match.
    pub rules: Vec<Rule>,
    /// A match condition, where a wildcard would otherwise send Secrets, Leases and the like.
    pub condition: Option<String>,
    /// Whether its policies deny, and fail closed.
    pub fails_closed: bool,
    /// Where the same URL has a route that fails closed, a match condition for all that that one is
    /// not sent. A policy that only warns must not block its kinds in an outage.
    pub remainder: Option<String>,
    /// What it carries for its binding, if it has only one.
    pub filter: Filter,
}

impl PolicySet {
    /// The routes of the policies that judge writes, the plain one first.
    pub fn routes(&self) -> Vec<Route> {
        let mut routes = BTreeMap::new();
        for (policy, binding) in self.admitting() {
            let filter = binding.filter.clone().unwrap_or_default();
            let fails_closed = binding.mode == Mode::Deny
                && policy.failure_policy == FailurePolicy::Fail
                && !filter.is_standby;
            let route = routes
                .entry((&binding.route, !fails_closed))
                .or_insert_with(|| Route {
                    id: binding.route.clone(),
                    namespace_selector: if binding.route == binding.route_apart {
                        whole_selector(policy, binding)
                    } else {
                        carried_selector(policy, binding)
                    },
                    rules: Vec::new(),
                    condition: None,
                    fails_closed,
                    remainder: None,
                    filter: filter.clone(),
                });
            route.rules.extend(policy.reach(binding));
        }
        let routes = routes.into_values().filter(|route| !route.rules.is_empty());
        let mut routes = Vec::from_iter(routes.map(Route::registrable));
        for place in 1..routes.len() {
            if routes[place].id == routes[place - 1].id {
                routes[place].remainder = Some(format!("!({})", routes[place - 1].expression()));
            }
        }
        routes
    }

    /// Puts each binding on its route. The function computes no digest, so the loader brings one.
    /// Bindings that are `together` share their route apart, and with it their lookups.
    pub fn assign_routes(
        &mut self,
        digest: impl Fn(&str) -> String,
        together: impl Fn(&Policy, &Binding) -> bool,
    ) {
        let bound: Vec<_> = (self.admitting())
            .map(|(policy, binding)| (carried_selector(policy, binding), policy.reach(binding)))
            .collect();
        let id_of = |(policy, binding): (&Policy, &Binding)| {
            let selector = carried_selector(policy, binding);
            let others = bound.iter().filter(|(theirs, _)| *theirs == selector);
            let others = others.flat_map(|(_, rules)| rules);
            let is_apart = needs_own_conversion(policy, binding, others);
            let key = serde_json::json!([selector, is_apart.then_some(&policy.name)]);
            let is_plain = selector.is_empty() && !is_apart;
            let route = if is_plain {
                String::new()
            } else {
                digest(&key.to_string())
            };
            let owner = (!together(policy, binding)).then_some([&policy.name, &binding.name]);
            (
                digest(
                    &serde_json::json!([route, whole_selector(policy, binding), owner]).to_string(),
                ),
                route,
            )
        };
        let ids: Vec<_> = self.admitting().map(id_of).collect();
        let policies = self.policies.iter_mut().filter(|it| it.judges_writes);
        for (binding, ids) in policies.flat_map(|it| &mut it.bindings).zip(ids) {
            (binding.route_apart, binding.route) = ids;
        }
    }

    fn admitting(&self) -> impl Iterator<Item = (&Policy, &Binding)> {
        let policies = self.policies.iter().filter(|policy| policy.judges_writes);
        policies.flat_map(|policy| policy.bindings.iter().map(move |each| (policy, each)))
    }
}

impl Route {
    /// The CEL for the requests that it is sent.
    fn expression(&self) -> String {
        let rules = Vec::from_iter(self.rules.iter().map(Rule::expression)).join(" || ");
        format!(
            "({rules}) && ({})",
            self.condition.as_deref().unwrap_or("true")
        )
    }

    fn registrable(mut self) -> Self {
        self.condition = withheld::condition(&self.rules);
        self.rules = self.rules.iter().map(Rule::registrable).collect();
        self.rules.sort();
        self.rules.dedup();
        self
    }
}

fn whole_selector(policy: &Policy, binding: &Binding) -> Selector {
    policy
        .constraints
        .namespace_selector
        .and(&binding.resources.namespace_selector)
}

/// The function can tell a namespace's name by itself, which saves a route.
fn carried_selector(policy: &Policy, binding: &Binding) -> Selector {
    let both = whole_selector(policy, binding);
    if both.needs_only_the_name() {
        Selector::default()
    } else {
        both
    }
}

/// The API server converts an object only if no rule of the webhook has its version. So a policy
/// for `autoscaling/v1` cannot share a route with one for `v2`, or it would be sent a `v2`.
fn needs_own_conversion<'a>(
    policy: &Policy,
    binding: &Binding,
    mut others: impl Iterator<Item = &'a Rule>,
) -> bool {
    let own = policy.reach(binding);
    let brings_another_version = |other: &Rule| {
        let mut shared = own.iter().filter_map(|rule| rule.narrowed_to(other));
        shared.any(|rule| {
            (rule.api_groups.iter()).any(|group| may_have_versions(group))
                && !(other.api_versions.iter()).all(|version| lists(&rule.api_versions, version))
        })
    };
    policy.constraints.match_policy == MatchPolicy::Equivalent
        && others.any(|other| !own.contains(other) && brings_another_version(other))
}
