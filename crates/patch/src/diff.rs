//! The patch from one object to another, which touches only what differs.

use std::collections::BTreeMap;
use std::rc::Rc;

use admission::PatchOperation;
use admission::Verb;
use admission_cel_expressions::Value;

use crate::conformity::{UNDECLARED, ensure_decodes};
use crate::error::{Path, Result};
use crate::json::{DEEPEST, descend, members, to_json};
use crate::schema::Shape;

/// What turns `old` into `new`.
pub fn diff(old: &Value<'_>, new: &Value<'_>, shape: &Shape) -> Result<Vec<PatchOperation>> {
    let mut patch = Vec::new();
    Walk::over(old, new, shape, |verb, path, value, _| {
        patch.push(PatchOperation::new(verb, path.pointer(), to_json(value)?));
        Ok(())
    })?;
    Ok(patch)
}

/// Whether [`diff`] would find anything.
pub fn differs(old: &Value<'_>, new: &Value<'_>) -> bool {
    differs_at(old, new, 0)
}

fn differs_at(old: &Value<'_>, new: &Value<'_>, depth: usize) -> bool {
    let differ = |old, new| differs_at(old, new, depth + 1);
    match (old, new) {
        _ if is_untouched(old, new) => false,
        _ if depth == DEEPEST => true,
        (Value::Map(old), Value::Map(new)) => {
            old.len() != new.len()
                || old
                    .iter()
                    .zip(new.iter())
                    .any(|(old, new)| differ(&old.0, &new.0) || differ(&old.1, &new.1))
        }
        (Value::List(old), Value::List(new)) => {
            old.len() != new.len()
                || old
                    .iter()
                    .zip(new.iter())
                    .any(|(old, new)| differ(old, new))
        }
        _ => true,
    }
}

/// Whether all that is new in `new` is a field of `shape`, and of its type.
pub fn ensure_storable(old: &Value<'_>, new: &Value<'_>, shape: &Shape) -> Result<()> {
    Walk::over(old, new, shape, |_, path, value, shape| {
        ensure_decodes(value, shape.ok_or_else(|| path.error(UNDECLARED))?, path)
    })
}

/// Tells of each operation, with its value and the shape of its field, if that is declared.
struct Walk<F> {
    tell: F,
    depth: usize,
}

impl<F: FnMut(Verb, &Path<'_>, &Value<'_>, Option<&Shape>) -> Result<()>> Walk<F> {
    fn over(old: &Value<'_>, new: &Value<'_>, shape: &Shape, tell: F) -> Result<()> {
        Self { tell, depth: 0 }.values(old, new, shape, &Path::Root)
    }

    fn values(
        &mut self,
        old: &Value<'_>,
        new: &Value<'_>,
        shape: &Shape,
        path: &Path<'_>,
    ) -> Result<()> {
        if is_untouched(old, new) {
            return Ok(());
        }
        self.depth = descend(self.depth)?;
        match (old, new) {
            (Value::Map(_), Value::Map(_)) => self.maps(old, new, shape, path),
            (Value::List(old), Value::List(new)) => self.lists(old, new, shape, path),
            _ => (self.tell)(Verb::Replace, path, new, Some(shape)),
        }?;
        self.depth -= 1;
        Ok(())
    }

    fn maps(
        &mut self,
        old: &Value<'_>,
        new: &Value<'_>,
        shape: &Shape,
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
                    self.values(old, value, shape.member(key).unwrap_or(&Shape::Any), &path)?
                }
                None => (self.tell)(Verb::Add, &path, value, shape.member(key))?,
            }
        }
        Ok(())
    }

    /// Items are paired by their identity, so that one that is inserted shifts no other.
    fn lists(
        &mut self,
        old: &[Value<'_>],
        new: &[Value<'_>],
        shape: &Shape,
        path: &Path<'_>,
    ) -> Result<()> {
        let identities = |items: &[Value<'_>]| {
            items
                .iter()
                .map(|it| shape.identity_of(it))
                .collect::<Result<Vec<_>>>()
        };
        let (old_ids, new_ids) = (identities(old)?, identities(new)?);
        let [last_in_old, last_in_new] =
            [&old_ids, &new_ids].map(|ids| BTreeMap::from_iter(ids.iter().zip(0_usize..)));
        let (mut from, mut to) = (0, 0);
        while from < old.len() || to < new.len() {
            let (old_id, new_id, path) = (old_ids.get(from), new_ids.get(to), Path::Item(path, to));
            let goes = old_id.is_some_and(|id| last_in_new.get(id).is_none_or(|&last| last < to));
            let comes =
                new_id.is_some_and(|id| last_in_old.get(id).is_none_or(|&last| last < from));
            if old_id == new_id || goes && comes {
                self.values(&old[from], &new[to], shape.item(), &path)?;
                (from, to) = (from + 1, to + 1);
            } else if comes {
                // One that only moved may have a field that is newer than our table.
                let has_moved = last_in_old
                    .get(&new_ids[to])
                    .is_some_and(|&place| !differs(&old[place], &new[to]));
                (self.tell)(
                    Verb::Add,
                    &path,
                    &new[to],
                    Some(if has_moved { &Shape::Any } else { shape.item() }),
                )?;
                to += 1;
            } else {
                self.remove(&path)?;
                from += 1;
            }
        }
        Ok(())
    }

    fn remove(&mut self, path: &Path<'_>) -> Result<()> {
        (self.tell)(Verb::Remove, path, &Value::Null, Some(&Shape::Any))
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
