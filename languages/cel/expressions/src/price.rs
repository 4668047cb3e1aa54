//! The parts of an expression's cost that its text decides. `cost` works them out.

use crate::types::Type;

/// What can be told of an expression's cost from its text.
#[derive(Clone, Debug)]
pub(crate) struct Prices {
    /// By node.
    pub of: Vec<Price>,
    pub result: Type,
}

/// What one evaluation of a node costs, apart from its operands. It is kept small, because
/// much of a cold start is spent touching new memory.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Price {
    pub fixed: u32,
    /// More, if its value is true.
    pub if_true: u8,
    /// For a call.
    pub formula: Option<Formula>,
}

/// How the cost of a call grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Formula {
    One,
    Scan,
    ScanAndCopy,
    Join,
    Comparison,
    Concatenation,
    Contains,
    Regex,
    Validation,
    InList,
    Traversal,
    /// Each item of one list against each of another, this many times.
    Pairs(u8),
    NewList,
    Flatten,
    Sort,
    /// This much, and a scan of the argument.
    Network(u8),
}
