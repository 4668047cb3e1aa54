//! `AnyIn`, `AllIn`, their negations, and the older `In` and `NotIn`. It mirrors
//! `conditions/membership.rs`.

use admission_cel_tree::Expr;
use admission_go::float;
use serde_json::{Value as Json, json};

use super::amounts::equals_number;
use super::constants::{interpret, number};
use super::functions::{are_equal, type_name};
use super::items::Items;
use super::value::Value;
use super::{scalar, wildcards};
use crate::conditions::Operator;
use crate::conditions::membership::{self as interpreter, Set as Written};
use crate::pattern::Comparison;

/// What a condition's `value` stands for.
enum Set {
    /// A key is among them if either matches the other as a wildcard.
    Wildcards(Value),
    Exact(Value),
    Range {
        inside: Comparison,
        outside: Comparison,
    },
}

/// Both operands have a known type.
pub fn holds(operator: Operator, key: &Value, value: &Value) -> Expr {
    if matches!(type_name(key), "null" | "object") {
        return false.into();
    } else if matches!(value, Value::String(..)) {
        return Expr::untranslatable(
            "it looks for a key in a string from the request, which may be JSON or a range",
        );
    }
    let Some(keys) = key.items() else {
        let is_negation = matches!(
            operator,
            Operator::AnyNotIn | Operator::AllNotIn | Operator::NotIn
        );
        let as_asked = |is_member: Expr| if is_negation { !is_member } else { is_member };
        return match value {
            Value::Constant(Json::String(text)) => {
                let set = Set::in_string(operator, text, Written::Exact);
                let otherwise = set.map_or(false.into(), |it| as_asked(it.contains(key)));
                Expr::choose(matches_text(text, key), !is_negation, otherwise)
            }
            _ if type_name(value) == "array" => {
                as_asked(Set::Wildcards(value.clone()).contains(key))
            }
            _ => false.into(),
        };
    };
    holds_for_list(operator, &keys, value)
}

fn holds_for_list(operator: Operator, keys: &Items<Value>, value: &Value) -> Expr {
    let is_older = matches!(operator, Operator::In | Operator::NotIn);
    let is_for_any = matches!(operator, Operator::AnyIn | Operator::AnyNotIn);
    match (value, value.items()) {
        (_, Some(items)) if is_older => {
            let has_only_strings =
                items.all(|it| it.typed().select(|it| (type_name(it) == "string").into()));
            has_only_strings & Set::Exact(value.clone()).holds(operator, keys)
        }
        (_, Some(_)) => Set::Wildcards(value.clone()).holds(operator, keys),
        (Value::Constant(Json::String(text)), _) => {
            let set = Set::in_string(
                operator,
                text,
                if is_older {
                    Written::Exact
                } else {
                    Written::Wildcards
                },
            );
            let by_set = set
                .as_ref()
                .map_or(false.into(), |it| it.holds(operator, keys));
            let for_the_only_key = !matches!(operator, Operator::AnyNotIn | Operator::AllNotIn);
            let itself = Items::One(value.clone());
            if set.is_some_and(|it| it.holds(operator, &itself).is(for_the_only_key)) {
                return by_set;
            }
            let is_the_only_key =
                keys.count().equals(1) & keys.all(|it| it.typed().select(|it| has_text(it, text)));
            Expr::choose(is_the_only_key, for_the_only_key, by_set)
        }
        _ if is_for_any && matches!(type_name(value), "boolean" | "number") => {
            Set::Wildcards(Value::List(Items::One(value.clone()).into())).holds(operator, keys)
        }
        _ => false.into(),
    }
}

impl Set {
    fn in_string(
        operator: Operator,
        text: &str,
        of_items: fn(Vec<String>) -> Written,
    ) -> Option<Self> {
        let written = interpret([], |[], budget| {
            Written::in_string(operator, text, of_items, budget)
        });
        Some(match written.ok()?? {
            Written::Wildcards(items) => Self::Wildcards(Value::Constant(json!(items))),
            Written::Exact(items) => Self::Exact(Value::Constant(json!(items))),
            Written::Range { inside, outside } => Self::Range { inside, outside },
        })
    }

    fn holds(&self, operator: Operator, keys: &Items<Value>) -> Expr {
        let contains = |key: &Value| key.typed().select(|it| self.contains(it));
        match (operator, self) {
            (Operator::AnyIn, _) => keys.any(contains),
            (Operator::AllNotIn, _) => !keys.any(contains),
            (Operator::AnyNotIn, Self::Range { outside, .. }) => {
                keys.any(|key| key.typed().select(|it| is_in_range(outside, it)))
            }
            (Operator::AnyNotIn | Operator::NotIn, _) => !keys.all(contains),
            _ => keys.all(contains),
        }
    }

