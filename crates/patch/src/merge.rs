//! An ApplyConfiguration, merged as server-side apply does it.

use std::collections::BTreeMap;

use admission_value::Value;
use admission_value::memory::{self, Reservation};

use crate::conformity::{UNDECLARED, ensure_decodes, ensure_type};
use crate::diff::differs_at;
use crate::error::{Path, Result};
use crate::json::{Budget, copy_size};
use crate::schema::Schema;

const NO_SCHEMA: &str = "with no schema for this list, its items would be lost: add the kind's CRD to \
    the policy files, run `admitctl deploy` again once the CRD is in the cluster, or use a JSONPatch";

/// What to do about an atomic list, map or struct, which can only be set as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomics {
    /// As the API server does, so that no author drops the rest of it by mistake.
    Refuse,
    /// As Kyverno's `useServerSideApply` does.
    Replace,
}

/// `object` with all that `configuration` has. Nothing is removed, and no kind is changed.
pub fn merge<'a>(
    object: &Value<'a>,
    configuration: &Value<'a>,
    schema: &Schema,
    atomics: Atomics,
) -> Result<Value<'a>> {
    memory::limited(|| {
        let configuration = Budget::new().admit(configuration, 0)?;
        ensure_type(&configuration, schema, &Path::Root)?;
        let identity = ["apiVersion", "kind"]
            .into_iter()
            .filter(|key| configuration.member(key).is_some());
        let configuration = identity.fold(configuration.clone(), |rest, key| {
            rest.with_member(&key.into(), None)
        });
        atomics.merge(Some(object), &configuration, schema, &Path::Root)
    })
}

fn has_items(value: &Value<'_>) -> bool {
    matches!(value, Value::List(items) if !items.is_empty())
}

impl Atomics {
    fn merge<'a>(
        self,
        old: Option<&Value<'a>>,
        new: &Value<'a>,
        schema: &Schema,
        path: &Path<'_>,
    ) -> Result<Value<'a>> {
        ensure_type(new, schema, path)?;
        memory::ensure_room(old.map_or(0, copy_size))?;
        let is_atomic = matches!(
            schema,
            Schema::List(_)
                | Schema::Map {
                    is_atomic: true,
                    ..
                }
        );
        match (new, schema) {
            _ if is_atomic && self == Self::Refuse => {
                Err(path.error("may not mutate atomic arrays, maps or structs: use a JSONPatch"))
            }
            _ if is_atomic => ensure_decodes(new, schema, path).map(|()| new.clone()),
            (Value::List(new), Schema::Set(_) | Schema::Keyed(..)) => match old {
                Some(Value::List(old)) => self.merge_lists(old, new, schema, path),
                _ => self.merge_lists(&[], new, schema, path),
            },
            (_, Schema::Unknown)
                if old.is_some_and(|old| has_items(old) && differs_at(old, new, 0)) =>
            {
                Err(path.error(NO_SCHEMA))
            }
            (Value::Map(new), _) => self.merge_maps(old, new, schema, path),
            _ => Ok(new.clone()),
        }
    }

    fn merge_maps<'a>(
        self,
        old: Option<&Value<'a>>,
        new: &[(Value<'a>, Value<'a>)],
        schema: &Schema,
        path: &Path<'_>,
    ) -> Result<Value<'a>> {
        let mut entries = match old {
            Some(Value::Map(old)) => old.to_vec(),
            _ => Vec::new(),
        };
        for (key, value) in new {
            let name = key.as_str().unwrap_or_default();
            let (path, stored) = (Path::Member(path, name), old.and_then(|it| it.member(name)));
            // A field that the object has already is one of a Kubernetes newer than our table.
            let schema = schema
                .member(name)
                .or(stored.map(|_| &Schema::Unknown))
                .ok_or_else(|| path.error(UNDECLARED))?;
            let merged = self.merge(stored, value, schema, &path)?;
            // Go leaves out an empty list, so to add one would be a change on every write.
            if stored.is_some()
                || !matches!((&merged, schema), (Value::List(it), Schema::Set(_) | Schema::Keyed(..)) if it.is_empty())
            {
                entries.push((key.clone(), merged));
            }
        }
        Ok(Value::map(entries))
    }

    /// The items that `new` names take its order. Each goes as late as it can among the others.
    fn merge_lists<'a>(
        self,
        old: &[Value<'a>],
        new: &[Value<'a>],
        schema: &Schema,
        path: &Path<'_>,
    ) -> Result<Value<'a>> {
        let (mut places, memory) = (BTreeMap::new(), Reservation::default());
        for (identity, place) in schema.identities_of(new, &memory)?.into_iter().zip(0..) {
            if let Some(first) = places.insert(identity, place) {
                return Err(Path::Item(path, place)
                    .error(format!("duplicate entries: item {first} has the same key")));
            }
        }
        let identities = schema.identities_of(old, &memory)?;
        let named = Vec::from_iter(identities.iter().map(|it| places.get(it).copied()));
        let mut partners = vec![Vec::new(); new.len()];
        for (item, place) in old.iter().zip(&named) {
            place.inspect(|&place| partners[place].push(item));
        }
        let merged = |place: usize| {
            let (item, its_schema) = (&new[place], schema.item());
            match (schema, &partners[place][..]) {
                (Schema::Set(_), _) => {
                    ensure_decodes(item, its_schema, path).map(|()| item.clone())
                }
                (_, &[partner]) => {
                    self.merge(Some(partner), item, its_schema, &Path::Item(path, place))
                }
                // Of an item that the object has twice, neither counts.
                _ => self.merge(None, item, its_schema, &Path::Item(path, place)),
            }
        };

        let mut shared = (0..new.len())
            .filter(|&place| !partners[place].is_empty())
            .peekable();
        let (mut items, mut done) = (Vec::new(), 0);
        for (item, place) in old.iter().zip(named) {
            match place {
                None => items.push(Ok(item.clone())),
                Some(place) if shared.next_if_eq(&place).is_some() => {
                    items.extend((done..=place).map(merged));
                    done = place + 1;
                }
                Some(_) => {}
            }
        }
        items.extend((done..new.len()).map(merged));
        items
            .into_iter()
            .collect::<Result<Vec<_>>>()
            .map(Value::from)
    }
}
