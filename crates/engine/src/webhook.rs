//! Policies as a webhook: it evaluates in rounds, until every lookup is answered.

use std::collections::BTreeSet;
use std::time::Duration;

use admission::{
    Cause, Context, Description, DynWebhook, Evaluation, Lookups, MEASURE_LABEL, Mode, ModeOf,
    NEAR_LIMIT_RULE, Outcome, PolicyDetails, Registration, Request, RuleResult, Unreadable,
    Violation,
};
use admission_policy::{Entry, Phase, PolicySet, Trigger};
use futures_util::future::{BoxFuture, join_all};

use crate::capacity::{self, Finding};
use crate::entries::{self, PROBE_ENTRY};
use crate::fetcher::{Fetched, Fetcher};
use crate::languages::DECODERS;
use crate::phases;

/// Lookups end this much early, so that one that hangs is still reported as what it is.
const TIME_TO_EVALUATE: Duration = Duration::from_millis(100);

pub struct PolicyWebhook {
    registration: Registration,
    set: PolicySet,
    fetcher: Option<Fetcher>,
}

impl DynWebhook for PolicyWebhook {
    fn description(&self) -> Description {
        entries::describe(&self.set, self.registration)
    }

    fn evaluate<'a>(
        &'a self,
        request: &'a Request<'a>,
        context: &'a Context,
        mode_of: ModeOf<'a>,
    ) -> BoxFuture<'a, Evaluation> {
        match request.host.route {
            Some(PROBE_ENTRY) => Box::pin(self.probe(request, context)),
            _ => Box::pin(self.evaluate_in_rounds(request, context, mode_of)),
        }
    }
}

impl PolicyWebhook {
    pub fn new(registration: Registration, set: PolicySet, lookups: Lookups<'_>) -> Self {
        let fetcher = Fetcher::new(lookups);
        Self {
            registration,
            set,
            fetcher,
        }
    }

    async fn evaluate_in_rounds(
        &self,
        request: &Request<'_>,
        context: &Context,
        mode_of: ModeOf<'_>,
    ) -> Evaluation {
        let (host, phase) = (request.host, Phase::from(self.registration.role));
        let entry = host
            .route
            .map(|id| Entry::parse(id, phase, &self.set.entries));
        let mut fetched = Fetched::default();
        // Each round answers more, and the fetcher answers only so many.
        loop {
            let known = admission_policy::Context {
                trigger: if host.is_audit {
                    Trigger::Audit
                } else {
                    Trigger::Write
                },
                entry: entry.as_ref(),
                disabled: host.disabled_policies,
                namespace_labels: host.namespace_labels,
                objects: host.objects,
                answers: &fetched.answers,
                now: context.now,
                deadline: context.deadline,
            };
            let round = match phase {
                Phase::Mutate => phases::mutate(&self.set, request, &known, mode_of),
                Phase::Validate => phases::validate(&self.set, request, &known),
            };
            let (evaluation, wanted) = match round {
                Ok(round) => round,
                Err(missing) => {
                    let problem = "it is missing or malformed, so no policy can be matched";
                    return Unreadable::new(format!("request.{}", missing.0), problem.into())
                        .into();
                }
            };
            let Some(fetcher) = self.fetcher.as_ref().filter(|_| !wanted.is_empty()) else {
                return evaluation;
            };
            // Only admitctl calls with no entry.
            let deadline = context.deadline - TIME_TO_EVALUATE;
            fetcher
                .fetch_all(&mut fetched, wanted, entry.is_none(), deadline)
                .await;
        }
    }

    /// Shows whether the lookups would work, before a write depends on them. It denies nothing.
    async fn probe(&self, request: &Request<'_>, context: &Context) -> Evaluation {
        let mut evaluation = Evaluation::default();
        let Some(finding) = self.try_lookups(request, context).await else {
            return evaluation;
        };
        let (rule, cause, message) = match finding {
            Finding::Fails(message) => ("lookup-failed", Cause::FailedLookup, message),
            Finding::NearLimit(message) => (NEAR_LIMIT_RULE, Cause::Error, message),
        };
        let details = PolicyDetails {
            cause,
            code: 500,
            denial: message.clone(),
            ..PolicyDetails::default()
        };
        let outcome = Outcome::Fail(Violation::of_policy(rule, message, details));
        evaluation.record(RuleResult::new(rule, outcome, Mode::Audit));
        evaluation
    }

    async fn try_lookups(&self, request: &Request<'_>, context: &Context) -> Option<Finding> {
        let fetcher = self.fetcher.as_ref()?;
        let admitting =
            || (self.set.rules()).filter(|it| it.runs_on_writes && !it.bindings.is_empty());
        let rbac = BTreeSet::from_iter(admitting().flat_map(|rule| &rule.needs.lookups));
        let tries = Vec::from_iter(rbac.iter().map(|it| fetcher.dry_run(it, context.deadline)));
        if let Some(failure) = join_all(tries).await.into_iter().flatten().next() {
            return Some(Finding::Fails(failure));
        }
        let labels = request.object().get("metadata").get("labels");
        labels.get(MEASURE_LABEL).string().ok()??;
        let programs = admitting().flat_map(|it| it.program.decoded(DECODERS));
        let lists = programs.flat_map(|it| it.unfiltered_lists()).collect();
        capacity::measure(&fetcher.api, &lists, context.deadline - TIME_TO_EVALUATE).await
    }
}
