//! Background rules with their settings: evaluating one on one trigger, until its lookups are answered.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use admission::{
    AllowedSecrets, Context as ReviewContext, Description, DynWebhook, Evaluation, Lookups, Mode,
    ModeOf, Raw, Request, Reviewer, RuleName, Settings, SettingsError, WebhookSpec,
};
use admission_policy::{
    Answer, Answers, Context, Effect, Lookup, Modes, Phase, PolicySet, Rule, Trigger,
};
use admission_value::{Projection, memory};
use futures_util::future::{BoxFuture, ready};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::fetcher::{Fetched, Fetcher, MOST_BYTES};
use crate::images::{FetchedImages, ImageFetcher};
use crate::languages::DECODERS;
use crate::scan::{ScanRules, ScanSource};
use crate::store::Store;

/// The section of the function that generates, changes and deletes stored objects.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Section {
    /// A mode for what each glob names, as `POLICY` or `POLICY/RULE`. A rule writes only under `deny`.
    modes: Modes,
    /// A rule that would delete more generated objects than this in one sweep deletes none.
    max_deletions: usize,
    /// When a rule first runs, the triggers that were created since this RFC 3339 time count as new.
    #[schemars(with = "Option<String>")]
    new_triggers_since: Option<Timestamp>,
    /// The policies that `newTriggersSince` is for. By default it is for all.
    migrated_policies: Option<Vec<String>>,
}

impl Default for Section {
    fn default() -> Self {
        Self {
            modes: Modes::new(),
            max_deletions: 100,
            new_triggers_since: None,
            migrated_policies: None,
        }
    }
}

/// The rules of [`Phase::Background`], with the settings that apply to them.
pub struct BackgroundRules {
    set: Arc<PolicySet>,
    /// It has the modes and the exemptions.
    reviewer: Reviewer,
    section: Section,
    settings: Settings,
    scan: Option<ScanSource>,
    fetcher: Option<Fetcher>,
    image_fetcher: ImageFetcher,
}

/// What a rule makes of a trigger.
pub struct Evaluated {
    /// What it wants.
    pub effect: Effect,
    /// A digest of all that its lookups found. Of a Secret, only the `resourceVersion` counts.
    pub lookups: String,
}

/// The answers that several evaluations share. They are as old as the cache is.
#[derive(Default)]
pub struct LookupCache(Mutex<Cached>);

#[derive(Default)]
struct Cached {
    /// Each with its digest.
    answers: BTreeMap<Lookup, (Answer, Vec<u8>)>,
    bytes: usize,
}

/// Admission comes before the commit, so this webhook has nothing to decide.
struct Undecided(WebhookSpec);

impl BackgroundRules {
    /// Those of a function's bundle.
    pub fn from_bundle(settings: &Settings, lookups: Lookups<'_>) -> Result<Self, SettingsError> {
        Self::from_store(
            settings,
            crate::store_of_bundle(Phase::Background, settings)?,
            lookups,
        )
    }

    /// These, with the `policy-background` section of `settings`.
    pub fn new(
        settings: &Settings,
        set: PolicySet,
        lookups: Lookups<'_>,
    ) -> Result<Self, SettingsError> {
        admission_policy::check_secrets(&set.policies, settings.allowed_secrets())?;
        Self::from_store(settings, Store::of(set), lookups)
    }

    fn from_store(
        settings: &Settings,
        store: Store,
        lookups: Lookups<'_>,
    ) -> Result<Self, SettingsError> {
        let (spec, mut section) = (crate::spec(Phase::Background), Section::default());
        let reviewer = Reviewer::dynamic(spec, settings, |own| {
            section = own;
            Ok(Undecided(spec))
        })?;
        let scan =
            (store.scan_rules()).map(|read| ScanSource::new(read, crate::VALIDATE.build, lookups));
        let set = store.with_modes(section.modes.clone()).all();
        Ok(Self {
            set: set.map_err(|damage| SettingsError::new("policies", damage))?,
            reviewer,
            section,
            settings: settings.clone(),
            scan,
            fetcher: Fetcher::new(lookups),
            image_fetcher: ImageFetcher::new(settings),
        })
    }

    pub(crate) fn into_reviewer(self) -> Reviewer {
        self.reviewer
    }

    /// With these validating rules to scan with.
    #[must_use]
    pub fn with_scan(self, rules: ScanRules, lookups: Lookups<'_>) -> Self {
        let read = Box::new(move || Ok(rules.clone()));
        let scan = Some(ScanSource::new(read, crate::VALIDATE.build, lookups));
        Self { scan, ..self }
    }

    /// The validating rules to scan with, if the settings say `reports: true`.
    pub fn scan_rules(&self) -> Option<&ScanSource> {
        self.scan.as_ref()
    }

    /// `webhook`, with the settings of `policy-background`.
    pub fn reviewer_of(&self, webhook: impl DynWebhook) -> Result<Reviewer, SettingsError> {
        Reviewer::dynamic(*self.reviewer.spec(), &self.settings, |_: Section| {
            Ok(webhook)
        })
    }

    /// All of them, in whatever mode.
    pub fn set(&self) -> &PolicySet {
        &self.set
    }

    /// Those that write, which they do only in `deny` mode.
    pub fn in_force(&self) -> impl Iterator<Item = &Rule> {
        let denies = |rule: &&Rule| rule.bindings.iter().any(|it| it.mode == Mode::Deny);
        (self.set.rules().filter(denies)).filter(|_| self.reviewer.mode() == Mode::Deny)
    }

    /// The setting `maxDeletions`.
    pub fn max_deletions(&self) -> usize {
        self.section.max_deletions
    }

