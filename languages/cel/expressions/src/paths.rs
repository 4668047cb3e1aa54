//! The parts of an object that an expression may depend on or change, as far as its text shows.
//! Each path stands for all that is below it too, so the empty one is the whole object.

use crate::Expression;
use crate::expression::{Id, Item, Node};

impl Expression {
    /// What it reads of the inputs that are `wanted`.
    pub fn paths_read(&self, wanted: impl Fn(usize) -> bool) -> Vec<Vec<&str>> {
        let mut paths = vec![None; self.nodes.len()];
        for (id, (_, node)) in self.nodes.iter().enumerate() {
            let (of, key) = match node {
                Node::Input(input) if wanted(*input) => {
                    paths[id] = Some(Vec::new());
                    continue;
                }
                // Whether there is an object at all says nothing about its fields.
                Node::Call(function, operands) if ["_==_", "_!=_"].contains(&function.name()) => {
                    if let [input, null] = operands[..]
                        && matches!(
                            (self.node(input), self.node(null)),
                            (Node::Input(_), Node::Null)
                        )
                    {
                        paths[input] = None;
                    }
                    continue;
                }
                Node::Field(of, name, _) => (of, name.as_str()),
                Node::Index(of, key, _) if let Some(key) = self.literal(*key) => (of, key),
                _ => continue,
            };
            paths[id] = paths[*of]
                .take()
                .map(|path: Vec<&str>| [path, vec![key]].concat());
        }
        paths.into_iter().flatten().collect()
    }

    /// What the object that it makes may have.
    pub fn paths_made(&self) -> Vec<Vec<&str>> {
        self.paths_below(self.nodes.len() - 1, Vec::new())
    }

    /// The JSON Pointers of the patches that it makes, each up to where it stops being literal.
    pub fn pointers(&self) -> Vec<&str> {
        let patches = self.nodes.iter().filter_map(|(_, node)| match node {
            Node::Struct(name, entries) if name == "JSONPatch" => Some(entries),
            _ => None,
        });
        let pointers = patches
            .flatten()
            .filter(|(key, _)| matches!(self.literal(*key), Some("path" | "from")));
        let pointer = |(_, item): &(Id, Item)| {
            let id = item.id();
            self.literal(id)
                .unwrap_or_else(|| self.start_of(id).rsplit_once('/').unwrap_or_default().0)
        };
        pointers.map(pointer).collect()
    }

    fn paths_below<'e>(&'e self, id: Id, path: Vec<&'e str>) -> Vec<Vec<&'e str>> {
        match self.node(id) {
            Node::Map(entries) | Node::Struct(_, entries) if !entries.is_empty() => {
                let below = |&(key, value): &(Id, Item)| match self.literal(key) {
                    Some(key) => self.paths_below(value.id(), [&path[..], &[key]].concat()),
                    None => vec![path.clone()],
                };
                entries.iter().flat_map(below).collect()
            }
            Node::Struct(..) if path.is_empty() => Vec::new(),
            Node::If(_, one, other) => [
                self.paths_below(*one, path.clone()),
                self.paths_below(*other, path),
            ]
            .concat(),
            _ => vec![path],
        }
    }

    /// The text that a sum of strings begins with.
    fn start_of(&self, id: Id) -> &str {
        match self.node(id) {
            Node::Call(function, terms) if function.name() == "_+_" => self.start_of(terms[0]),
            _ => self.literal(id).unwrap_or_default(),
        }
    }

    pub(crate) fn literal(&self, id: Id) -> Option<&str> {
        match self.node(id) {
            Node::String(text) => Some(text),
            _ => None,
        }
    }
}
