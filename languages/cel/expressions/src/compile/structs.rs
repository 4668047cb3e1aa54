//! `Object{…}` and `JSONPatch{…}`, which mutations are made of.

use cel::common::ast::{EntryExpr, IdedExpr, StructExpr};

use super::{Compiler, Lowered};
use crate::expression::{Id, Item, Loop, LoopKind, Node};

const PATCH_FIELDS: [&str; 4] = ["op", "path", "from", "value"];

impl<'a> Compiler<'a> {
    pub(super) fn structure(&mut self, tree: &IdedExpr, written: &'a StructExpr) -> Lowered<Node> {
        let name = written.type_name.trim_start_matches('.');
        let is_patch = name == "JSONPatch";
        let root = if name.starts_with("Object.") {
            "Object"
        } else {
            name
        };
        if !matches!((self.environment.inputs)(&[root, "{}"]), Some(Ok(_))) {
            return self.undeclared(tree, name);
        }
        let mut entries = Vec::new();
        for entry in &written.entries {
            let EntryExpr::StructField(it) = &entry.expr else {
                return Err(self.error(tree, "expected a field"));
            };
            if is_patch && !PATCH_FIELDS.contains(&it.field.as_str()) {
                let message = format!(
                    "undefined field '{}': a JSONPatch has op, path, from and value",
                    it.field
                );
                return Err(self.error(tree, message));
            }
            let key = self.push(tree, Node::String(it.field.clone()));
            let item = self.item(&it.value, it.optional)?;
            if !is_patch {
                self.expect_name(item.id(), &format!("{name}.{}", it.field));
            }
            entries.push((key, item));
        }
        Ok(Node::Struct(name.to_owned(), entries))
    }

    /// A name must spell the path that its object stands at. The API server takes a policy in which
    /// one does not, and fails when it gets there.
    fn expect_name(&mut self, id: Id, expected: &str) {
        let node = &mut self.expression.nodes[id].1;
        let parts = match &*node {
            Node::Struct(name, _) if name != expected => {
                *node = Node::Error(format!(
                    "type mismatch: unexpected type name {name:?}, expected {expected:?}"
                ));
                return;
            }
            Node::List(items) => items.iter().map(Item::id).collect(),
            Node::If(_, one, other) => vec![*one, *other],
            Node::Loop(Loop {
                kind: LoopKind::ToList,
                body,
                ..
            }) => vec![*body],
            _ => Vec::new(),
        };
        parts
            .into_iter()
            .for_each(|part| self.expect_name(part, expected));
    }
}
