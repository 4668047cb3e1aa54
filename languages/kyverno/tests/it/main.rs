//! Policies as their authors write them, through a bundle's encoding, to results.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod context;
mod harness;
mod loading;
mod matching;
mod mutation;
mod validation;
