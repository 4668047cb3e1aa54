//! What Kubernetes, Kyverno and OPA get from Go and its libraries, and policies have come to rely on.
//!
//! Each module stands for one Go package. The largest is [`regex`], whose main type is
//! [`regex::Regex`].
//!
//! # Invariants
//!
//! - This crate knows no policy language. It does no I/O, and no work when a program starts.
//! - What Go accepts is accepted, with the same meaning. What Go refuses is refused.
//! - Work that can grow faster than its input is paid for from a budget.

pub mod float;
pub mod image;
pub mod regex;
pub mod time;
