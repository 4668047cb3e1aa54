//! Strings, which are copied only if they cannot be borrowed.

use std::ops::Deref;
use std::rc::Rc;

use crate::memory::{self, OVERHEAD};

/// The content of a string value.
#[derive(Clone, Debug)]
pub enum Text<'a> {
    /// A part of the request or of the policy.
    Borrowed(&'a str),
    /// A string that was computed or unescaped.
    Made(Shared),
}

/// A string that counts against the memory limit until its last copy is dropped.
#[derive(Clone, Debug)]
pub struct Shared(Rc<str>);

impl Text<'_> {
    pub(crate) fn made(text: &str) -> Self {
        memory::hold(OVERHEAD + text.len());
        Self::Made(Shared(text.into()))
    }

    /// The part that `find` picks, which is copied only if this text was made.
    #[must_use]
    pub fn part(&self, find: impl FnOnce(&str) -> &str) -> Self {
        match self {
            Self::Borrowed(text) => Self::Borrowed(find(text)),
            Self::Made(text) => Self::made(find(&text.0)),
        }
    }
}

impl Deref for Text<'_> {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Made(text) => &text.0,
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if Rc::strong_count(&self.0) == 1 {
            memory::release(OVERHEAD + self.0.len());
        }
    }
}
