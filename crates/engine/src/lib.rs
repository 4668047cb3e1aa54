//! What the two functions that run users' policies share: their settings, their registration, and
//! judging in rounds until every lookup is answered. The policies reach them compiled, in a bundle.
//!
//! This crate is internal to lambda-admission: its items may change in any release.

mod capacity;
mod description;
mod fetcher;
mod trimming;
mod verdict;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::marker::PhantomData;

use admission::{
    Context, Description, DynWebhook, Evaluation, Guard, Mode, Registration, Request, Reviewer,
    Role, SectionSchema, SettingsError, Unreadable,
};
use admission::{Hook, Lookups, MEASURE_LABEL, ModeOf, Probe};
use admission_policy::{
    Answers, Lookup, Modes, Namespace, Occasion, PolicySet, ROUTE_FOR_ALL, Scene, Unmatchable,
};
use futures_util::future::{BoxFuture, join_all};
use schemars::JsonSchema;
use serde::Deserialize;

use self::capacity::Finding;
use self::fetcher::{Fetcher, Told};
pub use self::verdict::{judgement_of, rule_name};

/// Lookups end this much early, so that one that hangs is still reported as what it is.
const TIME_TO_JUDGE: std::time::Duration = std::time::Duration::from_millis(100);
/// Its policies may be for any kinds, so the probe has a route of its own, with none on it.
const PROBE_ROUTE: &str = "0";

/// What one of the two makes of its policies.
pub trait Function: Send + Sync + 'static {
    /// From [`registration`].
    const REGISTRATION: Registration;

    /// The judgement with what is known so far, and what would let the next round say more.
    fn round(
        set: &PolicySet,
        request: &Request<'_>,
        scene: &Scene<'_>,
        mode_of: ModeOf<'_>,
    ) -> Result<(Evaluation, BTreeSet<Lookup>), Unmatchable>;
}

/// For any kind.
pub const fn registration(
    function: &'static str,
    name: &'static str,
    path: &'static str,
    role: Role,
) -> Registration {
    Registration {
        function,
        name,
        path,
        role,
        group: "*",
        version: "*",
        kind: "*",
        resource: "*",
        scale: false,
        namespaced: true,
        timeout_seconds: 10,
        guard: Guard::Nothing,
    }
}

/// What admitctl knows of it.
pub const fn hook<F: Function>() -> Hook {
    Hook {
        registration: F::REGISTRATION,
        schema: || SectionSchema::dynamic::<Settings>(&F::REGISTRATION),
        build: build::<F>,
        probe: Probe {
            registration: probed(F::REGISTRATION),
            spec: "",
            route: PROBE_ROUTE,
        },
        crd: None,
        reader: None,
        rules: &[],
        takes_policies: true,
    }
}

const fn probed(registration: Registration) -> Registration {
    Registration {
        group: "",
        version: "v1",
        kind: "ConfigMap",
        resource: "configmaps",
        ..registration
    }
}

/// The section of a function that runs your own policies.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// A mode for the policies whose names match each glob, in place of their own actions. The most
    /// specific glob counts.
    modes: Modes,
}

struct Host<F> {
    function: PhantomData<F>,
    set: PolicySet,
    fetcher: Option<Fetcher>,
}

fn build<F: Function>(
    settings: &admission::Settings,
    lookups: Lookups<'_>,
) -> Result<Reviewer, SettingsError> {
    let unusable = |problem: String| SettingsError::new("policies", problem);
    Reviewer::dynamic(F::REGISTRATION, settings, |own: Settings| {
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
        Ok(Host::<F> {
            function: PhantomData,
            set,
            fetcher: Fetcher::new(lookups),
        })
    })
}

impl<F: Function> DynWebhook for Host<F> {
    fn description(&self) -> Description {
        description::of(&self.set, F::REGISTRATION)
    }

    fn evaluate<'a>(
        &'a self,
        request: &'a Request<'a>,
        context: &'a Context,
    ) -> BoxFuture<'a, Evaluation> {
        self.evaluate_knowing(request, context, &|_| Some(Mode::Deny))
    }

    fn evaluate_knowing<'a>(
        &'a self,
        request: &'a Request<'a>,
        context: &'a Context,
        mode_of: ModeOf<'a>,
    ) -> BoxFuture<'a, Evaluation> {
        Box::pin(self.judge_in_rounds(request, context, mode_of))
    }
}

