//! Follows what an expression selects, for a caller that knows what its inputs may hold.

use crate::Expression;
use crate::expression::{Access, Id, Item, LoopKind, Node};
use crate::types::{self, Scalar};

/// How two values are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// `==` or `!=`, or the items of two sets.
    Equality,
    /// `<`, `<=`, `>` or `>=`.
    Order,
    /// The first is looked for `in` the second.
    Membership,
    /// One is sure to be an optional, and the other is sure not to be.
    OptionalWithPlain,
}

/// What the caller knows. It hears of each field that is selected, and of each comparison.
#[expect(missing_docs, reason = "most are the nodes' own names")]
pub trait Types {
    /// The default is for a value of which nothing is known.
    type Type: Clone + Default;

    fn input(&self, place: usize) -> Self::Type;
    fn variable(&self, place: usize) -> Self::Type;
    fn field(&mut self, of: &Self::Type, name: &str) -> Self::Type;
    /// Of a list, or the value of a map's entry.
    fn item(&self, of: &Self::Type) -> Self::Type;
    fn is_list(&self, of: &Self::Type) -> bool;
    fn list(&self, of: Self::Type) -> Self::Type;
    /// With none, it is the type of what stands in for an absent value.
    fn one_of(&self, types: Vec<Self::Type>) -> Self::Type;
    fn scalar(&self, _: Scalar) -> Self::Type {
        Self::Type::default()
    }
    /// Of a map, or the index of a list.
    fn key(&self, _of: &Self::Type) -> Self::Type {
        Self::Type::default()
    }
    fn compare(&mut self, _: Comparison, _left: &Self::Type, _right: &Self::Type) {}
}

impl Expression {
    /// The type of its value. An optional has that of its content.
    pub fn infer<T: Types>(&self, types: &mut T) -> T::Type {
        Inference {
            expression: self,
            types,
            locals: Vec::new(),
        }
        .of(self.nodes.len() - 1)
    }
}

struct Inference<'i, T: Types> {
    expression: &'i Expression,
    types: &'i mut T,
    locals: Vec<T::Type>,
}

impl<T: Types> Inference<'_, T> {
    fn of(&mut self, id: Id) -> T::Type {
        let node = self.expression.node(id);
        let found = self.of_node(node);
        node.scalar().map_or(found, |it| self.types.scalar(it))
    }

    fn of_node(&mut self, node: &Node) -> T::Type {
        match node {
            Node::Input(place) => self.types.input(*place),
            Node::Variable(place) => self.types.variable(*place),
            Node::Local(place) => self.locals[*place].clone(),
            Node::Null => self.either([]),
            Node::Map(entries) if entries.is_empty() => self.either([]),
            Node::Field(of, name, _) => self.field(*of, name),
            Node::Index(of, key, _) if let Some(name) = self.expression.literal(*key) => {
                self.field(*of, name)
            }
            Node::Index(of, key, _) => {
                let (of, _) = (self.of(*of), self.of(*key));
                self.types.item(&of)
            }
            Node::List(items) => {
                let item = self.either(items.iter().map(Item::id));
                self.types.list(item)
            }
            Node::If(test, one, other) => {
                self.of(*test);
                self.either([*one, *other])
            }
            Node::OrElse(one, other) | Node::OrValue(one, other) => self.either([*one, *other]),
            Node::Call(function, operands)
                if ["_+_", ".value", "dyn", "optional.of"].contains(&function.name()) =>
            {
                self.either(operands.iter().copied())
            }
            Node::Call(function, operands) => self.call(function.name(), operands),
            Node::OneOf(value, texts) if !texts.is_empty() => {
                let texts = self.types.list(self.types.scalar(Scalar::String));
                let how = match self.is_optional(*value) {
                    Some(true) => Comparison::OptionalWithPlain,
                    _ => Comparison::Membership,
                };
                let value = self.of(*value);
                self.types.compare(how, &value, &texts);
                T::Type::default()
            }
            Node::Bind(value, body) | Node::BindContent(value, body) => {
                let value = self.of(*value);
                self.with([value], None, *body)
            }
            Node::Loop(it) => {
                let range = self.of(it.range);
                // Alone, the local of a map's loop is its key.
                let item = (it.has_two_locals || self.types.is_list(&range))
                    .then(|| self.types.item(&range));
                let key = (it.has_two_locals || item.is_none()).then(|| self.types.key(&range));
                let locals = key.into_iter().chain(item);
                let body = self.with(locals, it.filter, it.body);
                if it.kind == LoopKind::ToList {
                    self.types.list(body)
                } else {
                    T::Type::default()
                }
            }
            other => {
                other.for_each_operand(|id| drop(self.of(id)));
                T::Type::default()
            }
        }
    }

    fn call(&mut self, function: &str, ids: &[Id]) -> T::Type {
        let operands = Vec::from_iter(ids.iter().map(|id| self.of(*id)));
        let how = match function {
            "_==_" | "_!=_" | "sets.contains" | "sets.intersects" | "sets.equivalent" => {
                Some(Comparison::Equality)
            }
            "_<_" | "_<=_" | "_>_" | "_>=_" => Some(Comparison::Order),
            "@in" => Some(Comparison::Membership),
            _ => None,
        };
        if let (Some(how), [left, right], [left_id, right_id]) = (how, &operands[..], ids) {
            let how = match [left_id, right_id].map(|id| self.is_optional(*id)) {
                [Some(true), Some(false)] if how != Comparison::Membership => {
                    Comparison::OptionalWithPlain
                }
                [Some(false), Some(true)] => Comparison::OptionalWithPlain,
                _ => how,
            };
            self.types.compare(how, left, right);
        }
        match types::result_of(function) {
            types::Type::Scalar(scalar) => self.types.scalar(scalar),
            types::Type::List(item) if let types::Type::Scalar(item) = *item => {
                self.types.list(self.types.scalar(item))
            }
            _ => T::Type::default(),
        }
    }

    /// `None` where the text does not show it.
    fn is_optional(&self, id: Id) -> Option<bool> {
        match self.expression.node(id) {
            node if node.scalar().is_some() => Some(false),
            Node::Input(_) | Node::Null | Node::List(_) | Node::Map(_) => Some(false),
            Node::Field(_, _, Access::Optional) | Node::Index(_, _, Access::Optional) => Some(true),
            Node::Field(of, ..) | Node::Index(of, ..) => {
                // A literal may hold optionals.
                let is_literal = matches!(self.expression.node(*of), Node::List(_) | Node::Map(_));
                self.is_optional(*of).filter(|_| !is_literal)
            }
            _ => None,
        }
    }

    fn field(&mut self, of: Id, name: &str) -> T::Type {
        let of = self.of(of);
        self.types.field(&of, name)
    }

    fn either(&mut self, ids: impl IntoIterator<Item = Id>) -> T::Type {
        let types = ids.into_iter().map(|it| self.of(it)).collect();
        self.types.one_of(types)
    }

    fn with(
        &mut self,
        locals: impl IntoIterator<Item = T::Type>,
        filter: Option<Id>,
        body: Id,
    ) -> T::Type {
        let outer = self.locals.len();
        self.locals.extend(locals);
        self.either(filter);
        let body = self.of(body);
        self.locals.truncate(outer);
        body
    }
}
