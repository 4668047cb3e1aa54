//! Where a policy is written.

use std::fmt;

use serde::Serialize;

/// A place in the policy files.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Origin {
    /// The file's name. It is empty in a function, whose bundle must not change when a file moves.
    pub file: String,
    /// The line, from 1. It is 0 for the file as a whole.
    pub line: usize,
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => formatter.write_str(&self.file),
            line => write!(formatter, "{}:{line}", self.file),
        }
    }
}
