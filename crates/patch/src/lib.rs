//! Changes an object as an API server would, and finds the patch for the result.
//!
//! An object is a CEL [`Value`](admission_cel_expressions::Value), which the next expression reads as it is. A
//! change copies only the way down to it, so the rest is shared, and is never parsed or compared.
//!
//! This crate is internal to lambda-admission: its items may change in any release.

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
pub use self::json::to_json;
pub use self::merge::{Atomics, merge};
pub use self::openapi::{shapes_of_crd, table_of};
pub use self::patch::patch;
pub use self::schema::{Shape, Shapes};
