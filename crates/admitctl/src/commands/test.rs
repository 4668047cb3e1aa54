//! `admitctl test`

use std::path::PathBuf;

use admission_compiler::settings::SettingsFile;
use admission_engine::ImageFetcher;
use admission_manifest::Source;
use anyhow::{Context, Result, ensure};
use console::style;
use serde_json::json;

use crate::args::{Output, RegistryArgs};
use crate::suite::{self, Coverage, TestResult};
use crate::terminal::{count, printable};
use crate::{Exit, gator, terminal};

/// Run your policies' own tests: each kyverno-test.yaml and each of gator's suites at or below the paths
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl test policies/
  admitctl test policies/images/kyverno-test.yaml --output json")]
pub struct Args {
    /// Test files, or folders to search. Hidden folders are searched too
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// The form of the report. Text shows only what failed
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,

    /// The settings whose `registries` and `trustedRoot` apply with --registry. Repeatable
    #[arg(long, value_name = "FILE", requires = "is_allowed")]
    settings: Vec<PathBuf>,

    #[command(flatten)]
    registry: RegistryArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (mut suites, for_gator) = (
        admission_manifest::kyverno_tests(&args.paths),
        gator::find(&args.paths),
    );
    let is_for_gator = |source: &Source| for_gator.iter().any(|it| it.0 == source.0);
    suites.retain(|it| !is_for_gator(it));
    let suites = Vec::from_iter(suites.iter().chain(&for_gator));
    ensure!(
        !suites.is_empty(),
        "nothing to test: found no kyverno-test.yaml, and no suite of gator's"
    );
    let (mut outcomes, mut errors) = (Vec::new(), Vec::new());
    let mut coverage = Coverage::default();
    let settings = SettingsFile::read_without_policies(&args.settings)?;
    let registries = args
        .registry
        .is_allowed
        .then(|| ImageFetcher::new(&settings));
    for &source in &suites {
        let results = match is_for_gator(source) {
            true => gator::run(source),
            false => suite::run(source, registries.as_ref(), &mut coverage),
        };
        match results.with_context(|| format!("cannot run {source}")) {
            Ok(more) => outcomes.extend(more),
            Err(error) => {
                terminal::error(format_args!("{error:#}"));
                errors.push(json!({"file": source.to_string(), "message": format!("{error:#}")}));
            }
        }
    }
    let failures = Vec::from_iter(outcomes.iter().filter(|outcome| !outcome.passed));
    let (passed, failed) = (outcomes.len() - failures.len(), failures.len());
    match args.output {
        Output::Text => {
            failures.into_iter().try_for_each(print)?;
            for it in coverage.never_failed() {
                terminal::warn(format_args!("{it} never failed in any test"));
            }
        }
        Output::Json => {
            let summary = json!({"passed": passed, "failed": failed, "errors": errors.len()});
            terminal::print_json(
                &json!({"results": outcomes, "errors": errors, "neverFailed": coverage.never_failed(), "summary": summary}),
            )?;
        }
    }
    terminal::note(format_args!(
        "{}: {passed} passed, {failed} failed; {}",
        count(suites.len(), "suite"),
        count(errors.len(), "error")
    ));
    Ok(Exit::of(failed, errors.len()))
}

fn print(
    TestResult {
        file,
        line,
        policy,
        rule,
        kind,
        resource,
        expected,
        actual,
        message,
        diff,
        ..
    }: &TestResult,
) -> std::io::Result<()> {
    let slash = if rule.is_empty() { "" } else { "/" };
    let what =
        format!("{policy}{slash}{rule} on {kind} {resource}: expected {expected}, got {actual}");
    terminal::print(format_args!(
        "{}:{line}: {}: {}",
        printable(file),
        style("failed").red().bold(),
        printable(&what)
    ))?;
    message
        .as_deref()
        .into_iter()
        .chain(diff.iter().flat_map(|it| it.lines()))
        .try_for_each(|it| terminal::print(format_args!("  {}", printable(it))))
}
