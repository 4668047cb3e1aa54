//! Keeps what expressions make to what JSON can hold, at a size that an API server would take.

use admission_value::Value;
use admission_value::memory::{self, Reservation};
use serde_json::Value as Json;

use crate::error::{Result, fail};

/// The limit of a request's body. A value that shares its parts can be far larger than its memory.
const MOST_BYTES: usize = 3 << 20;
/// This bounds the stack of every walk.
pub(crate) const DEEPEST: usize = 100;
/// What serde_json allocates for a map, even if it has only one member.
const B_TREE_NODE_SIZE: usize = 640;

/// What one mutation may still add.
pub(crate) struct Budget(usize);

impl Budget {
    pub fn new() -> Self {
        Self(MOST_BYTES)
    }

    /// `value` with JSON's types alone, for a place `depth` levels down.
    pub fn admit<'a>(&mut self, value: &Value<'a>, depth: usize) -> Result<Value<'a>> {
        let depth = descend(depth)?;
        let size = 2 + value.as_str().map_or(0, str::len);
        if size > self.0 {
            return fail(format!("it adds more than {} MiB", MOST_BYTES >> 20));
        }
        self.0 -= size;
        memory::ensure_room(copy_size(value))?;
        Ok(match value {
            Value::Null | Value::Bool(_) | Value::Int(_) | Value::String(_) => value.clone(),
            // Go writes a whole number with no point, and reads that as an integer.
            Value::Double(it) if it.fract() == 0.0 && it.abs() < i64::MAX as f64 => {
                Value::Int(*it as i64)
            }
            Value::Double(it) if it.is_finite() => value.clone(),
            Value::Uint(it) if let Ok(it) = i64::try_from(*it) => Value::Int(it),
            Value::List(items) => items
                .iter()
                .map(|it| self.admit(it, depth))
                .collect::<Result<Vec<_>>>()?
                .into(),
            Value::Map(entries) => {
                let entry = |(key, value): &(Value<'a>, Value<'a>)| match key {
                    Value::String(_) => Ok((self.admit(key, 0)?, self.admit(value, depth)?)),
                    _ => fail(format!("a key must be a string, not {}", key.type_name())),
                };
                Value::map(entries.iter().map(entry).collect::<Result<_>>()?)
            }
            _ if let Some(text) = value.as_json_string() => self.admit(&text.into(), 0)?,
            _ => return fail(format!("JSON cannot hold this {}", value.type_name())),
        })
    }
}

/// A value that came from JSON, or that a mutation has placed.
pub fn to_json(value: &Value<'_>) -> Result<Json> {
    memory::limited(|| json_at(value, 0, &Reservation::default()))
}

/// Any value that a policy has made, as an API server would be sent it.
pub fn storable_json(value: &Value<'_>) -> Result<Json> {
    to_json(&Budget::new().admit(value, 0)?)
}

/// As [`to_json`], for a value `depth` levels down. The result counts in `memory`.
pub(crate) fn json_at(value: &Value<'_>, depth: usize, memory: &Reservation) -> Result<Json> {
    let depth = descend(depth)?;
    let content = match value {
        Value::Map(entries) if !entries.is_empty() => {
            let keys = members(value).map(|(key, _)| size_of::<Json>() + key.len());
            B_TREE_NODE_SIZE + keys.sum::<usize>()
        }
        _ => value.as_str().map_or(0, str::len),
    };
    // Twice its size, for the spare room in the list or the map that holds it.
    memory.reserve(2 * size_of::<Json>() + content)?;
    Ok(match value {
        Value::Bool(it) => (*it).into(),
        Value::Int(it) => (*it).into(),
        Value::Double(it) => (*it).into(),
        Value::String(it) => (&**it).into(),
        Value::List(items) => items
            .iter()
            .map(|it| json_at(it, depth, memory))
            .collect::<Result<_>>()?,
        Value::Map(_) => members(value)
            .map(|(key, it)| Ok((key, json_at(it, depth, memory)?)))
            .collect::<Result<_>>()?,
        _ => Json::Null,
    })
}

/// The memory of a copy of a list or a map that shares its parts with the original.
pub(crate) fn copy_size(value: &Value<'_>) -> usize {
    match value {
        Value::List(items) => size_of_val(&items[..]),
        Value::Map(entries) => size_of_val(&entries[..]),
        _ => 0,
    }
}

/// None, if it is no map.
pub(crate) fn members<'v, 'a>(
    value: &'v Value<'a>,
) -> impl Iterator<Item = (&'v str, &'v Value<'a>)> {
    let entries: &[_] = if let Value::Map(entries) = value {
        entries
    } else {
        &[]
    };
    entries
        .iter()
        .filter_map(|(key, value)| Some((key.as_str()?, value)))
}

pub(crate) fn descend(depth: usize) -> Result<usize> {
    match depth < DEEPEST {
        true => Ok(depth + 1),
        false => fail(format!("a value is nested more than {DEEPEST} levels deep")),
    }
}
