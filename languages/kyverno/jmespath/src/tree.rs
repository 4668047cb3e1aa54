//! The syntax tree.

use crate::function::Function;

/// A part of an expression. Each is applied to a current value, which at first is the root.
///
/// In a subexpression, a pipe and the three projections, the left side gives the current value
/// of the right side. A projection drops each result that is `null`.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// `@`, or a side of a projection that is left out.
    Current,
    /// `'text'`, or JSON between backticks.
    Literal(Literal),
    /// `name`. It is `null` on what is not a map, and not found on a map that lacks it.
    Field(String),
    /// `[1]`, or from the end, `[-1]`.
    Index(i64),
    /// `[start:stop:step]`, always as the left side of a projection.
    Slice([Option<i64>; 3]),
    /// `left.right` and `left[1]`. What is not found on either side stays so.
    Subexpression(Box<Node>, Box<Node>),
    /// `left | right`.
    Pipe(Box<Node>, Box<Node>),
    /// `left || right`.
    Or(Box<Node>, Box<Node>),
    /// `left && right`. What is not found on the right stays so.
    And(Box<Node>, Box<Node>),
    /// `!operand`.
    Not(Box<Node>),
    /// `left == right` and the like.
    Comparison(Comparator, Box<Node>, Box<Node>),
    /// `left[*].right`, for the items of a list.
    Projection(Box<Node>, Box<Node>),
    /// `left.*.right`, for the values of a map. If `left` fails, it is `null`.
    /// As in Kyverno, `right` is first applied to as many `null`s, which only a function can notice.
    ValueProjection(Box<Node>, Box<Node>),
    /// `left[?condition].right`. If `left` fails, it is `null`.
    Filter {
        /// What gives the list.
        left: Box<Node>,
        /// What an item must make true.
        condition: Box<Node>,
        /// What is applied to each such item.
        right: Box<Node>,
    },
    /// `left[]`, always as the left side of a projection. If `left` fails, it is `null`.
    Flatten(Box<Node>),
    /// `[a, b]`. It is `null` on `null`.
    MultiSelectList(Vec<Node>),
    /// `{key: a}`. It is `null` on `null`.
    MultiSelectHash(Vec<(String, Node)>),
    /// `function(a, b)`, with the right number of arguments.
    Call(Function, Vec<Node>),
    /// `&node`, only as an argument. It is applied to each item of the call's other argument.
    Reference(Box<Node>),
}

/// A constant.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "they are JSON's types")]
pub enum Literal {
    Null,
    Bool(bool),
    Number(f64),
    String(String),
    Array(Vec<Literal>),
    Object(Vec<(String, Literal)>),
}

/// Only numbers have an order. For anything else, the four that ask for one give `null`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "their names say all")]
pub enum Comparator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl From<serde_json::Value> for Literal {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(it) => Self::Bool(it),
            Json::Number(it) => it.as_f64().map_or(Self::Null, Self::Number),
            Json::String(it) => Self::String(it),
            Json::Array(items) => Self::Array(items.into_iter().map(Self::from).collect()),
            Json::Object(it) => {
                Self::Object(it.into_iter().map(|(key, it)| (key, it.into())).collect())
            }
        }
    }
}
