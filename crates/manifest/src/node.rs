//! A parsed value that knows its line.

use std::sync::Arc;

use serde_json::Value;

/// Collections are shared, so an alias costs nothing until [`Node::to_value`] expands it.
#[derive(Clone, Debug)]
pub struct Node {
    /// For the value of a mapping's entry, the line of its key.
    pub line: usize,
    pub(super) content: Content,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Scalar(Value),
    Sequence(Arc<[Node]>),
    /// In the order written. Of two entries with one key, the last counts.
    Mapping(Arc<[(String, Node)]>),
}

impl Node {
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
    pub fn line_of(&self, field: &str) -> usize {
        let mut node = self;
        for step in field.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
            let item = || node.items()?.get(step.parse::<usize>().ok()?);
            match node.get(step).or_else(item) {
                Some(child) => node = child,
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
