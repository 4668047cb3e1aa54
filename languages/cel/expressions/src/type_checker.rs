//! Gives each part of an expression its [`Type`], as the API server's type checker would.

use crate::expression::{Access, Id, Item, Loop, LoopKind, Node};
use crate::types::{BOOL, NUMBER, STRING, Scalar, Type, result_of};

impl Node {
    /// Its type, if it is a literal or can only give a bool.
    pub(crate) fn scalar(&self) -> Option<Scalar> {
        Some(match self {
            Self::Int(_) | Self::Uint(_) | Self::Double(_) => Scalar::Number,
            Self::String(_) | Self::Pattern(_) => Scalar::String,
            Self::Bytes(_) => Scalar::Bytes,
            Self::Bool(_)
            | Self::And(..)
            | Self::Or(..)
            | Self::OneOf(..)
            | Self::Field(_, _, Access::Test)
            | Self::Loop(Loop {
                kind: LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne,
                ..
            }) => Scalar::Bool,
            _ => return None,
        })
    }
}

/// The type of each node, given that of each variable.
pub(crate) fn of_each(nodes: &[(u32, Node)], variable: &dyn Fn(usize) -> Type) -> Vec<Type> {
    let mut checker = Checker {
        nodes,
        variable,
        types: vec![Type::Dyn; nodes.len()],
        locals: Vec::new(),
    };
    checker.check(nodes.len() - 1);
    checker.types
}

impl Type {
    /// Of a list's items, a map's values or an optional's content.
    fn content(self) -> Self {
        match self {
            Self::List(content) | Self::Optional(content) => *content,
            Self::Map(entry) => entry[1].clone(),
            _ => Self::Dyn,
        }
    }

    /// The one that both fit.
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (one, other) if one == other => one,
            (Self::List(one), Self::List(other)) => Self::List(one.or(*other).into()),
            (Self::Optional(one), Self::Optional(other)) => Self::Optional(one.or(*other).into()),
            _ => Self::Dyn,
        }
    }

    fn selected(self, how: Access) -> Self {
        match (self, how) {
            (Self::Optional(of), _) => Self::Optional(of.content().into()),
            (of, Access::Optional) => Self::Optional(of.content().into()),
            (of, _) => of.content(),
        }
    }
}

struct Checker<'c> {
    nodes: &'c [(u32, Node)],
    variable: &'c dyn Fn(usize) -> Type,
    types: Vec<Type>,
    locals: Vec<Type>,
}

impl Checker<'_> {
    fn check(&mut self, id: Id) -> Type {
        let node = &self.nodes[id].1;
        let mut found = self.type_of(node);
        if let Some(scalar) = node.scalar() {
            found = Type::Scalar(scalar);
        }
        // Most nodes are `Dyn`, as all are to begin with.
        if !matches!(found, Type::Dyn) {
            self.types[id] = found.clone();
        }
        found
    }

    fn type_of(&mut self, node: &Node) -> Type {
        match node {
            Node::Variable(place) => (self.variable)(*place),
            Node::Local(place) => self.locals.get(*place).cloned().unwrap_or_default(),
            Node::Field(of, name, how) => {
                let selected = self.check(*of).selected(*how);
                let declared = self.field_of_request(*of, name);
                declared
                    .filter(|_| *how == Access::Plain)
                    .unwrap_or(selected)
            }
            Node::Index(of, key, how) => {
                self.check(*key);
                self.check(*of).selected(*how)
            }
            Node::List(items) => Type::List(self.common(items.iter().copied()).into()),
            Node::Map(entries) => {
                let key = self.common(entries.iter().map(|it| Item::Plain(it.0)));
                Type::Map([key, self.common(entries.iter().map(|it| it.1))].into())
            }
            Node::If(test, one, other) => {
                self.check(*test);
                self.check(*one).or(self.check(*other))
            }
            Node::OrElse(one, other) => self.check(*one).or(self.check(*other)),
            Node::OrValue(one, other) => self.check(*one).content().or(self.check(*other)),
            Node::Call(function, operands) => {
                let operands = Vec::from_iter(operands.iter().map(|it| self.check(*it)));
                call(function.name(), &operands)
            }
            Node::Bind(value, body) => {
                let value = self.check(*value);
                self.with([value], *body)
            }
            Node::BindContent(optional, body) => {
                let content = self.check(*optional).content();
                self.with([content], *body)
            }
            Node::Loop(it) => self.comprehension(it),
            other => {
                other.for_each_operand(|id| drop(self.check(id)));
                Type::Dyn
            }
        }
    }

    /// `request` has a declared type. No object has these fields at its top.
    fn field_of_request(&self, of: Id, name: &str) -> Option<Type> {
        match (&self.nodes[of].1, name) {
            (Node::Input(_), "name" | "namespace" | "operation" | "subResource") => Some(STRING),
            (Node::Input(_), "dryRun") => Some(BOOL),
            (Node::Field(_, parent, _), "username" | "uid") if parent == "userInfo" => Some(STRING),
            (Node::Field(of, parent, _), "group" | "version" | "kind" | "resource")
                if ["kind", "resource"].contains(&parent.as_str())
                    && matches!(self.nodes[*of].1, Node::Input(_)) =>
            {
                Some(STRING)
            }
            (Node::Field(_, parent, _), "groups") if parent == "userInfo" => {
                Some(Type::List(STRING.into()))
            }
            _ => None,
        }
    }

    fn common(&mut self, items: impl Iterator<Item = Item>) -> Type {
        let types = items.map(|item| match item {
            Item::Plain(id) => self.check(id),
            Item::Optional(id) => self.check(id).content(),
        });
        types.reduce(Type::or).unwrap_or_default()
    }

    fn comprehension(&mut self, it: &Loop) -> Type {
        let [first, second] = match self.check(it.range) {
            Type::List(item) if it.has_two_locals => [NUMBER, *item],
            Type::List(item) => [*item, Type::Dyn],
            Type::Map(entry) => *entry,
            _ => Default::default(),
        };
        let locals = &[first.clone(), second][..=usize::from(it.has_two_locals)];
        if let Some(filter) = it.filter {
            self.with(locals.to_vec(), filter);
        }
        let body = self.with(locals.to_vec(), it.body);
        match it.kind {
            LoopKind::ToList => Type::List(body.into()),
            LoopKind::SortBy => Type::List(first.into()),
            LoopKind::ToMap => Type::Map([first, body].into()),
            _ => body,
        }
    }

    fn with(&mut self, locals: impl IntoIterator<Item = Type>, body: Id) -> Type {
        let outer = self.locals.len();
        self.locals.extend(locals);
        let body = self.check(body);
        self.locals.truncate(outer);
        body
    }
}

fn call(function: &str, operands: &[Type]) -> Type {
    match (function, operands) {
        ("_+_", [Type::Dyn, known] | [known, Type::Dyn]) => known.clone(),
        ("_+_", [one, other]) => one.clone().or(other.clone()),
        ("optional.of" | "optional.ofNonZeroValue", [it]) => Type::Optional(it.clone().into()),
        (".first" | ".last", [list]) => Type::Optional(list.clone().content().into()),
        (".value", [optional]) => optional.clone().content(),
        (".distinct" | ".slice" | ".sort" | ".reverse", [of, ..]) => of.clone(),
        _ => result_of(function),
    }
}
