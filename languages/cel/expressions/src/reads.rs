//! Which parts of its host's values an expression can read, so that the rest need not be kept.
//!
//! The analysis runs backwards: from what is read of a node's value to what is read of its
//! operands. An operation that it does not know reads its operands whole.

use crate::Expression;
use crate::expression::{Access, Id, Item, Loop, LoopKind, Node};
use admission_value::Projection;

/// A larger projection is given up for the whole value. Each `x[key]` can double its size.
const LARGEST_PROJECTION: usize = 256;

/// A call to one of the host's functions.
#[derive(Debug)]
pub struct HostCall<'e> {
    /// The function's number.
    pub function: usize,
    /// Each argument, if it is a literal string.
    pub arguments: Vec<Option<&'e str>>,
    /// What may be read of its result.
    pub reads: Projection,
}

/// The host calls in `expressions`, whose results are used whole, and in their `variables`.
pub fn host_calls<'e>(
    expressions: impl IntoIterator<Item = &'e Expression>,
    variables: &'e [(String, Expression)],
) -> Vec<HostCall<'e>> {
    let mut analysis = Analysis {
        nodes: &[],
        variables: vec![Projection::Nothing; variables.len()],
        locals: Vec::new(),
        calls: Vec::new(),
    };
    for expression in expressions {
        analysis.enter(expression, Projection::Whole);
    }
    // A variable reads only those before it, so by its turn all of its readers have been seen.
    for (_, expression) in variables.iter().rev() {
        let reads = analysis.variables.pop().unwrap_or_default();
        analysis.enter(expression, reads);
    }
    analysis.calls
}

struct Analysis<'e> {
    nodes: &'e [(u32, Node)],
    /// What is read of each, so far.
    variables: Vec<Projection>,
    locals: Vec<Projection>,
    calls: Vec<HostCall<'e>>,
}

impl<'e> Analysis<'e> {
    fn enter(&mut self, expression: &'e Expression, reads: Projection) {
        self.nodes = &expression.nodes;
        self.visit(expression.nodes.len() - 1, reads);
    }

    /// `reads` is what may be read of the node's value. An optional stands for its content.
    fn visit(&mut self, id: Id, mut reads: Projection) {
        if reads.size() > LARGEST_PROJECTION {
            reads = Projection::Whole;
        }
        let node = self.node(id);
        match node {
            Node::Variable(place) => widen(self.variables.get_mut(*place), &reads),
            Node::Local(place) => widen(self.locals.get_mut(*place), &reads),
            Node::Field(of, name, access) => {
                self.visit(*of, Projection::field(name, accessed(*access, reads)));
            }
            Node::Index(of, key, access) => self.index(*of, *key, accessed(*access, reads)),
            Node::List(items) => {
                for item in items {
                    self.visit(item.id(), reads.of_items());
                }
            }
            Node::Map(entries) => self.map(entries, &reads),
            Node::Call(function, arguments) => self.call(function.name(), arguments, reads),
            Node::External(function, arguments) => {
                self.calls.push(HostCall {
                    function: *function,
                    arguments: arguments.iter().map(|id| self.literal(*id)).collect(),
                    reads,
                });
                self.visit_whole(arguments);
            }
            Node::If(test, one, other) => {
                self.visit(*test, Projection::Whole);
                self.visit(*one, reads.clone());
                self.visit(*other, reads);
            }
            Node::OrElse(one, other) | Node::OrValue(one, other) => {
                self.visit(*one, reads.clone());
                self.visit(*other, reads);
            }
            Node::Bind(value, body) | Node::BindContent(value, body) => {
                self.locals.push(Projection::shallow());
                self.visit(*body, reads);
                let local = self.locals.pop().unwrap_or_default();
                self.visit(*value, local);
            }
            Node::Loop(comprehension) => self.comprehension(comprehension, &reads),
            _ => node.for_each_operand(|operand| self.visit(operand, Projection::Whole)),
        }
    }

    fn visit_whole(&mut self, ids: &[Id]) {
        for id in ids {
            self.visit(*id, Projection::Whole);
        }
    }

    fn index(&mut self, of: Id, key: Id, reads: Projection) {
        let of_container = match self.literal(key) {
            Some(name) => Projection::field(name, reads),
            None => Projection::items(reads.clone()).union(&Projection::values(reads)),
        };
        self.visit(of, of_container);
        self.visit(key, Projection::Whole);
    }

