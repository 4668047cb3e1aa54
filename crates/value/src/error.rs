//! Why an expression has no value.

use std::fmt;

/// A value, or why there is none.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an expression has no value. It is shown in the API server's words, where that has any.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The sort of error.
    pub kind: ErrorKind,
    message: Box<str>,
    /// The byte of the expression's text at which it arose.
    offset: Option<u32>,
}

/// Where two errors meet, as in `a || b`, the later of these prevails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ErrorKind {
    /// The expression does not work on these inputs.
    Failed,
    /// A lookup failed, and may succeed the next time.
    Unavailable,
    /// It reads an input that is not known.
    Unknown,
    /// It has reached a limit on steps or on memory.
    OverBudget,
    /// The deadline has passed.
    OutOfTime,
}

/// A place in an expression's text. Both figures count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The number of the line.
    pub line: usize,
    /// The number of the character in that line.
    pub column: usize,
}

impl Error {
    /// An error that has no place yet.
    pub fn new(kind: ErrorKind, message: impl Into<Box<str>>) -> Self {
        Self {
            kind,
            message: message.into(),
            offset: None,
        }
    }

    /// The expression does not work on these inputs.
    pub fn failed(message: impl Into<Box<str>>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// An operation was given values of the wrong types.
    pub fn no_overload() -> Self {
        Self::failed("no such overload")
    }

    /// A limit on steps or on cost was reached.
    pub fn over_budget() -> Self {
        let message = "operation cancelled: actual cost limit exceeded";
        Self::new(ErrorKind::OverBudget, message)
    }

    /// Places it at this byte of the expression's text, unless it has a place already.
    #[must_use]
    pub fn at(mut self, offset: u32) -> Self {
        self.offset.get_or_insert(offset);
        self
    }

    /// Whether [`Self::at`] has placed it.
    pub fn has_place(&self) -> bool {
        self.offset.is_some()
    }

    /// Where it arose in `text`, which is that of the expression that was evaluated.
    pub fn place(&self, text: &str) -> Option<Place> {
        self.offset.map(|offset| Place::of(offset, text))
    }
}

impl Place {
    /// The place of the byte at `offset` in `text`.
    pub fn of(offset: u32, text: &str) -> Self {
        let before = &text[..text.floor_char_boundary(offset as usize)];
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        Self {
            line: before.matches('\n').count() + 1,
            column: last_line.chars().count() + 1,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}, column {}", self.line, self.column)
    }
}
