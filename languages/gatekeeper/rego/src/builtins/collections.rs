//! Arrays, sets, aggregates and types.

use std::cmp::Ordering;

use super::{Builtin, Context, builtin};
use crate::value::{Collector, Halt, OrUndefined, Outcome, Value, compare, equal, if_defined};

pub const BUILTINS: &[Builtin] = &[
    builtin("count", "array|object|set|string", |it, _| match &it[0] {
        Value::String(text) => Ok(text.chars().count().into()),
        other => other.size().map(Value::from).or_undefined(),
    }),
    builtin("internal.member_2", "any, any", |it, cx| {
        Ok(contains(&it[1], &it[0], cx)?.into())
    }),
    builtin("internal.member_3", "any, any, any", has_entry),
    builtin("and", "set, set", |it, cx| {
        filtered(&it[0], &it[1], true, cx)
    }),
    builtin("or", "set, set", |it, cx| {
        cx.set(it[0].set()?.iter().chain(it[1].set()?.iter()))
    }),
    builtin("set_diff", "set, set", difference),
    builtin("intersection", "set", intersection),
    builtin("union", "set", union),
    builtin("max", "array|set", |it, cx| {
        extreme(&it[0], Ordering::Greater, cx)
    }),
    builtin("min", "array|set", |it, cx| match &it[0] {
        // OPA passes over a set's null, unless there is nothing else.
        Value::Set(members) if matches!(members.get(0), Some(Value::Null)) => {
            Ok(members.get(1).unwrap_or(Value::Null))
        }
        other => extreme(other, Ordering::Less, cx),
    }),
    builtin("sort", "array|set", sort),
    builtin("all", "array|set", |it, cx| {
        Ok(it[0].items(cx.budget)?.iter().all(is_true).into())
    }),
    builtin("any", "array|set", |it, cx| {
        Ok(it[0].items(cx.budget)?.iter().any(is_true).into())
    }),
    builtin("array.concat", "array, array", |it, cx| {
        cx.array(it[0].array()?.iter().chain(it[1].array()?.iter()))
    }),
    builtin("array.reverse", "array", |it, cx| {
        cx.array(it[0].array()?.iter().rev())
    }),
    builtin("array.slice", "array, number, number", slice),
    builtin("array.flatten", "array", flatten),
    builtin("graph.reachable", "object, array|set", reachable),
    builtin("type_name", "any", |it, _| Ok(it[0].type_name().into())),
    builtin("is_array", "any", |it, _| is_of_type(it, "array")),
    builtin("is_boolean", "any", |it, _| is_of_type(it, "boolean")),
    builtin("is_null", "any", |it, _| is_of_type(it, "null")),
    builtin("is_number", "any", |it, _| is_of_type(it, "number")),
    builtin("is_object", "any", |it, _| is_of_type(it, "object")),
    builtin("is_set", "any", |it, _| is_of_type(it, "set")),
    builtin("is_string", "any", |it, _| is_of_type(it, "string")),
    builtin("cast_array", "any", |it, cx| {
        Ok(Value::Array(it[0].items(cx.budget)?.clone()))
    }),
    builtin("cast_set", "any", |it, cx| {
        let items = it[0].items(cx.budget)?;
        cx.set(items.iter())
    }),
    builtin("cast_boolean", "any", |it, _| cast(it, "boolean")),
    builtin("cast_null", "any", |it, _| cast(it, "null")),
    builtin("cast_object", "any", |it, _| cast(it, "object")),
    builtin("cast_string", "any", |it, _| cast(it, "string")),
    builtin("trace", "string", |it, _| it[0].str().map(|_| true.into())),
];

fn is_true(value: Value<'_>) -> bool {
    matches!(value, Value::Bool(true))
}

fn is_of_type<'a>(arguments: &[Value<'a>], name: &str) -> Outcome<Value<'a>> {
    Ok((arguments[0].type_name() == name).into())
}

fn cast<'a>(arguments: &[Value<'a>], name: &str) -> Outcome<Value<'a>> {
    (arguments[0].type_name() == name)
        .then(|| arguments[0].clone())
        .or_undefined()
}

