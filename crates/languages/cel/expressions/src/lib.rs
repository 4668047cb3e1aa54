//! kube-apiserver's CEL with its libraries, and Kyverno's additions. Internal to this workspace.
//!
//! admitctl compiles text to an [`Expression`], which a bundle carries. An [`Evaluation`] runs it
//! over the review's own JSON, splitting only what the expression reads, within a budget and a
//! deadline.

#[cfg(feature = "compile")]
mod apiserver;
mod collections;
mod comparison;
#[cfg(feature = "compile")]
mod compile;
pub mod cost;
mod error;
mod evaluation;
mod expression;
#[cfg(feature = "compile")]
mod inference;
mod library;
mod meter;
#[cfg(feature = "compile")]
mod paths;
mod pattern;
mod projection;
mod reads;
mod types;
mod value;
#[cfg(feature = "compile")]
mod well_typed;

#[cfg(feature = "compile")]
pub use self::compile::{CompileError, Environment};
pub use self::error::{Error, ErrorKind, Place};
pub use self::evaluation::{Evaluation, Host};
pub use self::expression::Expression;
#[cfg(feature = "compile")]
pub use self::inference::{Comparison, Types};
pub use self::projection::Projection;
pub use self::reads::{HostCall, host_calls};
#[cfg(feature = "compile")]
pub use self::types::Scalar;
pub use self::value::Value;
