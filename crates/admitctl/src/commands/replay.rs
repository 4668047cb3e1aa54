//! `admitctl replay`

mod answerer;
mod case;
mod difference;

use std::path::PathBuf;

use admission_compiler::event;
use admission_compiler::review;
use admission_install::endpoint::{self, Endpoints};
use admission_manifest::{self as input, Source};
use anyhow::{Context, Result, ensure};
use serde_json::json;

use self::answerer::{Answerer, Local};
use self::case::{Audience, Case};
use crate::args::{ClusterArgs, Output, PathSecretArgs, Selection, SettingsArgs};
use crate::terminal::{count, printable};
use crate::{Exit, terminal};

/// Run captured reviews again, and show which answers differ
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl replay events/
  admitctl replay recorded/ --settings current.yaml --compare proposed.yaml
  admitctl replay recorded/ --policies policies/ --compare proposed-policies/
  admitctl replay events/ --url https://admission.example.com --path-secret-arn ARN

The answer to CASE.json is compared with CASE.expected.json. A NodeMaintenance is evaluated against
the objects in CASE.cluster.json, or else against the cluster of --kubeconfig or --context.")]
pub struct Args {
    /// API Gateway events or bare AdmissionReviews: files, folders, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    settings: SettingsArgs,

    /// Compare today's answers with those under these settings, or this folder of policies
    #[arg(long, value_name = "PATH", conflicts_with = "url")]
    compare: Option<PathBuf>,

    /// Call the webhooks at this address, instead of running them here
    #[arg(long, conflicts_with_all = ["settings", "policies", "kubeconfig", "context"])]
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

#[derive(Default)]
struct Tally {
    same: usize,
    different: usize,
    unexpected: usize,
    errors: usize,
}

pub async fn run(args: Args) -> Result<Exit> {
    let mut replay = Replay::new(&args).await?;
    for source in input::sources(&args.files)
        .iter()
        .filter(|source| !event::is_companion(&source.0))
    {
        if let Err(error) = replay
            .file(source)
            .await
            .with_context(|| format!("cannot replay {source}"))
        {
            terminal::error(format_args!("{error:#}"));
            replay.tally.errors += 1;
        }
    }
    replay.answerer.warn_of_unchecked();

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
    output: Output,
    audience: Audience,
    /// Without one, the expected answers are the baseline.
    baseline: Option<Answerer<'a>>,
    answerer: Answerer<'a>,
    tally: Tally,
}

impl<'a> Replay<'a> {
    async fn new(args: &'a Args) -> Result<Self> {
        let today = args.settings.load()?;
        let proposed = args
            .compare
            .as_deref()
            .map(|it| args.settings.load_with(it))
            .transpose()?;
        let sides = Vec::from_iter([&today].into_iter().chain(&proposed));
        let audience = Audience::new(args.webhooks.hooks(), &sides);
        let local = async |settings| {
            Ok::<_, anyhow::Error>(Answerer::Local(Box::new(
                Local::new(settings, &args.cluster).await?,
            )))
        };
        let (baseline, answerer) = match (&args.url, proposed) {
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
            (None, Some(proposed)) => (Some(local(today).await?), local(proposed).await?),
            (None, None) => (None, local(today).await?),
        };
        Ok(Self {
            output: args.output,
            audience,
            baseline,
            answerer,
            tally: Tally::default(),
        })
    }

    async fn file(&mut self, source: &Source) -> Result<()> {
        for case in Case::all_in(source, &self.audience)? {
            let before = match &mut self.baseline {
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

            let shown = |answer| difference::without_secret_values(answer, &case.review);
            let (before, after) = (before.map(shown), shown(after));
            let webhook = case.hook.function();
            match self.output {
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
