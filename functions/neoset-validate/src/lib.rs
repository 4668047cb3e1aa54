//! The `neoset-validate` webhook: what a NeoSet may ask for, and what an update may change.
//!
//! The main type is [`NeoSetValidate`]. `updates` has the rules that compare with the stored object,
//! and `rules` all the others. The rules hold whether or not `neoset-mutate` is installed.

mod effective_request;
mod messages;
mod rules;
mod schemas;
mod settings;
mod updates;

use admission::{Context, Evaluation, Guard, Request, Reviewer, Role, Webhook, WebhookSpec};
use admission::{Hook, Probe};

use crate::messages::Messages;
use crate::rules::Rules;
pub use crate::settings::Settings;

/// What the mutator fills in. The rules must be right when it is not installed.
const DEFAULT_REPLICAS: i32 = 1;

/// Describes this function to admitctl: its webhook configuration, its probe and its rules.
pub const HOOK: Hook = Hook {
    crd: Some(include_str!("../crd.yaml")),
    rules: &[
        "claims-immutable",
        "cpu-cap",
        "cpu-negative",
        "cpu-required",
        "max-unavailable",
        "max-unavailable-format",
        "max-unavailable-negative",
        "memory-cap",
        "memory-negative",
        "memory-required",
        "partition",
        "partition-negative",
        "pod-cpu-cap",
        "pod-memory-cap",
        "readiness-probe",
        "replicas-cap",
        "replicas-negative",
        "scale-down",
        "selector-immutable",
        "storage-cap",
        "storage-negative",
        "storage-required",
    ],
    ..Hook::of::<NeoSetValidate>(Probe::WORKLOAD, |settings, _| {
        Reviewer::new(settings, NeoSetValidate::new)
    })
};

/// The `neoset-validate` webhook.
#[derive(Debug)]
pub struct NeoSetValidate(Settings);

impl Webhook for NeoSetValidate {
    const SPEC: WebhookSpec = WebhookSpec {
        function: "neoset-validate",
        name: "vneoset.kb.io",
        path: "/validate-apps-neo-io-v1alpha1-neoset",
        role: Role::Validate,
        group: "apps.neo.io",
        version: "v1alpha1",
        kind: "NeoSet",
        resource: "neosets",
        scale: true,
        namespaced: true,
        timeout_seconds: 10,
        guard: Guard::Immutability,
    };

    type Settings = Settings;

    async fn evaluate(&self, request: &Request<'_>, context: &Context) -> Evaluation {
        let messages = Messages(context.language);
        let old = request.old_object();
        let old_spec = old.as_ref().map(|old| old.get("spec"));
        let rules = Rules {
            caps: &self.0,
            messages,
            stored_replicas: old_spec
                .as_ref()
                .and_then(|spec| spec.get("replicas").int32().ok()?),
        };
        if request.is_scale() {
            return context.inspect(request, |scale, evaluation| {
                rules.check_scale(scale, evaluation)
            });
        }

        let mut evaluation = context.inspect(request, |neoset, evaluation| {
            rules.check(neoset, evaluation)
        });
        if let (Some(old), Some(old_spec)) = (&old, &old_spec) {
            let (spec, old_status) = (request.object().get("spec"), old.get("status"));
            let scale_down =
                updates::scale_down(&spec, old_spec, &old_status, self.0.scale_down, messages);
            for violation in updates::immutable_fields(&spec, old_spec, messages).chain(scale_down)
            {
                evaluation.violate(violation.overriding());
            }
        }
        evaluation
    }
}

impl NeoSetValidate {
    /// The webhook with these settings.
    pub fn new(settings: Settings) -> Self {
        Self(settings)
    }
}
