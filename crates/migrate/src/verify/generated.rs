//! Whether Kyverno would delete the objects that it has generated, on its way out.

use admission::unstructured::items;
use admission_install::doctor::{Check, Topic};
use serde_json::Value;

use crate::engines::Engines;
use crate::object::Object;

const TOPIC: Topic = Topic("generated");

pub fn check(engines: &Engines) -> Vec<Check> {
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
