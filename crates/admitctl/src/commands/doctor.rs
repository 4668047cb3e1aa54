//! `admitctl doctor`

use admission_install::doctor::{self, Check, Level};
use admission_install::path_secret::redact;
use anyhow::Result;
use console::style;

use crate::args::{ClusterArgs, PathSecretArgs, Selection, SettingsArgs};
use crate::terminal::{count, printable};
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
    let (were_named, secret) = (
        !args.webhooks.named().is_empty(),
        args.path_secret.read().await?,
    );
    hooks.retain(|hook| were_named || settings.is_enabled(hook));
    let examined = doctor::examine(
        &cluster,
        &hooks,
        were_named,
        &settings,
        secret,
        args.namespace,
    )
    .await?;
    for (hook, checks) in hooks
        .iter()
        .zip(&examined)
        .filter(|(_, checks)| !checks.is_empty())
    {
        terminal::print(style(hook.function()).bold())?;
        checks.iter().try_for_each(print)?;
    }
    let total = |level| {
        examined
            .iter()
            .flatten()
            .filter(|check| check.level == level)
            .count()
    };
    terminal::note(format_args!(
        "{}, {}",
        count(total(Level::Fail), "failure"),
        count(total(Level::Warn), "warning")
    ));
    Ok(Exit::of(total(Level::Fail), 0))
}

fn print(check: &Check) -> std::io::Result<()> {
    let level = match check.level {
        Level::Ok => style("ok  ").green(),
        Level::Warn => style("warn").yellow(),
        Level::Fail => style("FAIL").red().bold(),
    };
    terminal::print(format_args!(
        "  {level}  {:12}  {}",
        check.topic,
        printable(&redact(&check.text))
    ))?;
    check
        .fix
        .iter()
        .try_for_each(|fix| terminal::print(format_args!("{:22}fix: {}", "", printable(fix))))
}
