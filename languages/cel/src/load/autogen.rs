//! Kyverno's autogen: a policy for Pods is also for the templates of their controllers.

use admission_policy::{CONTROLLERS, Match, ResourceRule, split};

use super::Loader;

const PATH: &str = "spec.autogen.podControllers.controllers";

/// The condition under which a template is mutated. A Deployment makes another ReplicaSet whenever
/// its own differs from it, without end. And a Job's template cannot be updated at all.
pub const MAY_CHANGE: &str = "\
    request.resource.resource == 'replicasets' \
    ? !object.metadata.?ownerReferences.orValue([]).exists(it, it.?controller.orValue(false)) \
    : request.resource.resource != 'jobs' || request.operation == 'CREATE'";

impl Loader<'_> {
    /// The rules to add to `constraints`. There are none where Kyverno generates none.
    pub fn controller_rules(
        &mut self,
        constraints: &Match,
        chosen: Option<&[String]>,
    ) -> Vec<ResourceRule> {
        let names = CONTROLLERS.map(|(_, resource)| resource);
        let Some(pods) = only_rule_for_pods(constraints) else {
            if chosen.is_some_and(|chosen| !chosen.is_empty()) {
                let problem = "it has no effect: autogen needs one rule, for v1 pods alone, and \
                               no objectSelector, excludeResourceRules or resourceNames";
                self.warn(PATH, problem);
            } else if let (None, Some(subresource)) = (chosen, subresource_beside_pods(constraints))
            {
                let problem = format!(
                    "{subresource} turns autogen off, so Deployments and the other controllers are \
                     not matched: move it to a policy of its own, or set {PATH} to []"
                );
                self.warn("spec.matchConstraints.resourceRules", problem);
            }
            return Vec::new();
        };
        for name in chosen.into_iter().flatten() {
            if !names.contains(&name.as_str()) {
                let problem = format!("{name:?} has no effect: use {}", names.join(", "));
                self.warn(PATH, problem);
            }
        }
        let is_chosen = |resource: &str| chosen.is_none_or(|it| it.iter().any(|it| it == resource));
        let controllers: Vec<_> = CONTROLLERS.iter().filter(|it| is_chosen(it.1)).collect();
        let groups = controllers.chunk_by(|one, other| one.0 == other.0);
        let rule = |group: &[&(&str, &str)]| ResourceRule {
            api_groups: vec![group[0].0.to_owned()],
            api_versions: vec!["v1".to_owned()],
            resources: group.iter().map(|it| it.1.to_owned()).collect(),
            operations: pods.operations.clone(),
            ..ResourceRule::default()
        };
        groups.map(rule).collect()
    }
}

/// The first subresource, if the rules are for Pods and their subresources, and for nothing else.
fn subresource_beside_pods(constraints: &Match) -> Option<&str> {
    let rules = constraints.resource_rules.iter();
    let entries = Vec::from_iter(rules.flat_map(|it| &it.resources).map(String::as_str));
    let is_for_pods = entries.iter().all(|it| split(it).0 == "pods")
        && entries.iter().any(|it| matches!(*it, "pods" | "pods/*"));
    entries.into_iter().find(|it| is_for_pods && *it != "pods")
}

fn only_rule_for_pods(constraints: &Match) -> Option<&ResourceRule> {
    let [rule] = constraints.resource_rules.as_slice() else {
        return None;
    };
    let is_plain = rule.api_groups == [""]
        && rule.api_versions == ["v1"]
        && rule.resources == ["pods"]
        && rule.resource_names.is_empty()
        && constraints.object_selector.is_empty()
        && constraints.exclude_resource_rules.is_empty();
    is_plain.then_some(rule)
}
