//! Policies as a webhook: it evaluates in rounds, until every lookup is answered.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use admission::{
    AllowedSecrets, Cause, Context, Description, DynWebhook, Evaluation, Labels, Lookups,
    MEASURE_LABEL, Mode, ModeOf, NEAR_LIMIT_RULE, Outcome, PolicyDetails, RbacRule, Request,
    RuleResult, Unreadable, Violation, WebhookSpec,
};
use admission_policy::{Attributes, Entry, Phase, Trigger, Unmatchable};
use admission_value::memory;
use futures_util::future::{BoxFuture, OptionFuture, TryFutureExt, join, join_all};

use crate::capacity::{self, Finding};
use crate::entries::{self, PROBE_ENTRY};
use crate::fetcher::{Fetched, Fetcher};
use crate::images::{FetchedImages, ImageFetcher};
use crate::languages::DECODERS;
use crate::phases;
use crate::store::Store;

/// Lookups end this much early, so that one that hangs is still reported as what it is.
const TIME_TO_EVALUATE: Duration = Duration::from_millis(100);

pub struct PolicyWebhook {
    spec: WebhookSpec,
    store: Store,
    allowed_secrets: AllowedSecrets,
    fetcher: Option<Fetcher>,
    image_fetcher: Option<ImageFetcher>,
}

impl DynWebhook for PolicyWebhook {
    fn description(&self) -> Description {
        // In a function only a probe asks, and that reports a policy that cannot be read.
        let set = self.store.all().unwrap_or_else(|_| self.store.loaded());
        let mut description = entries::describe(&set, self.spec);
        description.rbac = self.narrowed(&description.rbac);
        description
    }

    fn evaluate<'a>(
        &'a self,
        request: &'a Request<'a>,
        context: &'a Context,
        mode_of: ModeOf<'a>,
    ) -> BoxFuture<'a, Evaluation> {
        match request.host.entry_id {
            Some(PROBE_ENTRY) => Box::pin(self.probe(request, context)),
            _ => Box::pin(
                self.evaluate_in_rounds(request, context, mode_of)
                    .unwrap_or_else(Evaluation::from),
            ),
        }
    }

    fn namespace_labels<'a>(
        &'a self,
        name: &'a str,
        deadline: Instant,
    ) -> BoxFuture<'a, Option<Labels>> {
        Box::pin(async move {
            let fetcher = self.fetcher.as_ref()?;
            fetcher.namespace_labels(name, deadline).await.ok()?
        })
    }
}

impl PolicyWebhook {
    pub fn new(
        spec: WebhookSpec,
        store: Store,
        allowed_secrets: AllowedSecrets,
        lookups: Lookups<'_>,
        image_fetcher: Option<ImageFetcher>,
    ) -> Self {
        let fetcher = Fetcher::new(lookups);
        Self {
            spec,
            store,
            allowed_secrets,
            fetcher,
            image_fetcher,
        }
    }