    /// The setting `newTriggersSince`, if it is for this rule.
    pub fn new_triggers_since(&self, rule: &RuleName) -> Option<Timestamp> {
        let names = self.section.migrated_policies.as_ref();
        let is_for_it = names.is_none_or(|it| it.iter().any(|it| rule.is_selected_by(it)));
        self.section.new_triggers_since.filter(|_| is_for_it)
    }

    /// The setting `allowSecrets`.
    pub fn allowed_secrets(&self) -> &AllowedSecrets {
        self.settings.allowed_secrets()
    }

    /// Evaluates one of them on a request that was made from a stored trigger.
    pub async fn evaluate(
        &self,
        rule: &Rule,
        request: &Request<'_>,
        cache: &LookupCache,
        deadline: Instant,
    ) -> Evaluated {
        let now = Timestamp::now();
        let mut labels = None;
        let fetcher = self.fetcher.as_ref();
        if let Some(fetcher) =
            fetcher.filter(|_| self.reviewer.needs_namespace_labels(request, now))
        {
            // Without the exemption, the rule would write or delete in a namespace that may be exempt.
            match fetcher
                .namespace_labels(&request.namespace(), deadline)
                .await
            {
                Ok(found) => labels = found,
                Err(cause) => {
                    return Effect::LookupFailed(format!("could not get the Namespace: {cause}"))
                        .into();
                }
            }
        }
        if self
            .reviewer
            .mode_of(&rule.name, request, labels.as_ref(), now)
            != Some(Mode::Deny)
        {
            return Effect::Exempt.into();
        }
        let (mut fetched, mut answers) = (Fetched::default(), Answers::new());
        let (mut found, mut images) = (Sha256::new(), FetchedImages::default());
        // Each round answers more, and the fetcher answers only so many.
        loop {
            let context = Context {
                trigger: Trigger::Audit,
                entry: None,
                disabled: &[],
                namespace_labels: None,
                objects: None,
                allowed_secrets: self.allowed_secrets(),
                test_values: None,
                answers: &answers,
                image_answers: &images.answers,
                ceiling_of: &|_| Some(Mode::Deny),
                now,
                deadline,
            };
            let evaluate = || {
                Ok::<_, admission_value::Error>(
                    self.set.run(&rule.name, request, &context, DECODERS),
                )
            };
            let round = match memory::limited(evaluate) {
                Ok(Ok(round)) => round,
                Ok(Err(error)) => return Effect::Failed(error.to_string()).into(),
                Err(error) => return Effect::Failed(error.to_string()).into(),
            };
            if !round.wanted_images.is_empty() {
                (self
                    .image_fetcher
                    .fetch_all(&mut images, round.wanted_images, deadline))
                .await;
                continue;
            }
            let Some(fetcher) = self.fetcher.as_ref().filter(|_| !round.wanted.is_empty()) else {
                // Each is about a digest, or is a tag's.
                images.answers.keys().for_each(|it| found.update(&it.image));
                return Evaluated {
                    effect: Effect::of(&round.results, round.changes),
                    lookups: hex::encode(found.finalize()),
                };
            };
            let cached = Vec::from_iter(round.wanted.iter().map(|it| cache.get(it)));
            let missing = round
                .wanted
                .iter()
                .zip(&cached)
                .filter(|(_, it)| it.is_none());
            let missing = missing.map(|(lookup, _)| with_versions(lookup)).collect();
            fetcher
                .fetch_all(&mut fetched, missing, false, deadline)
                .await;
            for (lookup, cached) in round.wanted.into_iter().zip(cached) {
                let fresh = || cache.insert(&lookup, &fetched.answers[&with_versions(&lookup)]);
                let (answer, digest) = cached.unwrap_or_else(fresh);
                found.update(digest);
                answers.insert(lookup, answer);
            }
        }
    }
}

impl From<Effect> for Evaluated {
    fn from(effect: Effect) -> Self {
        let lookups = String::new();
        Self { effect, lookups }
    }
}

impl LookupCache {
    fn get(&self, lookup: &Lookup) -> Option<(Answer, Vec<u8>)> {
        let cached = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        cached.answers.get(lookup).cloned()
    }

    /// Keeps an answer that is no failure, while there is room.
    fn insert(&self, lookup: &Lookup, answer: &Answer) -> (Answer, Vec<u8>) {
        let (mut digest, mut bytes) = (Sha256::new(), 0);
        for object in answer.iter().flatten() {
            bytes += object.get().len();
            let object = Raw::from(&**object);
            let counted = match lookup.rbac_rule.is_for_secrets() {
                true => object
                    .member("metadata")
                    .and_then(|it| it.member("resourceVersion")),
                false => Some(object),
            };
            digest.update(counted.map_or("", Raw::text));
        }
        let entry = (answer.clone(), digest.finalize().to_vec());
        let mut cached = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if answer.is_ok() && cached.bytes + bytes <= MOST_BYTES {
            cached.bytes += bytes;
            cached.answers.insert(lookup.clone(), entry.clone());
        }
        entry
    }
}

/// A Secret's version stands for its values in a digest, so it is always fetched.
fn with_versions(lookup: &Lookup) -> Lookup {
    let mut lookup = lookup.clone();
    if lookup.rbac_rule.is_for_secrets() {
        let version = Projection::field("resourceVersion", Projection::Whole);
        lookup.reads.add(&Projection::field("metadata", version));
    }
    lookup
}

impl DynWebhook for Undecided {
    fn description(&self) -> Description {
        let mut description = Description::from(self.0);
        description.entries.clear();
        description
    }

    fn evaluate<'a>(
        &'a self,
        _: &'a Request<'a>,
        _: &'a ReviewContext,
        _: ModeOf<'a>,
    ) -> BoxFuture<'a, Evaluation> {
        Box::pin(ready(Evaluation::default()))
    }
}
