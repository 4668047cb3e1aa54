//! The patch from one object to another, which touches only what differs.

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use admission::{PatchOperation, Verb};
use admission_value::Value;
use admission_value::memory::{self, Reservation};

use crate::conformity::{UNDECLARED, ensure_decodes};
use crate::error::{Error, Path, Result};
use crate::json::{DEEPEST, descend, json_at, members};
use crate::schema::Schema;

/// In base64, a longer patch would not fit in the 6 MB that Lambda allows a reply.
const LONGEST_PATCH: usize = 4 << 20;

/// What turns `old` into `new`.
pub fn diff(old: &Value<'_>, new: &Value<'_>, schema: &Schema) -> Result<Vec<PatchOperation>> {
    let (mut patch, memory) = (Vec::new(), Reservation::default());
    let mut length = Length(0);
    Walk::over(old, new, schema, |verb, path, value, _| {
        let operation = PatchOperation::new(verb, path.pointer(), json_at(value, 0, &memory)?);
        serde_json::to_writer(&mut length, &operation).map_err(|error| Error(error.to_string()))?;
        patch.push(operation);
        Ok(())
    })?;
    Ok(patch)
}

/// Counts the bytes of a patch's JSON, and refuses those past the limit.
struct Length(usize);

impl io::Write for Length {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        if self.0 > LONGEST_PATCH {
            let message = format!("the patch is longer than {} MiB", LONGEST_PATCH >> 20);
            return Err(io::Error::other(message));
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whether [`diff`] would find anything, or fail because the values are too large to compare.
pub fn differs(old: &Value<'_>, new: &Value<'_>) -> bool {
    let outcome = memory::limited(|| Ok::<_, Error>(differs_at(old, new, 0)));
    !matches!(outcome, Ok(false))
}

pub(crate) fn differs_at(old: &Value<'_>, new: &Value<'_>, depth: usize) -> bool {
    let differ = |old, new| differs_at(old, new, depth + 1);
    match (old, new) {
        _ if is_untouched(old, new) => false,
        _ if depth == DEEPEST => true,
        (Value::Map(old), Value::Map(new)) => {
            let mut pairs = old.iter().zip(new.iter());
            old.len() != new.len()
                || pairs.any(|(old, new)| differ(&old.0, &new.0) || differ(&old.1, &new.1))
        }
        (Value::List(old), Value::List(new)) => {
            let mut pairs = old.iter().zip(new.iter());
            old.len() != new.len() || pairs.any(|(old, new)| differ(old, new))
        }
        _ => true,
    }
}

/// Whether all that is new in `new` is a field of `schema`, and of its type.
pub fn ensure_storable(old: &Value<'_>, new: &Value<'_>, schema: &Schema) -> Result<()> {
    Walk::over(old, new, schema, |_, path, value, schema| {
        ensure_decodes(value, schema.ok_or_else(|| path.error(UNDECLARED))?, path)
    })
}

/// Reports each operation, with its value and the schema of its field, if that is declared.
struct Walk<F> {
    report: F,
    depth: usize,
}

impl<F: FnMut(Verb, &Path<'_>, &Value<'_>, Option<&Schema>) -> Result<()>> Walk<F> {
    fn over(old: &Value<'_>, new: &Value<'_>, schema: &Schema, report: F) -> Result<()> {
        memory::limited(|| Self { report, depth: 0 }.values(old, new, schema, &Path::Root))
    }

    fn values(
        &mut self,
        old: &Value<'_>,
        new: &Value<'_>,
        schema: &Schema,
        path: &Path<'_>,
    ) -> Result<()> {
        if is_untouched(old, new) {
            return Ok(());
        }
        self.depth = descend(self.depth)?;
        match (old, new) {
            (Value::Map(_), Value::Map(_)) => self.maps(old, new, schema, path),
            (Value::List(old), Value::List(new)) => self.lists(old, new, schema, path),
            _ => (self.report)(Verb::Replace, path, new, Some(schema)),
        }?;
        self.depth -= 1;
        Ok(())
    }

    fn maps(
        &mut self,
        old: &Value<'_>,
        new: &Value<'_>,
        schema: &Schema,
        path: &Path<'_>,
    ) -> Result<()> {
        for (key, _) in members(old).filter(|(key, _)| new.member(key).is_none()) {
            self.remove(&Path::Member(path, key))?;
        }
        for (key, value) in members(new) {
            let path = Path::Member(path, key);
            match old.member(key) {
                Some(old) if is_untouched(old, value) => {}
                Some(old) => {
                    let schema = schema.member(key).unwrap_or(&Schema::Any);
                    self.values(old, value, schema, &path)?;
                }
                None => (self.report)(Verb::Add, &path, value, schema.member(key))?,
            }
        }
        Ok(())
    }

    /// Items are paired by their identity, so that one that is inserted shifts no other.
    fn lists(
        &mut self,
        old: &[Value<'_>],
        new: &[Value<'_>],
        schema: &Schema,
        path: &Path<'_>,
    ) -> Result<()> {
        let memory = Reservation::default();
        let old_ids = schema.identities_of(old, &memory)?;
        let new_ids = schema.identities_of(new, &memory)?;
        let [last_in_old, last_in_new] =
            [&old_ids, &new_ids].map(|ids| BTreeMap::from_iter(ids.iter().zip(0_usize..)));
        let (mut from, mut to) = (0, 0);
        while from < old.len() || to < new.len() {
            let (old_id, new_id, path) = (old_ids.get(from), new_ids.get(to), Path::Item(path, to));
            let goes = old_id.is_some_and(|id| last_in_new.get(id).is_none_or(|&last| last < to));
            let comes =
                new_id.is_some_and(|id| last_in_old.get(id).is_none_or(|&last| last < from));
            if old_id == new_id || goes && comes {
                self.values(&old[from], &new[to], schema.item(), &path)?;
                (from, to) = (from + 1, to + 1);
            } else if comes {
                // One that only moved may have a field that is newer than our table.
                let has_moved = last_in_old
                    .get(&new_ids[to])
                    .is_some_and(|&place| !differs_at(&old[place], &new[to], 0));
                let schema = if has_moved {
                    &Schema::Any
                } else {
                    schema.item()
                };
                (self.report)(Verb::Add, &path, &new[to], Some(schema))?;
                to += 1;
            } else {
                self.remove(&path)?;
                from += 1;
            }
        }
        Ok(())
    }

    fn remove(&mut self, path: &Path<'_>) -> Result<()> {
        (self.report)(Verb::Remove, path, &Value::Null, Some(&Schema::Any))
    }
}

/// Whether they are equal, as far as that shows without a look inside.
fn is_untouched(old: &Value<'_>, new: &Value<'_>) -> bool {
    match (old, new) {
        (Value::Map(old), Value::Map(new)) => std::ptr::addr_eq(Rc::as_ptr(old), Rc::as_ptr(new)),
        (Value::List(old), Value::List(new)) => std::ptr::addr_eq(Rc::as_ptr(old), Rc::as_ptr(new)),
        (Value::Null, Value::Null) => true,
        (Value::Bool(old), Value::Bool(new)) => old == new,
        (Value::Int(old), Value::Int(new)) => old == new,
        (Value::Double(old), Value::Double(new)) => old == new,
        (Value::Double(old), Value::Int(new)) => *old == *new as f64,
        (Value::String(old), Value::String(new)) => **old == **new,
        _ => false,
    }
}
