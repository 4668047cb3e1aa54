//! JMESPath's operators. It mirrors the `interpreter.rs` of `admission-jmespath`.

use std::rc::Rc;

use admission_cel_tree::{Cases, Comparison, Expr, take_step};
use admission_jmespath::{Comparator, Literal, Node};
use serde_json::Value as Json;

use super::constants::number;
use super::functions::{self, are_equal};
use super::items::Items;
use super::value::{Failure, NULL, Value, Values, ValuesExt};

/// The first of the characters that stand for nested variables. Unicode leaves it to private use.
const FIRST_PLACEHOLDER: u32 = 0xF_0000;

pub struct Search<'s> {
    /// The variable of a name.
    pub root: &'s dyn Fn(&str) -> Values,
    /// The strings that the [placeholders](placeholder) in the expression stand for.
    pub nested: &'s [Expr],
}

/// The value that a node is applied to. `None` stands for the root.
type Current<'v> = Option<&'v Value>;

/// What stands in an expression's text for its nested variable at `place`.
pub fn placeholder(place: usize) -> char {
    char::from_u32(FIRST_PLACEHOLDER + place as u32).unwrap_or(char::MAX)
}

pub fn is_placeholder(character: char) -> bool {
    u32::from(character) >= FIRST_PLACEHOLDER
}

impl Search<'_> {
    pub fn find(&self, node: &Node, current: Current<'_>) -> Values {
        if !take_step() {
            return NULL.into();
        }
        let apply =
            |left: &Node, next: &dyn Fn(&Value) -> Values| self.find(left, current).and_then(next);
        match (node, current) {
            (Node::Field(name), Some(value)) if name.contains(is_placeholder) => {
                value.member_named(&self.with_nested(name))
            }
            (Node::Field(name), None) if name.contains(is_placeholder) => {
                Value::untranslatable("a variable gives the name of a field").into()
            }
            (Node::Field(name), None) => (self.root)(name),
            (Node::Field(name), Some(value)) => value.member(name),
            (Node::Current, Some(value)) => value.clone().into(),
            (Node::Literal(literal), _) => self.literal(literal).into(),
            (Node::Index(index), Some(value)) => item(value, *index),
            (Node::Subexpression(left, right), _) => {
                self.find(left, current).then(|left| match left {
                    Value::NotFound | Value::Failed(_) => left.clone().into(),
                    _ => self.find(right, Some(left)),
                })
            }
            (Node::Pipe(left, right), _) => apply(left, &|it| self.value(right, Some(it))),
            (Node::And(left, right), _) => apply(left, &|it| {
                Cases::choose(it.is_truthy(), self.find(right, current), it.clone())
            }),
            (Node::Or(left, right), _) => apply(left, &|it| {
                Cases::choose(it.is_truthy(), it.clone(), self.value(right, current))
            }),
            (Node::Not(operand), _) => apply(operand, &|it| Value::bool(!it.is_truthy())),
            (Node::Comparison(comparator, left, right), _) => apply(left, &|left| {
                apply(right, &|right| compare(*comparator, left, right))
            }),
            (Node::Projection(left, right), _) => apply(left, &|list| {
                over_items(list, &|item| self.projected(right, item))
            }),
            (Node::ValueProjection(left, right), _) => self
                .value_or_null(left, current)
                .and_then(|it| self.project_values(it, right)),
            (
                Node::Filter {
                    left,
                    condition,
                    right,
                },
                _,
            ) => self.value_or_null(left, current).and_then(|list| {
                over_items(list, &|item| {
                    let kept = self.value(condition, Some(item)).then(|it| match it {
                        Value::Failed(_) => Some(it.clone()).into(),
                        _ => Cases::choose(it.is_truthy(), Some(NULL), None),
                    });
                    let items = kept.map(|it| match it {
                        None => Items::NONE,
                        Some(failure @ Value::Failed(_)) => Items::One(failure.clone()),
                        Some(_) => self.projected(right, item),
                    });
                    items.into()
                })
            }),
            (Node::Flatten(left), _) => self.flatten(left, current),
            (Node::MultiSelectList(nodes), _) => unless_null(current, || {
                let items = nodes
                    .iter()
                    .map(|it| Items::one_of(&self.value(it, current)));
                Items::Chain(items.collect()).into_list()
            }),
            (Node::MultiSelectHash(entries), _) => {
                unless_null(current, || self.hash(entries, current))
            }
            (Node::Call(function, nodes), _) => {
                let arguments = Vec::from_iter(nodes.iter().map(|it| self.value(it, current)));
                functions::call(*function, &arguments)
            }
            (Node::Slice(_), _) => Value::untranslatable("it takes a slice of a list").into(),
            (Node::Reference(_), _) => {
                Value::untranslatable("it passes an expression to a function").into()
            }
            (Node::Current | Node::Index(_), None) => {
                Value::untranslatable("it reads all the variables as one").into()
            }
        }
    }

    /// Takes a missing key for null.
    fn value(&self, node: &Node, current: Current<'_>) -> Values {
        self.find(node, current).and_then(|it| it.clone().into())
    }

    /// Takes a function's error for null too.
    fn value_or_null(&self, node: &Node, current: Current<'_>) -> Values {
        self.value(node, current).map(|it| match it {
            Value::Failed(Failure::Function) => NULL,
            _ => it.clone(),
        })
    }

    fn flatten(&self, left: &Node, current: Current<'_>) -> Values {
        let is_plain = is_a_path(left);
        let inner_items = |item: &Value| {
            let lists = item.as_list();
            // A list that is a field of an object seldom has lists as its items.
            let lists = lists.rewrite(
                |it| {
                    if is_plain {
                        it.clone().usually(false)
                    } else {
                        it.clone()
                    }
                },
                Option::clone,
            );
            lists
                .map(|it| it.clone().unwrap_or(Items::One(item.clone())))
                .into()
        };
        self.value_or_null(left, current)
            .and_then(|list| over_items(list, &inner_items))
    }

    /// What a projection makes of one item. A null is dropped.
    fn projected(&self, right: &Node, item: &Value) -> Items<Value> {
        let results = self.value(right, Some(item));
        results
            .then(|it| Cases::choose(it.is_null(), Items::NONE, Items::One(it.clone())))
            .into()
    }

    fn project_values(&self, map: &Value, right: &Node) -> Values {
        if self.value(right, Some(&NULL)).only() != Some(&NULL) {
            return Value::untranslatable("it applies a function to each value of a map").into();
        }
        map.as_map().then(|map| {
            match map
                .as_ref()
                .map(|it| it.entries(|_, it| self.projected(right, it)))
            {
                Some(Some(items)) => items.into_list(),
                Some(None) => {
                    Value::untranslatable("it lists the values of a map that it has made").into()
                }
                None => NULL.into(),
            }
        })
    }

    fn hash(&self, entries: &[(String, Node)], current: Current<'_>) -> Values {
        if entries.iter().any(|(key, _)| key.contains(is_placeholder)) {
            return Value::untranslatable("a variable gives the name of a field").into();
        }
        let members = Vec::from_iter(
            entries
                .iter()
                .map(|(key, it)| (key.clone(), self.value(it, current))),
        );
        let map = Values::from(Value::Members(Rc::new(members.iter().cloned().collect())));
        members
            .iter()
            .rfold(map, |map, (_, member)| member.and_then(|_| map.clone()))
    }

    /// `text`, with the nested variables in place of their placeholders.
    fn with_nested(&self, text: &str) -> Expr {
        let part = |character: char| {
            let place = u32::from(character).checked_sub(FIRST_PLACEHOLDER);
            let nested = place.and_then(|it| self.nested.get(it as usize)).cloned();
            nested.unwrap_or_else(|| character.to_string().into())
        };
        text.chars()
            .map(part)
            .fold("".into(), |all: Expr, it| all + it)
    }

    fn literal(&self, literal: &Literal) -> Value {
        let constant = to_json(literal);
        match &constant {
            _ if self.nested.is_empty() || !constant.to_string().contains(is_placeholder) => {
                Value::Constant(constant)
            }
            Json::String(text) => Value::string(self.with_nested(text)),
            _ => Value::untranslatable("it has a variable within a JSON literal"),
        }
    }
}

