//! Builds [`Node`]s from JSON, which may hold characters and escapes that YAML may not.

use std::collections::HashSet;

use admission::Raw;

use crate::node::{Content, Node};
use crate::{Dialect, ParseError, count_lines, limits, scalar};

/// `text` is one valid value, or blank.
pub fn load(text: &str, line: usize, dialect: Dialect) -> Result<Option<Node>, ParseError> {
    // Nearly every value is followed by a comma, or opens a collection.
    limits::check_values(text.matches([',', '{', '[']).count(), line)?;
    let mut builder = Builder {
        unread: text,
        line,
        dialect,
    };
    serde_json::from_str(text)
        .ok()
        .map(|raw| builder.node(raw, 0))
        .transpose()
}

struct Builder<'a> {
    /// From the start of the last value that was met, which stands on `line`.
    unread: &'a str,
    line: usize,
    dialect: Dialect,
}

impl Builder<'_> {
    fn node(&mut self, raw: Raw<'_>, depth: usize) -> Result<Node, ParseError> {
        let (passed, unread) = self
            .unread
            .split_at(raw.text().as_ptr().addr() - self.unread.as_ptr().addr());
        let line = self.line + count_lines(passed);
        (self.unread, self.line) = (unread, line);
        limits::check_depth(depth, line)?;
        let content = if let Some(members) = raw.members() {
            let mut keys = HashSet::new();
            let entries = members.into_iter().map(|(key, raw)| {
                let value = self.node(raw, depth + 1)?;
                self.dialect.check_key(&key, value.line, &mut keys)?;
                Ok((key.into_owned(), value))
            });
            Content::Mapping(entries.collect::<Result<_, _>>()?)
        } else if let Some(items) = raw.items() {
            let items = items.into_iter().map(|it| self.node(it, depth + 1));
            Content::Sequence(items.collect::<Result<_, _>>()?)
        } else if let Some(text) = raw.string() {
            Content::Scalar(text.into())
        } else {
            Content::Scalar(scalar::resolve(raw.text(), self.dialect))
        };
        Ok(Node::new(line, content))
    }
}
