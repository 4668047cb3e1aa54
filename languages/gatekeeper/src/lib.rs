//! Gatekeeper's kinds: ConstraintTemplates with their constraints, the four mutators,
//! ExpansionTemplates, and the Config and SyncSets that say what they see.
//!
//! The main type is [`Gatekeeper`]. It loads each constraint and each mutator as a policy with one
//! rule. A template's Rego is `admission-rego`'s job, and its CEL is `admission-cel`'s.
//!
//! # Invariants
//!
//! - A constraint gives Gatekeeper's verdict and messages, and a mutator gives its object.
//! - A rule is registered for every request that its `match` can select. Its program then applies
//!   that `match` exactly.
//! - What cannot be honoured is refused when it is loaded, with its file and its line.
//! - A message that may quote a Secret goes only to the request's author.

mod constraint;
mod expansion;
mod inventory;
#[cfg(feature = "compile")]
mod load;
#[cfg(feature = "compile")]
mod lower;
mod matching;
mod mutator;
mod program;
mod report;
mod review;

use std::sync::Arc;

use admission_policy::Decoder;

use self::program::{NAME, Program};

/// The language.
pub struct Gatekeeper;

impl Gatekeeper {
    /// Reads one of its programs from a bundle.
    pub const DECODER: Decoder = (NAME, |json| {
        Ok(Arc::new(serde_json::from_str::<Program>(json)?))
    });
}
