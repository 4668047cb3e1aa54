//! Lists and maps. One that comes from JSON is split when it is first read, and only one level.

use std::cell::OnceCell;
use std::cmp::Ordering;
use std::ops::Deref;

use admission::Raw;

use crate::comparison::order;
use crate::error::Result;
use crate::{Error, Value};

#[derive(Debug)]
pub struct Lazy<'a, T> {
    json: Option<Raw<'a>>,
    content: OnceCell<Vec<T>>,
}

pub type List<'a> = Lazy<'a, Value<'a>>;

/// Its entries are in the order of their keys.
pub type Map<'a> = Lazy<'a, (Value<'a>, Value<'a>)>;

impl<'a, T> Lazy<'a, T> {
    pub(crate) fn unsplit(json: Raw<'a>) -> Self {
        Self {
            json: Some(json),
            content: OnceCell::new(),
        }
    }

    pub(crate) fn json(&self) -> Option<&'a str> {
        self.json.map(Raw::text)
    }
}

impl<'a> List<'a> {
    pub(crate) fn of(items: Vec<Value<'a>>) -> Self {
        Self {
            json: None,
            content: items.into(),
        }
    }
}

impl<'a> Map<'a> {
    pub(crate) fn of(entries: Vec<(Value<'a>, Value<'a>)>) -> Self {
        Self {
            json: None,
            content: by_key(entries).into(),
        }
    }

    pub(crate) fn with(&self, key: &Value<'a>, value: Option<Value<'a>>) -> Self {
        let (start, end) = match self.binary_search_by(|(each, _)| key_order(each, key)) {
            Ok(place) => (place, place + 1),
            Err(place) => (place, place),
        };
        let entry = value.map(|value| (key.clone(), value));
        Self {
            json: None,
            content: [&self[..start], entry.as_slice(), &self[end..]]
                .concat()
                .into(),
        }
    }

    pub(crate) fn find(&self, key: &Value<'_>) -> Option<&Value<'a>> {
        let place = self.binary_search_by(|(each, _)| key_order(each, key));
        Some(&self[place.ok()?].1)
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Value<'a>> {
        let place = self.binary_search_by(|(key, _)| match key {
            Value::String(key) => (**key).cmp(name),
            _ => Ordering::Less,
        });
        Some(&self[place.ok()?].1)
    }
}

impl<'a> Deref for List<'a> {
    type Target = [Value<'a>];

    fn deref(&self) -> &Self::Target {
        self.content.get_or_init(|| {
            let items = self.json.and_then(Raw::items).unwrap_or_default();
            items.into_iter().map(Value::from).collect()
        })
    }
}

impl<'a> Deref for Map<'a> {
    type Target = [(Value<'a>, Value<'a>)];

    fn deref(&self) -> &Self::Target {
        self.content.get_or_init(|| {
            let members = self
                .json
                .and_then(Raw::members)
                .unwrap_or_default()
                .into_iter();
            by_key(members.map(|(key, raw)| (key.into(), raw.into())).collect())
        })
    }
}

/// `key`, if a map can have such a key.
pub(crate) fn as_key(key: Value<'_>) -> Result<Value<'_>> {
    match key {
        Value::Bool(_) | Value::Int(_) | Value::Uint(_) | Value::String(_) => Ok(key),
        _ => Err(Error::failed(format!(
            "unsupported key type: {}",
            key.type_name()
        ))),
    }
}

/// Of two entries with one key, the later is kept.
fn by_key<'a>(mut entries: Vec<(Value<'a>, Value<'a>)>) -> Vec<(Value<'a>, Value<'a>)> {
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
    let rank = |key: &Value<'_>| match key {
        Value::Int(_) | Value::Uint(_) => 0,
        Value::Double(number) if !number.is_nan() => 0,
        Value::Bool(_) => 1,
        Value::String(_) => 2,
        _ => 3,
    };
    order(a, b).unwrap_or_else(|| rank(a).cmp(&rank(b)))
}
