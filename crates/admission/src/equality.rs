//! Whether an update changed something, by Kubernetes' semantic equality and not by JSON's.

pub mod go_types;

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::json::Raw;
use crate::{Field, Unreadable};

/// Below this depth, texts are compared. The deepest field of a Pod template is at about 12.
const DEEPEST_COMPARISON: usize = 32;

/// The Go type of a field, as far as it bears on equality.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Schema {
    /// Compared as JSON, with what holds throughout Kubernetes' workload types: what a Go client
    /// would leave out is absent, and resource lists hold quantities.
    Any,
    /// A string. Absent is empty.
    Text,
    /// A quantity. Absent is zero.
    Quantity,
    /// Absent differs from empty.
    Pointer(&'static Schema),
    /// Unknown fields are ignored, and absent is `{}`.
    Struct(&'static [(&'static str, Schema)]),
    /// Absent is `{}`, but an absent key differs from an empty value.
    Map(&'static Schema),
    /// Absent is `[]`, and order matters.
    List(&'static Schema),
    /// A string with a default. Absent or empty is this value.
    TextOr(&'static str),
}

impl<'a> Field<'a> {
    /// Whether this differs from `old`, both read as `schema`.
    ///
    /// What cannot be read in `old` counts as unchanged: the update may be the repair.
    pub fn differs_as(&self, old: &Self, schema: &Schema) -> Result<bool, Unreadable> {
        if same_text(self, old) {
            return Ok(false);
        }
        match schema {
            Schema::Any => Ok(self.differs_from(old)),
            Schema::Text => differ_by(self, old, |field| Ok(field.string()?.unwrap_or_default())),
            Schema::TextOr(default) => differ_by(self, old, |field| {
                let text = field.string()?.filter(|text| !text.is_empty());
                Ok(text.unwrap_or(Cow::Borrowed(default)))
            }),
            Schema::Quantity => {
                differ_by(self, old, |field| Ok(field.quantity()?.unwrap_or_default()))
            }
            Schema::Pointer(schema) if !is_readable(old, schema) => Ok(false),
            Schema::Pointer(schema) => {
                Ok(self.differs_as(old, schema)? || self.is_absent() != old.is_absent())
            }
            _ if !is_readable(old, schema) => Ok(false),
            Schema::Struct(fields) => any(fields.iter(), |(key, schema)| {
                self.get(key).differs_as(&old.get(key), schema)
            }),
            Schema::Map(schema) => any(paired_members(self, old)?, |pair| {
                Ok(!pair.is_in_both || pair.new.differs_as(&pair.old, schema)?)
            }),
            Schema::List(schema) => {
                let (new, old) = (self.items()?, old.items()?);
                Ok(new.len() != old.len()
                    || any(new.zip(old), |(new, old)| new.differs_as(&old, schema))?)
            }
        }
    }

    /// Whether this differs from `old`, both read as [`Schema::Any`].
    pub fn differs_from(&self, old: &Self) -> bool {
        differ(self, old, "", 0)
    }

    /// Whether this differs from `old` anywhere but at `path` below it.
    pub fn differs_apart_from(&self, old: &Self, path: &[&str]) -> bool {
        let Some((step, rest)) = path.split_first() else {
            return false;
        };
        let Ok(mut pairs) = paired_members(self, old) else {
            return self.differs_from(old);
        };
        pairs.any(|pair| {
            if pair.key == *step {
                pair.new.differs_apart_from(&pair.old, rest)
            } else {
                pair.differs("", 0)
            }
        })
    }
}

fn differ<'a>(new: &Field<'a>, old: &Field<'a>, key: &str, depth: usize) -> bool {
    if same_text(new, old) {
        return false;
    }
    if depth == DEEPEST_COMPARISON {
        return true;
    }
    if let Ok(mut pairs) = paired_members(new, old) {
        return (new.is_absent() != old.is_absent() && !go_types::is_held_by_value(key))
            || pairs.any(|pair| pair.differs(key, depth + 1));
    }
    if let (Ok(new), Ok(old)) = (new.items(), old.items()) {
        return new.len() != old.len()
            || new
                .zip(old)
                .any(|(new, old)| differ(&new, &old, "", depth + 1));
    }
    !matches!((new.string(), old.string()), (Ok(new), Ok(old)) if new == old)
}

fn same_text(new: &Field<'_>, old: &Field<'_>) -> bool {
    match (new.raw(), old.raw()) {
        (Ok(new), Ok(old)) => new == old,
        (Err(new), Err(old)) => new == old,
        _ => false,
    }
}

fn is_readable(field: &Field<'_>, schema: &Schema) -> bool {
    match schema {
        Schema::Any => field.raw().is_ok(),
        Schema::Text | Schema::TextOr(_) => field.string().is_ok(),
        Schema::Quantity => field.quantity().is_ok(),
        Schema::Pointer(schema) => is_readable(field, schema),
        Schema::Struct(_) | Schema::Map(_) => field.members().is_ok(),
        Schema::List(_) => field.items().is_ok(),
    }
}

fn differ_by<'a, T: PartialEq>(
    new: &Field<'a>,
    old: &Field<'a>,
    read: impl Fn(&Field<'a>) -> Result<T, Unreadable>,
) -> Result<bool, Unreadable> {
    read(old).map_or(Ok(false), |old| Ok(read(new)? != old))
}

fn any<T>(
    items: impl Iterator<Item = T>,
    differs: impl FnMut(T) -> Result<bool, Unreadable>,
) -> Result<bool, Unreadable> {
    items
        .map(differs)
        .find(|result| *result != Ok(false))
        .unwrap_or(Ok(false))
}

struct Pair<'a> {
    key: Cow<'a, str>,
    new: Field<'a>,
    old: Field<'a>,
    is_in_both: bool,
}

impl Pair<'_> {
    /// As [`Schema::Any`], in an object under the key `parent`.
    fn differs(&self, parent: &str, depth: usize) -> bool {
        let Self { key, new, old, .. } = self;
        let is_unset = |field: &Field<'_>| {
            let is_zero = |raw: Raw<'_>| go_types::is_omitted(parent, key, raw.text());
            field.raw().is_ok_and(|raw| raw.is_none_or(is_zero))
        };
        let is_same_quantity = || {
            go_types::is_quantity(parent, key)
                && matches!((new.quantity(), old.quantity()), (Ok(new), Ok(old)) if new == old)
        };
        let is_respelled = (is_unset(new) && is_unset(old)) || is_same_quantity();
        !is_respelled && differ(new, old, key, depth)
    }
}

/// Every key of either object, with its value in each.
fn paired_members<'f, 'a>(
    new: &'f Field<'a>,
    old: &'f Field<'a>,
) -> Result<impl Iterator<Item = Pair<'a>> + use<'f, 'a>, Unreadable> {
    let mut values: BTreeMap<_, [Option<Raw<'_>>; 2]> = BTreeMap::new();
    for (side, members) in [new.members()?, old.members()?].into_iter().enumerate() {
        for (key, raw) in members {
            values.entry(key).or_default()[side] = Some(*raw);
        }
    }
    Ok(values.into_iter().map(|(key, [new_raw, old_raw])| Pair {
        key: key.clone(),
        new: new.member(key.clone(), new_raw),
        old: old.member(key.clone(), old_raw),
        is_in_both: new_raw.is_some() && old_raw.is_some(),
    }))
}
