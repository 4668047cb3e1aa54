//! A compiled expression.

mod encoding;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::library::Function;
use crate::pattern::Pattern;
use crate::price::Prices;

/// An expression that is ready to be evaluated.
#[derive(Clone, Debug)]
pub struct Expression {
    pub(crate) text: String,
    /// Each with the byte of `text` that it stands at. Operands come before what uses them, so the
    /// last is the whole. A flat list is read, cloned and dropped without recursion.
    pub(crate) nodes: Vec<(u32, Node)>,
    /// How deeply an evaluation nests, through the variables that it reads too.
    pub(crate) depth: usize,
    /// Worked out when a cost is first asked for.
    pub(crate) prices: OnceLock<Prices>,
}

/// A place in [`Expression::nodes`].
pub(crate) type Id = usize;

/// A bundle holds a variant of this, or of the enums below, as its number. So a new one goes last,
/// and the fields of the others never change.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) enum Node {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    /// Its bits, since JSON would round it.
    Double(u64),
    String(String),
    Bytes(Vec<u8>),
    Type(String),
    Pattern(Box<Pattern>),
    List(Vec<Item>),
    Map(Vec<(Id, Item)>),
    /// `Object.spec{…}` or `JSONPatch{…}`, with its name. Its value is a map.
    Struct(String, Vec<(Id, Item)>),
    Input(usize),
    Variable(usize),
    /// A name that a macro has bound, counted from the outermost.
    Local(usize),
    Field(Id, String, Access),
    Index(Id, Id, Access),
    /// `in` a list of literal strings.
    OneOf(Id, BTreeSet<String>),
    Call(Function, Vec<Id>),
    /// A function of the evaluation's host.
    External(usize, Vec<Id>),
    And(Id, Id),
    Or(Id, Id),
    If(Id, Id, Id),
    /// `optional.or(other)`.
    OrElse(Id, Id),
    OrValue(Id, Id),
    /// `cel.bind`: a value, and the body in which it is a local.
    Bind(Id, Id),
    /// `optFlatMap`: the same, for an optional's content.
    BindContent(Id, Id),
    Loop(Loop),
    Error(String),
}

/// An item of a list, or the value of a map's entry. An optional one is left out when empty.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(crate) enum Item {
    Plain(Id),
    Optional(Id),
}

impl Item {
    pub fn id(&self) -> Id {
        let (Self::Plain(id) | Self::Optional(id)) = self;
        *id
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) enum Access {
    /// `a.b`
    Plain,
    /// `a.?b`
    Optional,
    /// `has(a.b)`
    Test,
}

/// A comprehension macro.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Loop {
    pub kind: LoopKind,
    pub range: Id,
    /// Whether it binds the index or key, and then the value. Otherwise it binds one local.
    pub has_two_locals: bool,
    pub filter: Option<Id>,
    pub body: Id,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) enum LoopKind {
    All,
    Exists,
    ExistsOne,
    ToList,
    ToMap,
    ToEntries,
    SortBy,
}

impl Node {
    pub(crate) fn for_each_operand(&self, mut visit: impl FnMut(Id)) {
        match self {
            Self::List(items) => items.iter().map(Item::id).for_each(visit),
            Self::Map(entries) | Self::Struct(_, entries) => entries
                .iter()
                .flat_map(|(key, it)| [*key, it.id()])
                .for_each(visit),
            Self::Field(of, ..) | Self::OneOf(of, _) => visit(*of),
            Self::Call(_, operands) | Self::External(_, operands) => {
                operands.iter().copied().for_each(visit)
            }
            Self::Index(a, b, _)
            | Self::And(a, b)
            | Self::Or(a, b)
            | Self::OrElse(a, b)
            | Self::OrValue(a, b)
            | Self::Bind(a, b)
            | Self::BindContent(a, b) => [*a, *b].into_iter().for_each(visit),
            Self::If(test, a, b) => [*test, *a, *b].into_iter().for_each(visit),
            Self::Loop(it) => [it.range, it.body]
                .into_iter()
                .chain(it.filter)
                .for_each(visit),
            _ => {}
        }
    }
}

impl Expression {
    /// As its author wrote it.
    pub fn text(&self) -> &str {
        &self.text
    }
}
