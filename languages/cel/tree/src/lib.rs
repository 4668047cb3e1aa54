//! Builds CEL for an API server, for a language that translates its rules into native policies.
//!
//! The main type is [`Expr`], a tree whose constructors simplify it. So a translator can state
//! every case of its language, and those that cannot arise leave nothing behind. [`Cases`] holds a
//! value that the translator can know only case by case.
//!
//! ```
//! use admission_cel_tree::Expr;
//!
//! let spec = Expr::name("object").member("spec");
//! let is_exposed = spec.has("type") & spec.member("type").equals("NodePort");
//! let is_allowed = Expr::choose(spec.has("type"), !is_exposed, true);
//! assert_eq!(
//!     is_allowed.to_string(),
//!     r#"!has(object.spec.type) || object.spec.type != "NodePort""#
//! );
//! ```
//!
//! # Invariants
//!
//! - Text becomes CEL only when a tree is printed, and a string is always printed as a literal.
//! - Simplifying never changes a value. It may only remove an error.
//! - A loop's variable never captures another's, and equal loops are equal trees.
//! - A tree's size is bounded. One that would be larger is [untranslatable](Expr::untranslatable).
//! - So is the work of building it, under [`within_step_limit`].

mod cases;
mod expr;
mod limit;
mod logic;
mod print;
mod shorten;

pub use self::cases::Cases;
pub use self::expr::{Comparison, Expr};
pub use self::limit::{take_step, within_step_limit};
