//! `admitctl status`

use std::path::PathBuf;
use std::time::Duration;

use admission_compiler::webhooks::{self, Phase};
use admission_install::cluster::Cluster;
use admission_install::status::{self, BackgroundStatus, Row, Wanted};
use anyhow::{Result, bail};
use futures_util::future::join_all;
use serde::Serialize;
use serde_json::json;

use crate::args::{Output, Selection, SettingsArgs};
use crate::terminal::count;
use crate::{Exit, terminal};

const HEADING: [&str; 9] = [
    "CONTEXT",
    "WEBHOOK",
    "POLICY",
    "RUNS IN",
    "MODE",
    "VERSION",
    "DIGEST",
    "STATE",
    "NEXT EXPIRY",
];

/// Show the webhooks and policies that are in force, in one cluster or in many
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl status --context staging --context production
  admitctl status --settings base.yaml --settings production.yaml --policies policies/

With --settings or --policies, it exits 1 if a cluster differs from them.
It exits 2 if a cluster cannot be read, after it has shown the others.")]
pub struct Args {
    /// The kubeconfig to use, instead of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// A kubeconfig context to read, instead of the current one. Repeatable
    #[arg(long = "context", value_name = "NAME")]
    contexts: Vec<String>,

    /// How long each cluster has to answer
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    timeout: u16,

    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,

    #[command(flatten)]
    webhooks: Selection,

    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(Serialize)]
struct Report {
    context: String,
    error: Option<String>,
    entries: Vec<Row>,
    #[serde(skip_serializing_if = "Option::is_none")]
    background: Option<BackgroundStatus>,
}

pub async fn run(args: Args) -> Result<Exit> {
    let wanted = Wanted {
        settings: args.settings.load()?,
        has_settings_file: args.settings.has_file(),
    };
    let named = args.contexts.iter().map(|it| Some(it.as_str()));
    let contexts = named.chain(args.contexts.is_empty().then_some(None));
    let reports = join_all(contexts.map(|it| Report::of(it, &args, &wanted))).await;
    match args.output {
        Output::Json => terminal::print_json(&json!({"clusters": reports}))?,
        Output::Text => {
            terminal::print_table(HEADING, reports.iter().flat_map(Report::lines))?;
            let lines = Vec::from_iter(reports.iter().filter_map(Report::background_line));
            if !lines.is_empty() {
                terminal::print("")?;
                terminal::print_table(
                    ["CONTEXT", "LAST SWEEP", "DEAD LETTERS", "HELD DELETIONS"],
                    lines.into_iter(),
                )?;
            }
        }
    }
    let (mut differing, mut unread) = (0, 0);
    for report in &reports {
        differing += usize::from(report.entries.iter().any(|it| !it.differences.is_empty()));
        if let Some(error) = &report.error {
            terminal::error(format_args!("{}: {error}", report.context));
            unread += 1;
        }
    }
    if wanted.has_settings_file || !wanted.settings.policies().is_empty() {
        let same = reports.len() - differing - unread;
        terminal::note(format_args!(
            "{}: {same} as in the files, {differing} different, {unread} not read",
            count(reports.len(), "cluster")
        ));
    }
    Ok(Exit::of(differing, unread))
}

impl Report {
    async fn of(context: Option<&str>, args: &Args, wanted: &Wanted) -> Self {
        let mut name = context.unwrap_or("(current)").to_owned();
        let (hooks, mut background) = (args.webhooks.hooks(), None);
        let read = async {
            let cluster = Cluster::connect(args.kubeconfig.as_deref(), context).await?;
            name.clone_from(&cluster.name);
            let mut rows = status::read(&cluster, &hooks).await?;
            let function = webhooks::for_policies(Phase::Background).function();
            if rows.iter().any(|it| it.webhook == function) {
                background = Some(BackgroundStatus::read(&cluster).await?);
            }
            status::compare(&cluster, &hooks, wanted, &mut rows).await?;
            Ok(rows)
        };
        let read = tokio::time::timeout(Duration::from_secs(args.timeout.into()), read).await;
        let read = read.unwrap_or_else(|_| bail!("no answer in {} s", args.timeout));
        Self {
            context: name,
            error: read.as_ref().err().map(|it| format!("{it:#}")),
            entries: read.unwrap_or_default(),
            background,
        }
    }

    fn background_line(&self) -> Option<[String; 4]> {
        let BackgroundStatus {
            heartbeat,
            held_deletions,
        } = self.background.as_ref()?;
        let held = Vec::from_iter(
            held_deletions
                .iter()
                .map(|(rule, count)| format!("{count} by {rule}")),
        );
        Some([
            self.context.clone(),
            heartbeat
                .last_sweep
                .map_or("never".to_owned(), |it| it.to_string()),
            heartbeat.dead_letters.to_string(),
            if held.is_empty() {
                "-".to_owned()
            } else {
                held.join(", ")
            },
        ])
    }

    /// A cluster with no entry still has a line.
    fn lines(&self) -> Vec<[String; 9]> {
        let state = if self.error.is_some() {
            "not read"
        } else {
            "nothing installed"
        };
        let alone = [&self.context, "-", "-", "-", "-", "-", "-", state, "-"].map(str::to_owned);
        let lines = self.entries.iter().map(|it| line(&self.context, it));
        lines
            .chain(self.entries.is_empty().then_some(alone))
            .collect()
    }
}

fn line(context: &str, row: &Row) -> [String; 9] {
    let digests = row.settings_digest.iter().chain(&row.policy_digest);
    let digests = Vec::from_iter(digests.cloned()).join("/");
    let state = match (&row.differences[..], row.disabled, row.edited) {
        ([_, ..], ..) => format!("differs: {}", row.differences.join(", ")),
        (_, true, _) => "disabled".to_owned(),
        (_, _, true) => "edited".to_owned(),
        _ => "enabled".to_owned(),
    };
    let expiry = row.next_expiry.as_ref();
    let expiry = expiry.map(|it| format!("{} {}", it.expires, it.reason));
    let cells = [
        Some(context),
        Some(row.webhook),
        row.policy.as_deref(),
        row.place,
        row.mode.map(|it| it.name()),
        row.version.as_deref(),
        Some(digests.as_str()).filter(|it| !it.is_empty()),
        Some(&state),
        expiry.as_deref(),
    ];
    cells.map(|it| it.unwrap_or("-").to_owned())
}
