//! Runs the built admitctl on files, with no cluster.
//!
//! The tests use only the command line, so they hold however the crates behind it are arranged.
//! `UPDATE_EXPECT=1` writes the snapshots again.

#![allow(clippy::unwrap_used, reason = "a helper that panics fails its test")]

mod command;
mod objects;
mod policies;

mod background;
mod check;
mod examples;
mod gatekeeper;
mod kyverno_cel;
mod loading;
mod manifests;
mod placement;
mod policy_files;
mod real_files;
mod replay;
mod secrets;
mod settings;
mod snapshots;
mod test_command;
mod warnings;
