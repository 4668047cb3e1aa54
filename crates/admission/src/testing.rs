//! Helpers for a webhook's own tests. They panic on misuse, and are no part of the stable API.
#![expect(
    clippy::unwrap_used,
    reason = "a failed unwrap fails the test, as it should"
)]

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use serde_json::{Value, json};

use crate::{Decision, Request, Reviewer, Settings, SettingsError, Webhook, WebhookSpec};

/// The time at which [`decide`] makes every request.
pub const NOW: &str = "2030-01-02T03:04:05.678Z";

/// A reviewer for `W`, from a whole settings document.
pub fn reviewer<W: Webhook>(
    settings: Value,
    build: impl FnOnce(W::Settings) -> W,
) -> Result<Reviewer, SettingsError> {
    Reviewer::new(&Settings::from_value(settings, &[W::SPEC.function])?, build)
}

/// The AdmissionReview of a CREATE, by `alice`, of `default/example`.
pub fn create(webhook: &WebhookSpec, object: Value) -> Value {
    let WebhookSpec {
        group,
        version,
        kind,
        resource,
        namespaced,
        ..
    } = webhook;
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "705ab4f5",
            "kind": {"group": group, "version": version, "kind": kind},
            "resource": {"group": group, "version": version, "resource": resource},
            "name": "example",
            "namespace": namespaced.then_some("default"),
            "operation": "CREATE",
            "userInfo": {"username": "alice", "groups": ["developers"]},
            "object": object,
        },
    })
}

/// As [`create`], for an UPDATE.
pub fn update(webhook: &WebhookSpec, old: Value, object: Value) -> Value {
    let mut review = create(webhook, object);
    review["request"]["operation"] = json!("UPDATE");
    review["request"]["oldObject"] = old;
    review
}

/// Decides a review with a webhook that never has to wait.
pub fn decide(reviewer: &Reviewer, review: &Value) -> Decision {
    decide_text(reviewer, &review.to_string())
}

/// As [`decide`], for JSON that a `Value` cannot hold.
pub fn decide_text(reviewer: &Reviewer, review: &str) -> Decision {
    let request = Request::parse(review).unwrap();
    let deadline = Instant::now() + Duration::from_secs(10);
    reviewer
        .review(&request, NOW.parse().unwrap(), deadline)
        .now_or_never()
        .unwrap()
}

/// The `response` that the API server would be sent.
pub fn response(decision: &Decision) -> Value {
    serde_json::from_str::<Value>(&decision.to_review("705ab4f5")).unwrap()["response"].take()
}

/// `object` with each JSON Pointer set to its value, and missing parents created.
pub fn with(mut object: Value, changes: &[(&str, Value)]) -> Value {
    for (pointer, value) in changes {
        let place = pointer
            .split('/')
            .skip(1)
            .fold(&mut object, |parent, step| match step.parse::<usize>() {
                Ok(index) => &mut parent[index],
                Err(_) => &mut parent[step],
            });
        *place = value.clone();
    }
    object
}
