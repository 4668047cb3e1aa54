//! The commands. Each states its own options and examples, next to its code.

use admission_compiler::settings;
use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{
    audit, bundle, chart_values, check, convert, deploy, doctor, manifests, migrate, policies,
    reconcile, replay, serve, smoke_test, status, switch, test,
};
use crate::{Exit, terminal};

#[derive(Parser)]
#[expect(missing_docs, reason = "clap would show the comment as the help")]
#[command(
    version,
    about,
    after_help = "\
Examples:
  admitctl test policies/ # do my policies pass their own tests?
  admitctl check k8s/     # what would be denied?
  admitctl audit          # what in the cluster already breaks a rule?
  admitctl status         # what is in force?
  admitctl doctor         # why is my apply failing?
  admitctl disable        # get a locked-out cluster working

Exit codes:
  0  all is well
  1  something was denied, or differs
  2  the command could not do its job"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Migrate(migrate::Args),
    Policies(policies::Args),
    Convert(convert::Args),
    Test(test::Args),
    Check(check::Args),
    Audit(audit::Args),
    Reconcile(reconcile::Args),
    Replay(replay::Args),
    Serve(serve::Args),
    Manifests(manifests::Args),
    ChartValues(chart_values::Args),
    Bundle(bundle::Args),
    Deploy(deploy::Args),
    SmokeTest(smoke_test::Args),
    Status(status::Args),
    Doctor(doctor::Args),
    Disable(switch::DisableArgs),
    Enable(switch::EnableArgs),
    /// Print the JSON Schema of the settings file
    #[command(after_help = "Examples:\n  admitctl schema > settings.schema.json")]
    Schema,
    /// Print a script that completes admitctl's commands in a shell
    #[command(after_help = "\
Examples:
  source <(admitctl completions bash)
  admitctl completions fish > ~/.config/fish/completions/admitctl.fish")]
    Completions {
        /// The shell to write it for
        shell: clap_complete::Shell,
    },
}

impl Cli {
    pub(crate) async fn run(self) -> Result<Exit> {
        match self.command {
            Command::Policies(args) => policies::run(&args),
            Command::Convert(args) => convert::run(&args),
            Command::Test(args) => test::run(&args),
            Command::Bundle(args) => bundle::run(&args),
            Command::ChartValues(args) => chart_values::run(&args),
            Command::Migrate(args) => migrate::run(args).await,
            Command::Check(args) => check::run(args).await,
            Command::Audit(args) => audit::run(args).await,
            Command::Reconcile(args) => reconcile::run(args).await,
            Command::Replay(args) => replay::run(args).await,
            Command::Serve(args) => serve::run(args).await,
            Command::Manifests(args) => manifests::run(args).await,
            Command::Deploy(args) => deploy::run(args).await,
            Command::SmokeTest(args) => smoke_test::run(args).await,
            Command::Status(args) => status::run(args).await,
            Command::Doctor(args) => doctor::run(args).await,
            Command::Disable(args) => switch::disable(args).await,
            Command::Enable(args) => switch::enable(args).await,
            Command::Schema => show(&format!("{:#}", settings::schema())),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "admitctl", &mut script);
                show(&String::from_utf8(script)?)
            }
        }
    }
}

fn show(text: &str) -> Result<Exit> {
    terminal::print(text.trim_end())?;
    Ok(Exit::Clean)
}
