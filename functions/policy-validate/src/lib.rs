//! Runs the user's own validating policies, which reach it compiled, in its bundle.
//!
//! This crate is internal to lambda-admission: its items may change in any release.

mod description;
mod verdict;

use admission::internal::{Hook, Lookups, Probe};
use admission::{
    Context, Description, DynWebhook, Guard, Judgement, Registration, Request, Reviewer, Role,
    SectionSchema, SettingsError, Unreadable,
};
use admission_policy::{Modes, Namespace, Occasion, PolicySet, Scene};
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;

const REGISTRATION: Registration = Registration {
    function: "policy-validate",
    name: "validate.policies.lambda-admission",
    path: "/validate-policies",
    role: Role::Validate,
    group: "*",
    version: "*",
    kind: "*",
    resource: "*",
    scale: false,
    namespaced: true,
    timeout_seconds: 10,
    guard: Guard::Nothing,
};

/// What admitctl knows of it.
pub const HOOK: Hook = Hook {
    registration: REGISTRATION,
    schema: || SectionSchema::dynamic::<Settings>(&REGISTRATION),
    build,
    // Its policies may be for any kinds, so the probe has a route of its own, with none on it.
    probe: Probe {
        registration: Registration {
            group: "",
            version: "v1",
            kind: "ConfigMap",
            resource: "configmaps",
            ..REGISTRATION
        },
        spec: "",
        route: "0",
    },
    crd: None,
    reader: None,
    takes_policies: true,
};

/// The `policy-validate` section of the settings.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// A mode for the policies whose names match each glob, in place of their own actions. The most
    /// specific glob counts.
    modes: Modes,
}

struct PolicyValidate {
    /// A violation names its rule for as long as the program runs, and so must the policies.
    set: &'static PolicySet,
}

fn build(settings: &admission::Settings, _: Lookups<'_>) -> Result<Reviewer, SettingsError> {
    let unusable = |problem: String| SettingsError::new("policies", problem);
    Reviewer::dynamic(REGISTRATION, settings, |own: Settings| {
        let mut set: PolicySet = match &settings.compiled {
            Some(compiled) => {
                serde_json::from_str(compiled.get()).map_err(|error| unusable(error.to_string()))?
            }
            None if settings.policy_paths().is_empty() => PolicySet::default(),
            None => {
                return Err(unusable(
                    "a function reads no policy files: give it an `admitctl bundle`".to_owned(),
                ));
            }
        };
        set.set_modes(&own.modes);
        Ok(PolicyValidate {
            set: Box::leak(Box::new(set)),
        })
    })
}

impl DynWebhook for PolicyValidate {
    fn description(&self) -> Description {
        description::of(self.set)
    }

    fn judge<'a>(
        &'a self,
        request: &'a Request<'a>,
        context: &'a Context,
    ) -> BoxFuture<'a, Judgement> {
        Box::pin(async { self.judge_now(request, context) })
    }
}

impl PolicyValidate {
    fn judge_now(&self, request: &Request<'_>, context: &Context) -> Judgement {
        let known = &request.circumstances;
        let scene = Scene {
            occasion: if known.is_audit {
                Occasion::Audit
            } else {
                Occasion::Write
            },
            namespace: match (known.route, known.namespace_labels) {
                (Some(route), _) => Namespace::SelectedBy(route),
                (None, Some(labels)) => Namespace::Labelled(labels),
                (None, None) => Namespace::Unknown,
            },
            namespace_object: None,
            now: context.now,
            deadline: context.deadline,
        };
        let mut judgement = match self.set.judge(request, &scene) {
            Ok(rulings) => verdict::of(rulings),
            Err(missing) => {
                let problem = "it is missing or malformed, so no policy can be matched".to_owned();
                return Unreadable::new(format!("request.{}", missing.0), problem).into();
            }
        };
        if known
            .route
            .is_some_and(|route| !self.has_policies_on(route))
        {
            judgement.warn(
                "policy-validate has no policy for this URL, so the request was allowed unchecked: \
                 its registration and its bundle differ. Deploy them together",
            );
        }
        judgement
    }

    fn has_policies_on(&self, route: &str) -> bool {
        let mut bindings = self.set.policies.iter().flat_map(|policy| &policy.bindings);
        route == HOOK.probe.route || bindings.any(|binding| binding.route == route)
    }
}
