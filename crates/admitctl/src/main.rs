//! Checks, registers, deploys and rescues the lambda-admission webhooks.

mod audit;
mod check;
mod cli;
mod connection;
mod deploy;
mod doctor;
mod endpoint;
mod event;
mod manifests;
mod path_secret;
mod pipeline;
mod probe;
mod reference;
mod registration;
mod remarks;
mod replay;
mod report;
mod serve;
mod settings;
mod switch;
mod terminal;
mod tls;
mod user;
mod webhooks;

use std::process::ExitCode;

use admission_catalog::review;
use admission_manifest as input;
use clap::Parser;

/// How a command ended, which is its exit code. The worst of several is their maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    /// All is well.
    Clean = 0,
    /// Something was denied, or differs.
    Findings = 1,
    /// The command could not do its job, or not all of it.
    Failed = 2,
}

impl Outcome {
    fn of(findings: usize, failures: usize) -> Self {
        match (findings, failures) {
            (0, 0) => Self::Clean,
            (_, 0) => Self::Findings,
            _ => Self::Failed,
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    remarks::show();
    let outcome = cli::Cli::parse().run().await.unwrap_or_else(|error| {
        terminal::error(format_args!("{error:#}"));
        Outcome::Failed
    });
    ExitCode::from(outcome as u8)
}