    fn map(&mut self, entries: &[(Id, Item)], reads: &Projection) {
        for (key, value) in entries {
            let of_value = match self.literal(*key) {
                Some(name) => reads.of_field(name),
                None => reads.of_any_field(),
            };
            self.visit(*key, Projection::Whole);
            self.visit(value.id(), of_value);
        }
    }

    fn call(&mut self, name: &str, arguments: &[Id], reads: Projection) {
        let count = || Projection::items(Projection::Nothing).union(&keys());
        match (name, arguments) {
            ("dyn" | "optional.of" | ".value", [value]) => {
                self.visit(*value, reads.union(&Projection::shallow()));
            }
            ("type" | ".hasValue", [value]) => self.visit(*value, Projection::shallow()),
            ("size" | ".size", [value]) => self.visit(*value, count()),
            (".first" | ".last", [list]) => self.visit(*list, Projection::items(reads)),
            (".reverse" | ".slice" | ".unwrapOpt" | "optional.unwrap", [list, bounds @ ..]) => {
                self.visit(*list, Projection::items(reads.of_items()));
                self.visit_whole(bounds);
            }
            (".flatten", [list]) => {
                let item = reads.of_items();
                let item_or_list = Projection::items(item.clone()).union(&item);
                self.visit(*list, Projection::items(item_or_list));
            }
            ("_+_", [one, other]) => {
                self.visit(*one, Projection::items(reads.of_items()));
                self.visit(*other, Projection::items(reads.of_items()));
            }
            ("@in", [item, container]) => {
                let of_map = match self.literal(*item) {
                    Some(name) => Projection::field(name, Projection::Nothing),
                    None => keys(),
                };
                self.visit(*item, Projection::Whole);
                self.visit(
                    *container,
                    of_map.union(&Projection::items(Projection::Whole)),
                );
            }
            ("_==_" | "_!=_", &[one, other]) => {
                for (value, compared_with) in [(one, other), (other, one)] {
                    let reads = match self.node(compared_with) {
                        Node::Null => Projection::shallow(),
                        Node::List(items) if items.is_empty() => count(),
                        _ => Projection::Whole,
                    };
                    self.visit(value, reads);
                }
            }
            _ => self.visit_whole(arguments),
        }
    }

    fn comprehension(&mut self, comprehension: &Loop, reads: &Projection) {
        let Loop {
            kind,
            range,
            has_two_locals,
            filter,
            body,
            ..
        } = *comprehension;
        // Besides the body, the result may hold the first local: as an item, or as a key.
        let (of_body, of_first_local) = match kind {
            LoopKind::ToList => (reads.of_items(), Projection::Nothing),
            LoopKind::ToMap => (reads.of_any_field(), Projection::Whole),
            LoopKind::SortBy => (Projection::Whole, reads.of_items()),
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne | LoopKind::ToEntries => {
                (Projection::Whole, Projection::Nothing)
            }
        };
        let outer_locals = self.locals.len();
        self.locals.push(of_first_local);
        self.locals.extend(has_two_locals.then(Projection::default));
        self.visit_whole(filter.as_slice());
        self.visit(body, of_body);

        // The last local is a list's item. Of a map it is the key, unless there are two.
        let last_local = self.locals.pop().unwrap_or_default();
        self.locals.truncate(outer_locals);
        let of_map = if has_two_locals {
            Projection::values(last_local.clone())
        } else {
            keys()
        };
        self.visit(range, Projection::items(last_local).union(&of_map));
    }

    fn node(&self, id: Id) -> &'e Node {
        &self.nodes[id].1
    }

    fn literal(&self, id: Id) -> Option<&'e str> {
        match self.node(id) {
            Node::String(text) => Some(text),
            _ => None,
        }
    }
}

fn keys() -> Projection {
    Projection::values(Projection::Nothing)
}

/// `has()` asks only whether a field is there.
fn accessed(access: Access, reads: Projection) -> Projection {
    match access {
        Access::Test => Projection::Nothing,
        Access::Plain | Access::Optional => reads,
    }
}

/// There is no such local or variable in a damaged expression, which then fails when it is run.
fn widen(projection: Option<&mut Projection>, more: &Projection) {
    if let Some(projection) = projection {
        projection.add(more);
    }
}

#[cfg(test)]
#[cfg(feature = "compile")]
mod tests;
