//! Judges what is already in a cluster, for `audit` and before a deploy.

mod maintenance;
mod pages;
pub mod suggest;
mod summary;

use admission_catalog::review::{Subject, User};
use admission_catalog::settings::SettingsFile;
use admission_catalog::webhooks::{Hook, Lookups};
use admission_registration::cluster::Cluster;
use anyhow::{Context, Result};
use serde_json::Value;

use self::maintenance::Maintenances;
use self::pages::Pages;
use self::summary::Summary;
use crate::pipeline::Pipeline;
use crate::report::{Entry, Problem, Report, Totals};
use crate::terminal;

/// Prints only the summary, and counts the objects that would be denied.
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
        &settings.enforcing()?,
        Lookups::None,
        User::default(),
        openshift,
    )?;
    let mut audit = Audit {
        cluster,
        namespace,
        pipeline,
        report,
        summary: Summary::default(),
    };

    let mut kinds = hooks.to_vec();
    kinds.retain(|hook| hook.registration.namespaced || namespace.is_none());
    kinds.dedup_by_key(|hook| hook.registration.kind);
    for hook in kinds {
        let result = audit.kind(hook).await;
        if let Err(error) =
            result.with_context(|| format!("cannot audit {}", hook.registration.resource))
        {
            audit.report.problem(Problem {
                file: None,
                line: None,
                message: format!("{error:#}"),
            });
        }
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
}

impl Audit<'_> {
    async fn kind(&mut self, hook: &'static Hook) -> Result<()> {
        let registration = &hook.registration;
        if !self.cluster.serves(registration).await? {
            terminal::note(format_args!(
                "This cluster has no {} CRD",
                registration.kind
            ));
            return Ok(());
        }
        let mut maintenances = Maintenances::default();
        let mut pages = Pages::new(self.cluster, registration, self.namespace)?;
        let progress = terminal::progress_bar(registration.resource);
        while let Some(page) = pages.next().await? {
            let mut entries = Vec::new();
            for item in &page.items {
                let object: Value = serde_json::from_str(item.get())?;
                let mut entry = entry_for(hook, &object);
                let namespace = entry.namespace.clone();
                let mut subject = Subject {
                    object,
                    old: None,
                    namespace: namespace.as_deref(),
                };
                if hook.needs_cluster() {
                    // With no cluster to look in, the webhook can tell only whether it is exempt.
                    let mut asked = entry_for(hook, &subject.object);
                    self.pipeline.admit(&mut subject, &mut asked).await?;
                    entry.exemption = asked.exemption;
                    maintenances
                        .judge(self.cluster, hook, &subject.object, &mut entry)
                        .await?;
                } else {
                    self.pipeline.admit(&mut subject, &mut entry).await?;
                }
                self.summary.add(&entry);
                entries.push(entry);
            }
            progress.inc(page.items.len() as u64);
            progress.set_length(progress.position() + page.remaining());
            progress.suspend(|| entries.iter().try_for_each(|entry| self.report.add(entry)))?;
        }
        progress.finish_and_clear();
        Ok(())
    }
}

fn entry_for(hook: &Hook, object: &Value) -> Entry {
    let metadata = |key: &str| object["metadata"][key].as_str().map(str::to_owned);
    Entry {
        api_version: hook.api_version(),
        kind: hook.registration.kind.to_owned(),
        namespace: metadata("namespace"),
        name: metadata("name").unwrap_or_default(),
        uid: metadata("uid"),
        ..Entry::default()
    }
}
