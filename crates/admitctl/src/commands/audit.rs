//! `admitctl audit`

use admission_install::cluster::crds;
use anyhow::Result;

use crate::args::{ClusterArgs, RegistryArgs, Selection, SettingsArgs};
use crate::report::{Format, Report};
use crate::scan::{audit, suggest};
use crate::{Exit, terminal};

/// Evaluate what is already in a cluster, as if it were new and every mode were `deny`
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl audit --policies policies/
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
    registry: RegistryArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> Result<Exit> {
    let settings = args
        .settings
        .load()?
        .asking_registries(args.registry.is_allowed);
    let cluster = args.cluster.connect().await?;
    let settings = crds::complete(settings, cluster.lookups()).await;
    let report = if args.suggest_exemptions {
        Report::silent()
    } else if args.output == Format::PolicyReport {
        Report::policy_reports(settings.reported_annotations())
    } else {
        Report::new(args.output)?
    };
    let hooks = settings.installed(&args.webhooks.named())?;
    let (enforcing, namespace) = (settings.enforcing()?, args.namespace.as_deref());
    let (totals, summary) = audit(&cluster, &enforcing, &hooks, namespace, report).await?;
    // Suggestions from half an audit would look complete.
    if args.suggest_exemptions && totals.errors == 0 {
        terminal::print_yaml(&suggest::settings(&settings, summary.violators)?)?;
    }
    Ok(totals.exit())
}
