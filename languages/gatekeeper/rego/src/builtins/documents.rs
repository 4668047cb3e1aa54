//! Objects, and paths into nested values.

use admission_value::comparison::DEEPEST_VALUE;
use admission_value::{Budget, Error, ErrorKind, Result};

use super::{Builtin, Context, builtin};
use crate::value::{Collector, Halt, OrUndefined, Outcome, Value, equal, if_defined};

const OBJECT_AND_KEYS: &str = "object, array|object|set";

pub const BUILTINS: &[Builtin] = &[
    builtin("object.get", "object, any, any", get),
    builtin("object.keys", "object", |it, cx| {
        cx.set(it[0].object()?.iter().map(|(key, _)| key))
    }),
    builtin("object.filter", OBJECT_AND_KEYS, |it, cx| {
        by_keys(it, true, cx)
    }),
    builtin("object.remove", OBJECT_AND_KEYS, |it, cx| {
        by_keys(it, false, cx)
    }),
    builtin("object.union", "object, object", |it, cx| {
        it[0].object().and(it[1].object())?;
        Ok(merged(&it[0], &it[1], 0, cx.budget)?)
    }),
    builtin("object.union_n", "array", union_of_all),
    builtin(
        "object.subset",
        "array|object|set, array|object|set",
        |it, cx| Ok(is_subset(&it[0], &it[1], 0, cx.budget)?.into()),
    ),
    builtin("json.filter", "object, array|set", |it, cx| {
        by_paths(it, true, cx)
    }),
    builtin("json.remove", "object, array|set", |it, cx| {
        by_paths(it, false, cx)
    }),
    builtin("json.patch", "any, array", patch),
    builtin("walk", "any", |it, cx| {
        let mut pairs = Collector::new();
        walk(&it[0], &mut Vec::new(), &mut pairs, cx)?;
        Ok(pairs.into_array()?)
    }),
];

/// Counts one more level of a walk into a value.
fn deeper(depth: usize) -> Result<usize> {
    let too_deep = || Error::new(ErrorKind::OverBudget, "a value is nested too deeply");
    (depth < DEEPEST_VALUE)
        .then_some(depth + 1)
        .ok_or_else(too_deep)
}

/// A key that is an array is a path.
fn get<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let object = &arguments[0];
    object.object()?;
    let found = match &arguments[1] {
        Value::Array(path) => {
            context.budget.spend(path.len())?;
            (path.iter()).try_fold(object.clone(), |value, key| value.get(&key, context.budget))
        }
        key => object.get(key, context.budget),
    };
    Ok(if_defined(found)?.unwrap_or_else(|| arguments[2].clone()))
}

fn by_keys<'a>(
    arguments: &[Value<'a>],
    keeps_named: bool,
    context: &mut Context<'_>,
) -> Outcome<Value<'a>> {
    let named = match &arguments[1] {
        Value::Array(keys) => context.set(keys.iter())?,
        keys => keys.size().map(|_| keys.clone()).or_undefined()?,
    };
    let mut kept = Collector::new();
    for (key, value) in arguments[0].object()?.iter() {
        context.budget.spend(1)?;
        if named.has(&key, context.budget)? == keeps_named {
            kept.push((key, value))?;
        }
    }
    Ok(kept.into_object(context.budget)?)
}

fn merged<'a>(
    base: &Value<'a>,
    over: &Value<'a>,
    depth: usize,
    budget: &mut Budget,
) -> Result<Value<'a>> {
    let (Value::Object(base), Value::Object(over)) = (base, over) else {
        return Ok(over.clone());
    };
    let mut entries = Collector::of(base.iter())?;
    for (key, value) in over.iter() {
        let below = base.find(&key, budget)?.unwrap_or(Value::Null);
        entries.push((key, merged(&below, &value, deeper(depth)?, budget)?))?;
    }
    entries.into_object(budget)
}

fn union_of_all<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let empty = Collector::new().into_object(context.budget)?;
    arguments[0].array()?.iter().try_fold(empty, |all, next| {
        context.budget.spend(1)?;
        next.object()?;
        Ok(merged(&all, &next, 0, context.budget)?)
    })
}

