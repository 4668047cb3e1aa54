//! `admitctl doctor`

use admission_install::doctor::{Doctor, Level};
use admission_migrate::leftovers;
use anyhow::Result;
use console::style;

use crate::args::{ClusterArgs, PathSecretArgs, Selection, SettingsArgs};
use crate::terminal::count;
use crate::{Exit, terminal};

/// Find out why an apply fails. It leaves the cluster as it was
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl doctor
  admitctl doctor --context production --namespace shop --webhook deployment-validate
  admitctl doctor --path-secret-arn arn:aws:secretsmanager:...")]
pub struct Args {
    /// The namespace of the dry runs
    #[arg(short, long, value_name = "NAME", default_value = "default")]
    namespace: String,

    #[command(flatten)]
    webhooks: Selection,

    #[command(flatten)]
    settings: SettingsArgs,

    #[command(flatten)]
    path_secret: PathSecretArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> Result<Exit> {
    anyhow::ensure!(
        admission_install::cluster::is_object_name(&args.namespace),
        "--namespace is not the name of a namespace"
    );
    let settings = args.settings.load()?;
    let cluster = args.cluster.connect().await?;
    terminal::note(format_args!("Examining {cluster}"));
    let mut hooks = args.webhooks.hooks();
    let were_named = !args.webhooks.named().is_empty();
    hooks.retain(|hook| were_named || settings.is_enabled(hook));
    let doctor = Doctor {
        cluster: &cluster,
        settings: &settings,
        were_named,
        secret: args.path_secret.read().await?,
        namespace: args.namespace,
    };
    let (mut failures, mut warnings) = (0, 0);
    let names = hooks.iter().map(|hook| hook.function());
    let mut sections = Vec::from_iter(names.zip(doctor.examine(&hooks).await?));
    if !were_named {
        sections.push((
            "Kyverno and Gatekeeper",
            leftovers(&cluster, &settings).await,
        ));
    }
    for (heading, checks) in sections {
        if !checks.is_empty() {
            terminal::print(style(heading).bold())?;
        }
        for check in checks {
            failures += usize::from(check.level == Level::Fail);
            warnings += usize::from(check.level == Level::Warn);
            terminal::print_check(&check)?;
        }
    }
    let totals = [count(failures, "failure"), count(warnings, "warning")];
    terminal::note(totals.join(", "));
    Ok(Exit::of(failures, 0))
}