    /// The same RBAC rules, with those for Secrets cut down to what the settings allow.
    fn narrowed<'r>(&self, rules: impl IntoIterator<Item = &'r RbacRule>) -> BTreeSet<RbacRule> {
        let narrowed = |rule: &RbacRule| self.allowed_secrets.narrow(rule.clone());
        rules.into_iter().flat_map(narrowed).collect()
    }

    async fn evaluate_in_rounds(
        &self,
        request: &Request<'_>,
        context: &Context,
        mode_of: ModeOf<'_>,
    ) -> Result<Evaluation, Stopped> {
        let set = self
            .store
            .for_request(&Attributes::of(request)?)
            .map_err(Stopped::Damaged)?;
        let (host, phase) = (request.host, Phase::from(self.spec.role));
        let entry = host
            .entry_id
            .map(|id| Entry::parse(id, phase, &set.entries));
        let (mut fetched, mut images) = (Fetched::default(), FetchedImages::default());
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
                allowed_secrets: &self.allowed_secrets,
                test_values: None,
                answers: &fetched.answers,
                image_answers: &images.answers,
                ceiling_of: mode_of,
                now: context.now,
                deadline: context.deadline,
            };
            let (evaluation, wanted) = memory::limited(|| {
                Ok::<_, Stopped>(match phase {
                    Phase::Mutate => phases::mutate(&set, request, &known, mode_of)?,
                    Phase::Validate | Phase::Background => phases::validate(&set, request, &known)?,
                })
            })?;
            let cluster = self.fetcher.as_ref().filter(|_| !wanted.objects.is_empty());
            let registries = self
                .image_fetcher
                .as_ref()
                .filter(|_| !wanted.images.is_empty());
            if cluster.is_none() && registries.is_none() {
                return Ok(evaluation);
            }
            let deadline = context.deadline - TIME_TO_EVALUATE;
            // Only admitctl calls with no entry.
            let may_remember = entry.is_none();
            let objects = cluster
                .map(|it| it.fetch_all(&mut fetched, wanted.objects, may_remember, deadline));
            let images =
                registries.map(|it| Box::pin(it.fetch_all(&mut images, wanted.images, deadline)));
            join(OptionFuture::from(objects), OptionFuture::from(images)).await;
        }
    }

    /// Shows whether the policies can be read and their lookups would work, before a write depends
    /// on them. It denies nothing.
    async fn probe(&self, request: &Request<'_>, context: &Context) -> Evaluation {
        let (rule, cause, message) = match self.try_policies(request, context).await {
            None => return Evaluation::default(),
            Some(Finding::Fails(message)) => ("lookup-failed", Cause::FailedLookup, message),
            Some(Finding::NearLimit(message)) => (NEAR_LIMIT_RULE, Cause::Error, message),
        };
        failure(rule, cause, message, Mode::Audit)
    }

    async fn try_policies(&self, request: &Request<'_>, context: &Context) -> Option<Finding> {
        let set = match self.store.all() {
            Ok(set) => set,
            Err(damage) => return Some(Finding::Fails(damage)),
        };
        for rule in set.rules() {
            if let Err(cause) = rule.program.decoded(DECODERS) {
                let message = format!("the rule {} cannot be evaluated: {cause}", rule.name);
                return Some(Finding::Fails(message));
            }
        }
        let fetcher = self.fetcher.as_ref()?;
        let admitting = || {
            set.rules()
                .filter(|it| it.runs_on_writes && !it.bindings.is_empty())
        };
        let rbac = self.narrowed(admitting().flat_map(|rule| &rule.needs.lookups));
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

/// Why no policy has a result.
#[derive(Debug, thiserror::Error)]
enum Stopped {
    #[error(transparent)]
    Unmatchable(#[from] Unmatchable),
    #[error(transparent)]
    TooLarge(#[from] admission_value::Error),
    #[error("{0}")]
    Damaged(String),
}

impl From<Stopped> for Evaluation {
    fn from(stopped: Stopped) -> Self {
        match stopped {
            Stopped::Unmatchable(missing) => {
                let problem = "it is missing or malformed, so no policy can be matched";
                Unreadable::new(format!("request.{}", missing.0), problem.into()).into()
            }
            Stopped::TooLarge(error) => Unreadable::new("object".into(), error.to_string()).into(),
            Stopped::Damaged(message) => {
                failure("internal-error", Cause::Error, message, Mode::Deny)
            }
        }
    }
}

/// A failure of the function itself, and not of one policy.
fn failure(rule: &'static str, cause: Cause, message: String, mode: Mode) -> Evaluation {
    let details = PolicyDetails {
        cause,
        code: 500,
        denial: message.clone(),
        warning: message.clone(),
        ..PolicyDetails::default()
    };
    let rule = rule.into();
    let outcome = Outcome::Fail(Violation::of_policy(&rule, message, details));
    let mut evaluation = Evaluation::default();
    evaluation.record(RuleResult::new(rule, outcome, mode));
    evaluation
}
