//! A choice of the parts of a JSON value, and how to cut a value down to them.

use std::collections::BTreeMap;

use admission::Raw;

/// The parts of a value that are needed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Projection {
    /// Only that it is there. `null` takes its place.
    #[default]
    Nothing,
    /// Some of a map or a list, and all of any other value.
    Parts(Box<Parts>),
    /// All of it.
    Whole,
}

/// What is needed of a value if it is a map, and what if it is a list.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parts {
    /// A map's entries, by key. Each includes what `values` asks for.
    fields: BTreeMap<String, Projection>,
    /// A map's other entries. With `None` they are left out.
    values: Option<Projection>,
    /// A list's items. With `None` they are left out.
    items: Option<Projection>,
}

impl Projection {
    /// The type of a map or a list, and none of its content.
    pub fn shallow() -> Self {
        Self::Parts(Box::default())
    }

    /// One entry of a map.
    pub fn field(name: &str, of_value: Self) -> Self {
        Self::Parts(Box::new(Parts {
            fields: [(name.to_owned(), of_value)].into(),
            ..Parts::default()
        }))
    }

    /// Every entry of a map.
    pub fn values(of_each: Self) -> Self {
        Self::Parts(Box::new(Parts {
            values: Some(of_each),
            ..Parts::default()
        }))
    }

    /// Every item of a list.
    pub fn items(of_each: Self) -> Self {
        Self::Parts(Box::new(Parts {
            items: Some(of_each),
            ..Parts::default()
        }))
    }

    /// What is needed of the entry with this key.
    pub fn of_field(&self, name: &str) -> Self {
        self.part(|parts| parts.entry(name).cloned())
    }

    /// Whether the entry with this key is kept, if only as `null`.
    pub fn keeps(&self, name: &str) -> bool {
        match self {
            Self::Nothing => false,
            Self::Parts(parts) => parts.entry(name).is_some(),
            Self::Whole => true,
        }
    }

    /// What is needed of an entry whose key is not known.
    pub fn of_any_field(&self) -> Self {
        self.part(|parts| {
            let entries = parts.fields.values().chain(&parts.values);
            Some(entries.fold(Self::Nothing, Self::union))
        })
    }

    /// What is needed of each item.
    pub fn of_items(&self) -> Self {
        self.part(|parts| parts.items.clone())
    }

    fn part(&self, pick: impl FnOnce(&Parts) -> Option<Self>) -> Self {
        match self {
            Self::Parts(parts) => pick(parts).unwrap_or_default(),
            Self::Nothing | Self::Whole => self.clone(),
        }
    }

    /// What either needs.
    #[must_use]
    pub fn union(mut self, other: &Self) -> Self {
        self.add(other);
        self
    }

    /// Widens it to what `other` needs too.
    pub fn add(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Whole, _) | (_, Self::Nothing) => {}
            (Self::Parts(ours), Self::Parts(theirs)) => ours.add(theirs),
            (Self::Nothing, _) | (_, Self::Whole) => *self = other.clone(),
        }
    }

    /// Whether a value that was cut down to this has all that `other` needs.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || self.clone().union(other) == *self
    }

    /// How many projections it is made of.
    pub fn size(&self) -> usize {
        let Self::Parts(parts) = self else { return 1 };
        let below = parts
            .fields
            .values()
            .chain(&parts.values)
            .chain(&parts.items);
        1 + below.map(Self::size).sum::<usize>()
    }

    /// Appends the needed parts of `json` to `output`, as JSON.
    pub fn write(&self, json: Raw<'_>, output: &mut String) {
        let parts = match self {
            Self::Nothing => return output.push_str("null"),
            Self::Whole => return output.push_str(json.text()),
            Self::Parts(parts) => parts,
        };
        if let Some(members) = json.members() {
            let kept = members
                .iter()
                .filter_map(|(key, value)| Some((key, parts.entry(key)?, *value)));
            output.push('{');
            for (place, (key, projection, value)) in kept.enumerate() {
                output.extend((place > 0).then_some(','));
                output.push_str(&serde_json::Value::from(&**key).to_string());
                output.push(':');
                projection.write(value, output);
            }
            output.push('}');
        } else if let Some(items) = json.items() {
            output.push('[');
            if let Some(projection) = &parts.items {
                for (place, item) in items.into_iter().enumerate() {
                    output.extend((place > 0).then_some(','));
                    projection.write(item, output);
                }
            }
            output.push(']');
        } else {
            output.push_str(json.text());
        }
    }
}

impl Parts {
    fn entry(&self, key: &str) -> Option<&Projection> {
        self.fields.get(key).or(self.values.as_ref())
    }

    fn add(&mut self, other: &Self) {
        for key in other.fields.keys() {
            let so_far = || self.values.clone().unwrap_or_default();
            self.fields.entry(key.clone()).or_insert_with(so_far);
        }
        for (key, ours) in &mut self.fields {
            ours.add(other.entry(key).unwrap_or(&Projection::Nothing));
        }
        for (ours, theirs) in [
            (&mut self.values, &other.values),
            (&mut self.items, &other.items),
        ] {
            if let Some(theirs) = theirs {
                ours.get_or_insert_default().add(theirs);
            }
        }
    }
}
