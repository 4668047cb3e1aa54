//! Reads YAML and JSON as kubectl does, and remembers the line of every value.
//!
//! This crate is internal to lambda-admission: its items may change in any release.
#![allow(missing_docs)]

pub mod apiserver;
mod files;
mod node;
mod repair;
mod scalar;
mod yaml;

use anyhow::Result;
use serde::de::IgnoredAny;
use serde_json::Value;

pub use self::files::{Source, sources};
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

/// A document that cannot be read.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    /// Counted from 1, in the whole file.
    pub line: usize,
    /// What is wrong there.
    pub message: String,
}

/// Every document of `text` that is not empty. One that is broken does not hide the next.
pub fn parse(text: String, dialect: Dialect) -> impl Iterator<Item = Result<Node, ParseError>> {
    let mut loader = yaml::Loader::new(dialect, text.len());
    let (mut start, mut lines_before) = (0, 0);
    let json_ends = json_ends(&text);
    let repair = if json_ends.is_some() {
        repair::json
    } else {
        repair::separator
    };
    let ends = json_ends.unwrap_or_else(|| yaml_ends(&text));
    ends.into_iter().flat_map(move |end| {
        let part = &text[start..end];
        let documents = loader.load(repair(part), lines_before);
        lines_before += part.bytes().filter(|&byte| byte == b'\n').count();
        start = end;
        documents
    })
}

/// The documents of `text`, where lines do not matter and any error is final.
pub fn documents(text: &str) -> Result<Vec<Value>> {
    parse(text.to_owned(), Dialect::Kubectl)
        .map(|node| Ok(node?.to_value()))
        .collect()
}

/// Where each JSON value ends. They may follow one another with no separator, as from `jq`.
fn json_ends(text: &str) -> Option<Vec<usize>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut ends = Vec::new();
    while let Some(value) = values.next() {
        value.ok()?;
        ends.push(values.byte_offset());
    }
    Some(ends)
}

/// Where each YAML document ends: before a `---` line, unless that closes a `%YAML` directive.
fn yaml_ends(text: &str) -> Vec<usize> {
    let mut ends = Vec::new();
    let mut offset = 0;
    let mut after_directive = false;
    for line in text.split_inclusive('\n') {
        let is_separator = line.strip_prefix("---").is_some_and(|rest| {
            rest.chars()
                .next()
                .is_none_or(|next| next.is_whitespace() || next == '#')
        });
        if is_separator && !after_directive {
            ends.push(offset);
        }
        after_directive = line.starts_with('%');
        offset += line.len();
    }
    ends.push(offset);
    ends
}

#[cfg(test)]
mod tests;