    /// `key` has a known type.
    fn contains(&self, key: &Value) -> Expr {
        let (list, has_wildcards) = match self {
            Self::Range { inside, .. } => return is_in_range(inside, key),
            Self::Wildcards(list) => (list, true),
            Self::Exact(list) => (list, false),
        };
        if let (Value::Constant(Json::Array(items)), Value::String(..), true) =
            (list, key, has_wildcards)
        {
            let texts = Vec::from_iter(items.iter().map(text_of));
            let by_items = Expr::any(texts.iter().map(|it| matches_text(it, key)));
            return by_items
                | wildcards::matches_by_wildcards(key, |matches| match &texts[..] {
                    [] => false.into(),
                    [only] => matches(only.as_str().into()),
                    _ => Expr::from(json!(texts)).exists(matches),
                });
        }
        let items = list.items().unwrap_or(Items::NONE);
        items.any(|item| {
            item.typed()
                .select(|item| match_as_text(key, item, has_wildcards))
        })
    }
}

/// Whether two values have the same text, or with `has_wildcards`, whether either matches the other.
fn match_as_text(one: &Value, other: &Value, has_wildcards: bool) -> Expr {
    let as_string = |value: &Value| match value {
        Value::Constant(constant) => Value::Constant(text_of(constant).into()),
        Value::Number { expr, is_int: true } => Value::string(expr.apply("string")),
        _ => value.clone(),
    };
    let (left, right) = (as_string(one), as_string(other));
    match (one, other, left.as_string().zip(right.as_string())) {
        (Value::Number { .. }, Value::Number { .. }, _) => are_equal(one, other),
        (Value::Constant(constant), value, _) | (value, Value::Constant(constant), _)
            if matches!(
                value,
                Value::Number { .. } | Value::List(_) | Value::Map(..) | Value::Members(_)
            ) =>
        {
            let text = text_of(constant);
            if has_wildcards {
                matches_text(&text, value)
            } else {
                has_text(value, &text)
            }
        }
        (.., Some((one, other))) if has_wildcards => {
            let (left_matches, right_matches) = (
                wildcards::value_matches(&left, &other),
                wildcards::value_matches(&right, &one),
            );
            left_matches | right_matches
        }
        (.., Some((one, other))) => one.equals(other),
        _ => Expr::untranslatable(
            "it compares as text two values that may be lists, maps or fractions",
        ),
    }
}

/// Whether the constant `pattern` matches the text of `value`.
fn matches_text(pattern: &str, value: &Value) -> Expr {
    match (value, value.as_string()) {
        (_, Some(text)) => wildcards::matches(pattern, &text),
        _ if !wildcards::has_wildcards(pattern) => has_text(value, pattern),
        (Value::Constant(constant), _) => wildcards::matches(pattern, &text_of(constant).into()),
        (Value::Number { expr, is_int }, _) => wildcards::matches_number(pattern, expr, *is_int),
        _ if pattern.trim_matches('*').is_empty() => true.into(),
        _ => may_be_a_collection(pattern, &['[', '*', '?'], &[']', '*', '?']),
    }
}

fn has_text(value: &Value, text: &str) -> Expr {
    match (value, value.as_string()) {
        (_, Some(own)) => own.equals(text),
        (Value::Constant(constant), _) => (text_of(constant) == text).into(),
        (Value::Number { expr, is_int }, _) => {
            let written = float::parse(text).filter(|it| text_of(&number(*it)) == text);
            written.map_or(false.into(), |it| equals_number(expr, *is_int, it))
        }
        _ => may_be_a_collection(text, &['['], &[']']),
    }
}

/// Go writes a list as `[a b]` and a map as `map[a:b]`, which few patterns can match.
fn may_be_a_collection(text: &str, first: &[char], last: &[char]) -> Expr {
    let rest = ["map", "ma", "m"]
        .iter()
        .find_map(|it| text.strip_prefix(it))
        .unwrap_or(text);
    Expr::from(rest.starts_with(first) && text.ends_with(last))
        & Expr::untranslatable(format!(
            "it compares {text:?} with a field that may be a list or a map"
        ))
}

fn is_in_range(range: &Comparison, key: &Value) -> Expr {
    match key {
        Value::Constant(constant) => {
            scalar::holds(range, &Value::Constant(text_of(constant).into()))
        }
        Value::Number { is_int: false, .. } => {
            Expr::untranslatable("it looks for a field that may be a fraction in a range")
        }
        _ => scalar::holds(range, key),
    }
}

fn text_of(constant: &Json) -> String {
    interpret([constant], |[it], budget| interpreter::text(it, budget)).unwrap_or_default()
}
