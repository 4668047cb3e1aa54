//! The tree, and the constructors of its values and loops.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Add;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value as Json;

use crate::limit::take_step;

/// The API server parses at most 100,000 characters, and a node takes about five.
const MOST_NODES: usize = 20_000;
/// A variable that no loop has bound yet has a number from here on. A bound one has the number of
/// loops that nest within its own, so that equal loops are equal trees.
const FIRST_UNBOUND: u64 = 1 << 32;

/// A CEL expression. It is cheap to clone and to compare. `&`, `|`, `!` and `+` are CEL's `&&`,
/// `||`, `!` and `+`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expr(Rc<Node>);

#[derive(Debug, PartialEq, Eq)]
struct Node {
    /// It comes first, so that trees that differ are told apart at once.
    hash: u64,
    operator: Operator,
    operands: Vec<Expr>,
    size: usize,
    nested_loops: u64,
    is_translatable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    Literal(Json),
    Name(String),
    Verbatim(String),
    Local(u64),
    Member(String),
    /// A member, or the second operand if the first lacks it.
    MemberOr(String),
    Has(String),
    Index,
    List,
    Function(&'static str),
    Method(&'static str),
    Compare(Comparison),
    In,
    Add,
    Multiply,
    Not,
    And,
    Or,
    Choose,
    /// A macro, with the number of its variable. Its operands are the range and the body.
    Loop(&'static str, u64),
    /// A test, with the value that it has for ordinary objects.
    Usually(bool),
    Untranslatable(String),
}

/// CEL's `==`, `!=`, `<`, `<=`, `>` and `>=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "their names say all")]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Expr {
    /// A constant.
    pub fn literal(value: impl Into<Json>) -> Self {
        Self::node(Operator::Literal(value.into()), Vec::new())
    }

    /// An input such as `object`, or a type such as `string`.
    pub fn name(name: &'static str) -> Self {
        Self::node(Operator::Name(name.to_owned()), Vec::new())
    }

    /// A whole expression that is CEL already.
    pub fn verbatim(text: String) -> Self {
        Self::node(Operator::Verbatim(text), Vec::new())
    }

    /// Stands for what has no exact form in CEL. It does no harm if it is simplified away.
    pub fn untranslatable(reason: impl Into<String>) -> Self {
        Self::node(Operator::Untranslatable(reason.into()), Vec::new())
    }

    /// A variable that differs from all others. It must be [replaced](Self::replace) before printing.
    pub fn new_local() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(FIRST_UNBOUND);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        Self::node(Operator::Local(number), Vec::new())
    }

    /// `[items]`, which must all have one type.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::node(Operator::List, items.into_iter().collect())
    }

    /// `self.key`
    #[must_use]
    pub fn member(&self, key: &str) -> Self {
        Self::node(Operator::Member(key.to_owned()), vec![self.clone()])
    }

    /// `self.?key.orValue(default)`
    #[must_use]
    pub fn member_or(&self, key: &str, default: impl Into<Self>) -> Self {
        let operands = vec![self.clone(), default.into()];
        Self::node(Operator::MemberOr(key.to_owned()), operands)
    }

    /// `has(self.key)`
    #[must_use]
    pub fn has(&self, key: &str) -> Self {
        Self::node(Operator::Has(key.to_owned()), vec![self.clone()])
    }

    /// `self[index]`
    #[must_use]
    pub fn index(&self, index: impl Into<Self>) -> Self {
        Self::node(Operator::Index, vec![self.clone(), index.into()])
    }

    /// `function(self)`
    #[must_use]
    pub fn apply(&self, function: &'static str) -> Self {
        Self::node(Operator::Function(function), vec![self.clone()])
    }

    /// `self.method(arguments)`
    #[must_use]
    pub fn call<const N: usize>(&self, method: &'static str, arguments: [Self; N]) -> Self {
        let operands = [self.clone()].into_iter().chain(arguments);
        Self::node(Operator::Method(method), operands.collect())
    }

    /// `self * factor`
    #[must_use]
    pub fn times(&self, factor: Self) -> Self {
        Self::node(Operator::Multiply, vec![self.clone(), factor])
    }

    /// `self == other`
    #[must_use]
    pub fn equals(&self, other: impl Into<Self>) -> Self {
        self.compare(Comparison::Equal, other)
    }

