//! Lists and maps. One that comes from JSON is parsed when it is first read, and only one level.

use std::cell::OnceCell;
use std::cmp::Ordering;
use std::ops::Deref;

use admission::Raw;

use super::Value;
use super::order::order;
use crate::memory::{self, OVERHEAD, Reservation};

/// A list or a map, which dereferences to a slice of its items or entries.
#[derive(Debug)]
pub struct Lazy<'a, T> {
    json: Option<Raw<'a>>,
    content: OnceCell<Vec<T>>,
    memory: Reservation,
}

/// The items of a list.
pub type List<'a> = Lazy<'a, Value<'a>>;

/// The entries of a map, in the order of their keys.
pub type Map<'a> = Lazy<'a, (Value<'a>, Value<'a>)>;

/// The memory of a collection, apart from its content.
const EMPTY_SIZE: usize = OVERHEAD + size_of::<List<'_>>();

/// A test for equality mostly ends at the length, so in a small map it beats a binary search.
const MOST_ENTRIES_TO_SCAN: usize = 24;

impl<'a, T> Lazy<'a, T> {
    /// With no `json`, the caller fills it.
    pub(crate) fn unparsed(json: Option<Raw<'a>>) -> Self {
        let memory = Reservation::default();
        memory.record(EMPTY_SIZE);
        Self {
            json,
            content: OnceCell::new(),
            memory,
        }
    }

    pub(crate) fn of(content: Vec<T>) -> Self {
        let collection = Self::unparsed(None);
        collection.fill(content);
        collection
    }

    /// The JSON that it comes from. A computed collection has none.
    pub fn json(&self) -> Option<&'a str> {
        self.json.map(Raw::text)
    }

    fn fill(&self, content: Vec<T>) -> &[T] {
        self.memory.record(content.capacity() * size_of::<T>());
        self.content.get_or_init(|| content)
    }

    /// Gives nothing if the content does not fit in memory: see [`memory::limited`].
    #[inline(never)]
    fn parse<Part>(
        &self,
        split: impl FnOnce(Raw<'a>) -> Option<Vec<Part>>,
        convert: impl FnOnce(Vec<Part>) -> Vec<T>,
    ) -> &[T] {
        let bytes_per_part = size_of::<Part>() + size_of::<T>() + EMPTY_SIZE;
        // The first check spares work that has failed already from splitting the text again.
        let content = (self.json)
            .filter(|_| memory::may_parse(0))
            .and_then(split)
            .filter(|parts| memory::may_parse(parts.len() * bytes_per_part))
            .map(convert);
        content.map_or(&[], |content| self.fill(content))
    }
}

impl<'a> Map<'a> {
    pub(crate) fn with(&self, key: &Value<'a>, value: Option<Value<'a>>) -> Self {
        let entries = &**self;
        let (start, end) = match entries.binary_search_by(|(each, _)| key_order(each, key)) {
            Ok(place) => (place, place + 1),
            Err(place) => (place, place),
        };
        let entry = value.map(|value| (key.clone(), value));
        Self::of([&entries[..start], entry.as_slice(), &entries[end..]].concat())
    }

    /// The value of the entry with this key. Numbers are the same key if they are equal.
    pub fn find(&self, key: &Value<'_>) -> Option<&Value<'a>> {
        let place = self.binary_search_by(|(each, _)| key_order(each, key));
        Some(&self[place.ok()?].1)
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Value<'a>> {
        if self.len() <= MOST_ENTRIES_TO_SCAN {
            let entry = self.iter().find(|(key, _)| key.as_str() == Some(name));
            return entry.map(|(_, value)| value);
        }
        let place = self.binary_search_by(|(key, _)| match key {
            Value::String(key) => (**key).cmp(name),
            _ => Ordering::Less,
        });
        Some(&self[place.ok()?].1)
    }
}

impl<'a> Deref for List<'a> {
    type Target = [Value<'a>];

    #[inline]
    fn deref(&self) -> &Self::Target {
        match self.content.get() {
            Some(items) => items,
            None => self.parse(Raw::items, |items| {
                items.into_iter().map(Value::from).collect()
            }),
        }
    }
}

impl<'a> Deref for Map<'a> {
    type Target = [(Value<'a>, Value<'a>)];

    #[inline]
    fn deref(&self) -> &Self::Target {
        match self.content.get() {
            Some(entries) => entries,
            None => self.parse(Raw::members, |members| {
                let members = members.into_iter();
                let entries = members.map(|(key, value)| (key.into(), value.into()));
                by_key(entries.collect())
            }),
        }
    }
}

/// Of two entries with one key, the later is kept.
pub(crate) fn by_key<'a>(mut entries: Vec<(Value<'a>, Value<'a>)>) -> Vec<(Value<'a>, Value<'a>)> {
    entries.sort_by(|a, b| key_order(&a.0, &b.0));
    entries.dedup_by(|later, kept| {
        let is_repeat = key_order(&later.0, &kept.0).is_eq();
        if is_repeat {
            std::mem::swap(later, kept);
        }
        is_repeat
    });
    entries
}

fn key_order(a: &Value<'_>, b: &Value<'_>) -> Ordering {
    if let (Value::String(a), Value::String(b)) = (a, b) {
        return (**a).cmp(b);
    }
    let rank = |key: &Value<'_>| match key {
        Value::Int(_) | Value::Uint(_) => 0,
        Value::Double(number) if !number.is_nan() => 0,
        Value::Bool(_) => 1,
        Value::String(_) => 2,
        _ => 3,
    };
    order(a, b).unwrap_or_else(|| rank(a).cmp(&rank(b)))
}
