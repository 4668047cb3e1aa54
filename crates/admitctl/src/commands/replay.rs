//! `admitctl replay`

mod case;
mod difference;

use std::path::PathBuf;

use admission_catalog::review;
use admission_catalog::settings::SettingsFile;
use admission_catalog::webhooks::Lookups;
use admission_manifest as input;
use admission_manifest::Source;
use admission_registration::configuration::url_of;
use admission_registration::endpoint;
use admission_registration::endpoint::Endpoints;
use admission_server::event;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use self::case::Case;
use crate::args::{ClusterArgs, PathSecretArgs, Selection, SettingsArgs};
use crate::terminal::{count, printable};
use crate::{Exit, terminal};

/// Run captured reviews again, and show which answers differ
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl replay events/
  admitctl replay recorded/ --settings current.yaml --compare proposed.yaml
  admitctl replay events/ --url https://admission.example.com --path-secret-arn ARN

The answer to CASE.json is compared with CASE.expected.json. A NodeMaintenance is judged against
the objects in CASE.cluster.json, or else against the cluster of --kubeconfig or --context.")]
pub struct Args {
    /// API Gateway events or bare AdmissionReviews: files, folders, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    settings: SettingsArgs,

    /// Compare the answers under --settings with those under this file, not with the expected ones
    #[arg(long, value_name = "FILE", conflicts_with = "url")]
    compare: Option<PathBuf>,

    /// Call the webhooks at this address, instead of running them here
    #[arg(long, conflicts_with_all = ["settings", "kubeconfig", "context"])]
    url: Option<String>,

    /// The CA to trust for --url, in PEM, instead of the system's
    #[arg(long, value_name = "FILE", requires = "url")]
    ca_bundle: Option<PathBuf>,

    #[command(flatten)]
    path_secret: PathSecretArgs,

    /// The form of the report. JSON has one object a line, with both answers
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,

    #[command(flatten)]
    webhooks: Selection,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

/// Where an answer comes from.
enum Answerer<'a> {
    Local(SettingsFile, Option<Lookups<'a>>),
    Remote {
        endpoints: Box<Endpoints>,
        base: &'a str,
        secret: Option<String>,
    },
}

impl Answerer<'_> {
    async fn answer(&self, case: &Case) -> Result<Value> {
        // The verdict is the same, and a replay must take no claims in a live cluster.
        let mut review = case.review.clone();
        if case.hook.needs_cluster() {
            review["request"]["dryRun"] = true.into();
        }
        match self {
            Self::Remote {
                endpoints,
                base,
                secret,
            } => {
                endpoints
                    .post(
                        &url_of(base, &case.hook.registration, secret.as_deref()),
                        &review,
                    )
                    .await
            }
            Self::Local(settings, cluster) => {
                let lookups = case.snapshot.as_ref().map(Lookups::Snapshot).or(*cluster);
                ensure!(
                    lookups.is_some()
                        || !case.hook.needs_cluster()
                        || review["request"]["operation"] != "CREATE",
                    "its rules need a cluster: put a .{} file beside it, \
                     or pass --kubeconfig or --context",
                    event::CLUSTER
                );
                review::answer(
                    &case
                        .hook
                        .reviewer_with(settings, lookups.unwrap_or(Lookups::None))?,
                    &review,
                )
                .await
            }
        }
    }
}

#[derive(Default)]
struct Tally {
    same: usize,
    different: usize,
    unexpected: usize,
    errors: usize,
}

pub async fn run(args: Args) -> Result<Exit> {
    let local = |settings| Answerer::Local(settings, args.cluster.lookups());
    let (baseline, answerer) = match (&args.url, &args.compare) {
        (Some(base), _) => {
            let ca_bundle = args
                .ca_bundle
                .as_deref()
                .map(endpoint::read_ca_bundle)
                .transpose()?;
            let endpoints = Box::new(Endpoints::new(ca_bundle.as_deref())?);
            (
                None,
                Answerer::Remote {
                    endpoints,
                    base,
                    secret: args.path_secret.read().await?,
                },
            )
        }
        (None, Some(other)) => (
            Some(local(args.settings.load()?)),
            local(SettingsFile::read(other)?),
        ),
        (None, None) => (None, local(args.settings.load()?)),
    };
    let mut replay = Replay {
        args: &args,
        baseline,
        answerer,
        tally: Tally::default(),
    };
    for source in input::sources(&args.files) {
        let replayed = match source {
            Ok(source) if event::is_companion(&source.0) => Ok(()),
            Ok(source) => replay
                .file(&source)
                .await
                .with_context(|| format!("cannot replay {source}")),
            Err(error) => Err(error.into()),
        };
        if let Err(error) = replayed {
            terminal::error(format_args!("{error:#}"));
            replay.tally.errors += 1;
        }
    }

    let Tally {
        same,
        different,
        unexpected,
        errors,
    } = replay.tally;
    let reviews = same + different + unexpected;
    ensure!(
        reviews + errors > 0,
        "nothing to replay: found no review that a webhook is for"
    );
    terminal::note(format_args!(
        "{}: {same} the same, {different} different, {unexpected} with nothing to compare with; {}",
        count(reviews, "review"),
        count(errors, "error"),
    ));
    Ok(Exit::of(different, errors))
}

struct Replay<'a> {
    args: &'a Args,
    /// Without one, the expected answers are the baseline.
    baseline: Option<Answerer<'a>>,
    answerer: Answerer<'a>,
    tally: Tally,
}

impl Replay<'_> {
    async fn file(&mut self, source: &Source) -> Result<()> {
        for case in Case::all_in(source, &self.args.webhooks.hooks())? {
            let before = match &self.baseline {
                Some(baseline) => Some(baseline.answer(&case).await?),
                None => case.expected.clone(),
            };
            let before = before.as_ref().map(review::comparable);
            let after = review::comparable(&self.answerer.answer(&case).await?);
            let differs = before.as_ref().map(|before| *before != after);
            *match differs {
                Some(false) => &mut self.tally.same,
                Some(true) => &mut self.tally.different,
                None => &mut self.tally.unexpected,
            } += 1;

            let webhook = case.hook.function();
            match self.args.output {
                Output::Json => terminal::print_json(&json!({
                    "file": source.to_string(),
                    "webhook": webhook,
                    "differs": differs,
                    "before": before,
                    "after": after,
                }))?,
                Output::Text if differs == Some(false) => {}
                Output::Text => {
                    let (change, details) = difference::describe(before.as_ref(), &after);
                    terminal::print(printable(&format!("{source}: {webhook}: {change}")))?;
                    for line in details {
                        terminal::print(format_args!("  {}", printable(&line)))?;
                    }
                }
            }
        }
        Ok(())
    }
}
