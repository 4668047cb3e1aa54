//! The `neoset-mutate` webhook: fills in the defaults that a NeoSet's controller relies on.
//!
//! The main type is [`NeoSetMutate`]. It reads only the request, and makes no lookup.

use admission::{Context, Evaluation, Guard, Request, Reviewer, Role, Webhook, WebhookSpec};
use admission::{Hook, Probe};
use schemars::JsonSchema;
use serde::Deserialize;

/// Describes this function to admitctl: its webhook configuration, its probe and its rules.
pub const HOOK: Hook = Hook::of::<NeoSetMutate>(Probe::WORKLOAD, |settings, _| {
    Reviewer::new(settings, NeoSetMutate::new)
});

/// The `neoset-mutate` webhook.
#[derive(Debug)]
pub struct NeoSetMutate;

/// The `neoset-mutate` section of the settings, which has no keys of its own.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {}

impl Webhook for NeoSetMutate {
    const SPEC: WebhookSpec = WebhookSpec {
        function: "neoset-mutate",
        name: "mneoset.kb.io",
        path: "/mutate-apps-neo-io-v1alpha1-neoset",
        role: Role::Mutate { reinvoke: false },
        group: "apps.neo.io",
        version: "v1alpha1",
        kind: "NeoSet",
        resource: "neosets",
        scale: false,
        namespaced: true,
        timeout_seconds: 10,
        guard: Guard::Everything,
    };

    type Settings = Settings;

    async fn evaluate(&self, request: &Request<'_>, _: &Context) -> Evaluation {
        let spec = request.object().get("spec");
        let strategy = spec.get("updateStrategy");
        let in_place = strategy.get("inPlaceUpdateStrategy");

        let mut evaluation = Evaluation::default();
        for (field, default) in [
            (spec.get("replicas"), Fill::Number(1)),
            (strategy.get("type"), Fill::Text("InPlace")),
            (strategy.get("maxUnavailable"), Fill::Number(1)),
            (strategy.get("partition"), Fill::Number(0)),
            (in_place.get("readiness"), Fill::Text("Probe")),
            (in_place.get("readinessTimeoutSeconds"), Fill::Number(300)),
            (spec.get("revisionHistoryLimit"), Fill::Number(10)),
        ] {
            match default {
                Fill::Number(number) if field.is_absent() => evaluation.set(&field, number),
                Fill::Text(text)
                    if field
                        .string()
                        .is_ok_and(|set| set.unwrap_or_default().is_empty()) =>
                {
                    evaluation.set(&field, text);
                }
                // It is set, or mistyped, which the schema reports better than we could.
                _ => {}
            }
        }
        evaluation
    }
}

enum Fill {
    Number(i32),
    /// Also replaces the empty string.
    Text(&'static str),
}

impl NeoSetMutate {
    /// The webhook.
    pub fn new(_: Settings) -> Self {
        Self
    }
}
