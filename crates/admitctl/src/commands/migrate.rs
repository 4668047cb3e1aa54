//! `admitctl migrate export` and `migrate verify`

use std::path::PathBuf;

use admission_install::doctor::Level;
use admission_migrate::{Engines, Export, State, verify};
use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::args::{ClusterArgs, Output, RegistryArgs, SettingsArgs};
use crate::terminal::{count, printable};
use crate::{Exit, terminal};

/// Move from a running Kyverno or Gatekeeper. It only reads the cluster
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl migrate export admission/
  admitctl migrate verify --settings admission/settings.yaml")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Export(ExportArgs),
    Verify(VerifyArgs),
}

/// Write the engine's policies and its configuration as files to deploy, and list them
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl migrate export admission/ --context production

It exits 1 if a policy, a Secret or a part of the configuration could not be carried over.")]
struct ExportArgs {
    /// Where to write policies/, unsupported/ and settings.yaml
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// The form of the inventory
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,

    #[command(flatten)]
    cluster: ClusterArgs,
}

/// Tell whether the engine can be uninstalled now
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl migrate verify --settings admission/settings.yaml

Run it before the switch to `mode: deny`, and after it. It exits 0 only when each of the engine's
rules is in force here, and as strict.")]
struct VerifyArgs {
    #[command(flatten)]
    settings: SettingsArgs,

    #[command(flatten)]
    registry: RegistryArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> Result<Exit> {
    match args.command {
        Command::Export(args) => run_export(args).await,
        Command::Verify(args) => run_verify(args).await,
    }
}

async fn run_export(args: ExportArgs) -> Result<Exit> {
    let cluster = args.cluster.connect().await?;
    terminal::note(format_args!("Reading {cluster}"));
    let started = Timestamp::now();
    let export = Export::new(&Engines::read(&cluster).await?, started)?;
    export.write(&args.folder)?;

    match args.output {
        Output::Json => terminal::print_json(&export)?,
        Output::Text => print_inventory(&export)?,
    }
    let [exported, unsupported, ignored] =
        [State::Exported, State::Unsupported, State::Ignored].map(|it| export.count(it));
    terminal::note(format_args!(
        "{}: {exported} exported, {unsupported} unsupported, {ignored} ignored by the engine. The files are in {}",
        count(export.objects.len(), "object"),
        args.folder.display()
    ));
    Ok(Exit::of(export.left_behind(), 0))
}

fn print_inventory(export: &Export) -> std::io::Result<()> {
    let rows = export.objects.iter().map(|it| {
        let owners = if it.owners.is_empty() {
            "-".to_owned()
        } else {
            it.owners.join(", ")
        };
        [it.object.clone(), it.state.name().to_owned(), owners]
    });
    terminal::print_table(["OBJECT", "STATE", "APPLIED BY"], rows)?;

    let mut lines = Vec::new();
    for it in &export.objects {
        lines.extend(
            it.reasons
                .iter()
                .map(|reason| format!("{}: {}: {reason}", it.state.name(), it.object)),
        );
    }
    lines.extend(
        export
            .problems
            .iter()
            .map(|it| format!("not carried over: {it}")),
    );
    lines.extend(export.notes.iter().map(|it| format!("note: {it}")));
    if export.objects.iter().any(|it| !it.owners.is_empty()) {
        let note = "note: what applies an object fails at its next sync once the engine's CRDs are gone, so take the object out of it";
        lines.push(note.to_owned());
    }
    let gap = (!lines.is_empty()).then(String::new);
    gap.iter()
        .chain(&lines)
        .try_for_each(|it| terminal::print(printable(it)))
}

async fn run_verify(args: VerifyArgs) -> Result<Exit> {
    let settings = args
        .settings
        .load()?
        .asking_registries(args.registry.is_allowed);
    ensure!(
        !settings.policies().is_empty(),
        "there are no policies to compare: pass the --settings that you deploy"
    );
    let cluster = args.cluster.connect().await?;
    terminal::note(format_args!(
        "Comparing the engine in {cluster} with the files"
    ));
    let verification = verify(&cluster, &Engines::read(&cluster).await?, &settings).await?;

    verification
        .checks
        .iter()
        .try_for_each(terminal::print_check)?;
    if let Some(policy) = &verification.ttl_policy {
        terminal::print(format_args!("---\n{}", policy.trim_end()))?;
    }
    let [failures, warnings] = [Level::Fail, Level::Warn].map(|it| verification.count(it));
    let answer = if failures == 0 {
        "The engine can be uninstalled"
    } else {
        "Do not uninstall the engine yet"
    };
    terminal::note(format_args!(
        "{}, {}. {answer}",
        count(failures, "failure"),
        count(warnings, "warning")
    ));
    Ok(Exit::of(failures, 0))
}
