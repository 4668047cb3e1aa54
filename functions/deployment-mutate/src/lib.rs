//! The `deployment-mutate` webhook: every Deployment carries the time of its last change in an
//! annotation.
//!
//! The main type is [`DeploymentMutate`]. By default, an update that leaves `spec` as it is keeps the
//! annotation, so applying the same manifest twice changes nothing.

mod settings;

use admission::{Context, Evaluation, Field, Guard, Request, Reviewer, Role, Webhook, WebhookSpec};
use admission::{Hook, Probe};
pub use settings::Settings;

/// Where `runAsNonRoot` is, below `spec`.
const RUN_AS_NON_ROOT: [&str; 4] = ["template", "spec", "securityContext", "runAsNonRoot"];

/// Describes this function to admitctl: its webhook configuration, its probe and its rules.
pub const HOOK: Hook = Hook::of::<DeploymentMutate>(Probe::WORKLOAD, |settings, _| {
    Reviewer::new(settings, DeploymentMutate::new)
});

/// The `deployment-mutate` webhook.
#[derive(Debug)]
pub struct DeploymentMutate(Settings);

impl Webhook for DeploymentMutate {
    const SPEC: WebhookSpec = WebhookSpec {
        function: "deployment-mutate",
        name: "mdeployment.kb.io",
        path: "/mutate",
        role: Role::Mutate { reinvoke: true },
        group: "apps",
        version: "v1",
        kind: "Deployment",
        resource: "deployments",
        scale: false,
        namespaced: true,
        timeout_seconds: 10,
        guard: Guard::Nothing,
    };

    type Settings = Settings;

    async fn evaluate(&self, request: &Request<'_>, context: &Context) -> Evaluation {
        let (deployment, old) = (request.object(), request.old_object());
        let mut evaluation = Evaluation::default();

        let is_defaulted = self.0.default_run_as_non_root
            && default_run_as_non_root(&deployment, old.as_ref(), &mut evaluation);

        // A changed annotation raises `metadata.generation`, so a no-op apply must keep the stamp.
        let kept = old
            .filter(|old| {
                !self.0.stamp_every_update && !changes_spec(&deployment, old, is_defaulted)
            })
            .and_then(|old| self.stamp(&old).string().ok().flatten());
        let wanted = kept.unwrap_or_else(|| format!("{:.3}", context.now).into());

        let stamp = self.stamp(&deployment);
        if stamp
            .string()
            .is_ok_and(|sent| sent.as_ref() != Some(&wanted))
        {
            evaluation.stamp(&stamp, wanted);
        }
        evaluation
    }
}

impl DeploymentMutate {
    /// The webhook with these settings.
    pub fn new(settings: Settings) -> Self {
        Self(settings)
    }

    fn stamp<'a>(&'a self, deployment: &Field<'a>) -> Field<'a> {
        deployment
            .get("metadata")
            .get("annotations")
            .get(self.0.annotation.as_str())
    }
}

/// Sets a missing `runAsNonRoot`, but never starts a rollout that the user did not. Returns
/// whether it did.
fn default_run_as_non_root<'a>(
    deployment: &Field<'a>,
    old: Option<&Field<'a>>,
    evaluation: &mut Evaluation,
) -> bool {
    let pod = pod_spec(deployment);
    let field = run_as_non_root(&pod);
    let is_due = field.is_absent() && old.is_none_or(|old| pod.differs_from(&pod_spec(old)));
    if is_due {
        evaluation.set(&field, true);
    }
    is_due
}

fn changes_spec<'a>(deployment: &Field<'a>, old: &Field<'a>, is_defaulted: bool) -> bool {
    let (spec, old_spec) = (deployment.get("spec"), old.get("spec"));
    // `kubectl replace` with the original manifest drops our default, and we have put it back.
    if is_defaulted && run_as_non_root(&pod_spec(old)).boolean() == Ok(Some(true)) {
        return spec.differs_apart_from(&old_spec, &RUN_AS_NON_ROOT);
    }
    spec.differs_from(&old_spec)
}

fn pod_spec<'a>(deployment: &Field<'a>) -> Field<'a> {
    deployment.get("spec").get("template").get("spec")
}

fn run_as_non_root<'a>(pod: &Field<'a>) -> Field<'a> {
    pod.get("securityContext").get("runAsNonRoot")
}
