//! Tells an expression's own errors, which a policy can recover from, from those that end the rule.

use std::fmt::Display;

use admission_value::{Error, ErrorKind, Result};

pub trait ResultExt<T> {
    /// Puts `what` before an expression's own error, as Kyverno does at each level.
    fn context<D: Display>(self, what: impl FnOnce() -> D) -> Result<T>;

    /// An expression's own error becomes the inner result. A lookup's or a budget's stays outside.
    fn recoverable(self) -> Result<Result<T>>;
}

impl<T> ResultExt<T> for Result<T> {
    fn context<D: Display>(self, what: impl FnOnce() -> D) -> Result<T> {
        (self.recoverable()?).map_err(|error| Error::failed(format!("{}: {error}", what())))
    }

    fn recoverable(self) -> Result<Result<T>> {
        match self {
            Err(error) if error.kind != ErrorKind::Failed => Err(error),
            result => Ok(result),
        }
    }
}

/// As [`Iterator::any`], for a test that can fail.
pub fn any<T>(
    items: impl IntoIterator<Item = T>,
    mut test: impl FnMut(T) -> Result<bool>,
) -> Result<bool> {
    for item in items {
        if test(item)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// As [`Iterator::all`], for a test that can fail.
pub fn all<T>(
    items: impl IntoIterator<Item = T>,
    mut test: impl FnMut(T) -> Result<bool>,
) -> Result<bool> {
    Ok(!any(items, |item| Ok(!test(item)?))?)
}
