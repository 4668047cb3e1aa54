//! Evaluates what is already in a cluster, for `audit` and before a deploy.

mod dependents;
mod kinds;
pub mod suggest;
mod summary;

use std::time::{Duration, Instant};

use admission::workloads::Workload;
use admission::{HostContext, Mode};
use admission_background::scan::{Evaluator, Failure, List, MatchRules, Scan, Scanned};
use admission_background::{Client, Error};
use admission_compiler::duplicates::{Duplicates, referent_of};
use admission_compiler::review::{Subject, User};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{Hook, Phase, for_policies};
use admission_install::cluster::{Cluster, cause, is_object_name, kind_of};
use admission_install::own;
use admission_manifest::apiserver::kinds::Kind;
use anyhow::{Result, ensure};
use serde_json::Value;

use self::summary::Summary;
use crate::pipeline::{Pipeline, View};
use crate::report::{Entry, Problem, Report, Totals};
use crate::terminal;

/// How long the API server may take for the next page.
const TIME_PER_PAGE: Duration = Duration::from_secs(120);
/// The progress bar is drawn again after each batch that is printed.
const ENTRIES_AT_A_TIME: usize = 250;

/// Prints only the summary, and counts the objects that `settings` deny.
pub async fn summarize(
    cluster: &Cluster,
    settings: &SettingsFile,
    hooks: &[&'static Hook],
) -> Result<usize> {
    let settings = settings.clone().asking_registries(false);
    let (totals, _) = audit(cluster, &settings, hooks, None, Report::silent()).await?;
    ensure!(totals.errors == 0, "the audit could not read everything");
    Ok(totals.denied)
}

pub async fn audit(
    cluster: &Cluster,
    settings: &SettingsFile,
    hooks: &[&'static Hook],
    namespace: Option<&str>,
    report: Report,
) -> Result<(Totals, Summary)> {
    ensure!(
        namespace.is_none_or(is_object_name),
        "--namespace is not the name of a namespace"
    );
    terminal::note(format_args!("Auditing {cluster}"));
    if let Some(name) = namespace {
        // One who may not read it may still list what is in it.
        let found = cluster.get(&Kind::guess("v1", "Namespace"), name).await;
        ensure!(!matches!(found, Ok(None)), "there is no namespace {name}");
    }
    let openshift = cluster.is_openshift().await?;
    let pipeline = Pipeline::new(hooks, settings.clone(), cluster.lookups(), openshift)?;
    let groups = kinds::to_audit(cluster, &pipeline.match_rules, hooks).await?;
    let mut audit = Audit {
        cluster,
        namespace,
        pipeline,
        report,
        summary: Summary::default(),
        duplicates: Duplicates::default(),
    };
    let api = cluster.api_server();
    for group in groups {
        match group {
            Ok(kinds) => audit.scan(&api, kinds).await?,
            Err(error) => audit
                .report
                .problem(Problem::new(None, None, format_args!("{error:#}"))),
        }
    }
    let totals = audit.report.finish()?;
    audit.summary.print();
    warn_of_rules_for_writes_only(settings, hooks);
    terminal::note(&totals);
    Ok((totals, audit.summary))
}

/// Such as those of a policy with `background: false`. They may deny what the audit calls allowed.
fn warn_of_rules_for_writes_only(settings: &SettingsFile, hooks: &[&'static Hook]) {
    let rules = settings.policies_in_effect(Phase::Validate).rules();
    let left_out = rules.filter(|it| it.runs_on_writes && !it.runs_on_stored_objects);
    let denying = left_out.filter(|rule| rule.bindings.iter().any(|it| it.mode == Mode::Deny));
    let names = Vec::from_iter(denying.map(|it| it.name.to_string()));
    if !names.is_empty() && hooks.contains(&for_policies(Phase::Validate)) {
        terminal::warn(format_args!(
            "not checked, since their policies turn off background scans: {}",
            names.join(", ")
        ));
    }
}

struct Audit<'a> {
    cluster: &'a Cluster,
    namespace: Option<&'a str>,
    pipeline: Pipeline,
    report: Report,
    summary: Summary,
    duplicates: Duplicates,
}

impl Audit<'_> {
    async fn scan(
        &mut self,
        api: &admission_cluster::ApiServer,
        mut kinds: Vec<Kind>,
    ) -> Result<()> {
        kinds.retain(|it| it.is_namespaced || self.namespace.is_none());
        let Some(progress) = kinds.first().map(|it| terminal::progress_bar(&it.resource)) else {
            return Ok(());
        };
        let namespace = self.namespace.unwrap_or_default();
        let mut scan = Scan::new(
            kinds
                .into_iter()
                .map(|it| List::new(it, namespace, ""))
                .collect(),
        );
        let mut entries = Vec::new();
        loop {
            let deadline = Instant::now() + TIME_PER_PAGE;
            match scan.next(Client { api, deadline }, self).await {
                Ok(Some(Scanned {
                    object,
                    findings: Some(entry),
                })) => {
                    // That of a workload that is gone was made for one of its dependents.
                    let entry = Entry {
                        api_version: object.api_version,
                        kind: object.kind,
                        name: object.name,
                        uid: Some(object.uid),
                        ..entry
                    };
                    self.summary.add(&entry);
                    entries.push(entry);
                }
                Ok(Some(_)) => {}
                Ok(None) => break,
                Err(failure) => progress.suspend(|| self.note(failure)),
            }
            progress.set_length(progress.position() + 1 + scan.remaining());
            progress.inc(1);
            if entries.len() == ENTRIES_AT_A_TIME {
                progress.suspend(|| entries.drain(..).try_for_each(|it| self.report.add(&it)))?;
            }
        }
        progress.finish_and_clear();
        entries.iter().try_for_each(|it| self.report.add(it))
    }

    /// A kind that no webhook is for is listed only as the owner of others, so it may be missed.
    fn note(&mut self, Failure { kind, error }: Failure<anyhow::Error>) {
        let cause = match error.downcast_ref() {
            Some(Error::Refused { message, .. }) => message.clone(),
            _ => format!("{error:#}"),
        };
        let resource = &kind.resource;
        if self.pipeline.match_rules.covers(&kind) {
            self.report.problem(Problem::new(
                None,
                None,
                format_args!("cannot audit {resource}: {cause}"),
            ));
        } else {
            terminal::warn(format_args!(
                "cannot list {resource}, so what they own is reported in their place: {cause}"
            ));
        }
    }

    /// In the real cluster, each object would be a duplicate of itself.
    async fn view_for(&mut self, kind: &Kind, object: &Value) -> Result<View> {
        let Some(referent) = self.pipeline.referent(kind) else {
            return Ok(View::Usual);
        };
        let (its_kind, name) = (kind_of(referent), referent_of(object, referent));
        self.duplicates.add(object, referent);
        let found = self.cluster.get(&its_kind, name).await.map_err(cause)?;
        Ok(View::Snapshot(match found {
            Some(_) => self.duplicates.snapshot(object, referent),
            None => r#"{"items": []}"#.to_owned(),
        }))
    }
}

impl Evaluator for Audit<'_> {
    type Findings = Entry;
    type Error = anyhow::Error;

    fn match_rules(&self) -> &MatchRules {
        &self.pipeline.match_rules
    }

    async fn evaluate(
        &mut self,
        kind: &Kind,
        object: Value,
        owner: Option<Workload>,
    ) -> Result<Entry> {
        self.pipeline.user = owner.map(User::controller_of).unwrap_or_default();
        let metadata = |key: &str| object["metadata"][key].as_str();
        let mut entry = Entry::new(kind, metadata("namespace"), metadata("name"));
        entry.uid = metadata("uid").map(str::to_owned);
        let namespace = entry.namespace.clone();
        let namespace = namespace.as_deref();
        if own::is_stored_by_us(&kind.group, &kind.resource, namespace, &entry.name) {
            entry.allowed = Some(true);
            entry.exemption = Some("it is one of lambda-admission's own objects".to_owned());
            return Ok(entry);
        }
        let view = self.view_for(kind, &object).await?;
        let host = HostContext {
            is_audit: true,
            ..HostContext::default()
        };
        let mut subject = Subject {
            kind,
            object,
            old: None,
            namespace,
        };
        self.pipeline
            .admit(&mut subject, Some(self.cluster), host, &view, &mut entry)
            .await?;
        Ok(entry)
    }
}
