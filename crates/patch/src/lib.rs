//! Changes an object as an API server would, and finds the patch for the result.
//!
//! [`merge`] applies an ApplyConfiguration, [`patch`] applies a JSON Patch, and [`diff`] finds the
//! patch for the reply. Each takes and gives an [`admission_value::Value`], which the next
//! expression reads as it is. The main type of this crate is the schema of a kind, [`Schema`].
//!
//! # Invariants
//!
//! - A change copies only the way down to it. The rest is shared, and is never parsed or compared.
//! - A result holds only JSON's types, and every function here obeys the review's memory limit.
//! - An error names fields, and never their values.

mod conformity;
mod diff;
mod error;
mod json;
mod merge;
mod openapi;
mod patch;
mod schema;

pub use self::diff::{diff, differs, ensure_storable};
pub use self::error::Error;
pub use self::json::{storable_json, to_json};
pub use self::merge::{Atomics, merge};
pub use self::openapi::{schemas_of_crd, table_of};
pub use self::patch::patch;
pub use self::schema::{Schema, Schemas};
