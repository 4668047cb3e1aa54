//! Kyverno's classic policies: ClusterPolicy and Policy, with their PolicyExceptions and
//! GlobalContextEntries.
//!
//! The main type is [`Kyverno`]. It parses each rule once, when it is loaded, and interprets the
//! result. A module is named after the part of a rule that it evaluates: `matching`, `context`,
//! `conditions`, `pattern` (anchors are in `pattern/anchors.rs`) and `template` (`{{ variables }}`).
//! `evaluation` runs them in order, and `lower` translates them into CEL for the API server.
//!
//! # Invariants
//!
//! - A rule gives the outcome, the message and the patch that Kyverno 1.17 would. The manual's table
//!   of differences has every exception.
//! - A rule is lowered only if the API server then gives the interpreter's verdict on every request.
//! - What cannot be honoured is refused when it is loaded.
//! - The value of a variable is never searched for more variables, so a request cannot add any.
//!   Nor can it close the quotes that an expression has around it.
//! - A failed lookup and a spent budget end the rule. No `foreach`, `default` or `||` hides them.
//! - A Policy reads nothing outside its namespace.

#[cfg(feature = "compile")]
mod compile;
mod conditions;
mod context;
mod errors;
mod evaluation;
mod images;
mod json_patch;
mod lazy;
#[cfg(feature = "compile")]
mod load;
#[cfg(feature = "compile")]
mod lower;
mod matching;
mod pattern;
mod program;
mod template;
mod variables;
mod verify_images;

use std::sync::Arc;

use admission_policy::Decoder;

use self::program::{NAME, Program};

/// The language.
pub struct Kyverno;

impl Kyverno {
    /// Reads one of its programs from a bundle.
    pub const DECODER: Decoder = (NAME, |json| {
        Ok(Arc::new(serde_json::from_str::<Program>(json)?))
    });
}
