//! The most that an expression can cost on inputs of given sizes. Every loop is taken to run to its
//! end, every filter to keep all, and every `?:` to take its costlier branch.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Prices;
use super::formula::{LONGEST_FORMAT_REGEX, Measured};
use crate::Expression;
use crate::expression::{Id, Item, Loop, LoopKind, Node};
use crate::types::{self, Scalar, Type};

/// How large a value may be. The default is that of a field of which nothing is known.
#[derive(Clone, Debug, Default)]
pub struct Size(Option<Rc<Bounds>>);

#[derive(Clone, Debug)]
struct Bounds {
    /// If it is a string.
    characters: u64,
    /// If it is a list or a map.
    items: u64,
    /// What a loop with one variable is given: a map's key, or a list's item.
    element: Size,
    /// A list's item, or the value of a map's key that is not among `fields`.
    item: Size,
    fields: BTreeMap<String, Size>,
}

impl Size {
    /// The length of a string of which nothing is known. It is that of the longest name.
    pub const ORDINARY_CHARACTERS: u64 = 253;
    /// The length of a list or a map of which nothing is known.
    pub const ORDINARY_ITEMS: u64 = 20;

    /// A string.
    pub fn string(characters: u64) -> Self {
        let empty = Self::list(0, Self::default()).bounds();
        Self::from(Bounds {
            characters,
            ..empty
        })
    }

    /// A list.
    pub fn list(items: u64, item: Self) -> Self {
        Self::map(items, item.clone(), item)
    }

    /// A map.
    pub fn map(items: u64, key: Self, value: Self) -> Self {
        Self::from(Bounds {
            characters: 0,
            items,
            element: key,
            item: value,
            fields: BTreeMap::new(),
        })
    }

    /// An object with these fields, and any others of the default size.
    pub fn object<'f>(fields: impl IntoIterator<Item = (&'f str, Self)>) -> Self {
        let fields = fields.into_iter().map(|(name, it)| (name.to_owned(), it));
        Self::from(Bounds {
            fields: fields.collect(),
            ..Self::default().bounds()
        })
    }

    fn from(bounds: Bounds) -> Self {
        Self(Some(bounds.into()))
    }

    fn bounds(&self) -> Bounds {
        self.0.as_deref().cloned().unwrap_or_else(|| Bounds {
            characters: Self::ORDINARY_CHARACTERS,
            items: Self::ORDINARY_ITEMS,
            element: Self::default(),
            item: Self::default(),
            fields: BTreeMap::new(),
        })
    }

    fn field(&self, name: &str) -> Self {
        let mut bounds = self.bounds();
        bounds.fields.remove(name).unwrap_or(bounds.item)
    }

    /// Any item, or the value of any key.
    fn item(&self) -> Self {
        let bounds = self.bounds();
        let fields = bounds.fields.values();
        fields.fold(bounds.item, |largest, it| largest.or(it))
    }

    /// One that is as large as either.
    fn or(&self, other: &Self) -> Self {
        if self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr) {
            return self.clone();
        }
        let (ours, theirs) = (self.bounds(), other.bounds());
        // What has no items says nothing of their size.
        let parts = match (ours.items, theirs.items) {
            (_, 0) => ours.clone(),
            (0, _) => theirs.clone(),
            _ => {
                let names = ours.fields.keys().chain(theirs.fields.keys());
                let field = |name: &String| (name.clone(), self.field(name).or(&other.field(name)));
                let item = ours.item.or(&theirs.item);
                let is_list = |it: &Bounds| {
                    it.element.0.as_ref().map(Rc::as_ptr) == it.item.0.as_ref().map(Rc::as_ptr)
                };
                Bounds {
                    element: match is_list(&ours) && is_list(&theirs) {
                        true => item.clone(),
                        false => ours.element.or(&theirs.element),
                    },
                    item,
                    fields: names.map(field).collect(),
                    ..ours
                }
            }
        };
        Self::from(Bounds {
            characters: ours.characters.max(theirs.characters),
            items: ours.items.max(theirs.items),
            ..parts
        })
    }

    fn largest(sizes: impl IntoIterator<Item = Self>) -> Self {
        let sizes = sizes.into_iter();
        sizes.fold(Self::string(1), |largest, it| largest.or(&it))
    }
}

/// An operand, whose type may say which of its bounds counts.
struct Operand {
    size: Size,
    is_list: bool,
}

