//! Why text is no expression, and why a search has no result.

/// Why text is no expression.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    message: String,
    /// The byte of the text at which the problem shows.
    pub offset: usize,
}

impl ParseError {
    pub(crate) fn new(offset: usize, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { message, offset }
    }

    pub(crate) fn syntax(offset: usize, message: &str) -> Self {
        Self::new(offset, format!("SyntaxError: {message}"))
    }
}

/// Why a search has no result.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A path met a map that lacks this key.
    #[error("Unknown key \"{0}\" in path")]
    NotFound(String),
    /// A function failed, or the root did, or the budget is spent.
    #[error(transparent)]
    Other(#[from] admission_value::Error),
}

impl From<Error> for admission_value::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::NotFound(_) => Self::failed(error.to_string()),
            Error::Other(error) => error,
        }
    }
}
