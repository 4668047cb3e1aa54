//! What the function is registered for, which follows from its policies.

use admission::{Description, MatchRule, PROBE_LABEL, Registration, Route};
use admission_policy::{PolicySet, Rule, Scope};
use serde_json::json;

use crate::{PROBE_ROUTE, probed};

pub(crate) fn of(set: &PolicySet, registration: Registration) -> Description {
    let mut description = Description::from(registration);
    let reach = set
        .policies
        .iter()
        .flat_map(|policy| policy.bindings.iter().flat_map(|it| policy.reach(it)));
    description.reach = reach.map(match_rule).collect();
    description.rbac = set
        .policies
        .iter()
        .flat_map(|policy| policy.rbac())
        .collect();
    description.routes = set.routes().into_iter().map(route).collect();
    if !description.routes.is_empty() {
        let fails_closed = description.routes.iter().any(|route| route.fails_closed);
        description
            .routes
            .push(for_probes(registration, fails_closed));
    }
    description
}

fn route(of_policies: admission_policy::Route) -> Route {
    let mut route = Route::default();
    let requirements = of_policies.namespace_selector.match_expressions;
    route.id = of_policies.id;
    route.rules = of_policies.rules.into_iter().map(match_rule).collect();
    route.namespace_requirements = requirements.iter().map(|it| json!(it)).collect();
    route
        .conditions
        .extend(of_policies.condition.map(|it| ("not-withheld", it)));
    route.conditions.extend(
        of_policies
            .filter
            .condition
            .map(|it| ("its-conditions", it)),
    );
    route.object_selector = json!(of_policies.filter.object_selector)
        .as_object()
        .cloned()
        .unwrap_or_default();
    route.reinvokes = of_policies.reinvokes;
    route.policies = of_policies.policies;
    route.is_remainder = of_policies.remainder.is_some();
    route
        .conditions
        .extend(of_policies.remainder.map(|it| ("not-sent-already", it)));
    route.fails_closed = of_policies.fails_closed;
    route
}

fn for_probes(registration: Registration, fails_closed: bool) -> Route {
    let mut route = Description::from(probed(registration))
        .routes
        .swap_remove(0);
    // Only its own, or its outage would block the probe of the other policy function.
    let is_probe = format!(
        "request.dryRun && object.metadata.?labels[?'{PROBE_LABEL}'].orValue('') == '{}'",
        registration.function
    );
    route.id = PROBE_ROUTE.to_owned();
    route.conditions = [("is-a-probe", is_probe)].into();
    route.fails_closed = fails_closed;
    route
}

fn match_rule(rule: Rule) -> MatchRule {
    MatchRule {
        api_groups: rule.api_groups,
        api_versions: rule.api_versions,
        operations: rule.operations,
        resources: rule.resources,
        scope: match rule.scope {
            Scope::Any => "*",
            Scope::Cluster => "Cluster",
            Scope::Namespaced => "Namespaced",
        },
    }
}