impl Measured for Operand {
    fn size(&self) -> u64 {
        let bounds = self.size.bounds();
        match self.is_list {
            true => bounds.items,
            false => bounds.items.max(bounds.characters),
        }
    }

    fn traversal(&self) -> u64 {
        let (bounds, item) = (self.size.bounds(), self.size.item().bounds());
        let of_items = bounds.items.saturating_mul(1 + item.characters / 10);
        of_items.max(bounds.characters / 10)
    }

    fn regex_length(&self) -> u64 {
        LONGEST_FORMAT_REGEX
    }
}

/// Estimates the expressions of one policy.
pub struct Estimator<'e> {
    /// The size of an input, and what reading it costs beyond a plain name.
    input: &'e dyn Fn(usize) -> (Size, u64),
    variables: &'e [(String, Expression)],
    of_variables: Vec<(Size, u64)>,
}

impl<'e> Estimator<'e> {
    /// `input` gives the size of each input, and what reading it costs beyond a plain name.
    pub fn new(
        variables: &'e [(String, Expression)],
        input: &'e dyn Fn(usize) -> (Size, u64),
    ) -> Self {
        let mut estimator = Self {
            input,
            variables,
            of_variables: Vec::new(),
        };
        for (_, variable) in variables {
            let estimate = estimator.estimate(variable);
            estimator.of_variables.push(estimate);
        }
        estimator
    }

    /// The cost of each variable, in their order.
    pub fn variable_costs(&self) -> impl Iterator<Item = u64> {
        self.of_variables.iter().map(|(_, cost)| *cost)
    }

    /// The cost of `expression`, without that of the variables that it reads.
    pub fn cost(&self, expression: &Expression) -> u64 {
        self.estimate(expression).1
    }

    fn estimate(&self, expression: &Expression) -> (Size, u64) {
        let mut walk = Walk {
            estimator: self,
            expression,
            prices: expression.prices(&self.variables[..self.of_variables.len()]),
            locals: Vec::new(),
            cost: 0,
        };
        (walk.size_of(expression.nodes.len() - 1), walk.cost)
    }
}

struct Walk<'w> {
    estimator: &'w Estimator<'w>,
    expression: &'w Expression,
    prices: &'w Prices,
    locals: Vec<Size>,
    cost: u64,
}

