//! The cluster's side of an install: registrations, probes and the off switch.
//!
//! This crate is internal to lambda-admission: its items may change in any release.
#![allow(missing_docs)]

pub mod cluster;
mod conditions;
pub mod configuration;
mod discovery;
pub mod doctor;
pub mod endpoint;
pub mod native;
pub mod objects;
pub mod own;
pub mod path_secret;
pub mod probe;
mod proxy;
pub mod rbac;
pub mod status;
pub mod switch;
pub mod tls;
