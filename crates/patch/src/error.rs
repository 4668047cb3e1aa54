//! Why a mutation cannot be made.

use std::fmt::{self, Display};

use admission::shorten;

const LONGEST_KEY: usize = 320;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a mutation cannot be made. It names fields, and never their values.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

/// Fails with a problem that is not at any one field.
pub(crate) fn fail<T>(problem: impl Display) -> Result<T> {
    Err(Error(problem.to_string()))
}

impl From<admission_value::Error> for Error {
    fn from(error: admission_value::Error) -> Self {
        Self(error.to_string())
    }
}

/// A place in an object, which is spelled out only when it is needed.
#[derive(Clone, Copy)]
pub(crate) enum Path<'p> {
    Root,
    Member(&'p Self, &'p str),
    Item(&'p Self, usize),
}

impl Path<'_> {
    pub fn error(&self, problem: impl Display) -> Error {
        match self {
            Self::Root => Error(problem.to_string()),
            _ => Error(format!("{self}: {problem}")),
        }
    }

    pub fn pointer(&self) -> String {
        match self {
            Self::Root => String::new(),
            Self::Member(parent, key) => {
                parent.pointer() + "/" + &key.replace('~', "~0").replace('/', "~1")
            }
            Self::Item(parent, index) => format!("{}/{index}", parent.pointer()),
        }
    }
}

impl Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Member(parent, key) => write!(f, "{parent}.{}", shorten(key, LONGEST_KEY)),
            Self::Item(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}
