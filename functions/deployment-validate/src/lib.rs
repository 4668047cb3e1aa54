//! The `deployment-validate` webhook: a Deployment must say whether its pods may run as root.
//!
//! The main type is [`DeploymentValidate`]. It reads only the request, and makes no lookup.

use admission::{
    Context, Evaluation, Field, Guard, Request, Reviewer, Role, Unreadable, Violation, Webhook,
    WebhookSpec,
};
use admission::{Hook, Probe};
use schemars::JsonSchema;
use serde::Deserialize;

/// Describes this function to admitctl: its webhook configuration, its probe and its rules.
pub const HOOK: Hook = Hook {
    rules: &["run-as-non-root", "run-as-non-root-true"],
    ..Hook::of::<DeploymentValidate>(Probe::WORKLOAD, |settings, _| {
        Reviewer::new(settings, DeploymentValidate::new)
    })
};

/// The `deployment-validate` webhook.
#[derive(Debug)]
pub struct DeploymentValidate(Settings);

/// The `deployment-validate` section of the settings.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// Require `runAsNonRoot: true`, with no container overriding it. By default, `false` passes.
    require_true: bool,
    /// Accept a pod that leaves `runAsNonRoot` to its containers, if every one of them sets it.
    accept_container_level: bool,
}

impl Webhook for DeploymentValidate {
    const SPEC: WebhookSpec = WebhookSpec {
        function: "deployment-validate",
        name: "vdeployment.kb.io",
        path: "/validate",
        role: Role::Validate,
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
        context.inspect(request, |deployment, evaluation| {
            let pod = deployment.get("spec").get("template").get("spec");
            let checked = self.check(&pod, evaluation);
            evaluation.read(checked);
        })
    }
}

impl DeploymentValidate {
    /// The webhook with these settings.
    pub fn new(settings: Settings) -> Self {
        Self(settings)
    }

    fn check(&self, pod: &Field<'_>, evaluation: &mut Evaluation) -> Result<(), Unreadable> {
        let Settings {
            require_true,
            accept_container_level,
        } = self.0;

        let field = run_as_non_root(pod);
        let violation = match field.boolean()? {
            None => Some(unset(
                &field,
                require_true,
                every_container_sets_it(pod) == Ok(true),
            )),
            Some(false) if require_true => Some(not_true(&field)),
            Some(_) => None,
        };
        if let Some(violation) = violation
            && !(accept_container_level && every_container_sets_it(pod)?)
        {
            evaluation.violate(violation);
        }

        if require_true {
            for field in container_fields(pod)? {
                if field.boolean()? == Some(false) {
                    evaluation.violate(not_true(&field));
                }
            }
        }
        Ok(())
    }
}

fn run_as_non_root<'a>(pod_or_container: &Field<'a>) -> Field<'a> {
    pod_or_container.get("securityContext").get("runAsNonRoot")
}

fn container_fields<'a>(pod: &Field<'a>) -> Result<impl Iterator<Item = Field<'a>>, Unreadable> {
    let containers = pod
        .get("initContainers")
        .items()?
        .chain(pod.get("containers").items()?);
    Ok(containers.map(|container| run_as_non_root(&container)))
}

fn every_container_sets_it(pod: &Field<'_>) -> Result<bool, Unreadable> {
    let mut has_containers = false;
    for field in container_fields(pod)? {
        if field.boolean()?.is_none() {
            return Ok(false);
        }
        has_containers = true;
    }
    Ok(has_containers)
}

fn unset(field: &Field<'_>, require_true: bool, is_on_containers: bool) -> Violation {
    let fix = if is_on_containers {
        "set it on the pod too: the containers' own count only with the setting acceptContainerLevel"
    } else if require_true {
        "set it to true"
    } else {
        "set it to true, or to false if the pod must run as root"
    };
    Violation::denied("run-as-non-root", field, "need to set RunAsNonRoot").fix_in_warning(fix)
}

fn not_true(field: &Field<'_>) -> Violation {
    Violation::denied(
        "run-as-non-root-true",
        field,
        "need to set RunAsNonRoot to true",
    )
    .fix_in_warning("set it to true: this cluster does not accept false")
}
