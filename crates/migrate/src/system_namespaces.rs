//! Finds the rules that an engine applies in a system namespace. Here, no rule is applied there.

use admission::unstructured::{items, texts};
use admission::{OPENSHIFT_PREFIX, is_system_namespace};
use admission_policy::{Rule, Scope};
use serde_json::Value;
use wildmatch::WildMatch;

use crate::engines::Engines;
use crate::object::{Engine, MUTATORS, Object};

/// One for each of the policy's rules that reaches such a namespace.
pub fn notes(policy: &Object, engines: &Engines) -> Vec<String> {
    let rules = engines
        .rules_of(policy)
        .filter(|it| is_for_namespaced_kinds(it, engines));
    let note = |rule: &Rule| {
        // A background rule does reach one that it names.
        let is_named =
            |it: &str| (rule.background.iter()).any(|rule| rule.named_namespaces.contains(it));
        let all = engines.namespaces.keys().map(String::as_str);
        let left_out =
            all.filter(|it| is_system_namespace(it, engines.is_openshift) && !is_named(it));
        let reached = left_out.filter(|it| reaches(policy, rule, it, engines));
        let mut reached =
            Vec::from_iter(reached.map(|it| match it.starts_with(OPENSHIFT_PREFIX) {
                true => "openshift-*",
                false => it,
            }));
        reached.dedup();
        (!reached.is_empty()).then(|| {
            format!(
                "{} reaches {}, where nothing is checked here",
                rule.name,
                reached.join(", ")
            )
        })
    };
    let mut notes = Vec::from_iter(rules.filter_map(note));
    notes.dedup();
    notes
}

fn is_for_namespaced_kinds(rule: &Rule, engines: &Engines) -> bool {
    let rules = rule.all_match_rules();
    let mut namespaced = engines.kinds.iter().filter(|it| it.is_namespaced);
    namespaced.any(|kind| {
        rules
            .iter()
            .any(|it| it.scope != Scope::Cluster && it.is_for(&kind.group, &kind.resource))
    })
}

fn reaches(policy: &Object, rule: &Rule, namespace: &str, engines: &Engines) -> bool {
    let Some(engine) = policy.engine() else {
        return false;
    };
    let names_it = |globs: &Value| texts(globs).any(|it| WildMatch::new(it).matches(namespace));
    let allows_it = |globs: &Value| texts(globs).next().is_none() || names_it(globs);
    let is_matched = match engine {
        Engine::Kyverno => {
            let mut written = items(&policy.spec()["rules"])
                .iter()
                .filter(|it| it["name"] == rule.name.rule());
            // An exclusion that asks for more than a namespace leaves out only some of its objects.
            let is_whole = |it: &Value| {
                it.as_object().is_some_and(|it| {
                    it.keys()
                        .all(|key| ["kinds", "namespaces"].contains(&&**key))
                })
            };
            written.all(|it| {
                resources_in(&it["match"]).any(|it| allows_it(&it["namespaces"]))
                    && !resources_in(&it["exclude"])
                        .any(|it| is_whole(it) && names_it(&it["namespaces"]))
            })
        }
        Engine::Gatekeeper => {
            let configs = engines.supported.iter().filter(|it| it.kind() == "Config");
            let process = if policy.group() == MUTATORS {
                "mutation-webhook"
            } else {
                "webhook"
            };
            let mut exclusions = (configs.flat_map(|it| items(&it.spec()["match"])))
                .filter(|it| texts(&it["processes"]).any(|it| it == "*" || it == process))
                .chain([&policy.spec()["match"]]);
            allows_it(&policy.spec()["match"]["namespaces"])
                && !exclusions.any(|it| names_it(&it["excludedNamespaces"]))
        }
    };
    let labels = engines.namespaces.get(namespace);
    is_matched
        && ["", namespace].contains(&policy.namespace())
        && labels.is_some_and(|it| rule.matches.namespace_selector.selects(it))
        && !engines.configurations[&engine]
            .unchecked_system_namespaces
            .contains(namespace)
}

/// Each `resources` of a classic `match` or `exclude`.
fn resources_in(filters: &Value) -> impl Iterator<Item = &Value> {
    let all = items(&filters["any"])
        .iter()
        .chain(items(&filters["all"]))
        .chain([filters]);
    all.map(|it| &it["resources"])
        .filter(|it| it.as_object().is_some_and(|it| !it.is_empty()))
}
