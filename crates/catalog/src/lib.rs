//! Settings and policies, as the webhooks of one install and their bundles.
//!
//! This crate is internal to lambda-admission: its items may change in any release.
#![expect(missing_docs, reason = "moved as it was")]

pub mod review;
pub mod settings;
pub mod webhooks;