impl<F: Function> Host<F> {
    async fn judge_in_rounds(
        &self,
        request: &Request<'_>,
        context: &Context,
        mode_of: ModeOf<'_>,
    ) -> Evaluation {
        let (route, mut told) = (request.host.route, Told::default());
        if route == Some(PROBE_ROUTE) {
            return self.dry_run(request, context).await;
        }
        let set = self.without(request.host.disabled_policies);
        // Each round answers more, and the fetcher answers only so many.
        let mut evaluation = loop {
            let (evaluation, wanted) = match F::round(
                &set,
                request,
                &scene(request, context, &told.answers),
                mode_of,
            ) {
                Ok(round) => round,
                Err(missing) => {
                    let problem =
                        "it is missing or malformed, so no policy can be matched".to_owned();
                    return Unreadable::new(format!("request.{}", missing.0), problem).into();
                }
            };
            match self.fetcher.as_ref().filter(|_| !wanted.is_empty()) {
                // Only admitctl calls with no route.
                Some(fetcher) => {
                    fetcher
                        .tell(
                            &mut told,
                            wanted,
                            route.is_none(),
                            context.deadline - TIME_TO_JUDGE,
                        )
                        .await
                }
                None => break evaluation,
            }
        };
        let mut bindings = self.set.policies.iter().flat_map(|policy| &policy.bindings);
        if route.is_some_and(|route| {
            !bindings.any(|binding| route == ROUTE_FOR_ALL || binding.is_on(route))
        }) {
            evaluation.warn(format!(
                "{} has no policy for this URL, so the request was allowed unchecked: \
                 its registration and its bundle differ. Deploy them together",
                F::REGISTRATION.function
            ));
        }
        evaluation
    }

    /// The policies but for those that `admitctl disable` has put in the URL.
    fn without(&self, disabled: &[&str]) -> Cow<'_, PolicySet> {
        let mut set = Cow::Borrowed(&self.set);
        if !disabled.is_empty() {
            set.to_mut()
                .policies
                .retain(|it| !disabled.contains(&it.name.as_str()));
        }
        set
    }

    /// A probe shows whether the lookups would work, before a write depends on them.
    async fn dry_run(&self, request: &Request<'_>, context: &Context) -> Evaluation {
        let Some(fetcher) = &self.fetcher else {
            return Evaluation::default();
        };
        let policies = self.set.policies.iter();
        let admitting =
            Vec::from_iter(policies.filter(|it| it.judges_writes && !it.bindings.is_empty()));
        let rbac = BTreeSet::from_iter(admitting.iter().flat_map(|policy| &policy.lookups));
        let tries = Vec::from_iter(rbac.iter().map(|it| fetcher.dry_run(it, context.deadline)));
        let failure = join_all(tries).await.into_iter().flatten().next();

        let is_to_measure = {
            let labels = request.object().get("metadata").get("labels");
            matches!(labels.get(MEASURE_LABEL).string(), Ok(Some(_)))
        };
        let finding = match failure {
            None if is_to_measure => {
                capacity::measure(&fetcher.api, &admitting, context.deadline - TIME_TO_JUDGE).await
            }
            failure => failure.map(Finding::Fails),
        };
        finding.map(verdict::of_rehearsal).unwrap_or_default()
    }
}

fn scene<'a>(request: &Request<'a>, context: &Context, answers: &'a Answers) -> Scene<'a> {
    let known = request.host;
    Scene {
        occasion: if known.is_audit {
            Occasion::Audit
        } else {
            Occasion::Write
        },
        namespace: match (known.route, known.namespace_labels) {
            (Some(ROUTE_FOR_ALL), _) => Namespace::LookedUp,
            (Some(route), _) => Namespace::SelectedBy(route),
            (None, Some(labels)) => Namespace::Labelled(labels),
            (None, None) => Namespace::Unknown,
        },
        objects: known.objects,
        answers,
        now: context.now,
        deadline: context.deadline,
    }
}
