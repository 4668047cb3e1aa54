//! Checks, registers, deploys and rescues the lambda-admission webhooks.
//!
//! This crate has the arguments, the terminal and the reports. Each command is a module of
//! `commands`, and `pipeline` passes an object through the webhooks as an API server would.
//!
//! # Invariants
//!
//! - A verdict comes from the same `Reviewer` that a function runs.
//! - An object that was not evaluated is reported as such, and never as allowed.
//! - Users' text is escaped in every format of report.

mod args;
mod cli;
mod commands;
mod diagnostics;
mod gator;
mod namespaces;
mod pipeline;
mod report;
mod scan;
mod suite;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

pub use self::cli::Cli;

/// How a command ended, which is its exit code. The worst of several is their maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    /// All is well.
    Clean = 0,
    /// Something was denied, or differs.
    Findings = 1,
    /// The command could not do its job, or not all of it.
    Failed = 2,
}

impl Exit {
    fn of(findings: usize, failures: usize) -> Self {
        match (findings, failures) {
            (0, 0) => Self::Clean,
            (_, 0) => Self::Findings,
            _ => Self::Failed,
        }
    }
}

/// Runs the command that the arguments of the process name.
#[tokio::main]
pub async fn run() -> ExitCode {
    diagnostics::show();
    let exit = Cli::parse().run().await.unwrap_or_else(|error| {
        terminal::error(format_args!("{error:#}"));
        Exit::Failed
    });
    ExitCode::from(exit as u8)
}
