//! Kubernetes' list library, and the lists extension.

use std::cmp::Ordering;

use super::{Function, found_at};
use crate::meter::Meter;
use crate::{Error, Value};
use admission_value::Result;
use admission_value::comparison::{DEEPEST_VALUE, compare, order, position};

overloads! { |meter|
    ".indexOf" [List(list), item] => found_at(position(list.iter(), item, meter)?);
    ".lastIndexOf" [List(list), item] => {
        found_at(position(list.iter().rev(), item, meter)?.map(|back| list.len() - 1 - back))
    };
    ".min" [List(list)] => extreme(list, Ordering::Less, "min", meter)?;
    ".max" [List(list)] => extreme(list, Ordering::Greater, "max", meter)?;
    ".sum" [List(list)] => sum(list, meter)?;
    ".isSorted" [List(list)] => is_sorted(list, meter)?;

    ".distinct" [List(list)] => distinct(list, meter)?;
    ".flatten" [List(list)] => flatten(list, 1, meter)?;
    ".flatten" [List(list), Int(levels @ 0..)] => {
        flatten(list, DEEPEST_VALUE.min(*levels as usize), meter)?
    };
    ".reverse" [List(list)] => {
        meter.allocate_values(list.len())?;
        Vec::from_iter(list.iter().rev().cloned())
    };
    ".slice" [List(list), Int(start), Int(end)] => {
        let part = list.get(*start as usize..*end as usize).ok_or_else(|| {
            Error::failed(format!("cannot slice({start}, {end}), list is length {}", list.len()))
        })?;
        meter.allocate_values(part.len())?;
        part.to_vec()
    };
    ".sort" [List(list)] => {
        sorted_by(list.iter().map(|item| (item.clone(), item.clone())).collect(), meter)?
    };
    "lists.range" [Int(count)] => {
        meter.allocate_values(usize::try_from(*count).unwrap_or(0))?;
        Vec::from_iter((0..*count).map(Int))
    };
}

/// The item that is `wanted` against every other.
pub(super) fn extreme<'a>(
    list: &[Value<'a>],
    wanted: Ordering,
    name: &str,
    meter: &mut Meter,
) -> Result<Value<'a>> {
    let empty = || Error::failed(format!("{name} called on empty list"));
    let mut best = list.first().ok_or_else(empty)?;
    for item in list {
        if compare(item, best, meter)? == wanted {
            best = item;
        }
    }
    Ok(best.clone())
}

/// The values of `entries`, in the order of their keys.
pub(crate) fn sorted_by<'a>(
    mut entries: Vec<(Value<'a>, Value<'a>)>,
    meter: &mut Meter,
) -> Result<Value<'a>> {
    meter.allocate_values(entries.len())?;
    // Nothing can stop a sort midway, so it is paid for, and shown to be possible, beforehand.
    for _ in 0..=entries.len().max(1).ilog2() {
        for (key, _) in &entries {
            if key.type_name() != entries[0].0.type_name() {
                return Err(Error::failed("list elements must have the same type"));
            }
            compare(key, key, meter)?;
        }
    }
    entries.sort_by(|a, b| order(&a.0, &b.0).unwrap_or(Ordering::Equal));
    Ok(Vec::from_iter(entries.into_iter().map(|(_, value)| value)).into())
}

fn sum<'a>(list: &[Value<'a>], meter: &mut Meter) -> Result<Value<'a>> {
    use Value::{Double, Duration, Int, Uint};
    let [
        first @ (Int(_) | Uint(_) | Double(_) | Duration(_)),
        rest @ ..,
    ] = list
    else {
        return list
            .is_empty()
            .then_some(Int(0))
            .ok_or_else(Error::no_overload);
    };
    meter.spend(list.len())?;
    let add = Function::named("_+_").ok_or_else(Error::no_overload)?;
    rest.iter().try_fold(first.clone(), |sum, item| {
        add.call(&[sum, item.clone()], meter)
    })
}

fn is_sorted(list: &[Value<'_>], meter: &mut Meter) -> Result<bool> {
    for pair in list.windows(2) {
        if compare(&pair[0], &pair[1], meter)?.is_gt() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn distinct<'a>(list: &[Value<'a>], meter: &mut Meter) -> Result<Vec<Value<'a>>> {
    meter.allocate_values(list.len())?;
    let mut kept = Vec::new();
    for item in list {
        if position(&kept, item, meter)?.is_none() {
            kept.push(item.clone());
        }
    }
    Ok(kept)
}

fn flatten<'a>(list: &[Value<'a>], levels: usize, meter: &mut Meter) -> Result<Vec<Value<'a>>> {
    meter.allocate_values(list.len())?;
    let mut flat = Vec::new();
    for item in list {
        match item {
            Value::List(inner) if levels > 0 => {
                meter.scan(inner.json().map_or(0, str::len))?;
                flat.extend(flatten(inner, levels - 1, meter)?);
            }
            _ => flat.push(item.clone()),
        }
    }
    Ok(flat)
}