    /// `type(self) == name`
    #[must_use]
    pub fn has_type(&self, name: &'static str) -> Self {
        self.apply("type").equals(Self::name(name))
    }

    /// `self < other` and the like. Neither may be NaN.
    #[must_use]
    pub fn compare(&self, how: Comparison, other: impl Into<Self>) -> Self {
        Self::new(Operator::Compare(how), vec![self.clone(), other.into()])
    }

    /// `self in collection`
    #[must_use]
    pub fn is_in(&self, collection: Self) -> Self {
        Self::node(Operator::In, vec![self.clone(), collection])
    }

    /// `self.exists(item, test)`
    #[must_use]
    pub fn exists(&self, test: impl FnOnce(Self) -> Self) -> Self {
        self.for_each("exists", test)
    }

    /// `self.filter(item, test)`
    #[must_use]
    pub fn filter(&self, test: impl FnOnce(Self) -> Self) -> Self {
        self.for_each("filter", test)
    }

    /// `self.map(item, result)`
    #[must_use]
    pub fn map(&self, result: impl FnOnce(Self) -> Self) -> Self {
        self.for_each("map", result)
    }

    fn for_each(&self, name: &'static str, body: impl FnOnce(Self) -> Self) -> Self {
        let local = Self::new_local();
        let body = body(local.clone());
        let number = body.0.nested_loops;
        let body = body.replace(&local, &Self::node(Operator::Local(number), Vec::new()));
        Self::new(Operator::Loop(name, number), vec![self.clone(), body])
    }

    /// Marks a test that ordinary objects never reach, or that is `value` for all of them, so that
    /// an estimate of cost can leave it out.
    #[must_use]
    pub fn usually(self, value: bool) -> Self {
        Self::new(Operator::Usually(value), vec![self])
    }

    /// With each test as it [usually](Self::usually) is, and so only for estimating its cost.
    #[must_use]
    pub fn usual(&self) -> Self {
        match self.operator() {
            Operator::Usually(value) => (*value).into(),
            _ => self.map_operands(Self::usual),
        }
    }

    /// With `new` wherever it has `old`.
    #[must_use]
    pub fn replace(&self, old: &Self, new: &Self) -> Self {
        match self == old {
            true => new.clone(),
            false => self.map_operands(|it| it.replace(old, new)),
        }
    }

    /// Whether `part` is anywhere in it.
    pub fn contains(&self, part: &Self) -> bool {
        self == part || self.operands().iter().any(|it| it.contains(part))
    }

    /// Whether it has a [variable](Self::new_local) that no loop binds.
    pub fn has_unbound_local(&self) -> bool {
        matches!(self.operator(), Operator::Local(FIRST_UNBOUND..))
            || self.operands().iter().any(Self::has_unbound_local)
    }

