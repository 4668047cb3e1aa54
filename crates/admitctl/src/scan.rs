//! Evaluates what is already in a cluster, for `audit` and before a deploy.

mod kinds;
mod pages;
pub mod suggest;
mod summary;
mod workloads;

use admission::HostContext;
use admission::workloads::Workload;
use admission_compiler::duplicates::{Duplicates, referent_of};
use admission_compiler::review::{Subject, User};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::Hook;
use admission_install::cluster::{Cluster, cause, kind_of};
use admission_install::own;
use admission_manifest::apiserver::creation::run_default_plugins;
use admission_manifest::apiserver::defaults::decoded;
use admission_manifest::apiserver::kinds::Kind;
use anyhow::{Context, Result};
use serde_json::Value;

use self::pages::Pages;
use self::summary::Summary;
use self::workloads::{Owner, Workloads, merge, next_pod};
use crate::pipeline::{Pipeline, View};
use crate::report::{Entry, Problem, Report, Totals};
use crate::terminal;

/// Prints only the summary, and counts the objects that `settings` deny.
pub async fn summarize(
    cluster: &Cluster,
    settings: &SettingsFile,
    hooks: &[&'static Hook],
) -> Result<usize> {
    let (totals, _) = audit(cluster, settings, hooks, None, Report::silent()).await?;
    anyhow::ensure!(totals.errors == 0, "the audit could not read everything");
    Ok(totals.denied)
}

pub async fn audit(
    cluster: &Cluster,
    settings: &SettingsFile,
    hooks: &[&'static Hook],
    namespace: Option<&str>,
    report: Report,
) -> Result<(Totals, Summary)> {
    terminal::note(format_args!("Auditing {cluster}"));
    let openshift = cluster.is_openshift().await?;
    let pipeline = Pipeline::new(hooks, settings.clone(), cluster.lookups(), openshift)?;
    let kinds = kinds::to_audit(cluster, &pipeline.match_rules, hooks, settings).await?;
    let mut audit = Audit {
        cluster,
        namespace,
        pipeline,
        report,
        summary: Summary::default(),
        duplicates: Duplicates::default(),
        workloads: Workloads::default(),
    };
    for kind in kinds {
        if let Err(error) = async { audit.kind(&kind?).await }.await {
            let problem = Problem::new(None, None, format_args!("{error:#}"));
            audit.report.problem(problem);
        }
    }
    for entry in audit.workloads.rest() {
        audit.summary.add(&entry);
        audit.report.add(&entry)?;
    }

    let totals = audit.report.finish()?;
    audit.summary.print();
    terminal::note(&totals);
    Ok((totals, audit.summary))
}

struct Audit<'a> {
    cluster: &'a Cluster,
    namespace: Option<&'a str>,
    pipeline: Pipeline,
    report: Report,
    summary: Summary,
    duplicates: Duplicates,
    workloads: Workloads,
}

impl Audit<'_> {
    /// A kind that no webhook is for is listed only as the owner of others, so it may be missed.
    async fn kind(&mut self, kind: &Kind) -> Result<()> {
        if self.namespace.is_some() && !kind.is_namespaced {
            return Ok(());
        }
        let (listed, resource) = (self.list(kind).await, &kind.resource);
        if let Err(error) = &listed
            && !self.pipeline.match_rules.covers(kind)
        {
            terminal::warn(format_args!(
                "cannot list {resource}, so what they own is reported in their place: {error:#}"
            ));
            return Ok(());
        }
        listed.with_context(|| format!("cannot audit {resource}"))
    }

    async fn list(&mut self, kind: &Kind) -> Result<()> {
        let mut pages = Pages::new(self.cluster, kind, self.namespace)?;
        let progress = terminal::progress_bar(&kind.resource);
        while let Some(page) = pages.next().await? {
            let mut entries = Vec::new();
            for item in &page.items {
                entries.extend(self.entry(kind, serde_json::from_str(item.get())?).await?);
            }
            entries.iter().for_each(|entry| self.summary.add(entry));
            progress.inc(page.items.len() as u64);
            progress.set_length(progress.position() + page.remaining());
            progress.suspend(|| entries.iter().try_for_each(|entry| self.report.add(entry)))?;
        }
        progress.finish_and_clear();
        Ok(())
    }

    /// Nothing for an object that is reported as part of its workload, or that no webhook is for.
    async fn entry(&mut self, kind: &Kind, object: Value) -> Result<Option<Entry>> {
        let owner = Owner::of(kind, &object);
        let workload = Workload::named(&kind.api_version(), &kind.name)
            .filter(|_| owner.is_none() && self.pipeline.match_rules.covers(&kinds::pods()));
        let pod = workload.and_then(|it| Some((it, next_pod(it, &object)?)));
        let author = owner.as_ref().map(|it| it.workload);
        let mut entry = self.evaluate(kind, object, author).await?;
        let mut has_results =
            self.workloads.complete(&mut entry) || self.pipeline.match_rules.covers(kind);
        if let Some((workload, pod)) = pod.filter(|_| !self.workloads.has_pods(&entry)) {
            let mut pod = decoded(&kinds::pods(), None, entry.namespace.as_deref(), &pod);
            run_default_plugins(&kinds::pods(), &mut pod);
            let of_pod = self.evaluate(&kinds::pods(), pod, Some(workload)).await?;
            if of_pod.allowed == Some(false) {
                merge(&mut entry, of_pod);
                has_results = true;
            }
        }
        Ok(match owner {
            Some(owner) if has_results => {
                self.workloads.add(entry, owner);
                None
            }
            _ => has_results.then_some(entry),
        })
    }

    /// As if the controller of `owner` made it, so that the owner's exemptions apply.
    async fn evaluate(
        &mut self,
        kind: &Kind,
        mut object: Value,
        owner: Option<Workload>,
    ) -> Result<Entry> {
        let controller = owner.map(|it| User {
            username: it.controller.to_owned(),
            groups: Vec::new(),
        });
        self.pipeline.user = controller.map(User::authenticated).unwrap_or_default();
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
        // The items of a list have neither.
        object["apiVersion"] = kind.api_version().into();
        object["kind"] = kind.name.as_str().into();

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
