//! Settings and policies, as the webhooks of one install and their bundles.
//!
//! This crate is internal to lambda-admission: its items may change in any release.
#![allow(missing_docs)]

pub mod difference;
pub mod duplicates;
pub mod event;
mod idle_exemptions;
pub mod install;
mod layers;
mod placement;
pub mod policies;
pub mod provenance;
pub mod review;
pub mod settings;
pub mod webhooks;
