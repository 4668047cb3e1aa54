//! The policy kinds that are written in CEL: Kubernetes' Validating- and MutatingAdmissionPolicy,
//! and Kyverno's Validating-, Mutating-, ImageValidating-, Generating- and DeletingPolicy with
//! their PolicyExceptions.
//!
//! The main type is [`Cel`]. It loads each policy as one rule, evaluates that, and lowers it to a
//! native policy. The expressions themselves are `admission-cel-expressions`' job.
//!
//! # Invariants
//!
//! - A policy gives the verdict and the message that its upstream engine would.
//! - A policy is lowered only if the API server then gives the same verdict as the function.
//! - What cannot be honoured is refused when it is loaded.
//! - No error, report or audit annotation holds one of a Secret's values.

mod evaluation;
mod images;
mod inputs;
#[cfg(feature = "compile")]
mod load;
mod lookups;
#[cfg(feature = "compile")]
mod lower;
mod program;
#[cfg(feature = "compile")]
mod translation;

use std::sync::Arc;

use admission_policy::Decoder;

#[cfg(feature = "compile")]
pub use self::lower::constants::literal;
use self::program::{NAME, Program};
#[cfg(feature = "compile")]
pub use self::translation::{TranslatedValidation, Translation};

/// The language.
pub struct Cel;

impl Cel {
    /// Reads one of its programs from a bundle.
    pub const DECODER: Decoder = (NAME, |json| {
        Ok(Arc::new(serde_json::from_str::<Program>(json)?))
    });
}
