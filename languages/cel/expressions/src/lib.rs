//! kube-apiserver's CEL with its libraries, and Kyverno's additions.
//!
//! The main type is [`Expression`]. admitctl compiles text to one, and a bundle carries it. An
//! [`Evaluation`] runs it over the review's own JSON, parsing only what the expression reads.
//!
//! # Invariants
//!
//! - A result, an error's message and a [cost] are those of kube-apiserver, where it has any.
//! - Every evaluation ends within its budget, the review's memory limit and the deadline.
//! - Only the feature `compile` links a parser, and no function turns it on.
//! - Every later release reads the stored form of an expression. A damaged one is an error.

#[cfg(feature = "compile")]
mod apiserver;
#[cfg(feature = "compile")]
mod compile;
pub mod cost;
mod evaluation;
mod expression;
#[cfg(feature = "compile")]
mod inference;
mod library;
mod meter;
#[cfg(feature = "compile")]
mod outline;
#[cfg(feature = "compile")]
mod paths;
mod pattern;
mod price;
mod reads;
mod type_checker;
mod types;
#[cfg(feature = "compile")]
mod well_typed;

pub use admission_value::{Error, ErrorKind, Place, Projection, Value};

#[cfg(feature = "compile")]
pub use self::compile::{CompileError, Environment};
pub use self::evaluation::{Evaluation, Host};
pub use self::expression::Expression;
#[cfg(feature = "compile")]
pub use self::inference::{Comparison, Types};
#[cfg(feature = "compile")]
pub use self::outline::{Outline, outline_calls};
pub use self::reads::{HostCall, host_calls};
#[cfg(feature = "compile")]
pub use self::types::Scalar;