fn is_a_path(node: &Node) -> bool {
    match node {
        Node::Subexpression(left, right) => is_a_path(left) && is_a_path(right),
        other => matches!(other, Node::Field(_)),
    }
}

/// It is null if `list` is no list.
fn over_items(list: &Value, each: &dyn Fn(&Value) -> Items<Value>) -> Values {
    list.as_list().then(|items| {
        items
            .as_ref()
            .map_or(NULL.into(), |it| it.flat_map(each).into_list())
    })
}

fn unless_null(current: Current<'_>, values: impl FnOnce() -> Values) -> Values {
    match current.map_or(false.into(), Value::is_null) {
        is_null if is_null.is(true) => NULL.into(),
        is_null => Cases::choose(is_null, NULL, values()),
    }
}

fn item(list: &Value, index: i64) -> Values {
    if let Value::Constant(constant) = list {
        let items = constant.as_array().map_or(&[][..], Vec::as_slice);
        let place = if index < 0 {
            index + items.len() as i64
        } else {
            index
        };
        let found = usize::try_from(place).ok().and_then(|it| items.get(it));
        return found.cloned().map_or(NULL, Value::Constant).into();
    }
    list.as_list().then(|items| match items {
        None => NULL.into(),
        Some(items) => items.at(index),
    })
}

fn compare(comparator: Comparator, left: &Value, right: &Value) -> Values {
    let how = match comparator {
        Comparator::Equal => return Value::bool(are_equal(left, right)),
        Comparator::NotEqual => return Value::bool(!are_equal(left, right)),
        Comparator::Less => Comparison::Less,
        Comparator::LessOrEqual => Comparison::LessOrEqual,
        Comparator::Greater => Comparison::Greater,
        Comparator::GreaterOrEqual => Comparison::GreaterOrEqual,
    };
    let as_number = |value: &Value| {
        value.typed().map(|it| match it {
            Value::Number { expr, .. } => Some(expr.clone()),
            Value::Constant(constant @ Json::Number(_)) => Some(constant.clone().into()),
            _ => None,
        })
    };
    as_number(left).then(|left| {
        as_number(right).then(|right| match left.as_ref().zip(right.as_ref()) {
            Some((left, right)) => Value::bool(left.compare(how, right)),
            None => NULL.into(),
        })
    })
}

fn to_json(literal: &Literal) -> Json {
    match literal {
        Literal::Null => Json::Null,
        Literal::Bool(it) => (*it).into(),
        Literal::Number(it) => number(*it),
        Literal::String(it) => it.as_str().into(),
        Literal::Array(items) => items.iter().map(to_json).collect(),
        Literal::Object(members) => members.iter().map(|(key, it)| (key, to_json(it))).collect(),
    }
}
