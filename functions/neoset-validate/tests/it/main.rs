//! Each NeoSet rule, at each of its boundaries.
#![allow(
    clippy::unwrap_used,
    reason = "a failed unwrap fails the test, as it should"
)]

mod messages;
mod resources;
mod rollout;
mod updates;

use admission::testing::{create, decide, reviewer, with};
use admission::{Decision, Webhook, WebhookSpec};
use neoset_validate::NeoSetValidate;
use serde_json::{Value, json};

const NEOSET: WebhookSpec = NeoSetValidate::SPEC;
const REPLICAS: &str = "/spec/replicas";
const PARTITION: &str = "/spec/updateStrategy/partition";
const MAX_UNAVAILABLE: &str = "/spec/updateStrategy/maxUnavailable";
const CONTAINERS: &str = "/spec/template/spec/containers";
const CPU: &str = "/spec/template/spec/containers/0/resources/requests/cpu";
const MEMORY: &str = "/spec/template/spec/containers/0/resources/requests/memory";
const PROBE: &str = "/spec/template/spec/containers/0/readinessProbe";
const STORAGE: &str = "/spec/volumeClaimTemplates/0/spec/resources/requests/storage";

type Changes<'a> = &'a [(&'a str, Value)];

fn container(cpu: &str, memory: &str) -> Value {
    json!({"resources": {"requests": {"cpu": cpu, "memory": memory}}, "readinessProbe": {}})
}

/// A valid NeoSet of three replicas, with `changes`.
fn neoset(changes: Changes<'_>) -> Value {
    let valid = json!({"spec": {
        "replicas": 3,
        "selector": {"matchLabels": {"app": "db"}},
        "template": {"spec": {"containers": [container("1", "1Gi")]}},
        "volumeClaimTemplates": [{"spec": {"resources": {"requests": {"storage": "1Gi"}}}}],
    }});
    with(valid, changes)
}

fn evaluate(settings: &Value, review: &Value) -> Decision {
    decide(
        &reviewer(settings.clone(), NeoSetValidate::new).unwrap(),
        review,
    )
}

fn creating(changes: Changes<'_>) -> Decision {
    evaluate(&json!({}), &create(&NEOSET, neoset(changes)))
}

/// Each denied violation as `field: message`, with the long prefixes taken off.
fn denials(decision: &Decision) -> Vec<String> {
    let denied = decision.results.iter().filter(|result| result.denies());
    let lines = denied.filter_map(|result| Some(result.violation()?.to_string()));
    let brief = |line: String| {
        [
            "spec.template.spec.",
            "spec.updateStrategy.",
            "spec.resources.requests.",
            "resources.requests.",
        ]
        .iter()
        .fold(line, |line, prefix| line.replace(prefix, ""))
    };
    lines.map(brief).collect()
}

#[track_caller]
fn check(changes: Changes<'_>, expected: &[&str]) {
    let decision = creating(changes);
    assert_eq!(denials(&decision), expected, "{changes:?}");
    assert_eq!(decision.is_allowed(), expected.is_empty());
}
