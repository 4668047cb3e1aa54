//! The operators that compare two values. Each gives `None` for operands that cannot be compared.

use std::cmp::Ordering;

use admission_go::semver::Version;
use admission_go::time::parse_duration;
use admission_go::{float, wildcard};
use admission_value::comparison::equal;
use admission_value::{Budget, Result, Value};

use crate::pattern::parse_quantity;

const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;

/// A string `key` is compared as a duration, then as a quantity, and then with a wildcard.
pub fn equals<'a>(key: &Value<'a>, value: &Value<'a>, budget: &mut Budget) -> Result<Option<bool>> {
    Ok(match key {
        Value::Null => None,
        Value::Int(_) | Value::Double(_) => Some(number(key) == number(value)),
        Value::String(text) => match (order_as_durations(key, value), value.as_str()) {
            (Some(ordering), _) => Some(ordering.is_eq()),
            (None, Some(pattern)) => match parse_quantity(text).filter(|_| !pattern.is_empty()) {
                Some(quantity) => parse_quantity(pattern).map(|it| it == quantity),
                None => Some(wildcard::matches(pattern, text, budget)?),
            },
            (None, None) => Some(false),
        },
        _ => Some(equal(key, value, budget)?),
    })
}

/// As durations, then as quantities, then as numbers, and then as versions.
pub fn order(key: &Value<'_>, value: &Value<'_>) -> Option<Ordering> {
    let as_quantities =
        || Some(parse_quantity(key.as_str()?)?.cmp(&parse_quantity(value.as_str()?)?));
    let as_numbers_or_versions = || match number(key) {
        Some(number_in_key) => {
            let key = Value::Double(number_in_key);
            order_as_durations(&key, value).or_else(|| number_in_key.partial_cmp(&number(value)?))
        }
        None => Some(version(key)?.cmp(&version(value)?)),
    };
    (order_as_durations(key, value).or_else(as_quantities)).or_else(as_numbers_or_versions)
}

/// For the `Duration…` operators, to which a number is seconds.
pub fn duration_order(key: &Value<'_>, value: &Value<'_>) -> Option<Ordering> {
    let nanoseconds = |it: &Value<'_>| it.as_str().map_or_else(|| seconds(it), parse_duration);
    Some(nanoseconds(key)?.cmp(&nanoseconds(value)?))
}

/// One of the two must be a duration with a unit. The other may be a number of seconds.
fn order_as_durations(key: &Value<'_>, value: &Value<'_>) -> Option<Ordering> {
    let with_unit = |it: &Value<'_>| it.as_str().filter(|it| *it != "0").and_then(parse_duration);
    match (with_unit(key), with_unit(value)) {
        (None, None) => None,
        (left, right) => Some(
            left.or_else(|| seconds(key))?
                .cmp(&right.or_else(|| seconds(value))?),
        ),
    }
}

/// A number of whole seconds, in nanoseconds.
fn seconds(value: &Value<'_>) -> Option<i64> {
    let seconds = number(value).filter(|_| value.as_str().is_none())?;
    Some((seconds as i64).saturating_mul(NANOSECONDS_PER_SECOND))
}

fn version(value: &Value<'_>) -> Option<Version> {
    Version::parse(value.as_str()?).ok()
}

fn number(value: &Value<'_>) -> Option<f64> {
    match value {
        Value::Int(it) => Some(*it as f64),
        Value::Double(it) => Some(*it),
        Value::String(text) => float::parse(text),
        _ => None,
    }
}
