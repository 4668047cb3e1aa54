//! `admitctl audit`

mod maintenance;
mod pages;
mod suggest;
mod summary;

use anyhow::{Context, Result};
use serde_json::Value;

use self::maintenance::Maintenances;
use self::pages::Pages;
use self::summary::Summary;
use crate::connection::{ClusterArgs, Connection};
use crate::pipeline::Pipeline;
use crate::report::{Entry, Format, Problem, Report, Totals};
use crate::review::{Subject, User};
use crate::settings::{SettingsArgs, SettingsFile};
use crate::webhooks::{Hook, Lookups, Selection};
use crate::{Outcome, terminal};

/// Judge what is already in a cluster, as if it were new and every mode were `deny`
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl audit
  admitctl audit --settings settings.yaml --namespace shop
  admitctl audit --output policy-report | kubectl apply -f -
  admitctl audit --settings settings.yaml --suggest-exemptions > suggested.yaml")]
pub struct Args {
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// Print the settings with exemptions added for today's violators, instead of a report
    #[arg(long, conflicts_with = "output")]
    suggest_exemptions: bool,

    /// Audit only this namespace
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    #[command(flatten)]
    webhooks: Selection,

    #[command(flatten)]
    settings: SettingsArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> Result<Outcome> {
    let settings = args.settings.load()?;
    let connection = args.cluster.connect().await?;
    let report = if args.suggest_exemptions {
        Report::silent()
    } else {
        Report::new(args.output)?
    };
    let hooks = args.webhooks.hooks();
    let (totals, summary) = audit(
        &connection,
        &settings,
        &hooks,
        args.namespace.as_deref(),
        report,
    )
    .await?;
    // Suggestions from half an audit would look complete.
    if args.suggest_exemptions && totals.errors == 0 {
        terminal::print_yaml(&suggest::settings(&settings, summary.violators)?)?;
    }
    Ok(totals.outcome())
}

/// Prints only the summary, and counts the objects that would be denied.
pub async fn summarize(
    connection: &Connection,
    settings: &SettingsFile,
    hooks: &[&'static Hook],
) -> Result<usize> {
    let (totals, _) = audit(connection, settings, hooks, None, Report::silent()).await?;
    anyhow::ensure!(totals.errors == 0, "the audit could not read everything");
    Ok(totals.denied)
}

async fn audit(
    connection: &Connection,
    settings: &SettingsFile,
    hooks: &[&'static Hook],
    namespace: Option<&str>,
    report: Report,
) -> Result<(Totals, Summary)> {
    terminal::note(format_args!("Auditing {connection}"));
    let openshift = connection.is_openshift().await?;
    let pipeline = Pipeline::new(
        hooks,
        &settings.enforcing()?,
        Lookups::None,
        User::default(),
        openshift,
    )?;
    let mut audit = Audit {
        connection,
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
    connection: &'a Connection,
    namespace: Option<&'a str>,
    pipeline: Pipeline,
    report: Report,
    summary: Summary,
}

impl Audit<'_> {
    async fn kind(&mut self, hook: &'static Hook) -> Result<()> {
        let registration = &hook.registration;
        if !self.connection.serves(registration).await? {
            terminal::note(format_args!(
                "This cluster has no {} CRD",
                registration.kind
            ));
            return Ok(());
        }
        let mut maintenances = Maintenances::default();
        let mut pages = Pages::new(self.connection, registration, self.namespace)?;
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
                        .judge(self.connection, hook, &subject.object, &mut entry)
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
