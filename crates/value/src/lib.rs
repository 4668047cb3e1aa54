//! The values that every policy language evaluates over, and the limits on evaluating them.
//!
//! The main type is [`Value`]. It borrows from the JSON of the request, and a list or a map is
//! parsed only when it is first read, one level at a time. So a policy pays for the fields that it
//! reads, and the next policy finds them parsed.
//!
//! # Invariants
//!
//! - This crate knows no language. A type that only one language has is an [`Opaque`] value.
//! - A value never changes. A changed copy shares all that is unchanged with the original.
//! - Work that grows with the input is paid for from a [`Budget`], which also watches the deadline.
//! - Work inside [`memory::limited`] either sees whole values, or ends in an error.

mod budget;
pub mod comparison;
mod error;
pub mod memory;
mod opaque;
mod projection;
mod text;
mod time;
mod value;

pub use self::budget::Budget;
pub use self::error::{Error, ErrorKind, Place, Result};
pub use self::opaque::Opaque;
pub use self::projection::Projection;
pub use self::text::Text;
pub use self::time::{duration_text, timestamp_text};
pub use self::value::Value;
pub use self::value::collections::{Lazy, List, Map};
