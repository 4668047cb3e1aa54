//! Compiled rules. Each body is a list of steps in the order of evaluation, each variable is a
//! numbered slot, and it is known at every step which slots have a value.

use crate::builtins::Builtin;
use crate::inventory::Selection;
use crate::syntax::Collection;

/// The number of a variable within its clause.
pub type Slot = usize;
/// The place of a rule among those of its program.
pub type RuleId = usize;

/// All the definitions of one name.
pub struct Rule {
    pub name: String,
    pub kind: RuleKind,
    /// Each is a clause, and then its `else` clauses.
    pub definitions: Vec<Vec<Clause>>,
    pub default: Option<Clause>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RuleKind {
    /// It has one value, or none.
    Complete,
    /// A function with this many parameters, which are its first slots.
    Function(usize),
    PartialSet,
    PartialObject,
}

pub struct Clause {
    pub slots: usize,
    pub steps: Vec<Step>,
    /// Where a partial object has the value.
    pub keys: Vec<Expression>,
    pub value: Expression,
    /// Whether the value is one member of a set.
    pub is_multi_value: bool,
}

pub enum Step {
    /// Goes on unless the expression is undefined or false.
    Test(Expression),
    /// Goes on if the value fits the pattern.
    Match(Pattern, Expression),
    /// Goes on once for each entry whose key fits the pattern.
    Iterate {
        collection: Expression,
        key: Pattern,
        value: Slot,
    },
    /// Goes on if these steps have no solution.
    Not(Vec<Step>),
    /// Goes on if the body has a solution for each entry.
    Every {
        collection: Expression,
        key: Slot,
        value: Slot,
        body: Vec<Step>,
    },
    /// Goes on once for each solution that the steps have when parts of `input` are replaced.
    With(Vec<(Vec<String>, Expression)>, Vec<Step>),
}

pub enum Pattern {
    Bind(Slot),
    Equal(Expression),
    Array(Vec<Pattern>),
    Object(Vec<(Expression, Pattern)>),
}

#[derive(Clone, PartialEq)]
pub enum Constant {
    Null,
    Bool(bool),
    Number(String),
    String(String),
}

#[derive(Clone, Copy)]
pub enum Callee {
    Builtin(&'static Builtin),
    Function(RuleId),
}

/// It has one value, or is undefined.
pub enum Expression {
    Constant(Constant),
    Local(Slot),
    Input,
    Rule(RuleId),
    /// An object of those members that are defined.
    Package(Vec<(String, Expression)>),
    /// `data.inventory`, with only the objects that these keys lead to.
    Inventory(Box<Selection<Expression>>),
    Index(Box<Expression>, Vec<Expression>),
    Call(Callee, Vec<Expression>),
    Array(Vec<Expression>),
    Set(Vec<Expression>),
    Object(Vec<(Expression, Expression)>),
    Comprehension(Collection, Vec<Expression>, Vec<Step>),
}
