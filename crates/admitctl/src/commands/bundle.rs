//! `admitctl bundle`

use std::io::Write;

use admission_compiler::{install, webhooks};
use anyhow::Result;
use clap::builder::PossibleValuesParser;

use crate::Exit;
use crate::args::SettingsArgs;
use crate::terminal::Stdout;

/// Print the file that gives one function its settings and policies, for ADMISSION_BUNDLE
#[derive(clap::Args)]
#[command(after_help = "\
`deploy` ships bundles by itself. This is for other ways of running a function.

Examples:
  admitctl bundle --webhook policy-validate --policies policies/ > bundle.json
  admitctl bundle --webhook deployment-validate --settings settings.yaml > bundle.json")]
pub struct Args {
    /// The function that it is for
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(webhooks::functions()))]
    webhook: String,

    #[command(flatten)]
    settings: SettingsArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let settings = args.settings.load()?;
    for hook in settings.installed(webhooks::named(&args.webhook).as_slice())? {
        let bundle = install::bundle(&settings, hook)?;
        writeln!(Stdout, "{}", admission::printable_json(bundle.trim_end()))?;
    }
    Ok(Exit::Clean)
}
