//! The value itself, and its conversions.

pub(crate) mod collections;
pub(crate) mod order;

use std::any::Any;
use std::borrow::Cow;
use std::rc::Rc;

use admission::{Quantity, Raw};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::civil::DateTime;
use jiff::tz::Offset;

use self::collections::{List, Map, by_key};
use crate::opaque::Opaque;
use crate::text::Text;
use crate::time::{duration_text, timestamp_text};

/// A JSON value, or one that a policy has computed. It borrows from the request and from the
/// policy, and is cheap to clone.
///
/// ```
/// use admission::Raw;
/// use admission_value::Value;
///
/// let json: Raw<'_> = serde_json::from_str(r#"{"kind": "Pod", "spec": {"never": "parsed"}}"#)?;
/// let pod = Value::from(json);
/// assert_eq!(pod.member("kind").and_then(Value::as_str), Some("Pod"));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug)]
pub enum Value<'a> {
    /// JSON's `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A whole number. Any in JSON that fits is read as this.
    Int(i64),
    /// An unsigned number, which JSON never gives.
    Uint(u64),
    /// Any other number.
    Double(f64),
    /// Text in UTF-8.
    String(Text<'a>),
    /// Bytes, which JSON holds as base64.
    Bytes(Rc<[u8]>),
    /// A JSON array, or a computed list.
    List(Rc<List<'a>>),
    /// A JSON object, or a computed map, whose keys need not be strings.
    Map(Rc<Map<'a>>),
    /// A value that may be absent.
    Optional(Option<Rc<Self>>),
    /// The name of a type.
    Type(&'a str),
    /// A time in UTC, and the offset that it is written with.
    Timestamp(DateTime, Offset),
    /// A length of time, in nanoseconds.
    Duration(i64),
    /// A Kubernetes quantity, such as `500m`.
    Quantity(Rc<Quantity>),
    /// A value of a type that only one language has.
    Opaque(Rc<Opaque>),
    /// A policy's literal regex, in the form that its language compiles only once.
    Pattern(&'a dyn Any),
}

impl<'a> Value<'a> {
    /// A map with these members. Of two with one key, the later counts.
    pub fn object(members: impl IntoIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        let entries = members.into_iter().map(|(key, value)| (key.into(), value));
        Self::map(entries.collect())
    }

    /// The member `key`, if this is a map that has one.
    pub fn member(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Map(map) => map.field(key),
            _ => None,
        }
    }

    /// This map, with `key` set, or with no `value`, removed. The other members are shared.
    pub fn with_member(&self, key: &Self, value: Option<Self>) -> Self {
        match self {
            Self::Map(map) => map.with(key, value).into(),
            _ => Map::of(Vec::new()).with(key, value).into(),
        }
    }

    /// A map with these entries. Of two with one key, the later counts.
    pub fn map(entries: Vec<(Self, Self)>) -> Self {
        Map::of(by_key(entries)).into()
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The content, if this is an opaque value that wraps a `T`.
    pub fn as_opaque<T: Any>(&self) -> Option<&T> {
        match self {
            Self::Opaque(it) => it.content(),
            _ => None,
        }
    }

    /// The string that stands for it in JSON, if it is bytes, a duration or a timestamp.
    pub fn as_json_string(&self) -> Option<String> {
        match self {
            Self::Bytes(bytes) => Some(BASE64_STANDARD.encode(bytes)),
            Self::Duration(it) => Some(duration_text(*it)),
            Self::Timestamp(it, offset) => timestamp_text(*it, *offset),
            _ => None,
        }
    }

    /// The name of its type, as Kubernetes spells it in messages.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) | Self::Pattern(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Type(_) => "type",
            Self::Timestamp(..) => "google.protobuf.Timestamp",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Quantity(_) => "kubernetes.Quantity",
            Self::Opaque(it) => it.type_name,
        }
    }
}

impl<'a> From<Raw<'a>> for Value<'a> {
    fn from(raw: Raw<'a>) -> Self {
        let text = raw.text();
        match text.as_bytes().first() {
            Some(b'{') => Map::unparsed(Some(raw)).into(),
            Some(b'[') => Self::List(List::unparsed(Some(raw)).into()),
            Some(b'"') => raw.string().unwrap_or_default().into(),
            Some(b't') => Self::Bool(true),
            Some(b'f') => Self::Bool(false),
            _ => (text.parse().map(Self::Int))
                .or_else(|_| text.parse().map(Self::Double))
                .unwrap_or(Self::Null),
        }
    }
}

macro_rules! values_from {
    ($($source:ty => |$it:ident| $value:expr;)*) => {$(
        impl<'a> From<$source> for Value<'a> {
            fn from($it: $source) -> Self {
                $value
            }
        }
    )*};
}

values_from! {
    bool => |it| Self::Bool(it);
    i64 => |it| Self::Int(it);
    u64 => |it| Self::Uint(it);
    f64 => |it| Self::Double(it);
    usize => |it| Self::Int(it as i64);
    std::cmp::Ordering => |it| Self::Int(it as i64);
    &'a str => |it| Self::String(Text::Borrowed(it));
    String => |it| Self::String(Text::made(&it));
    Cow<'a, str> => |it| match it {
        Cow::Borrowed(text) => text.into(),
        Cow::Owned(text) => text.into(),
    };
    Vec<Value<'a>> => |it| Self::List(List::of(it).into());
    Text<'a> => |it| Self::String(it);
    Opaque => |it| Self::Opaque(it.into());
    Map<'a> => |it| Self::Map(it.into());
    Option<Value<'a>> => |it| Self::Optional(it.map(Rc::new));
}
