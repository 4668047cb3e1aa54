//! Recognises the expressions that the API server's type checker is sure to accept.
//!
//! One match condition that it refuses makes it refuse a whole webhook configuration. So this knows
//! only what conditions are commonly made of, and says no to the rest. Each input is taken as `dyn`.

use crate::Expression;
use crate::expression::{Access, Id, Item, Loop, LoopKind, Node};

#[derive(Clone, PartialEq)]
enum Type {
    Dyn,
    Null,
    Bool,
    Int,
    String,
    List(Box<Type>),
    /// Its keys are strings, and its values `dyn`.
    Map,
    /// Its content is `dyn`.
    Optional,
}

impl Type {
    fn fits(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Dyn, _) | (_, Self::Dyn) => true,
            (Self::List(one), Self::List(other)) => one.fits(other),
            _ => self == other,
        }
    }

    /// What a loop over it binds, and what `in` looks for.
    fn item(&self) -> Option<Self> {
        match self {
            Self::Dyn => Some(Self::Dyn),
            Self::List(item) => Some((**item).clone()),
            Self::Map => Some(Self::String),
            _ => None,
        }
    }
}

impl Expression {
    /// Whether any API server takes its [respelled](Self::respelled) text as an operand of `&&`.
    pub fn is_surely_a_well_typed_condition(&self) -> bool {
        self.type_of(self.nodes.len() - 1, &[])
            .is_some_and(|it| it.fits(&Type::Bool))
    }

    fn type_of(&self, id: Id, locals: &[Type]) -> Option<Type> {
        let of = |id: &Id| self.type_of(*id, locals);
        let expect = |id: &Id, wanted: &Type| of(id).filter(|it| it.fits(wanted));
        Some(match self.node(id) {
            Node::Input(_) => Type::Dyn,
            Node::Null => Type::Null,
            Node::Bool(_) => Type::Bool,
            Node::Int(_) => Type::Int,
            Node::String(_) | Node::Pattern(_) => Type::String,
            Node::Local(place) => locals.get(*place)?.clone(),
            Node::Map(entries) if entries.is_empty() => Type::Map,
            Node::List(items) => Type::List(self.type_of_items(items)?.into()),
            Node::Field(parent, _, access) => member(&of(parent)?, *access)?,
            Node::Index(parent, key, access) => match (of(parent)?, of(key)?) {
                (parent, Type::String) => member(&parent, *access)?,
                (Type::Dyn, Type::Int | Type::Dyn) => member(&Type::Dyn, *access)?,
                _ => return None,
            },
            Node::OneOf(item, _) => expect(item, &Type::String).map(|_| Type::Bool)?,
            Node::And(a, b) | Node::Or(a, b) => {
                expect(a, &Type::Bool).and(expect(b, &Type::Bool))?;
                Type::Bool
            }
            Node::If(test, a, b) => {
                expect(test, &Type::Bool)?;
                of(a).filter(|it| *it != Type::Null && Some(it) == of(b).as_ref())?
            }
            Node::OrValue(plain, _) if self.is_plain(*plain, &[]) => of(plain)?,
            Node::OrValue(optional, other) => {
                of(optional).filter(|it| *it == Type::Optional)?;
                of(other)?
            }
            Node::Loop(Loop {
                kind: LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne,
                range,
                has_two_locals: false,
                filter: None,
                body,
            }) => {
                let locals = [locals, &[of(range)?.item()?]].concat();
                self.type_of(*body, &locals)
                    .filter(|it| it.fits(&Type::Bool))?;
                Type::Bool
            }
            Node::Call(function, arguments) => {
                let arguments = arguments.iter().map(of).collect::<Option<Vec<_>>>()?;
                result_of(function.name(), &arguments)?
            }
            _ => return None,
        })
    }

    /// Kubernetes refuses a list whose items differ in type, even if one of the types is `dyn`.
    fn type_of_items(&self, items: &[Item]) -> Option<Type> {
        let are_all = |is_one: fn(&Node) -> bool| {
            (items.iter()).all(|it| matches!(it, Item::Plain(id) if is_one(self.node(*id))))
        };
        if items.is_empty() {
            Some(Type::Dyn)
        } else if are_all(|it| matches!(it, Node::String(_))) {
            Some(Type::String)
        } else {
            are_all(|it| matches!(it, Node::Int(_))).then_some(Type::Int)
        }
    }
}

fn member(parent: &Type, access: Access) -> Option<Type> {
    Some(match (parent, access) {
        (Type::Dyn | Type::Map | Type::Optional, Access::Test) => Type::Bool,
        (Type::Dyn | Type::Map, Access::Plain) => Type::Dyn,
        (Type::Dyn | Type::Map | Type::Optional, _) => Type::Optional,
        _ => return None,
    })
}

fn result_of(function: &str, arguments: &[Type]) -> Option<Type> {
    let all_fit = |wanted: Type| arguments.iter().all(|it| it.fits(&wanted));
    let (is_accepted, result) = match (function, arguments) {
        ("_==_" | "_!=_", [a, b]) => (a.fits(b), Type::Bool),
        ("_<_" | "_<=_" | "_>_" | "_>=_", _) => {
            (all_fit(Type::Int) || all_fit(Type::String), Type::Bool)
        }
        ("!_", _) => (all_fit(Type::Bool), Type::Bool),
        ("@in", [item, collection]) => (item.fits(&collection.item()?), Type::Bool),
        (".startsWith" | ".endsWith" | ".contains" | ".matches", _) => {
            (all_fit(Type::String), Type::Bool)
        }
        (".hasValue", [of]) => (*of == Type::Optional, Type::Bool),
        (".lowerAscii" | ".upperAscii" | ".trim", _) => (all_fit(Type::String), Type::String),
        ("size" | ".size", [of]) => (*of == Type::String || of.item().is_some(), Type::Int),
        ("string", [Type::Dyn | Type::Int | Type::String]) => (true, Type::String),
        ("int", [Type::Dyn | Type::Int | Type::String]) => (true, Type::Int),
        ("dyn", _) => (true, Type::Dyn),
        _ => return None,
    };
    is_accepted.then_some(result)
}
