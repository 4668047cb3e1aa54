//! [JMESPath](https://jmespath.org/specification.html) as Kyverno has forked it, with Kyverno's
//! functions.
//!
//! The main type is [`Expression`]. It is parsed once, can be stored in a bundle, and searches
//! either a value or a [`Root`], whose members are loaded only when they are read.
//!
//! The fork differs from the standard in one way: a path such as `a.b` that meets a map without
//! the key is [`Error::NotFound`]. Every operator, projection and function takes that for `null`,
//! so `a.b || 'default'` still falls back.
//!
//! # Invariants
//!
//! - `kyverno jp query` defines the right result, and the text of each error.
//! - Every search ends within its budget. An expression's depth is limited when it is parsed.
//! - An error of the root or of the budget ends the search, and comes back unchanged.
//! - A result never borrows from its expression.

mod error;
mod expression;
mod function;
mod image;
mod interpreter;
mod lexer;
mod library;
mod parser;
mod reads;
mod tree;

pub use self::error::{Error, ParseError};
pub use self::expression::Expression;
pub use self::function::Function;
pub use self::image::{DEFAULT_REGISTRY, ImageInfo, LONGEST_PATH};
pub use self::interpreter::{Root, is_truthy};
pub use self::lexer::{open_quote, stays_within_quotes};
pub use self::tree::{Comparator, Literal, Node};
