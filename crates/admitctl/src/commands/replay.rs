//! `admitctl replay`

mod answerer;
mod case;
mod difference;

use std::path::PathBuf;

use admission_compiler::settings::SettingsFile;
use admission_compiler::{event, review};
use admission_install::endpoint::{Endpoints, read_ca_bundle};
use admission_manifest::{Source, sources};
use anyhow::{Result, ensure};
use serde_json::{Value, json};

use self::answerer::Answerer;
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

    #[command(flatten)]
    registry: crate::args::RegistryArgs,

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

pub async fn run(args: Args) -> Result<Exit> {
    let today = args.settings.load()?;
    let proposed = args.compare.as_ref().map(|it| args.settings.load_with(it));
    let proposed = proposed.transpose()?;
    let sides = Vec::from_iter([&today].into_iter().chain(&proposed));
    let audience = Audience::new(args.webhooks.hooks(), &sides);
    let local = |settings: SettingsFile| {
        Answerer::local(
            settings.asking_registries(args.registry.is_allowed),
            &args.cluster,
        )
    };

    // Without a baseline, an answer is compared with the expected one.
    let (mut baseline, mut answerer) = match (&args.url, proposed) {
        (Some(base), _) => {
            let ca_bundle = args.ca_bundle.as_deref().map(read_ca_bundle).transpose()?;
            let remote = Answerer::Remote {
                endpoints: Box::new(Endpoints::new(ca_bundle.as_deref())?),
                base,
                secret: args.path_secret.read().await?,
            };
            (None, remote)
        }
        (None, Some(proposed)) => (Some(local(today).await?), local(proposed).await?),
        (None, None) => (None, local(today).await?),
    };

    let (mut same, mut different, mut unexpected, mut errors) = (0, 0, 0, 0);
    let mut replay = async |source: &Source| -> Result<()> {
        for case in Case::all_in(source, &audience)? {
            let before = match &mut baseline {
                Some(baseline) => Some(baseline.answer(&case).await?),
                None => case.expected.clone(),
            };
            let after = answerer.answer(&case).await?;
            match compare(source, &case, before.as_ref(), &after, args.output)? {
                Some(false) => same += 1,
                Some(true) => different += 1,
                None => unexpected += 1,
            }
        }
        Ok(())
    };
    for source in sources(&args.files) {
        if !event::is_companion(&source.0)
            && let Err(error) = replay(&source).await
        {
            terminal::error(format_args!("cannot replay {source}: {error:#}"));
            errors += 1;
        }
    }

    answerer.warn_of_unchecked();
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

/// Reports on two answers to `case`, and says whether they differ.
fn compare(
    source: &Source,
    case: &Case,
    before: Option<&Value>,
    after: &Value,
    output: Output,
) -> Result<Option<bool>> {
    let (before, after) = (before.map(review::comparable), review::comparable(after));
    let differs = before.as_ref().map(|before| *before != after);
    let shown = |answer| difference::without_secret_values(answer, &case.review);
    let (before, after) = (before.map(shown), shown(after));
    let webhook = case.hook.function();
    match output {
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
    Ok(differs)
}
