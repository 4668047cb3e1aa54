//! Answers a round's lookups from what is known, and notes those that are still wanted.

use std::cell::RefCell;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use admission::Raw;
use admission_image::{ImageAnswer, ImageLookup};
use admission_value::{Error, ErrorKind, Value, memory};
use serde_json::value::RawValue;

use crate::context::{Context, Trigger};
use crate::lookups::{Lookup, Target, labels_of, metadata, text};
use crate::secrets;

/// Answers the lookups of one round of evaluation.
pub struct Finder<'a> {
    context: Context<'a>,
    /// Kept, so that a list is split once however often, and by however many policies, it is asked
    /// for. The key is the lookup's [objects](Lookup::objects), and the address of its answer.
    found: RefCell<BTreeMap<(Lookup, Option<usize>), Value<'a>>>,
    pub(crate) wanted: RefCell<BTreeSet<Lookup>>,
    pub(crate) wanted_images: RefCell<BTreeSet<ImageLookup>>,
}

impl<'a> Finder<'a> {
    pub(crate) fn new(context: &Context<'a>) -> Self {
        Self {
            context: *context,
            found: RefCell::default(),
            wanted: RefCell::default(),
            wanted_images: RefCell::default(),
        }
    }

    pub(crate) fn namespace(&self, name: &str) -> Result<Value<'a>, Error> {
        let lookup = Lookup::new("v1", "namespaces", "", Target::Name(name.to_owned()));
        match self.one(&lookup)? {
            Value::Null => Err(unknown(&lookup)),
            namespace => Ok(namespace),
        }
    }

    pub(crate) fn all(&self, lookup: &Lookup) -> Result<Vec<Value<'a>>, Error> {
        Ok(match self.list(lookup)? {
            Value::List(items) => items.to_vec(),
            _ => Vec::new(),
        })
    }

    /// The object, or null.
    pub fn one(&self, lookup: &Lookup) -> Result<Value<'a>, Error> {
        Ok(self.all(lookup)?.pop().unwrap_or(Value::Null))
    }

    /// The objects, as a list.
    pub fn list(&self, lookup: &Lookup) -> Result<Value<'a>, Error> {
        let trigger = self.context.trigger;
        if !lookup.rbac_rule.is_for_secrets() || trigger == Trigger::Test {
            return self.shared_list(lookup);
        }
        let name = match &lookup.target {
            Target::Name(name) => name,
            _ => "",
        };
        if lookup.can_find_anything() {
            secrets::ensure_listed(self.context.allowed_secrets, &lookup.namespace, name)?;
        }
        if lookup.is_literal || trigger != Trigger::Write {
            return self.shared_list(lookup);
        }
        secrets::ensure_unread(&lookup.reads)?;
        Ok(match self.shared_list(lookup)? {
            Value::List(found) => Vec::from_iter(found.iter().map(secrets::without_values)).into(),
            other => other,
        })
    }

    fn shared_list(&self, lookup: &Lookup) -> Result<Value<'a>, Error> {
        let answer = self.context.answers.get(lookup);
        let key = (lookup.objects(), answer.map(|it| Arc::as_ptr(it).addr()));
        Ok(match self.found.borrow_mut().entry(key) {
            Entry::Occupied(found) => found.get().clone(),
            Entry::Vacant(place) => {
                // The list is stored, so it must not be one that the memory limit has cut short.
                let objects = memory::limited(|| self.search(lookup))?;
                place.insert(objects.into()).clone()
            }
        })
    }

    /// A known object hides the cluster's of the same name.
    fn search(&self, lookup: &Lookup) -> Result<Vec<Value<'a>>, Error> {
        if !lookup.can_find_anything() {
            return Ok(Vec::new());
        }
        let known = self
            .context
            .objects
            .and_then(|it| it.of(&lookup.rbac_rule.group, &lookup.rbac_rule.resource));
        let asks_cluster = !self.context.objects.is_some_and(|it| it.is_complete);
        let value = |json: &'a RawValue| Value::from(Raw::from(json));
        let mut objects = match &lookup.target {
            Target::Name(name) => {
                match known.and_then(|it| it.get(&[lookup.namespace.clone(), name.clone()])) {
                    Some(json) => return Ok(vec![value(json)]),
                    None => Vec::new(),
                }
            }
            // Known objects cannot answer it.
            Target::AccessReview(_) | Target::Discovery => {
                return Ok(self
                    .answer(lookup)?
                    .iter()
                    .map(|json| value(json))
                    .collect());
            }
            Target::Labels(selector) => {
                // Before the work below, for a loop may ask many times.
                if asks_cluster {
                    self.answer(lookup)?;
                }
                let within = known
                    .into_iter()
                    .flatten()
                    .filter(|([namespace, _], _)| ["", namespace].contains(&&*lookup.namespace));
                within
                    .map(|(_, json)| value(json))
                    .filter(|it| selector.is_empty() || selector.selects(&labels_of(it)))
                    .collect()
            }
        };
        if asks_cluster {
            let stored = self.answer(lookup)?.iter().map(|json| value(json));
            objects.extend(
                stored.filter(|it| known.is_none_or(|known| !known.contains_key(&name_of(it)))),
            );
        }
        Ok(objects)
    }

    /// It is `None` until the lookup has been fetched.
    pub(crate) fn image_answer(&self, lookup: ImageLookup) -> Option<&'a ImageAnswer> {
        let answer = self.context.image_answers.get(&lookup);
        if answer.is_none() {
            self.wanted_images.borrow_mut().insert(lookup);
        }
        answer
    }

    fn answer(&self, lookup: &Lookup) -> Result<&'a [Box<RawValue>], Error> {
        match self.context.answers.get(lookup).map(|answer| &**answer) {
            Some(Ok(objects)) => Ok(objects),
            Some(Err(cause)) => Err(Error::new(
                ErrorKind::Unavailable,
                format!("could not {}, please try again: {cause}", lookup.rbac_rule),
            )),
            None => {
                self.wanted.borrow_mut().insert(lookup.clone());
                Err(unknown(lookup))
            }
        }
    }
}

fn unknown(lookup: &Lookup) -> Error {
    let place = match lookup.target {
        Target::AccessReview(_) | Target::Discovery => "in a cluster",
        _ => "in a cluster or in --lookup-from",
    };
    Error::new(
        ErrorKind::Unknown,
        format!("it needs to {}, {place}", lookup.rbac_rule),
    )
}

fn name_of(object: &Value<'_>) -> [String; 2] {
    ["namespace", "name"].map(|key| metadata(object, key).and_then(text).unwrap_or_default())
}