/// It is undefined for two values of types that cannot hold one another.
fn is_subset<'a>(
    whole: &Value<'a>,
    part: &Value<'a>,
    depth: usize,
    budget: &mut Budget,
) -> Outcome<bool> {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            for (key, inner) in part.iter() {
                let Some(outer) = whole.find(&key, budget)? else {
                    return Ok(false);
                };
                let is_within =
                    match inner.size().is_some() && inner.type_name() == outer.type_name() {
                        true => is_subset(&outer, &inner, deeper(depth)?, budget)?,
                        false => equal(&outer, &inner, budget)?,
                    };
                if !is_within {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Value::Array(whole) | Value::Set(whole), Value::Set(part)) => {
            let whole = Collector::of(whole.iter())?.into_set(budget)?;
            (part.iter()).try_fold(true, |so_far, it| Ok(so_far && whole.has(&it, budget)?))
        }
        (Value::Array(whole), Value::Array(part)) => {
            for start in 0..(whole.len() + 1).saturating_sub(part.len()) {
                let run = (start..start + part.len()).filter_map(|place| whole.get(place));
                if equal(
                    &Collector::of(run)?.into_array()?,
                    &Value::Array(part.clone()),
                    budget,
                )? {
                    return Ok(true);
                }
                budget.spend(part.len())?;
            }
            Ok(false)
        }
        _ => Err(Halt::Undefined),
    }
}

/// The keys of a path that is an array, or a string such as `a/b~1c`.
fn keys_of<'a>(path: &Value<'a>, context: &mut Context<'_>) -> Outcome<Vec<Value<'a>>> {
    let keys = match path {
        Value::String(text) if text.is_empty() => return Ok(Vec::new()),
        Value::String(text) => {
            let keys = text.trim_start_matches('/').split('/');
            context.strings(keys.map(|key| key.replace("~1", "/").replace("~0", "~")))?
        }
        other => other.clone(),
    };
    context
        .budget
        .allocate_values(deeper(keys.array()?.len())?)?;
    Ok(keys.array()?.iter().collect())
}

fn by_paths<'a>(
    arguments: &[Value<'a>],
    keeps_named: bool,
    context: &mut Context<'_>,
) -> Outcome<Value<'a>> {
    arguments[0].object()?;
    let paths = arguments[1].items(context.budget)?.iter();
    let paths = paths
        .map(|path| keys_of(&path, context))
        .collect::<Outcome<Vec<_>>>()?;
    let paths = Vec::from_iter(paths.iter().map(Vec::as_slice).filter(|it| !it.is_empty()));
    pruned(&arguments[0], &paths, keeps_named, context)
}

/// `value` with only what the paths name, or without it. None of the paths is empty.
fn pruned<'a>(
    value: &Value<'a>,
    paths: &[&[Value<'a>]],
    keeps_named: bool,
    context: &mut Context<'_>,
) -> Outcome<Value<'a>> {
    let mut kept = Collector::new();
    for (key, member) in value.entries() {
        let written_key = match value {
            Value::Array(_) => context.string(key.number()?.to_string())?,
            _ => key.clone(),
        };
        let mut below = Vec::new();
        for path in paths {
            if equal(&path[0], &written_key, context.budget)? {
                below.push(&path[1..]);
            }
        }
        let is_named = below.iter().any(|rest| rest.is_empty());
        if !is_named && !below.is_empty() {
            kept.push((key, pruned(&member, &below, keeps_named, context)?))?;
        } else if is_named == keeps_named {
            kept.push((key, member))?;
        }
    }
    rebuilt(value, kept, context)
}

/// A collection of the same type as `original`, with these entries. Any other value stays as it is.
fn rebuilt<'a>(
    original: &Value<'a>,
    entries: Collector<(Value<'a>, Value<'a>)>,
    context: &mut Context<'_>,
) -> Outcome<Value<'a>> {
    let values = entries.items().iter().map(|(_, value)| value.clone());
    match original {
        Value::Array(_) => context.array(values),
        Value::Set(_) => context.set(values),
        Value::Object(_) => Ok(entries.into_object(context.budget)?),
        scalar => Ok(scalar.clone()),
    }
}