impl Walk<'_> {
    fn charge(&mut self, cost: u64) {
        self.cost = self.cost.saturating_add(cost);
    }

    /// The size of a node and its cost, which is not charged.
    fn apart(&mut self, walk: impl FnOnce(&mut Self) -> Size) -> (Size, u64) {
        let before = std::mem::take(&mut self.cost);
        (walk(self), std::mem::replace(&mut self.cost, before))
    }

    fn size_of(&mut self, id: Id) -> Size {
        let (node, price) = (self.expression.node(id), self.prices.of[id]);
        let mut operands = Vec::new();
        let size = match node {
            Node::Call(function, ids) => {
                operands.extend(ids.iter().map(|it| self.size_of(*it)));
                result_of(function.name(), &operands)
            }
            other => self.size_of_node(other),
        };
        self.charge(u64::from(price.fixed) + u64::from(price.if_true));
        if let Some(formula) = price.formula {
            let operand = |size| Operand {
                size,
                is_list: formula.is_for_lists(),
            };
            let operands = Vec::from_iter(operands.into_iter().map(operand));
            self.charge(formula.cost(&operands, Some(&operand(size.clone()))));
        }
        match node.scalar() {
            Some(Scalar::Bool) => Size::string(1),
            _ => size,
        }
    }

    fn size_of_node(&mut self, node: &Node) -> Size {
        match node {
            Node::String(text) => Size::string(text.len() as u64),
            Node::Pattern(pattern) => Size::string(pattern.text().len() as u64),
            Node::Bytes(bytes) => Size::string(bytes.len() as u64),
            Node::Input(place) => {
                let (size, cost) = (self.estimator.input)(*place);
                self.charge(cost);
                size
            }
            Node::Variable(place) => self.estimator.of_variables[*place].0.clone(),
            Node::Local(place) => self.locals[*place].clone(),
            Node::Field(of, name, _) => {
                self.charge(1);
                self.size_of(*of).field(name)
            }
            Node::Index(of, key, _) => {
                self.charge(1);
                self.size_of(*key);
                match self.expression.literal(*key) {
                    Some(name) => self.size_of(*of).field(name),
                    None => self.size_of(*of).item(),
                }
            }
            Node::List(items) => {
                let item = self.largest(items.iter().map(Item::id));
                Size::list(items.len() as u64, item)
            }
            Node::Map(entries) | Node::Struct(_, entries) => {
                let key = self.largest(entries.iter().map(|it| it.0));
                let value = self.largest(entries.iter().map(|it| it.1.id()));
                Size::map(entries.len() as u64, key, value)
            }
            Node::If(test, one, other) => {
                self.size_of(*test);
                let [one, other] = [one, other].map(|id| self.apart(|it| it.size_of(*id)));
                self.charge(one.1.max(other.1));
                one.0.or(&other.0)
            }
            Node::OrElse(one, other) | Node::OrValue(one, other) => self.largest([*one, *other]),
            Node::Bind(value, body) | Node::BindContent(value, body) => {
                // `optMap` evaluates its receiver twice.
                let (value, cost) = self.apart(|it| it.size_of(*value));
                self.charge(cost.saturating_mul(2));
                self.with([value], None, *body)
            }
            Node::Loop(it) => self.comprehension(it),
            other => {
                other.for_each_operand(|id| drop(self.size_of(id)));
                Size::string(1)
            }
        }
    }

    fn largest(&mut self, ids: impl IntoIterator<Item = Id>) -> Size {
        Size::largest(ids.into_iter().map(|id| self.size_of(id)))
    }

    fn comprehension(&mut self, it: &Loop) -> Size {
        let range = self.size_of(it.range);
        let Bounds { items, element, .. } = range.bounds();
        let second = it.has_two_locals.then(|| range.item());
        let locals = [element.clone()].into_iter().chain(second);
        let (body, cost) = self.apart(|walk| walk.with(locals, it.filter, it.body));
        self.charge(cost.saturating_mul(items));
        match it.kind {
            LoopKind::SortBy => range,
            LoopKind::ToMap => Size::map(items, element, body),
            LoopKind::ToEntries => {
                let entries = body.bounds();
                let items = items.saturating_mul(entries.items);
                Size::map(items, entries.element, entries.item)
            }
            _ => Size::list(items, body),
        }
    }

    fn with(
        &mut self,
        locals: impl IntoIterator<Item = Size>,
        filter: Option<Id>,
        body: Id,
    ) -> Size {
        let outer = self.locals.len();
        self.locals.extend(locals);
        self.largest(filter);
        let body = self.size_of(body);
        self.locals.truncate(outer);
        body
    }
}

fn result_of(function: &str, operands: &[Size]) -> Size {
    let first = operands.first().cloned().unwrap_or_default();
    let last = operands.last().cloned().unwrap_or_default();
    let (ours, theirs) = (first.bounds(), last.bounds());
    match function {
        "_+_" => Size::from(Bounds {
            characters: ours.characters.saturating_add(theirs.characters),
            items: ours.items.saturating_add(theirs.items),
            ..first.or(&last).bounds()
        }),
        ".split" | ".findAll" => {
            let parts = ours.characters.saturating_add(1);
            Size::list(parts, Size::string(ours.characters))
        }
        ".join" => {
            let part = first.item().bounds().characters;
            let separator = if operands.len() > 1 {
                theirs.characters
            } else {
                0
            };
            Size::string(ours.items.saturating_mul(part.saturating_add(separator)))
        }
        ".replace" | ".format" | "strings.quote" | "jsonpatch.escapeKey" => {
            Size::string(ours.characters.saturating_mul(2))
        }
        ".flatten" => {
            let inner = first.item();
            let items = ours.items.saturating_mul(inner.bounds().items.max(1));
            Size::list(items, inner.item())
        }
        ".first" | ".last" | ".min" | ".max" => first.item(),
        "lists.range" => Size::list(Size::ORDINARY_CHARACTERS, Size::string(1)),
        ".getQuery" | ".validate" => Size::default(),
        _ => match types::result_of(function) {
            // A number has up to 24 characters as a string.
            Type::Scalar(Scalar::String | Scalar::Bytes) => Size::string(ours.characters.max(24)),
            Type::Scalar(_) => Size::string(1),
            _ => first,
        },
    }
}
