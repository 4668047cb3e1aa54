//! The one order of all values: null, booleans, numbers, strings, arrays, objects, sets.

use std::cmp::Ordering;

use admission_value::comparison::DEEPEST_VALUE;
use admission_value::{Budget, Result, memory};

use super::Value;
use super::collections::too_deep;

pub fn compare<'a>(a: &Value<'a>, b: &Value<'a>, budget: &mut Budget) -> Result<Ordering> {
    compare_within(DEEPEST_VALUE, a, b, budget)
}

pub fn equal<'a>(a: &Value<'a>, b: &Value<'a>, budget: &mut Budget) -> Result<bool> {
    Ok(compare(a, b, budget)?.is_eq())
}

fn compare_within<'a>(
    levels: usize,
    a: &Value<'a>,
    b: &Value<'a>,
    budget: &mut Budget,
) -> Result<Ordering> {
    use Value::{Array, Bool, Number, Object, Set, String};
    budget.spend(1)?;
    Ok(match (a, b) {
        (String(a), String(b)) => {
            budget.scan(a.len().min(b.len()))?;
            (**a).cmp(b)
        }
        (Number(a), Number(b)) => a.compare(b, budget)?,
        (Bool(a), Bool(b)) => a.cmp(b),
        (Array(a), Array(b)) | (Set(a), Set(b)) => {
            let pairs = a.iter().zip(b.iter());
            first_difference(levels, pairs, budget)?.then(a.len().cmp(&b.len()))
        }
        (Object(a), Object(b)) => {
            let pairs = (a.iter().zip(b.iter())).flat_map(|(a, b)| [(a.0, b.0), (a.1, b.1)]);
            first_difference(levels, pairs, budget)?.then(a.len().cmp(&b.len()))
        }
        _ => rank(a.readable()?).cmp(&rank(b.readable()?)),
    })
}

fn first_difference<'a>(
    levels: usize,
    pairs: impl Iterator<Item = (Value<'a>, Value<'a>)>,
    budget: &mut Budget,
) -> Result<Ordering> {
    let levels = levels.checked_sub(1).ok_or_else(too_deep)?;
    for (a, b) in pairs {
        let order = compare_within(levels, &a, &b, budget)?;
        if order.is_ne() {
            return Ok(order);
        }
    }
    Ok(Ordering::Equal)
}

fn rank(value: &Value<'_>) -> u8 {
    match value {
        Value::Null => 0,
        Value::Bool(_) => 1,
        Value::Number(_) => 2,
        Value::String(_) => 3,
        Value::Array(_) => 4,
        Value::Object(_) | Value::Withheld(_) => 5,
        Value::Set(_) => 6,
    }
}

/// A stable merge sort. The standard library's cannot stop when the budget is spent.
pub fn sort_by<T: Clone>(
    items: &mut [T],
    mut order: impl FnMut(&T, &T) -> Result<Ordering>,
) -> Result<()> {
    memory::ensure_room(size_of_val(items))?;
    let mut width = 1;
    while width < items.len() {
        for run in items.chunks_mut(2 * width).filter(|run| run.len() > width) {
            if order(&run[width - 1], &run[width])?.is_le() {
                continue;
            }
            let (mut place, mut right) = (0, width);
            let left_half = run[..width].to_vec();
            for left in left_half {
                while right < run.len() && order(&run[right], &left)?.is_lt() {
                    run.swap(place, right);
                    (place, right) = (place + 1, right + 1);
                }
                run[place] = left;
                place += 1;
            }
        }
        width *= 2;
    }
    Ok(())
}
