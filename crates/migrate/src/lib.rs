//! Moving from a running Kyverno or Gatekeeper: `admitctl migrate export` and `migrate verify`.
//!
//! The main type is [`Engines`], which is all that the two engines have in one cluster. An
//! [`Export`] turns that into files, and [`verify`] compares it with the files that are deployed.
//!
//! # Invariants
//!
//! - Nothing is written to a cluster.
//! - The exported settings never let through more than the engine does. What they cannot express is
//!   left out and reported.
//! - A policy is read by the compiler's own loader, so what is exported as supported does load.
//! - What could not be read or compared is counted or reported, and never taken for agreement.

mod engines;
mod export;
mod json;
mod leftovers;
mod listing;
mod object;
mod secrets;
mod system_namespaces;
mod verify;

pub use self::engines::Engines;
pub use self::export::{Export, Item, State};
pub use self::leftovers::leftovers;
pub use self::verify::{Verification, verify};
