//! What Kubernetes, Kyverno and OPA get from Go and its libraries, and policies have come to rely on.
//!
//! Each module stands for one Go package. The largest is [`regex`], whose main type is
//! [`regex::Regex`].
//!
//! # Invariants
//!
//! - This crate knows no policy language. It reads no file or socket, and does no work when a
//!   program starts.
//! - What Go accepts is accepted, with the same meaning. What Go refuses is refused.
//! - Work that can grow faster than its input is paid for from a budget.

pub mod base64;
pub mod float;
pub mod fmt;
pub mod hash;
pub mod image;
pub mod json;
pub mod regex;
pub mod semver;
pub mod sprintf;
pub mod strings;
pub mod time;
pub mod wildcard;
pub mod x509;
pub mod yaml;
