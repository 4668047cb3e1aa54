//! Merges a patch that has no anchors, as kustomize's `merge2` does.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use admission_patch::Schema;
use admission_value::{Budget, Error, Result, Value};

use crate::conditions::scalar_as_text;

const DIRECTIVE: &str = "$patch";

/// The lists that are merged, and not replaced, if the schema has keys for them or calls them a
/// set. kustomize has the schemas of Kubernetes 1.21 built in, so it replaces any newer list.
const MERGED_LISTS: [&str; 20] = [
    "addresses",
    "conditions",
    "containers",
    "drivers",
    "env",
    "ephemeralContainers",
    "finalizers",
    "hostAliases",
    "imagePullSecrets",
    "initContainers",
    "ownerReferences",
    "podCIDRs",
    "podIPs",
    "ports",
    "secrets",
    "topologySpreadConstraints",
    "volumeDevices",
    "volumeMounts",
    "volumes",
    "webhooks",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

/// What tells an item of a list from the others: its merge key, such as `containerPort`, and a
/// second one where the list has two, such as `protocol`. One that the item lacks is empty.
type Identity = (String, String);

pub(crate) fn merge<'a>(
    object: &Value<'a>,
    patch: &Value<'a>,
    budget: &mut Budget,
) -> Result<Value<'a>> {
    let mut merger = Merger {
        path: Vec::new(),
        budget,
    };
    let merged = merger.merge(Some(object), patch, None)?;
    merged.ok_or_else(|| merger.error("a patch cannot delete the whole object"))
}

struct Merger<'p, 'b> {
    /// The keys that lead to what is being merged.
    path: Vec<&'p str>,
    budget: &'b mut Budget,
}

