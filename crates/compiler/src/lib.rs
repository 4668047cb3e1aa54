//! Compiles settings and policy files into what is to be installed.
//!
//! The main type is [`install::Install`], which is made from a [`settings::SettingsFile`].
//!
//! # Invariants
//!
//! - It uses no network. A cluster's version and schemas are among its inputs.
//! - A policy runs in the API server only where that gives the same verdict as the function.
//! - A policy that cannot be honoured is an error, and is never left out.
//! - A bundle depends on neither the files' names, nor their order, nor the cluster's version.

pub mod difference;
pub mod duplicates;
pub mod event;
mod idle_exemptions;
pub mod install;
mod placement;
pub mod policies;
pub mod provenance;
pub mod review;
pub mod settings;
pub mod webhooks;
