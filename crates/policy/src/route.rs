//! The URLs at which the API server calls the function, each with its own registration.
//!
//! A review does not hold the Namespace's labels, so each `namespaceSelector` gets a route whose
//! registration carries it. A binding is on one route only, so it judges no request twice.
//!
//! The API server calls a mutator's routes one after the other. So each is a run of policies that
//! are neighbours by name, and agree on the selector, on being reinvoked and on failing closed.

mod selection;

use std::collections::BTreeMap;

use admission::{FailurePolicy, Mode};

use crate::matching::may_have_versions;
use crate::matching::rule::lists;
use crate::{Binding, Filter, MatchPolicy, Phase, Policy, PolicySet, Rule, Selector, withheld};

/// The route of a registration that carries no selector, as the Helm chart's. Every binding is on it.
pub const ROUTE_FOR_ALL: &str = "a11";
/// The API server's limit on a match condition.
const LONGEST_FILTER: usize = 100_000;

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
    /// What it carries for its bindings.
    pub filter: Filter,
    /// Whether its policies are to run again after a later mutator's change.
    pub reinvokes: bool,
    /// Its policies' names, each under the CEL for its resources, and with the CEL for the rest.
    pub policies: BTreeMap<String, BTreeMap<String, String>>,
}

impl PolicySet {
    /// The routes of the policies that judge writes, in the order in which they are to be called.
    pub fn routes(&self) -> Vec<Route> {
        let mut routes = BTreeMap::<_, Vec<_>>::new();
        let (mut runs, mut last) = (0, None);
        for (policy, binding) in self.admitting() {
            let fails_closed = fails_closed(policy, binding);
            if policy.phase() == Phase::Mutate
                && last.replace(&binding.route) != Some(&binding.route)
            {
                runs += 1;
            }
            routes
                .entry((runs, &binding.route, !fails_closed))
                .or_default()
                .push((policy, binding));
        }
        let routes = routes
            .iter()
            .map(|((_, _, fails_open), bound)| Route::of(bound, !fails_open));
        let mut routes = Vec::from_iter(routes.filter(|route| !route.rules.is_empty()));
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

    /// As [`Self::assign_routes`], for mutating policies that have their modes. Those that the API
    /// server runs share no request with the others, so none needs a route apart.
    pub fn assign_runs(&mut self, digest: impl Fn(&str) -> String) {
        let all_rules = Vec::from_iter(
            self.admitting()
                .flat_map(|(policy, binding)| policy.reach(binding)),
        );
        let mut runs = Vec::new();
        let id_of = |(policy, binding): (&Policy, &Binding)| {
            let is_apart = needs_own_conversion(policy, binding, all_rules.iter());
            let key = (
                whole_selector(policy, binding),
                is_apart.then(|| policy.name.clone()),
            );
            let run = (key.clone(), policy.reinvokes, fails_closed(policy, binding));
            if runs.last() != Some(&run) {
                runs.push(run.clone());
            }
            // Not its place among all the runs, so that a new policy renames few of them.
            let repeats = runs.iter().filter(|it| it.0 == key).count() - 1;
            match key == Default::default() && repeats == 0 {
                true => String::new(),
                false => digest(&serde_json::json!([key, repeats]).to_string()),
            }
        };
        let ids: Vec<_> = self.admitting().map(id_of).collect();
        let policies = self.policies.iter_mut().filter(|it| it.judges_writes);
        for (binding, id) in policies.flat_map(|it| &mut it.bindings).zip(ids) {
            (binding.route_apart, binding.route) = (id.clone(), id);
        }
    }

    fn admitting(&self) -> impl Iterator<Item = (&Policy, &Binding)> {
        let policies = self.policies.iter().filter(|policy| policy.judges_writes);
        policies.flat_map(|policy| policy.bindings.iter().map(move |each| (policy, each)))
    }
}

impl Route {
    fn of(bound: &[(&Policy, &Binding)], fails_closed: bool) -> Self {
        let (policy, binding) = bound[0];
        let reach = Vec::from_iter(
            bound
                .iter()
                .flat_map(|(policy, binding)| policy.reach(binding)),
        );
        let mut rules = Vec::from_iter(reach.iter().map(Rule::registrable));
        rules.sort();
        rules.dedup();
        Self {
            id: binding.route.clone(),
            namespace_selector: if binding.route == binding.route_apart {
                whole_selector(policy, binding)
            } else {
                carried_selector(policy, binding)
            },
            rules,
            condition: withheld::condition(&reach),
            fails_closed,
            remainder: None,
            filter: match bound.iter().all(|(_, it)| it.filter == binding.filter) {
                true => binding.filter.clone().unwrap_or_default(),
                false => Filter {
                    condition: any_filter(bound),
                    ..Filter::default()
                },
            },
            reinvokes: policy.reinvokes,
            policies: selection::of_each(bound),
        }
    }

    /// The CEL for the requests that it is sent.
    fn expression(&self) -> String {
        format!(
            "{} && ({})",
            passing(&self.rules, &Filter::default()),
            self.condition.as_deref().unwrap_or("true")
        )
    }
}

/// The CEL for the requests that any of a run's policies is for. If none is at first, none changes
/// the object, and so none ever is.
fn any_filter(bound: &[(&Policy, &Binding)]) -> Option<String> {
    let term = |(policy, binding): &(&Policy, &Binding)| {
        let rules = Vec::from_iter(policy.reach(binding).iter().map(Rule::registrable));
        passing(&rules, &binding.filter.clone().unwrap_or_default())
    };
    let terms = Vec::from_iter(bound.iter().map(term)).join(" || ");
    (terms.len() <= LONGEST_FILTER).then_some(terms)
}

fn passing(rules: &[Rule], filter: &Filter) -> String {
    let rules = Vec::from_iter(
        rules
            .iter()
            .map(Rule::expression)
            .chain(rules.is_empty().then(|| "false".to_owned())),
    );
    let selector =
        (!filter.object_selector.is_empty()).then(|| filter.object_selector.expression());
    let tests = [rules.join(" || ")]
        .into_iter()
        .chain(selector)
        .chain(filter.condition.clone());
    Vec::from_iter(tests.map(|it| format!("({it})"))).join(" && ")
}

fn fails_closed(policy: &Policy, binding: &Binding) -> bool {
    let is_standby = binding.filter.as_ref().is_some_and(|it| it.is_standby);
    binding.mode == Mode::Deny && policy.failure_policy == FailurePolicy::Fail && !is_standby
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