impl<'p> Merger<'p, '_> {
    fn error(&self, problem: impl Display) -> Error {
        Error::failed(format!("/{}: {problem}", self.path.join("/")))
    }

    /// `None` removes the field.
    fn merge<'a>(
        &mut self,
        old: Option<&Value<'a>>,
        patch: &'p Value<'a>,
        schema: Option<&'static Schema>,
    ) -> Result<Option<Value<'a>>> {
        self.budget.spend(1)?;
        match (old.filter(|old| !matches!(old, Value::Null)), patch) {
            (_, Value::Null) => Ok(None),
            (Some(old), _) if shape(old) != shape(patch) => Err(self.error(format!(
                "the patch has {} where the object has {}",
                shape(patch),
                shape(old)
            ))),
            (old, Value::Map(members)) => {
                let old = match self.directive(patch)? {
                    Directive::Delete => return Ok(None),
                    Directive::Replace => None,
                    Directive::Merge => old,
                };
                let schema = schema.or_else(|| old.and_then(schema_of).or(schema_of(patch)));
                self.merge_maps(old, members, schema).map(Some)
            }
            (old, Value::List(items)) => match schema {
                Some(schema @ (Schema::Keyed(..) | Schema::Set(_)))
                    if self.path.last().is_some_and(|it| MERGED_LISTS.contains(it)) =>
                {
                    self.merge_lists(old, items, schema)
                }
                _ => Ok(Some(patch.clone())),
            },
            // kustomize keeps the field's quotes, so a string stays one.
            (Some(Value::String(_)), _) => Ok(Some(scalar_as_text(patch))),
            _ => Ok(Some(patch.clone())),
        }
    }

    fn directive(&self, patch: &Value<'_>) -> Result<Directive> {
        match patch.member(DIRECTIVE).map(Value::as_str) {
            None | Some(Some("merge")) => Ok(Directive::Merge),
            Some(Some("replace")) => Ok(Directive::Replace),
            Some(Some("delete")) => Ok(Directive::Delete),
            Some(_) => Err(self.error("$patch must be merge, replace or delete")),
        }
    }

    fn merge_maps<'a>(
        &mut self,
        old: Option<&Value<'a>>,
        patch: &'p [(Value<'a>, Value<'a>)],
        schema: Option<&'static Schema>,
    ) -> Result<Value<'a>> {
        let mut entries = match old {
            Some(Value::Map(old)) => old.to_vec(),
            _ => Vec::new(),
        };
        self.budget
            .allocate_values(2 * (entries.len() + patch.len()))?;
        let mut removed = BTreeSet::new();
        for (key, value) in patch {
            let Some(name) = key.as_str().filter(|name| *name != DIRECTIVE) else {
                continue;
            };
            self.path.push(name);
            let schema = schema.and_then(|it| it.member(name));
            match self.merge(old.and_then(|it| it.member(name)), value, schema)? {
                Some(merged) => entries.push((key.clone(), merged)),
                None => drop(removed.insert(name)),
            }
            self.path.pop();
        }
        entries.retain(|(key, _)| !key.as_str().is_some_and(|key| removed.contains(key)));
        Ok(Value::map(entries))
    }

    fn merge_lists<'a>(
        &mut self,
        old: Option<&Value<'a>>,
        patch: &'p [Value<'a>],
        schema: &'static Schema,
    ) -> Result<Option<Value<'a>>> {
        let is_directive = |item: &&Value<'_>| {
            matches!(item, Value::Map(it) if it.len() == 1) && item.member(DIRECTIVE).is_some()
        };
        let directive = patch.iter().find(is_directive);
        let old: &[Value<'a>] = match (directive.map(|it| self.directive(it)).transpose()?, old) {
            (Some(Directive::Delete), _) => return Ok(None),
            (None | Some(Directive::Merge), Some(Value::List(old))) => old,
            _ => &[],
        };
        self.budget.allocate_values(old.len() + patch.len())?;
        let patch = patch.iter().filter(|item| !is_directive(item)).collect();
        Ok(Some(self.merge_items(old, patch, schema)?.into()))
    }

    /// The items that the patch names come first, in its order. In a list that uses a second key,
    /// only new ones do.
    fn merge_items<'a>(
        &mut self,
        old: &[Value<'a>],
        patch: Vec<&'p Value<'a>>,
        schema: &'static Schema,
    ) -> Result<Vec<Value<'a>>> {
        // Of the object's items with one identity, the last is kept, in the place of the first.
        let (mut kept, mut places) = (Vec::new(), BTreeMap::new());
        for item in old {
            let identity = self.identity(item, schema)?;
            match places.get(&identity) {
                Some(&place) if !identity.0.is_empty() => kept[place] = Some(item.clone()),
                _ => {
                    places.insert(identity, kept.len());
                    kept.push(Some(item.clone()));
                }
            }
        }
        let identities = patch.iter().map(|item| self.identity(item, schema));
        let identities = identities.collect::<Result<Vec<_>>>()?;
        let uses_second_key = (places.keys().chain(&identities)).any(|it| !it.1.is_empty());
        let (mut first, mut seen) = (Vec::new(), BTreeSet::new());
        for (item, identity) in patch.into_iter().zip(&identities) {
            if let Some(key) = merge_keys(schema).next().filter(|_| identity.0.is_empty()) {
                return Err(
                    self.error(format!("an item of the patch has no {key} to be merged by"))
                );
            }
            if !seen.insert(identity) {
                continue;
            }
            let Some(&place) = places.get(identity) else {
                if !differs_only_by_an_absent_key(identity, &places) {
                    first.extend(self.merge(None, item, Some(schema.item()))?);
                }
                continue;
            };
            // kustomize puts an item back after it has replaced it.
            if self.directive(item)? != Directive::Replace {
                kept[place] = self.merge(kept[place].as_ref(), item, Some(schema.item()))?;
            }
            if !uses_second_key {
                first.extend(kept[place].take());
            }
        }
        first.extend(kept.into_iter().flatten());
        Ok(first)
    }

    fn identity(&mut self, item: &Value<'_>, schema: &Schema) -> Result<Identity> {
        let text = |value: Option<&Value<'_>>| {
            let value = value
                .filter(|it| !matches!(it, Value::Null))
                .map(scalar_as_text);
            value
                .as_ref()
                .and_then(Value::as_str)
                .unwrap_or_default()
                .to_owned()
        };
        let mut keys = merge_keys(schema).map(|key| item.member(key));
        let identity = (
            text(keys.next().unwrap_or(Some(item))),
            text(keys.next().flatten()),
        );
        let bytes = size_of::<Identity>() + identity.0.len() + identity.1.len();
        self.budget.allocate(bytes).map(|()| identity)
    }
}

/// kustomize takes such an item for the object's, and then finds nothing to merge it with.
fn differs_only_by_an_absent_key(item: &Identity, stored: &BTreeMap<Identity, usize>) -> bool {
    let nearest = stored.range((item.0.clone(), String::new())..).next();
    nearest.is_some_and(|(it, _)| it.0 == item.0 && (it.1.is_empty() || item.1.is_empty()))
}

/// A set has none. In each list that has two, the main one comes first in the alphabet.
fn merge_keys(schema: &Schema) -> impl Iterator<Item = &str> {
    let keys = match schema {
        Schema::Keyed(keys, _) => Some(keys.keys()),
        _ => None,
    };
    keys.into_iter().flatten().map(String::as_str)
}

/// kustomize knows no custom kind, but it does know a built-in object that is embedded in one.
fn schema_of(object: &Value<'_>) -> Option<&'static Schema> {
    let text = |key| object.member(key)?.as_str();
    Schema::built_in(text("apiVersion")?.trim_end_matches("beta1"), text("kind")?)
}

fn shape(value: &Value<'_>) -> &'static str {
    match value {
        Value::Map(_) => "a map",
        Value::List(_) => "a list",
        _ => "a scalar",
    }
}
