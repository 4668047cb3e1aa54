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
use crate::namespaces::Namespaces;
use crate::pipeline::{MatchRules, Pipeline, View};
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
    let pipeline = Pipeline::new(
        hooks,
        settings.clone(),
        cluster.lookups(),
        User::default(),
        openshift,
    )?;
    let match_rules = pipeline.match_rules();
    let kinds = kinds::to_audit(cluster, &match_rules, hooks, settings).await?;
    let mut audit = Audit {
        cluster,
        namespace,
        pipeline,
        match_rules,
        report,
        summary: Summary::default(),
        namespaces: Namespaces::default(),
        duplicates: Duplicates::default(),
        workloads: Workloads::default(),
    };
    for kind in kinds {
        let result = match kind {
            Ok(kind) if namespace.is_some() && !kind.is_namespaced => Ok(()),
            Ok(kind) if !audit.match_rules.covers(&kind) => {
                if let Err(error) = audit.kind(&kind).await {
                    terminal::warn(format_args!(
                        "cannot list {}, so what they own is reported in their place: {error:#}",
                        kind.resource
                    ));
                }
                Ok(())
            }
            Ok(kind) => audit
                .kind(&kind)
                .await
                .with_context(|| format!("cannot audit {}", kind.resource)),
            Err(error) => Err(error),
        };
        if let Err(error) = result {
            audit.report.problem(Problem {
                file: None,
                line: None,
                message: format!("{error:#}"),
            });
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
    match_rules: MatchRules,
    report: Report,
    summary: Summary,
    namespaces: Namespaces,
    duplicates: Duplicates,
    workloads: Workloads,
}

impl Audit<'_> {
    async fn kind(&mut self, kind: &Kind) -> Result<()> {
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
            .filter(|_| owner.is_none() && self.match_rules.covers(&kinds::pods()));
        let pod = workload.and_then(|it| Some((it, next_pod(it, &object)?)));
        let author = owner.as_ref().map(|it| it.workload);
        let mut entry = self.evaluate(kind, object, author).await?;
        let mut has_results = self.workloads.complete(&mut entry) || self.match_rules.covers(kind);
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
        let controller = |it: Workload| User {
            username: it.controller.to_owned(),
            groups: Vec::new(),
        };
        self.pipeline.user = owner
            .map(controller)
            .map(User::authenticated)
            .unwrap_or_default();
        let metadata = |key: &str| object["metadata"][key].as_str().map(str::to_owned);
        let namespace = metadata("namespace");
        let mut entry = Entry {
            api_version: kind.api_version(),
            kind: kind.name.clone(),
            namespace: namespace.clone(),
            name: metadata("name").unwrap_or_default(),
            uid: metadata("uid"),
            ..Entry::default()
        };
        if own::is_stored_by_us(
            &kind.group,
            &kind.resource,
            namespace.as_deref(),
            &entry.name,
        ) {
            entry.allowed = Some(true);
            entry.exemption = Some("it is one of lambda-admission's own objects".to_owned());
            return Ok(entry);
        }
        // The items of a list have neither.
        object["apiVersion"] = kind.api_version().into();
        object["kind"] = kind.name.as_str().into();

        let view = self.view_for(kind, &object).await?;
        let cluster = self.pipeline.has_policies().then_some(self.cluster);
        let namespace_labels = self.namespaces.labels(namespace.as_deref(), cluster).await;
        let known = HostContext {
            namespace_labels,
            is_audit: true,
            ..HostContext::default()
        };
        let mut subject = Subject {
            kind,
            object,
            old: None,
            namespace: namespace.as_deref(),
        };
        self.pipeline
            .admit(&mut subject, known, &view, &mut entry)
            .await?;
        Ok(entry)
    }

    /// In the real cluster, each object would be a duplicate of itself.
    async fn view_for(&mut self, kind: &Kind, object: &Value) -> Result<View> {
        let Some(referent) = self.pipeline.referent(kind) else {
            return Ok(View::Usual);
        };
        let found = self
            .cluster
            .get(&kind_of(referent), referent_of(object, referent))
            .await;
        self.duplicates.add(object, referent);
        Ok(found.map_err(cause)?.map_or_else(
            || View::Snapshot(r#"{"items": []}"#.to_owned()),
            |_| View::Snapshot(self.duplicates.snapshot(object, referent)),
        ))
    }
}
