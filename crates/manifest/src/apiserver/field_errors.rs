//! The errors that the API server would find in an object, each with the path of its field.

use std::fmt::{self, Display};

/// One mistake in a long list should not bury the rest of the report.
const MAX_ERRORS: usize = 100;

/// Spelled out only for a field that is at fault.
pub enum Path<'a> {
    Root,
    Field(&'a Path<'a>, &'a str),
    Item(&'a Path<'a>, usize),
}

impl Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Field(Self::Root, key) => write!(f, "{key:.100}"),
            Self::Field(parent, key) => write!(f, "{parent}.{key:.100}"),
            Self::Item(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

/// Something that the API server refuses by itself.
pub struct FieldError {
    /// The path of the field, such as `spec.replicas`.
    pub field: String,
    /// The path, and what is wrong there.
    pub message: String,
    /// What the author can do about it.
    pub fix: String,
}

#[derive(Default)]
pub struct FieldErrors(pub Vec<FieldError>);

impl FieldErrors {
    pub fn add(&mut self, path: impl Display, message: impl Display, fix: &str) {
        if self.0.len() < MAX_ERRORS {
            self.0.push(FieldError {
                field: path.to_string(),
                message: format!("{path}: {message}"),
                fix: fix.to_owned(),
            });
        }
    }
}
