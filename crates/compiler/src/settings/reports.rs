//! What the setting `reports` gives `policy-background`.

use std::collections::BTreeSet;

use admission::Bundle;
use admission_engine::{BackgroundRules, ReportedAnnotations, ScanRules};
use anyhow::Result;

use super::SettingsFile;
use crate::webhooks::{self, Hook, Lookups, Phase};

/// What these annotations of a policy say goes into its results.
const ANNOTATION_PREFIX: &str = "policies.kyverno.io/";
const ANNOTATIONS: [&str; 3] = ["category", "scored", "severity"];

impl SettingsFile {
    /// Whether they say `reports: true`.
    pub fn reports(&self) -> bool {
        self.parsed.reports()
    }

    /// Whether the function of `phase` has policies to run, or reports to keep.
    pub fn has_work(&self, phase: Phase) -> bool {
        self.policies.has(phase) || phase == Phase::Background && self.reports()
    }

    /// The settings and the validating policies that scans use. They are these, but in a deploy,
    /// which may keep those that `policy-validate` has.
    pub fn scanned(&self) -> &Self {
        self.scanned.as_deref().unwrap_or(self)
    }

    /// The same, with other [`Self::scanned`].
    #[must_use]
    pub fn with_scanned(self, scanned: Self) -> Self {
        let scanned = Some(scanned.into());
        Self { scanned, ..self }
    }

    /// The same, with the [`Self::scanned`] of `hook`'s bundle.
    pub(super) fn with_scanned_of(self, bundle: &str, hook: &Hook) -> Result<Self> {
        if !self.reports() {
            return Ok(self);
        }
        let settings = Bundle::parse(bundle, hook.function())?.into_settings()?;
        Ok(
            match BackgroundRules::from_bundle(&settings, Lookups::None)?.scan_rules() {
                Some(source) => {
                    self.with_scanned(Self::from_bundle(&source.rules()?.bundle, validator())?)
                }
                None => self,
            },
        )
    }

    /// All that a worker runs: the background rules, and the scan.
    pub fn background_work(&self, lookups: Lookups<'_>) -> Result<BackgroundRules> {
        let rules = self.background_rules(lookups)?;
        Ok(match self.scan_rules(Phase::Background)? {
            Some(scan) => rules.with_scan(scan, lookups),
            None => rules,
        })
    }

    /// What the function of `phase` scans with, if it scans.
    pub(super) fn scan_rules(&self, phase: Phase) -> Result<Option<ScanRules>> {
        if phase != Phase::Background || !self.reports() {
            return Ok(None);
        }
        Ok(Some(ScanRules {
            bundle: self.scanned().bundle(validator())?,
            annotations: self.scanned().reported_annotations(),
            wildcard_kinds: self.scanned().wildcard_kinds(),
        }))
    }

    /// See [`ScanRules::wildcard_kinds`]. A rule for a kind whose plural is not known matches `*`.
    pub(crate) fn wildcard_kinds(&self) -> BTreeSet<String> {
        let rules = self.policies.set(Phase::Validate).rules().filter(|rule| {
            let mut resources = rule
                .all_match_rules()
                .into_iter()
                .flat_map(|it| it.resources);
            rule.runs_on_stored_objects && resources.any(|it| it.trim_end_matches("/*") == "*")
        });
        let kinds = rules.flat_map(|it| it.program.loaded().kinds());
        kinds
            .map(|it| if it.contains(['*', '?']) { "*" } else { it }.to_owned())
            .collect()
    }

    /// What reports say about each validating policy.
    pub fn reported_annotations(&self) -> ReportedAnnotations {
        let (documents, mut all) = (
            self.policies.documents(Phase::Validate),
            ReportedAnnotations::new(),
        );
        for name in self
            .policies
            .set(Phase::Validate)
            .policies
            .iter()
            .map(|it| &it.name)
        {
            let own = documents.iter().filter(|it| {
                (it.kind(), it.name()) == (name.kind(), name.name())
                    && ["", it.namespace()].contains(&name.namespace())
            });
            for (document, key) in own.flat_map(|it| ANNOTATIONS.map(|key| (it, key))) {
                let annotations = &document.value()["metadata"]["annotations"];
                if let Some(value) = annotations[format!("{ANNOTATION_PREFIX}{key}")].as_str() {
                    all.entry(name.policy())
                        .or_default()
                        .insert(key.to_owned(), value.to_owned());
                }
            }
        }
        all
    }
}

fn validator() -> &'static Hook {
    webhooks::for_policies(Phase::Validate)
}
