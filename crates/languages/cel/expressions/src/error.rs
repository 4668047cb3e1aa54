//! Why an expression has no value.

use std::fmt;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why an expression has no value. It is shown in the API server's words, where that has any.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What sort of trouble it is.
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
    /// What it asked its host for could not be had, and may be the next time.
    Unavailable,
    /// It reads an input that is not known.
    Unknown,
    /// It has spent its budget.
    OverBudget,
    /// The deadline has passed.
    OutOfTime,
}

/// A place in an expression's text. Both figures count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are plain")]
pub struct Place {
    pub line: usize,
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

    pub(crate) fn failed(message: impl Into<Box<str>>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    pub(crate) fn no_overload() -> Self {
        Self::failed("no such overload")
    }

    /// The innermost place is the one that is kept.
    pub(crate) fn at(mut self, offset: u32) -> Self {
        self.offset.get_or_insert(offset);
        self
    }

    pub(crate) fn has_place(&self) -> bool {
        self.offset.is_some()
    }

    /// Where it arose in `text`, which is that of the expression that was evaluated.
    pub fn place(&self, text: &str) -> Option<Place> {
        self.offset.map(|offset| Place::of(offset, text))
    }
}

impl Place {
    pub(crate) fn of(offset: u32, text: &str) -> Self {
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
