//! Equality and order. Numbers compare by value, whatever their types.

use std::cmp::Ordering;

use crate::budget::Budget;
use crate::error::{Error, Result};
use crate::value::Value;
pub use crate::value::order::order;

/// An object may be nested more deeply than the stack could follow.
pub const DEEPEST_VALUE: usize = 256;

/// As [`order`], where having none is an error.
pub fn compare(a: &Value<'_>, b: &Value<'_>, budget: &mut Budget) -> Result<Ordering> {
    budget.spend(1)?;
    budget.scan(length(a).min(length(b)))?;
    let is_nan = |value: &Value<'_>| matches!(value, Value::Double(it) if it.is_nan());
    order(a, b).ok_or_else(|| match is_nan(a) || is_nan(b) {
        true => Error::failed("NaN values cannot be ordered"),
        false => Error::no_overload(),
    })
}

/// Whether two values are equal throughout. Values of different types are not.
pub fn equal<'a>(a: &Value<'a>, b: &Value<'a>, budget: &mut Budget) -> Result<bool> {
    equal_within(DEEPEST_VALUE, a, b, budget)
}

/// The place of the first of `items` that equals `wanted`.
pub fn position<'v, 'a: 'v>(
    items: impl IntoIterator<Item = &'v Value<'a>>,
    wanted: &Value<'a>,
    budget: &mut Budget,
) -> Result<Option<usize>> {
    for (place, item) in items.into_iter().enumerate() {
        if equal(item, wanted, budget)? {
            return Ok(Some(place));
        }
    }
    Ok(None)
}

/// Counts down from [`DEEPEST_VALUE`], for a walk that enters a list or a map.
pub fn one_level_down(levels: usize) -> Result<usize> {
    let too_deep = || {
        Error::failed(format!(
            "a value is nested more than {DEEPEST_VALUE} levels deep"
        ))
    };
    levels.checked_sub(1).ok_or_else(too_deep)
}

fn equal_within<'a>(
    levels: usize,
    a: &Value<'a>,
    b: &Value<'a>,
    budget: &mut Budget,
) -> Result<bool> {
    use Value::{List, Map, Null, Opaque, Optional, Quantity, Type};
    budget.spend(1)?;
    budget.scan(length(a).min(length(b)))?;
    let mut inner = |a, b| equal_within(one_level_down(levels)?, a, b, budget);
    Ok(match (a, b) {
        (Null, Null) | (Optional(None), Optional(None)) => true,
        (List(a), List(b)) if a.json().is_some() && a.json() == b.json() => true,
        (Map(a), Map(b)) if a.json().is_some() && a.json() == b.json() => true,
        (List(a), List(b)) if a.len() == b.len() => {
            for (a, b) in a.iter().zip(b.iter()) {
                if !inner(a, b)? {
                    return Ok(false);
                }
            }
            true
        }
        (Map(a), Map(b)) if a.len() == b.len() => {
            for (a, b) in a.iter().zip(b.iter()) {
                if !inner(&a.0, &b.0)? || !inner(&a.1, &b.1)? {
                    return Ok(false);
                }
            }
            true
        }
        (Optional(Some(a)), Optional(Some(b))) => inner(a, b)?,
        (Type(a), Type(b)) => a == b,
        (Quantity(a), Quantity(b)) => a == b,
        (Opaque(a), Opaque(b)) => a.equals(b),
        _ => order(a, b) == Some(Ordering::Equal),
    })
}

/// The bytes that may have to be read to compare `value`, apart from what it holds.
fn length(value: &Value<'_>) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::List(list) => list.json().map_or(0, str::len),
        Value::Map(map) => map.json().map_or(0, str::len),
        _ => 0,
    }
}
