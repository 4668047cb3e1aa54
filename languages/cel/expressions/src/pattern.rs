//! Literal regexes, which are compiled once for all evaluations.

use std::sync::{Arc, OnceLock};

use admission_go::regex::Regex;
use admission_value::{Error, Result};
use serde::{Deserialize, Serialize};

/// A literal regex in Go's syntax. It is compiled when it is first used.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Pattern {
    text: String,
    #[serde(skip)]
    compiled: OnceLock<Result<Arc<Regex>>>,
}

impl Pattern {
    #[cfg(feature = "compile")]
    pub(crate) fn new(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            compiled: OnceLock::new(),
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Deployed policies may have syntax that only Rust knows, such as `(?x)`. It keeps its meaning.
    pub(crate) fn compiled(&self) -> Result<&Arc<Regex>> {
        let compile = || Regex::new_or_in_rusts_syntax(&self.text).map(Arc::new);
        let compiled = self.compiled.get_or_init(compile);
        compiled.as_ref().map_err(Error::clone)
    }
}
