//! Rego's values. Those from JSON are views of the review's lazy values, and are never copied.

mod collections;
mod fraction;
mod number;
mod order;
mod text;

use admission_value::{Budget, Error, ErrorKind, Result, Text, Value as Json};

pub use self::collections::{Collector, Entries, Items};
pub use self::fraction::Fraction;
pub use self::number::Number;
pub use self::order::{compare, equal, sort_by};

#[derive(Clone)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Number(Number),
    String(Text<'a>),
    Array(Items<'a>),
    Object(Entries<'a>),
    /// Its members are in order, and none is repeated.
    Set(Items<'a>),
    /// A part of a Secret that a policy may not read, with the reason.
    Withheld(&'static str),
}

/// Why something has no value.
#[derive(Clone)]
pub enum Halt {
    /// The statement fails, and evaluation tries another way.
    Undefined,
    /// Evaluation ends.
    Error(Error),
}

pub type Outcome<T> = Result<T, Halt>;

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// Makes a missing value, or a builtin's failure, undefined.
pub trait OrUndefined<T> {
    fn or_undefined(self) -> Outcome<T>;
}

impl<T> OrUndefined<T> for Option<T> {
    fn or_undefined(self) -> Outcome<T> {
        self.ok_or(Halt::Undefined)
    }
}

impl<T> OrUndefined<T> for Result<T> {
    /// A spent budget stays an error.
    fn or_undefined(self) -> Outcome<T> {
        self.map_err(|error| match error.kind {
            ErrorKind::Failed => Halt::Undefined,
            _ => Halt::Error(error),
        })
    }
}

/// `None` for what is undefined.
pub fn if_defined<T>(outcome: Outcome<T>) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(Halt::Undefined) => Ok(None),
        Err(Halt::Error(error)) => Err(error),
    }
}

impl<'a> Value<'a> {
    /// A computed string.
    pub fn string(text: String, budget: &mut Budget) -> Result<Self> {
        budget.has_room_for(text.len())?;
        budget.scan(text.len())?;
        Ok((&Json::from(text)).into())
    }

    /// Fails for a value that is withheld.
    pub fn readable(&self) -> Result<&Self> {
        match self {
            Self::Withheld(reason) => Err(Error::new(ErrorKind::Unavailable, *reason)),
            value => Ok(value),
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) | Self::Withheld(_) => "object",
            Self::Set(_) => "set",
        }
    }

    pub fn is_false(&self) -> bool {
        matches!(self, Self::Bool(false))
    }

    pub fn text(&self) -> Outcome<&Text<'a>> {
        match self {
            Self::String(text) => Ok(text),
            _ => Err(Halt::Undefined),
        }
    }

    pub fn str(&self) -> Outcome<&str> {
        self.text().map(|text| &**text)
    }

    pub fn number(&self) -> Outcome<&Number> {
        match self {
            Self::Number(number) => Ok(number),
            _ => Err(Halt::Undefined),
        }
    }

    /// A number that is written as an integer: `1.0` is not one.
    pub fn int(&self) -> Outcome<i64> {
        self.number()?.as_int().or_undefined()
    }

    pub fn array(&self) -> Outcome<&Items<'a>> {
        match self {
            Self::Array(items) => Ok(items),
            _ => Err(Halt::Undefined),
        }
    }

    pub fn set(&self) -> Outcome<&Items<'a>> {
        match self {
            Self::Set(items) => Ok(items),
            _ => Err(Halt::Undefined),
        }
    }

    pub fn object(&self) -> Outcome<&Entries<'a>> {
        match self {
            Self::Object(entries) => Ok(entries),
            _ => Err(Halt::Undefined),
        }
    }

    /// The items of an array or a set. It pays for visiting them.
    pub fn items(&self, budget: &mut Budget) -> Outcome<&Items<'a>> {
        let items = self.array().or_else(|_| self.set())?;
        budget.spend(items.len())?;
        Ok(items)
    }

    /// The number of entries of a collection.
    pub fn size(&self) -> Option<usize> {
        match self {
            Self::Array(items) | Self::Set(items) => Some(items.len()),
            Self::Object(entries) => Some(entries.len()),
            _ => None,
        }
    }

    /// The keys and the values of a collection, in order. Any other value has none.
    pub fn entries(&self) -> impl Iterator<Item = (Self, Self)> {
        (0..).map_while(move |place| match self {
            Self::Array(items) => Some((place.into(), items.get(place)?)),
            Self::Set(items) => items.get(place).map(|item| (item.clone(), item)),
            Self::Object(entries) => entries.at(place),
            _ => None,
        })
    }

    /// `self[key]`
    pub fn get(&self, key: &Self, budget: &mut Budget) -> Outcome<Self> {
        let found = match self {
            Self::Object(entries) => entries.find(key, budget)?,
            Self::Array(items) => usize::try_from(key.int()?)
                .ok()
                .and_then(|it| items.get(it)),
            Self::Set(members) => members.search(key, budget)?,
            _ => None,
        };
        found.as_ref().map(Self::readable).transpose()?;
        found.or_undefined()
    }

    pub fn has(&self, key: &Self, budget: &mut Budget) -> Result<bool> {
        Ok(if_defined(self.get(key, budget))?.is_some())
    }
}

impl<'a> From<&Json<'a>> for Value<'a> {
    #[inline]
    fn from(json: &Json<'a>) -> Self {
        match json {
            Json::Bool(it) => Self::Bool(*it),
            Json::Int(it) => (*it).into(),
            Json::Double(it) => Number::from_float(*it).map_or(Self::Null, Self::Number),
            Json::String(text) => Self::String(text.clone()),
            Json::List(list) => Self::Array(Items::Json(list.clone())),
            Json::Map(map) => Self::Object(Entries::Json(map.clone())),
            Json::Opaque(it) => Self::Withheld(Json::Opaque(it.clone()).type_name()),
            _ => Self::Null,
        }
    }
}

impl From<bool> for Value<'_> {
    fn from(it: bool) -> Self {
        Self::Bool(it)
    }
}

impl From<i64> for Value<'_> {
    fn from(it: i64) -> Self {
        Self::Number(Number::Int(it))
    }
}

impl From<usize> for Value<'_> {
    fn from(it: usize) -> Self {
        (it as i64).into()
    }
}

impl From<Number> for Value<'_> {
    fn from(it: Number) -> Self {
        Self::Number(it)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(it: &'a str) -> Self {
        Self::String(Text::Borrowed(it))
    }
}
