//! A module as it is written. The names are those of Rego's grammar:
//! <https://www.openpolicyagent.org/docs/policy-reference#grammar>.

use std::borrow::Cow;

/// Deeper terms are refused, so that nothing which walks them can overflow the stack.
pub const DEEPEST_NESTING: usize = 64;

/// What is wrong on a line of a module.
#[derive(Debug)]
pub struct Problem {
    pub line: usize,
    pub message: String,
}

impl Problem {
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { line, message }
    }
}

pub struct Module<'s> {
    pub package: Vec<String>,
    pub imports: Vec<Import>,
    pub rules: Vec<Rule<'s>>,
    /// Whether it is compiled as v1, or imports `rego.v1`.
    pub is_v1: bool,
}

pub struct Import {
    pub alias: String,
    /// It begins with `data` or `input`.
    pub path: Vec<String>,
}

pub struct Rule<'s> {
    pub head: Head<'s>,
    /// The first, and one for each `else`.
    pub clauses: Vec<Clause<'s>>,
}

#[derive(Clone)]
pub struct Head<'s> {
    pub line: usize,
    pub name: &'s str,
    /// The `b` and the `x` of `a.b[x]`.
    pub keys: Vec<Term<'s>>,
    pub parameters: Vec<Term<'s>>,
    pub is_default: bool,
    /// Whether its value is one member of a set, as with `contains`.
    pub is_multi_value: bool,
}

pub struct Clause<'s> {
    pub line: usize,
    pub value: Term<'s>,
    pub body: Vec<Literal<'s>>,
}

/// One line of a body.
#[derive(Clone)]
pub struct Literal<'s> {
    pub line: usize,
    pub is_negated: bool,
    pub statement: Statement<'s>,
    /// The target and the value of each `with`.
    pub replacements: Vec<(Term<'s>, Term<'s>)>,
}

#[derive(Clone)]
pub enum Statement<'s> {
    Term(Term<'s>),
    /// `a = b`
    Unify(Term<'s>, Term<'s>),
    /// `a := b`
    Assign(Term<'s>, Term<'s>),
    /// `some a, b`
    Declare(Vec<Term<'s>>),
    /// `some key, value in collection`
    SomeIn(Membership<'s>),
    /// `every key, value in collection { … }`
    Every(Membership<'s>, Vec<Literal<'s>>),
}

#[derive(Clone)]
pub struct Membership<'s> {
    pub key: Term<'s>,
    pub value: Term<'s>,
    pub collection: Term<'s>,
}

#[derive(Clone)]
pub enum Term<'s> {
    Null,
    Bool(bool),
    Number(Cow<'s, str>),
    String(Cow<'s, str>),
    Name(&'s str),
    /// A term and the keys after it.
    Ref(Box<Self>, Vec<Self>),
    Call {
        line: usize,
        name: Vec<String>,
        arguments: Vec<Self>,
    },
    /// An infix operator, by the name of its builtin.
    Operator(&'static str, Vec<Self>),
    Array(Vec<Self>),
    Set(Vec<Self>),
    Object(Vec<(Self, Self)>),
    Comprehension(Collection, Vec<Self>, Vec<Literal<'s>>),
}

/// What a comprehension makes. An object's has two terms in its head, and the others have one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    Array,
    Set,
    Object,
}

impl Term<'_> {
    /// The parts of `a.b["c"]`, if it is such a term.
    pub fn dotted_name(&self) -> Option<Vec<String>> {
        match self {
            Self::Name(name) => Some(vec![(*name).to_owned()]),
            Self::Ref(head, keys) => {
                let mut name = head.dotted_name()?;
                for key in keys {
                    let Self::String(key) = key else { return None };
                    name.push(key.to_string());
                }
                Some(name)
            }
            _ => None,
        }
    }
}
