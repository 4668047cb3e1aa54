//! `AnyIn`, `AllIn`, their negations, and the older `In` and `NotIn`. All compare items as text.

use admission_go::{fmt, wildcard};
use admission_value::{Budget, Result, Value};
use serde::de::IgnoredAny;

use super::Operator;
use crate::errors::{all, any};
use crate::pattern::Comparison;

/// What a condition's `value` stands for.
pub enum Set {
    /// A key is among them if either matches the other as a wildcard.
    Wildcards(Vec<String>),
    Exact(Vec<String>),
    /// One such as `1-10`, and its opposite. What is no amount is in neither.
    Range {
        inside: Comparison,
        outside: Comparison,
    },
}

pub fn holds(
    operator: Operator,
    key: &Value<'_>,
    value: &Value<'_>,
    budget: &mut Budget,
) -> Result<bool> {
    let is_negation = matches!(
        operator,
        Operator::AnyNotIn | Operator::AllNotIn | Operator::NotIn
    );
    match key {
        Value::Null | Value::Map(_) => Ok(false),
        Value::List(keys) => holds_for_list(operator, &texts(keys, budget)?, value, budget),
        _ => {
            let is_member = is_member(operator, &text(key, budget)?, value, budget)?;
            Ok(is_member.is_some_and(|it| it != is_negation))
        }
    }
}

/// It is `None` if `value` is no set.
fn is_member(
    operator: Operator,
    key: &str,
    value: &Value<'_>,
    budget: &mut Budget,
) -> Result<Option<bool>> {
    let set = match value {
        Value::List(items) => Some(Set::Wildcards(texts(items, budget)?)),
        Value::String(pattern) if wildcard::matches(pattern, key, budget)? => {
            return Ok(Some(true));
        }
        Value::String(text) => Set::in_string(operator, text, Set::Exact, budget)?,
        _ => None,
    };
    set.map(|it| it.contains(key, budget)).transpose()
}

fn holds_for_list(
    operator: Operator,
    keys: &[String],
    value: &Value<'_>,
    budget: &mut Budget,
) -> Result<bool> {
    let is_older = matches!(operator, Operator::In | Operator::NotIn);
    let of_items = if is_older { Set::Exact } else { Set::Wildcards };
    let set = match value {
        Value::List(items) if is_older && items.iter().any(|it| it.as_str().is_none()) => None,
        Value::List(items) => Some(of_items(texts(items, budget)?)),
        // `NotIn` holds here too, in Kyverno.
        Value::String(only) if keys == [&**only] => {
            return Ok(!matches!(operator, Operator::AnyNotIn | Operator::AllNotIn));
        }
        Value::String(text) => Set::in_string(operator, text, of_items, budget)?,
        Value::Bool(_) | Value::Int(_) | Value::Double(_)
            if matches!(operator, Operator::AnyIn | Operator::AnyNotIn) =>
        {
            Some(of_items(vec![text(value, budget)?]))
        }
        _ => None,
    };
    let Some(set) = set else { return Ok(false) };
    match (operator, &set) {
        (Operator::AnyIn, _) => any(keys, |key| set.contains(key, budget)),
        (Operator::AllNotIn, _) => Ok(!any(keys, |key| set.contains(key, budget))?),
        (Operator::AnyNotIn, Set::Range { outside, .. }) => {
            any(keys, |key| outside.holds(&key.as_str().into(), budget))
        }
        (Operator::AnyNotIn | Operator::NotIn, _) => {
            Ok(!all(keys, |key| set.contains(key, budget))?)
        }
        _ => all(keys, |key| set.contains(key, budget)),
    }
}

impl Set {
    /// A string is a range, or a JSON list of strings, or else one item. Other JSON is no set, and
    /// the older operators take only the list.
    pub fn in_string(
        operator: Operator,
        text: &str,
        of_items: fn(Vec<String>) -> Self,
        budget: &mut Budget,
    ) -> Result<Option<Self>> {
        budget.allocate(text.len() * size_of::<String>() / 3)?;
        let list = serde_json::from_str::<Option<Vec<String>>>(text).map(Option::unwrap_or_default);
        if list.is_ok() || matches!(operator, Operator::In | Operator::NotIn) {
            return Ok(list.ok().map(of_items));
        }
        Ok(match Comparison::parse(text) {
            inside @ Comparison::InRange(..) if text.trim() == text => Some(Self::Range {
                inside,
                outside: Comparison::parse(&text.replacen('-', "!-", 1)),
            }),
            _ if serde_json::from_str::<IgnoredAny>(text).is_ok() => None,
            _ => Some(of_items(vec![text.to_owned()])),
        })
    }

    fn contains(&self, key: &str, budget: &mut Budget) -> Result<bool> {
        match self {
            Self::Wildcards(items) => any(items, |item| {
                Ok(wildcard::matches(item, key, budget)? || wildcard::matches(key, item, budget)?)
            }),
            Self::Exact(items) => any(items, |item| {
                budget.spend(1)?;
                budget.scan(key.len().min(item.len())).map(|()| item == key)
            }),
            Self::Range { inside, .. } => inside.holds(&key.into(), budget),
        }
    }
}

fn texts(items: &[Value<'_>], budget: &mut Budget) -> Result<Vec<String>> {
    budget.spend(items.len())?;
    items.iter().map(|it| text(it, budget)).collect()
}

pub fn text(value: &Value<'_>, budget: &mut Budget) -> Result<String> {
    match value {
        // Kyverno prints some from a million up with an exponent, and then finds them in no list.
        Value::Int(number) => Ok(number.to_string()),
        _ => fmt::value(value, budget),
    }
}
