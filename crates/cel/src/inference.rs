//! Follows what an expression selects, for a caller that knows what its inputs may hold.

use crate::Expression;
use crate::expression::{Id, Item, LoopKind, Node};

/// What the caller knows. It hears of each field that is selected.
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
        match self.expression.node(id) {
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
                if self.types.is_list(&of) {
                    self.types.item(&of)
                } else {
                    T::Type::default()
                }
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
            Node::Bind(value, body) | Node::BindContent(value, body) => {
                let value = self.of(*value);
                self.with([value], None, *body)
            }
            Node::Loop(it) => {
                let range = self.of(it.range);
                // Alone, the local of a map's loop is its key.
                let item = (it.has_two_locals || self.types.is_list(&range))
                    .then(|| self.types.item(&range));
                let locals = it
                    .has_two_locals
                    .then(T::Type::default)
                    .into_iter()
                    .chain([item.unwrap_or_default()]);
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
