//! The lazy JSON value that every policy language evaluates over.

pub use admission_cel_expressions::{Error, ErrorKind, Projection, Value};