fn patch<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let mut document = arguments[0].clone();
    for operation in arguments[1].array()?.iter() {
        let [name, path, from, value] =
            ["op", "path", "from", "value"].map(|key| operation.get(&key.into(), context.budget));
        let (name, path) = (name?, keys_of(&path?, context)?);
        let value = match name.str()? {
            "add" => value?,
            "remove" => {
                document = edited(&document, &path, None, context)?;
                continue;
            }
            "replace" if path.is_empty() => value?,
            "replace" => {
                document = edited(&document, &path, None, context)?;
                value?
            }
            verb @ ("copy" | "move") => {
                let from = keys_of(&from?, context)?;
                let value = at(&document, &from, context.budget)?;
                if verb == "move" {
                    document = edited(&document, &from, None, context)?;
                }
                value
            }
            "test"
                if equal(
                    &at(&document, &path, context.budget)?,
                    &value?,
                    context.budget,
                )? =>
            {
                continue;
            }
            _ => return Err(Halt::Undefined),
        };
        document = edited(&document, &path, Some(value), context)?;
    }
    Ok(document)
}

/// In a path, an array's index may be a string, and `-` is the place after its last item.
fn key_within<'a>(collection: &Value<'a>, key: &Value<'a>) -> Outcome<Value<'a>> {
    Ok(match (collection, key.str()) {
        (Value::Array(items), Ok("-")) => items.len().into(),
        (Value::Array(_), Ok(digits)) => digits.parse::<usize>().ok().or_undefined()?.into(),
        _ => key.clone(),
    })
}

fn at<'a>(document: &Value<'a>, path: &[Value<'a>], budget: &mut Budget) -> Outcome<Value<'a>> {
    (path.iter()).try_fold(document.clone(), |value, key| {
        value.get(&key_within(&value, key)?, budget)
    })
}

/// `document` with `value` added at `path`, or with no value, with what is there removed.
fn edited<'a>(
    document: &Value<'a>,
    path: &[Value<'a>],
    value: Option<Value<'a>>,
    context: &mut Context<'_>,
) -> Outcome<Value<'a>> {
    let [key, rest @ ..] = path else {
        return value.or_undefined();
    };
    let (key, size) = (key_within(document, key)?, document.size().or_undefined()?);
    let is_insertion = rest.is_empty() && value.is_some();
    let mut member = match document.get(&key, context.budget) {
        Err(Halt::Undefined) if is_insertion => value,
        found if rest.is_empty() => found.map(|_| value)?,
        found => Some(edited(&found?, rest, value, context)?),
    };
    let is_array = document.array().is_ok();
    if is_array && !(0..=size as i64).contains(&key.int()?) {
        return Err(Halt::Undefined);
    }
    let mut entries = Collector::new();
    for entry in document.entries() {
        let is_there = equal(&entry.0, &key, context.budget)?;
        if let Some(member) = member.take_if(|_| is_there) {
            entries.push((key.clone(), member))?;
        }
        if !is_there || is_array && is_insertion {
            entries.push(entry)?;
        }
    }
    member.map(|it| entries.push((key, it))).transpose()?;
    rebuilt(document, entries, context)
}

/// Adds a `[path, value]` pair for `value` and for all that it holds.
fn walk<'a>(
    value: &Value<'a>,
    path: &mut Vec<Value<'a>>,
    pairs: &mut Collector<Value<'a>>,
    context: &mut Context<'_>,
) -> Outcome<()> {
    deeper(path.len())?;
    let keys = context.array(path.iter().cloned())?;
    pairs.push(context.array([keys, value.readable()?.clone()])?)?;
    for (key, member) in value.entries() {
        path.push(key);
        walk(&member, path, pairs, context)?;
        path.pop();
    }
    Ok(())
}
