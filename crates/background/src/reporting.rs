//! Keeps a report for each object that a validating rule matches.
//!
//! A scan makes one request at a time. One that takes long records how far it has come, and the
//! next [`Message::Scan`] goes on from there. If two are running, the one that records first does.

mod crd;
mod stored;
mod validator;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use admission::RuleName;
use admission_manifest::apiserver::kinds::Kind;
use serde::{Deserialize, Serialize};

pub use self::crd::crd_names;
use self::stored::StoredReports;
use self::validator::Validator;
use crate::error::{Error, Result};
use crate::event::{Event, Outcome};
use crate::message::Message;
use crate::object::{Reference, digest};
use crate::report;
use crate::scan::{self, Evaluator, Failure, List, Position, Results, Scan, Scanned};
use crate::store::Location;
use crate::task::Task;

/// The rule of the events that are about reports, and not about one policy.
pub const REPORTS: &str = "reports";
/// This much work is repeated after a scan is cut off.
const TIME_BETWEEN_RECORDS: Duration = Duration::from_secs(5);
/// Any more are only counted.
const MOST_LISTED_FAILURES: usize = 10;

/// How far a scan has come. It is the default if none is under way.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Progress {
    /// A digest of the rules and the kinds. A scan with others starts over.
    plan: String,
    groups_done: usize,
    positions: Vec<Position>,
    failures: usize,
}

/// The part of a scan that one message does.
struct Run<'a> {
    task: &'a Task<'a>,
    validator: Validator<'a>,
    stored: StoredReports<'a>,
    progress: Progress,
    /// What the record held when this run last saw it.
    recorded: Progress,
    record_at: Instant,
    counts: BTreeMap<(RuleName, &'static str), usize>,
}

impl Task<'_> {
    /// Starts a scan, or goes on with the one that is recorded.
    pub async fn scan(&self) -> Result<()> {
        let Some(rules) = self.engine.scan_rules() else {
            return Ok(());
        };
        let validator = Validator::new(self, rules)?;
        let is_meant = |it: &Kind| {
            validator
                .match_rules()
                .is_meant_for(it, &validator.wildcard_kinds)
        };
        let served = self
            .discovery
            .iter()
            .map(Kind::from)
            .filter(is_meant)
            .collect();
        let groups = scan::groups(served, validator.match_rules());
        let resources = Vec::from_iter(
            groups
                .iter()
                .flatten()
                .map(|it| (it.api_version(), &it.resource)),
        );
        let plan = digest(&(&validator.digest, resources, self.is_dry_run));
        let recorded: Progress = self.store.read(&Location::of_scan()).await?;
        let mut run = Run {
            task: self,
            validator,
            stored: StoredReports::new(self).await?,
            progress: match recorded.plan == plan {
                true => recorded.clone(),
                false => Progress {
                    plan,
                    ..Progress::default()
                },
            },
            recorded,
            record_at: Instant::now() + TIME_BETWEEN_RECORDS,
            counts: BTreeMap::new(),
        };
        let result = run.scan_groups(&groups).await;
        for ((rule, name), count) in std::mem::take(&mut run.counts) {
            run.tell(rule, None, Outcome::Counted(name, count));
        }
        result
    }
}

