//! Reads users' YAML and JSON as kubectl does, and works out what the API server would make of it.
//!
//! The main type is [`Node`], a value that knows its line. [`parse`] makes nodes from the text of a
//! [`Source`], and [`apiserver`] fills objects in and validates them.
//!
//! Invariants:
//!
//! - kubectl and kube-apiserver define the right answer, and the tests ask them.
//! - A document that cannot be read is an error with a line, and does not hide the documents after it.
//! - Limits on size, depth and aliases bound the memory that any file takes.

pub mod apiserver;
mod files;
mod format;
mod json;
mod limits;
mod node;
pub mod repository;
mod scalar;
mod yaml;

use std::collections::HashSet;

use anyhow::Result;
use serde::de::IgnoredAny;
use serde_json::Value;

pub use self::files::{Source, is_manifest, kyverno_tests, sources, walk};
pub use self::format::deserialize;
use self::limits::Budget;
pub use self::node::Node;
pub use self::scalar::boolean;

/// How to read what YAML leaves open.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// `yes` and `off` are booleans, and a repeated key overrides the first.
    Kubectl,
    /// `yes` and `off` are words, and a repeated key is an error.
    Settings,
}

impl Dialect {
    fn check_key(
        self,
        key: &str,
        line: usize,
        earlier: &mut HashSet<String>,
    ) -> Result<(), ParseError> {
        let is_accepted = self == Self::Kubectl || earlier.insert(key.to_owned());
        limits::ensure(is_accepted, line, || {
            format!("the key {key:?} is given twice")
        })
    }
}

/// A document that cannot be read.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    /// Counted from 1, in the whole file.
    pub line: usize,
    /// What is wrong there.
    pub message: String,
}

impl ParseError {
    fn at(line: usize, message: impl Into<String>) -> Self {
        Self {
            line,
            message: message.into(),
        }
    }
}

/// Every document of `text` that is not empty. One that is broken does not hide the next.
pub fn parse(text: String, dialect: Dialect) -> impl Iterator<Item = Result<Node, ParseError>> {
    let mut budget = Budget::default();
    let (mut start, mut lines_before) = (0, 0);
    let is_json = is_json(&text);
    let documents = std::iter::from_fn(move || {
        let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
        let part = if is_json {
            first_json(rest)
        } else {
            first_yaml(rest)
        };
        let documents = match limits::check_length(part, lines_before + 1) {
            Err(too_long) => vec![Err(too_long)],
            Ok(()) if is_json => {
                Vec::from_iter(json::load(part, lines_before + 1, dialect).transpose())
            }
            Ok(()) => yaml::load(part, lines_before, dialect, &mut budget),
        };
        lines_before += count_lines(part);
        start += part.len();
        Some(documents)
    });
    documents.flatten()
}

fn count_lines(text: &str) -> usize {
    text.bytes().filter(|&byte| byte == b'\n').count()
}

/// The documents of `text`, where lines do not matter and any error is final.
pub fn documents(text: &str) -> Result<Vec<Value>> {
    parse(text.to_owned(), Dialect::Kubectl)
        .map(|node| Ok(node?.to_value()))
        .collect()
}

/// JSON values may follow one another with no separator, as from `jq`.
fn is_json(text: &str) -> bool {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    text.trim_start().starts_with('{') && values.all(|value| value.is_ok())
}

fn first_json(text: &str) -> &str {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values
        .next()
        .map_or(text, |_| &text[..values.byte_offset()])
}

/// Up to the next `---` line, unless that closes a `%YAML` directive.
fn first_yaml(text: &str) -> &str {
    let (mut end, mut after_directive) = (0, false);
    for line in text.split_inclusive('\n') {
        let after_dashes = line.strip_prefix("---").map(|rest| rest.chars().next());
        let is_separator =
            after_dashes.is_some_and(|next| next.is_none_or(|it| it.is_whitespace() || it == '#'));
        if is_separator && end > 0 && !after_directive {
            break;
        }
        after_directive = line.starts_with('%');
        end += line.len();
    }
    &text[..end]
}

#[cfg(test)]
mod tests;
