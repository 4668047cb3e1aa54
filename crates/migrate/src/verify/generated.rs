//! Whether generated objects would be deleted when Kyverno is uninstalled.

use admission::unstructured::items;
use admission_install::doctor::{Check, Topic};
use admission_policy::Rule;
use serde_json::Value;

use crate::engines::Engines;
use crate::object::{Engine, Object};

const TOPIC: Topic = Topic("generated");

pub fn check(engines: &Engines) -> Vec<Check> {
    let mut checks = deleted_by_kyverno(engines);
    checks.extend(engines.rules().filter_map(|it| deleted_here(it, engines)));
    checks
}

/// Under `synchronize`, an object goes with its trigger and with its source.
fn deleted_here(rule: &Rule, engines: &Engines) -> Option<Check> {
    let background = rule.background.as_ref().filter(|it| it.synchronizes())?;
    let (name, namespace) = (&rule.name, &engines.kyverno.as_ref()?.namespace);
    let mut triggers = engines
        .kinds
        .iter()
        .filter(|it| rule.may_match(&it.group, &it.resource));
    if let Some(kind) = triggers.find(|it| Engine::of(&it.group, &it.name).is_some()) {
        let text = format!(
            "what {name} has generated would be deleted with its trigger, a {}",
            kind.name
        );
        return Some(TOPIC.fail(
            text,
            "give it a trigger that stays, in the files and in the cluster",
        ));
    }
    background
        .sources
        .iter()
        .find(|it| it.namespace == *namespace)?;
    Some(TOPIC.warn(
        format!(
            "{name} clones from the namespace {namespace}, and its clones go with their source"
        ),
        "keep that namespace and the source when you uninstall Kyverno",
    ))
}

fn deleted_by_kyverno(engines: &Engines) -> Vec<Check> {
    let all = engines
        .supported
        .iter()
        .chain(engines.unsupported.iter().map(|(it, _)| it));
    let policies = Vec::from_iter(
        all.filter(|it| takes_its_objects_along(it))
            .map(Object::to_string),
    );
    let Some(kyverno) = engines.kyverno.as_ref().filter(|_| !policies.is_empty()) else {
        return Vec::new();
    };
    let stop = |it: &Object| {
        format!(
            "kubectl scale deployment {} --namespace {} --replicas 0",
            it.name(),
            it.namespace()
        )
    };
    let commands = Vec::from_iter(kyverno.background_controllers.iter().map(stop));
    vec![match commands.is_empty() {
        true if kyverno.runs_unseen() => TOPIC.fail(
            format!(
                "Kyverno's Deployments were not found in the namespace {}, so its background controller may delete what these have generated: {}",
                kyverno.namespace,
                policies.join(", ")
            ),
            "stop its controllers, and delete its webhook configurations",
        ),
        true => TOPIC.ok(
            "Kyverno's background controller is stopped, so it deletes nothing when a policy goes",
        ),
        false => TOPIC.fail(
            format!(
                "Kyverno would delete what these have generated, when they are deleted: {}",
                policies.join(", ")
            ),
            format!(
                "after the switch to `deny`, stop Kyverno's background controller first: {}",
                commands.join("; ")
            ),
        ),
    }]
}

/// A classic rule's clones stay. What it made from `data` does not.
fn takes_its_objects_along(policy: &Object) -> bool {
    let deletes = |generate: &Value| {
        let has_data = items(&generate["foreach"])
            .iter()
            .chain([generate])
            .any(|it| !it["data"].is_null());
        has_data
            && generate["synchronize"] == true
            && generate["orphanDownstreamOnPolicyDelete"] != true
    };
    let evaluation = &policy.spec()["evaluation"];
    items(&policy.spec()["rules"])
        .iter()
        .any(|it| deletes(&it["generate"]))
        || evaluation["synchronize"]["enabled"] == true
            && evaluation["orphanDownstreamOnPolicyDelete"]["enabled"] != true
}
