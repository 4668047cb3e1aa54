//! A parsed value that knows its line.

use std::sync::Arc;

use serde_json::Value;

/// Collections are shared, so an alias costs nothing until [`Node::to_value`] expands it.
#[derive(Clone, Debug)]
pub struct Node {
    /// For the value of a mapping's entry, the line of its key.
    pub line: usize,
    /// Whether it is a string after a `|`, whose lines are those of the file.
    pub(super) is_block: bool,
    size: u32,
    pub(super) depth: u32,
    pub(super) content: Content,
}

/// Text counts as one more value for each this many bytes.
const BYTES_PER_VALUE: usize = 64;

#[derive(Clone, Debug)]
pub(super) enum Content {
    Scalar(Value),
    Sequence(Arc<[Node]>),
    /// In the order written. Of two entries with one key, the last counts.
    Mapping(Arc<[(String, Node)]>),
}

impl Node {
    pub(super) fn new(line: usize, content: Content) -> Self {
        let (mut size, mut depth) = (1, 0);
        let mut include = |key: &str, child: &Node| {
            size += key.len() / BYTES_PER_VALUE + child.size();
            depth = depth.max(child.depth + 1);
        };
        match &content {
            Content::Scalar(value) => size += value.as_str().map_or(0, str::len) / BYTES_PER_VALUE,
            Content::Sequence(items) => items.iter().for_each(|item| include("", item)),
            Content::Mapping(entries) => {
                entries.iter().for_each(|(key, value)| include(key, value))
            }
        }
        Self {
            line,
            is_block: false,
            size: size.try_into().unwrap_or(u32::MAX),
            depth,
            content,
        }
    }

    /// How many values it holds, with every alias expanded.
    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// The text under these keys, unless there is none or it is empty.
    pub fn text_at(&self, keys: &[&str]) -> Option<&str> {
        let node = keys.iter().try_fold(self, |node, key| node.get(key))?;
        node.as_str().filter(|text| !text.is_empty())
    }

    /// The value under `key`, if this is a mapping that has it.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let Content::Mapping(entries) = &self.content else {
            return None;
        };
        entries
            .iter()
            .rev()
            .find_map(|(name, node)| (name == key).then_some(node))
    }

    /// The keys, if this is a mapping.
    pub fn keys(&self) -> Vec<&str> {
        let entries = self.entries().unwrap_or_default();
        entries.iter().map(|(key, _)| key.as_str()).collect()
    }

    /// The entries in the order written, if this is a mapping. Of two with one key, the last counts.
    pub fn entries(&self) -> Option<&[(String, Node)]> {
        match &self.content {
            Content::Mapping(entries) => Some(entries),
            _ => None,
        }
    }

    /// The items, if this is a sequence.
    pub fn items(&self) -> Option<&[Node]> {
        match &self.content {
            Content::Sequence(items) => Some(items),
            _ => None,
        }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar(value) => value.as_str(),
            _ => None,
        }
    }

    /// The line of a field such as `spec.containers[0].name`, or of its nearest parent that exists.
    /// An index into a block of text, as in `rego[3]`, counts its lines.
    pub fn line_of(&self, field: &str) -> usize {
        let mut node = self;
        for step in field.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
            let item = || node.items()?.get(step.parse::<usize>().ok()?);
            match node.get(step).or_else(item) {
                Some(child) => node = child,
                None if node.is_block
                    && let Ok(index) = step.parse::<usize>() =>
                {
                    return node.line + 1 + index;
                }
                None => break,
            }
        }
        node.line
    }

    /// The value without its lines, and with every alias expanded.
    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::Sequence(items) => items.iter().map(Node::to_value).collect(),
            Content::Mapping(entries) => entries
                .iter()
                .map(|(key, node)| (key.as_str(), node.to_value()))
                .collect(),
        }
    }
}