/// `wanted in collection`
pub fn contains<'a>(
    collection: &Value<'a>,
    wanted: &Value<'a>,
    context: &mut Context<'_>,
) -> Outcome<bool> {
    if let Value::Set(_) = collection {
        return Ok(collection.has(wanted, context.budget)?);
    }
    for (_, value) in collection.entries() {
        if equal(&value, wanted, context.budget)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `key, value in collection`
fn has_entry<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let found = if_defined(arguments[2].get(&arguments[0], context.budget))?;
    Ok(match found.filter(|_| arguments[2].set().is_err()) {
        Some(found) => equal(&found, &arguments[1], context.budget)?.into(),
        None => false.into(),
    })
}

/// The members of `set` that are in `other`, or those that are not.
fn filtered<'a>(
    set: &Value<'a>,
    other: &Value<'a>,
    are_in_other: bool,
    context: &mut Context<'_>,
) -> Outcome<Value<'a>> {
    let (mut kept, other) = (Collector::new(), other.set()?);
    for member in set.set()?.iter() {
        if other.search(&member, context.budget)?.is_some() == are_in_other {
            kept.push(member)?;
        }
    }
    Ok(kept.into_set(context.budget)?)
}

pub fn difference<'a>(sets: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    filtered(&sets[0], &sets[1], false, context)
}

fn intersection<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let sets = arguments[0].set()?;
    let first = sets.get(0).unwrap_or_else(|| arguments[0].clone());
    (sets.iter()).try_fold(first, |common, set| filtered(&common, &set, true, context))
}

fn union<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let mut members = Collector::new();
    for set in arguments[0].set()?.iter() {
        context.budget.spend(1)?;
        set.set()?.iter().try_for_each(|it| members.push(it))?;
    }
    Ok(members.into_set(context.budget)?)
}

fn extreme<'a>(
    collection: &Value<'a>,
    side: Ordering,
    context: &mut Context<'_>,
) -> Outcome<Value<'a>> {
    let mut items = collection.items(context.budget)?.iter();
    let first = items.next().or_undefined()?;
    items.try_fold(first, |best, item| {
        Ok(if compare(&best, &item, context.budget)? == side {
            best
        } else {
            item
        })
    })
}

fn sort<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let mut items = Collector::of(arguments[0].items(context.budget)?.iter())?;
    items.sort_by(|a, b| compare(a, b, context.budget))?;
    Ok(items.into_array()?)
}

fn slice<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let items = arguments[0].array()?;
    let place =
        |value: &Value<'_>| Ok::<_, Halt>(value.int()?.clamp(0, items.len() as i64) as usize);
    context.array((place(&arguments[1])?..place(&arguments[2])?).filter_map(|it| items.get(it)))
}

fn flatten<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let mut flat = Collector::new();
    for item in arguments[0].array()?.iter() {
        context.budget.spend(1 + item.size().unwrap_or(0))?;
        match &item {
            Value::Array(inner) => inner.iter().try_for_each(|it| flat.push(it))?,
            _ => flat.push(item)?,
        }
    }
    Ok(flat.into_array()?)
}

fn reachable<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let graph = arguments[0].object()?;
    let mut frontier = Collector::of(arguments[1].items(context.budget)?.iter())?;
    let mut reached = context.set([])?;
    while !frontier.items().is_empty() {
        let (mut found, mut next) = (Collector::of(reached.set()?.iter())?, Collector::new());
        for node in frontier.into_set(context.budget)?.set()?.iter() {
            let Some(edges) = graph.find(&node, context.budget)? else {
                continue;
            };
            if !reached.has(&node, context.budget)? {
                found.push(node)?;
                let edges = if_defined(edges.items(context.budget))?;
                (edges.into_iter().flat_map(|it| it.iter())).try_for_each(|it| next.push(it))?;
            }
        }
        (reached, frontier) = (found.into_set(context.budget)?, next);
    }
    Ok(reached)
}