impl Run<'_> {
    async fn scan_groups(&mut self, groups: &[Vec<Kind>]) -> Result<()> {
        while let Some(group) = groups.get(self.progress.groups_done) {
            if !self.scan_group(group).await? {
                return Ok(());
            }
            self.progress.groups_done += 1;
        }
        for report in self.stored.obsolete(&groups.concat()).await? {
            let deleted = self.stored.delete(&report).await;
            self.note_write(report, deleted)?;
        }
        let failures = std::mem::take(&mut self.progress).failures;
        self.record().await?;
        match failures {
            0 => Ok(()),
            _ => Err(Error::Other(format!(
                "the scan is incomplete: {failures} of its requests failed"
            ))),
        }
    }

    /// Says whether it came to the end, and did not leave the rest to another run.
    async fn scan_group(&mut self, group: &[Kind]) -> Result<bool> {
        let mut scan = Scan::new(group.iter().flat_map(|it| self.lists_of(it)).collect());
        scan.resume(std::mem::take(&mut self.progress.positions));
        self.stored.begin(group);
        loop {
            match scan.next(self.task.client, &mut self.validator).await {
                Ok(Some(scanned)) => self.keep_report(scanned).await?,
                Ok(None) => return Ok(true),
                // Its reports stay as they are, since a workload's would lack what its Pods have.
                Err(failure) => return self.note_unlisted(failure).map(|()| true),
            }
            let now = Instant::now();
            if now >= self.record_at.min(self.task.hand_over_at)
                && let Some(positions) = scan.positions()
            {
                self.progress.positions = positions;
                let is_still_ours = self.record().await?;
                self.progress.positions.clear();
                if !is_still_ours {
                    return Ok(false);
                }
                if now >= self.task.hand_over_at {
                    self.task
                        .context
                        .queue
                        .send(Message::Scan, Duration::ZERO)
                        .await?;
                    return Ok(false);
                }
            }
        }
    }

    fn lists_of(&self, kind: &Kind) -> Vec<List> {
        if (&*kind.group, &*kind.resource) != ("", "secrets") {
            return vec![List::new(kind.clone(), "", "")];
        }
        let allowed = self.task.engine.allowed_secrets();
        if allowed.is_empty() {
            let why = "no Secret is scanned, since allowSecrets in the settings lists none";
            self.tell(REPORTS.into(), None, Outcome::Skipped(why.to_owned()));
        }
        let list = |(namespace, name): (&str, &str)| {
            List::new(
                kind.clone(),
                namespace.trim_matches('*'),
                name.trim_matches('*'),
            )
        };
        allowed.entries().map(list).collect()
    }

    async fn keep_report(&mut self, scanned: Scanned<Results>) -> Result<()> {
        let results = scanned.findings.unwrap_or_default();
        for (rule, kind, _) in results.iter() {
            *self.counts.entry((rule.clone(), kind.name())).or_default() += 1;
        }
        let results = report::results(&results, &self.validator.annotations);
        // Nothing can own a report on what has no uid, as the objects of some aggregated APIs do not.
        let Ok(report) = self.stored.reference_for(&scanned.object) else {
            return Ok(());
        };
        self.stored.read_namespace(&report.namespace).await?;
        let written = self.stored.keep(&report, &scanned.object, results).await;
        self.note_write(report, written)
    }

    /// A report that is refused holds up no other. A cluster that does not answer ends the run.
    fn note_write(&mut self, report: Reference, written: Result<Option<Outcome>>) -> Result<()> {
        match written {
            Ok(None) | Err(Error::NamespaceTerminating | Error::Conflict(_)) => {}
            Ok(Some(outcome)) if self.task.is_dry_run => {
                self.tell(REPORTS.into(), Some(report), outcome)
            }
            Ok(Some(outcome)) => {
                *self
                    .counts
                    .entry((REPORTS.into(), outcome.name()))
                    .or_default() += 1
            }
            Err(error @ Error::Cluster(_)) => return Err(error),
            Err(error) => self.note_failure(Some(report), &error),
        }
        Ok(())
    }

    fn note_unlisted(&mut self, Failure { kind, error }: Failure<Error>) -> Result<()> {
        match error {
            // RBAC cannot grant every kind but Secrets, so a wildcard is granted only the built-in ones.
            Error::Refused { code: 403, .. }
                if !kind.is_built_in() && !self.validator.match_rules().names(&kind) =>
            {
                let why = format!(
                    "{}.{} are not scanned: name their kind in a rule, and add its CRD to the policy files",
                    kind.resource, kind.group
                );
                self.tell(REPORTS.into(), None, Outcome::Skipped(why));
            }
            Error::Cluster(admission_cluster::Error::Status(_)) | Error::Refused { .. } => {
                self.note_failure(
                    None,
                    &format_args!("cannot scan {}: {error}", kind.resource),
                );
            }
            error => return Err(error),
        }
        Ok(())
    }

    fn note_failure(&mut self, report: Option<Reference>, cause: &dyn std::fmt::Display) {
        self.progress.failures += 1;
        if self.progress.failures <= MOST_LISTED_FAILURES {
            self.tell(REPORTS.into(), report, Outcome::Failed(cause.to_string()));
        }
    }

    /// Records the progress, unless another run has done so since this one did.
    async fn record(&mut self) -> Result<bool> {
        let replace = |stored: &mut Progress| {
            let is_ours = *stored == self.recorded;
            if is_ours {
                stored.clone_from(&self.progress);
            }
            is_ours
        };
        let is_ours = self
            .task
            .store
            .update(&Location::of_scan(), replace)
            .await?;
        self.recorded = self.progress.clone();
        self.record_at = Instant::now() + TIME_BETWEEN_RECORDS;
        Ok(is_ours)
    }

    fn tell(&self, rule: RuleName, object: Option<Reference>, outcome: Outcome) {
        let trigger = None;
        (self.task.context.report)(Event {
            rule,
            trigger,
            object,
            outcome,
        });
    }
}