    /// Its value, if it is a constant.
    pub fn as_literal(&self) -> Option<&Json> {
        match self.operator() {
            Operator::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// Whether it is the constant `value`.
    pub fn is(&self, value: bool) -> bool {
        self.as_literal().is_some_and(|it| *it == value)
    }

    /// The reason of the first [untranslatable](Self::untranslatable) part that is left in it.
    pub fn why_untranslatable(&self) -> Option<&str> {
        match self.operator() {
            Operator::Untranslatable(reason) => Some(reason),
            _ if self.0.is_translatable => None,
            _ => self.operands().iter().find_map(Self::why_untranslatable),
        }
    }

    pub(crate) fn operator(&self) -> &Operator {
        &self.0.operator
    }

    pub(crate) fn operands(&self) -> &[Self] {
        &self.0.operands
    }

    /// It is simplified again if an operand changes.
    pub(crate) fn map_operands(&self, change: impl FnMut(&Self) -> Self) -> Self {
        if !take_step() {
            return self.clone();
        }
        let operands = Vec::from_iter(self.operands().iter().map(change));
        match operands == self.operands() {
            true => self.clone(),
            false => Self::new(self.operator().clone(), operands),
        }
    }

    /// Simplifies, and makes the node if that is still needed.
    pub(crate) fn new(operator: Operator, operands: Vec<Self>) -> Self {
        let simpler = match (&operator, &operands[..]) {
            (Operator::And, _) => Some(Self::all(operands.clone())),
            (Operator::Or, _) => Some(Self::any(operands.clone())),
            (Operator::Add, _) => operands.iter().cloned().reduce(Self::add),
            (Operator::Not, [operand]) => Some(!operand.clone()),
            (Operator::Choose, [test, one, other]) => Some(Self::choose(test, one, other)),
            (Operator::Compare(how), [left, right]) => compared(*how, left, right),
            (Operator::Loop(name, _), [range, body]) => needless_loop(name, range, body),
            (Operator::Usually(_), [test]) => test.as_literal().map(|_| test.clone()),
            _ => None,
        };
        simpler.unwrap_or_else(|| Self::node(operator, operands))
    }

    pub(crate) fn node(operator: Operator, operands: Vec<Self>) -> Self {
        let size = 1 + operands.iter().map(|it| it.0.size).sum::<usize>();
        if size > MOST_NODES || !take_step() && !operands.is_empty() {
            return Self::untranslatable("its CEL would be too long for the API server");
        }
        let mut hasher = DefaultHasher::new();
        operator.hash(&mut hasher);
        operands.iter().for_each(|it| hasher.write_u64(it.0.hash));
        let own_loops = match operator {
            Operator::Loop(_, number) => number + 1,
            _ => 0,
        };
        Self(Rc::new(Node {
            hash: hasher.finish(),
            size,
            nested_loops: (operands.iter().map(|it| it.0.nested_loops)).fold(own_loops, u64::max),
            is_translatable: !matches!(operator, Operator::Untranslatable(_))
                && operands.iter().all(|it| it.0.is_translatable),
            operator,
            operands,
        }))
    }
}

fn compared(how: Comparison, left: &Expr, right: &Expr) -> Option<Expr> {
    let ordering = match (left.as_literal()?, right.as_literal()?) {
        (Json::String(left), Json::String(right)) => left.cmp(right),
        (Json::Bool(left), Json::Bool(right)) => left.cmp(right),
        (left, right) => left.as_f64()?.partial_cmp(&right.as_f64()?)?,
    };
    Some(Expr::from(match how {
        Comparison::Equal => ordering.is_eq(),
        Comparison::NotEqual => ordering.is_ne(),
        Comparison::Less => ordering.is_lt(),
        Comparison::LessOrEqual => ordering.is_le(),
        Comparison::Greater => ordering.is_gt(),
        Comparison::GreaterOrEqual => ordering.is_ge(),
    }))
}

fn needless_loop(name: &str, range: &Expr, body: &Expr) -> Option<Expr> {
    let size = range.apply("size");
    Some(match (name, body.as_literal()?.as_bool()?) {
        ("exists", false) | ("all", true) => body.clone(),
        ("exists", true) => size.compare(Comparison::NotEqual, 0),
        ("all", false) => size.equals(0),
        ("filter", true) => range.clone(),
        _ => return None,
    })
}

/// Joins strings or lists, or adds numbers.
impl<T: Into<Self>> Add<T> for Expr {
    type Output = Self;

    fn add(self, other: T) -> Self {
        let terms_of = |it: Self| match it.operator() {
            Operator::Add => it.operands().to_vec(),
            _ => vec![it],
        };
        let mut terms = terms_of(self);
        for term in terms_of(other.into()) {
            let last = terms.last_mut().expect("a sum has a term");
            let is_nothing = |it: &Self| it.as_literal().is_some_and(|it| it == "" || it == 0);
            match (last.as_literal(), term.as_literal()) {
                _ if is_nothing(&term) => {}
                _ if is_nothing(last) => *last = term,
                (Some(Json::String(start)), Some(Json::String(end))) => {
                    *last = Self::literal(format!("{start}{end}"));
                }
                (Some(one), Some(other))
                    if let Some((one, other)) = one.as_i64().zip(other.as_i64()) =>
                {
                    *last = Self::literal(one + other);
                }
                _ => terms.push(term),
            }
        }
        match &terms[..] {
            [only] => only.clone(),
            _ => Self::node(Operator::Add, terms),
        }
    }
}

macro_rules! from_constants {
    ($($constant:ty),*) => {
        $(impl From<$constant> for Expr {
            fn from(value: $constant) -> Self {
                Self::literal(value)
            }
        })*
    };
}

from_constants!(bool, i64, f64, &str, String, Json);

impl From<&Self> for Expr {
    fn from(expr: &Self) -> Self {
        expr.clone()
    }
}
