//! Functions of lists and maps.

use std::cmp::Ordering;

use admission_go::float;
use admission_value::comparison::{equal, order, position};
use admission_value::{Budget, Error, Result, Value};

use super::arguments::{Call, as_number, items_of, spelled, type_name};
use crate::function::Function;

pub fn list<'v, 'a: 'v>(
    items: impl ExactSizeIterator<Item = &'v Value<'a>>,
    budget: &mut Budget,
) -> Result<Value<'a>> {
    budget.allocate_values(items.len())?;
    Ok(Vec::from_iter(items.cloned()).into())
}

pub fn length(value: &Value<'_>) -> usize {
    match value {
        Value::String(text) => text.chars().count(),
        Value::Map(entries) => entries.len(),
        _ => items_of(value).len(),
    }
}

pub fn contains<'a>(subject: &Value<'a>, wanted: &Value<'a>, budget: &mut Budget) -> Result<bool> {
    Ok(match subject {
        Value::String(text) => wanted.as_str().is_some_and(|it| text.contains(it)),
        _ => position(items_of(subject), wanted, budget)?.is_some(),
    })
}

pub fn first_not_null<'a>(values: &[Value<'a>]) -> Value<'a> {
    let found = values.iter().find(|it| !matches!(it, Value::Null));
    found.cloned().unwrap_or(Value::Null)
}

/// The item whose key is the greatest or the least. The keys are the argument at `keys`.
pub fn extreme<'a>(
    call: Call<'_, 'a>,
    keys: usize,
    wanted: Ordering,
    budget: &mut Budget,
) -> Result<Value<'a>> {
    let keys = comparable(call, keys, budget)?;
    let is_better = |next: usize, best: usize| order(&keys[next], &keys[best]) == Some(wanted);
    let best = (1..keys.len()).fold(
        0,
        |best, next| if is_better(next, best) { next } else { best },
    );
    Ok(call.items(0).get(best).cloned().unwrap_or(Value::Null))
}

/// The items in the order of their keys, which are the argument at `keys`.
pub fn sort<'a>(call: Call<'_, 'a>, keys: usize, budget: &mut Budget) -> Result<Value<'a>> {
    let keys = comparable(call, keys, budget)?;
    if keys.is_empty() {
        return Ok(call.value(0).clone());
    }
    budget.spend(keys.len() * keys.len().ilog2() as usize)?;
    let mut pairs = Vec::from_iter(keys.iter().zip(call.items(0)));
    // Only NaN has no order, and it comes first.
    let has_order = |key| order(key, key).is_some();
    pairs.sort_by(|(a, _), (b, _)| order(a, b).unwrap_or_else(|| has_order(a).cmp(&has_order(b))));
    list(pairs.into_iter().map(|(_, item)| item), budget)
}

/// The items of the argument at `place`, if they are all numbers or all strings.
fn comparable<'c, 'a>(
    call: Call<'c, 'a>,
    place: usize,
    budget: &mut Budget,
) -> Result<&'c [Value<'a>]> {
    let keys = call.items(place);
    let wanted = keys.first().map_or("number", type_name);
    if !matches!(wanted, "number" | "string") {
        return Err(Error::failed("invalid type, must be number of string"));
    }
    for key in keys {
        budget.spend(1)?;
        budget.scan(key.as_str().map_or(0, str::len))?;
        if type_name(key) != wanted {
            return Err(Error::failed(match call.function {
                Function::SortBy => "error in sort_by comparison".to_owned(),
                _ => format!("invalid type, must be {wanted}"),
            }));
        }
    }
    Ok(keys)
}

pub fn merge<'a>(call: Call<'_, 'a>, budget: &mut Budget) -> Result<Value<'a>> {
    let mut merged = Vec::new();
    for entries in (0..call.arguments.len()).map(|place| call.entries(place)) {
        budget.spend(entries.len())?;
        budget.allocate_values(2 * entries.len())?;
        merged.extend_from_slice(entries);
    }
    Ok(Value::map(merged))
}

/// Whether the second map has each entry of the first.
pub fn label_match(call: Call<'_, '_>, budget: &mut Budget) -> Result<bool> {
    for (key, wanted) in call.entries(0) {
        match key.as_str().and_then(|key| call.value(1).member(key)) {
            Some(found) if equal(wanted, found, budget)? => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

pub fn lookup<'a>(call: Call<'_, 'a>) -> Result<Value<'a>> {
    let found = match (call.value(0), as_number(call.value(1))) {
        (map @ Value::Map(_), None) => map.member(call.text(1)),
        (Value::Map(_), Some(_)) => return Err(call.error("argument #2 is not of type String")),
        (_, None) => return Err(call.error("argument #2 is not of type Number")),
        (_, Some(index)) if index.fract() != 0.0 => {
            let index = float::general(index);
            return Err(call.error(format!(
                "argument #2: expected an integer number but got: {index}"
            )));
        }
        (list, Some(index)) => items_of(list).get(index as usize).filter(|_| index >= 0.0),
    };
    Ok(found.cloned().unwrap_or(Value::Null))
}

/// A map of two entries for each entry of a map, or for each item of a list with its index.
pub fn items<'a>(call: Call<'_, 'a>, budget: &mut Budget) -> Result<Value<'a>> {
    let indexed = call
        .items(0)
        .iter()
        .enumerate()
        .map(|(index, item)| (index.into(), item.clone()));
    let maps = call
        .entries(0)
        .iter()
        .cloned()
        .chain(indexed)
        .map(|(key, value)| {
            budget.allocate_values(8)?;
            Ok(Value::map(vec![
                (call.value(1).clone(), key),
                (call.value(2).clone(), value),
            ]))
        });
    maps.collect::<Result<Vec<_>>>().map(Value::from)
}

pub fn object_from_lists<'a>(call: Call<'_, 'a>, budget: &mut Budget) -> Result<Value<'a>> {
    let values = call
        .items(1)
        .iter()
        .cloned()
        .chain(std::iter::repeat(Value::Null));
    let entries = call.items(0).iter().zip(values).map(|(key, value)| {
        let key =
            spelled(key).ok_or_else(|| call.error("argument #1 is not of type StringArray"))?;
        budget.spend(1)?;
        budget.allocate(2 * size_of::<Value<'_>>() + key.len())?;
        Ok((key.into_owned().into(), value))
    });
    entries.collect::<Result<_>>().map(Value::map)
}
