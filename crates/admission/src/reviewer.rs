//! A webhook with its settings: the one way from a request to a decision.

mod signature;

use std::fmt;
use std::time::Instant;

use jiff::Timestamp;
use serde::de::DeserializeOwned;

use crate::enforcement::Enforcement;
use crate::screen::Screened;
use crate::settings::ExistingViolations;
use crate::{
    Context, Decision, Description, DynWebhook, Evaluation, FailurePolicy, Guard, Labels, Language,
    Mode, Request, RuleName, Settings, SettingsError, Webhook, WebhookEntry, WebhookSpec,
};

/// A webhook with its settings. The Lambda functions and admitctl all decide through this.
///
/// The [crate's example](crate#example) builds one and asks it.
pub struct Reviewer {
    webhook: Box<dyn DynWebhook>,
    enforcement: Enforcement,
    language: Language,
    existing_violations: ExistingViolations,
}

impl Reviewer {
    /// Reads `W`'s section of `settings`, and hands it to `build`.
    pub fn new<W: Webhook>(
        settings: &Settings,
        build: impl FnOnce(W::Settings) -> W,
    ) -> Result<Self, SettingsError> {
        Self::dynamic(W::SPEC, settings, |own| Ok(Screened(build(own))))
    }

    /// As [`Self::new`], for a webhook that is not screened, and whose `build` may fail.
    pub fn dynamic<Own: DeserializeOwned, W: DynWebhook>(
        spec: WebhookSpec,
        settings: &Settings,
        build: impl FnOnce(Own) -> Result<W, SettingsError>,
    ) -> Result<Self, SettingsError> {
        let (overrides, own) = settings.section(spec.function)?;
        Ok(Self {
            enforcement: Enforcement::new(spec, settings, overrides)?,
            webhook: Box::new(build(own)?),
            language: settings.general.language,
            existing_violations: settings.general.existing_violations,
        })
    }

    /// The most that the settings leave of a rule for a request. It is `None` if they exempt it.
    /// `labels` are those of its Namespace, if [they are needed](Self::needs_namespace_labels).
    pub fn mode_of<'a>(
        &self,
        rule: &RuleName,
        request: &Request<'a>,
        labels: Option<&'a Labels>,
        now: Timestamp,
    ) -> Option<Mode> {
        self.enforcement
            .resolver(request, labels, now)
            .mode_of(rule)
    }

    /// Whether an exemption may match by labels of the Namespace that the request's host has not given.
    pub fn needs_namespace_labels(&self, request: &Request<'_>, now: Timestamp) -> bool {
        self.enforcement.needs_labels(request, now)
    }

    /// Decides a request made at `now`, by `deadline`. A panic in a rule becomes a violation.
    pub async fn review(
        &self,
        request: &Request<'_>,
        now: Timestamp,
        deadline: Instant,
    ) -> Decision {
        let context = Context {
            now,
            deadline,
            language: self.language,
            existing_violations: self.existing_violations,
        };
        let mut labels = None;
        if self.needs_namespace_labels(request, now) {
            // A lookup that hangs must leave the policies their time.
            let deadline = deadline - deadline.saturating_duration_since(Instant::now()) / 2;
            labels = (self
                .webhook
                .namespace_labels(&request.namespace(), deadline))
            .await;
        }
        let resolver = self.enforcement.resolver(request, labels.as_ref(), now);
        let evaluation = if resolver.is_wholly_exempt() {
            Evaluation::default()
        } else {
            let mode_of = |rule: &_| resolver.mode_of(rule);
            Evaluation::unless_it_panics(async {
                self.webhook.evaluate(request, &context, &mode_of).await
            })
            .await
        };
        let mut decision = resolver.decide(request, evaluation);
        signature::sign(self, request, &mut decision);
        decision
    }

    /// The webhook's names, path and timeout.
    pub fn spec(&self) -> &WebhookSpec {
        &self.enforcement.spec
    }

    /// What the webhook is called for, with these settings.
    pub fn description(&self) -> Description {
        let mut description = self.webhook.description();
        self.enforcement.narrow(&mut description);
        description
    }

    /// The mode that the settings give a CREATE. A policy's own action may be more lenient.
    pub fn mode(&self) -> Mode {
        (self.enforcement).mode(self.spec().guard == Guard::Everything)
    }

    /// Whether a CREATE is evaluated in `deny` mode.
    pub fn enforces(&self) -> bool {
        self.mode() == Mode::Deny
    }

    /// `Ignore` if the settings leave nothing to deny or patch, unless they say otherwise.
    pub fn failure_policy(&self) -> FailurePolicy {
        self.failure_policy_if(self.fails_closed())
    }

    /// The `failurePolicy` that the settings spell out.
    pub fn asked_failure_policy(&self) -> Option<FailurePolicy> {
        self.enforcement.overrides.failure_policy
    }

    /// [`Self::failure_policy`], for one entry alone.
    pub fn failure_policy_of(&self, entry: &WebhookEntry) -> FailurePolicy {
        self.failure_policy_if(entry.fails_closed && self.enforcement.has_effect())
    }

    /// Whether the settings leave something to deny or patch.
    pub(crate) fn fails_closed(&self) -> bool {
        let entries = self.description().entries;
        self.enforcement.has_effect() && entries.iter().any(|entry| entry.fails_closed)
    }

    fn failure_policy_if(&self, fails_closed: bool) -> FailurePolicy {
        match self.enforcement.overrides.failure_policy {
            Some(asked) => asked,
            None if fails_closed => FailurePolicy::Fail,
            None => FailurePolicy::Ignore,
        }
    }

    /// Whether a request that is not a dry run writes anything.
    pub fn has_side_effects(&self) -> bool {
        self.description().has_side_effects
    }

    /// The namespaces that are exempt from every rule, for good, as sorted globs with `*` and `?`.
    pub fn exempt_namespaces(&self) -> Vec<String> {
        self.enforcement.exempt_namespaces()
    }
}

impl fmt::Debug for Reviewer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Reviewer")
            .field("enforcement", &self.enforcement)
            .finish_non_exhaustive()
    }
}
