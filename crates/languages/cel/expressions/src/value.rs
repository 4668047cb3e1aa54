//! What an expression works on.

use std::borrow::Cow;
use std::net::IpAddr;
use std::ops::Deref;
use std::rc::Rc;

use admission::Quantity;
use admission::Raw;
use base64::prelude::{BASE64_STANDARD, Engine};
use ipnet::IpNet;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::collections::{List, Map};
use crate::library::{Format, Image, Url, to_text};
use crate::pattern::Pattern;

/// A CEL value. It borrows from the review and from the expression, and is cheap to clone.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the variants are CEL's own types")]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text<'a>),
    Bytes(Rc<[u8]>),
    List(Rc<List<'a>>),
    Map(Rc<Map<'a>>),
    Optional(Option<Rc<Self>>),
    Type(&'a str),
    /// In UTC, and the offset that it is written with.
    Timestamp(DateTime, Offset),
    /// In nanoseconds.
    Duration(i64),
    Quantity(Rc<Quantity>),
    Ip(IpAddr),
    Cidr(IpNet),
    Url(Rc<Url>),
    Semver(Rc<semver::Version>),
    Format(&'static Format),
    Image(Rc<Image>),
    /// A literal regex, which is compiled only once. Only a regex function is ever given one.
    Pattern(&'a Pattern),
}

#[derive(Clone, Debug)]
pub enum Text<'a> {
    Borrowed(&'a str),
    Made(Rc<str>),
}

impl<'a> Value<'a> {
    /// A map with these members. Of two with one key, the later counts.
    pub fn object(members: impl IntoIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        let entries = members.into_iter().map(|(key, value)| (key.into(), value));
        Map::of(entries.collect()).into()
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
        Map::of(entries).into()
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The string that stands for it in JSON, if it is bytes, a duration or a timestamp.
    pub fn as_json_string(&self) -> Option<String> {
        match self {
            Self::Bytes(bytes) => Some(BASE64_STANDARD.encode(bytes)),
            Self::Duration(_) | Self::Timestamp(..) => to_text(self).ok(),
            _ => None,
        }
    }

    /// The name that `type()` gives.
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
            Self::Ip(_) => "net.IP",
            Self::Cidr(_) => "net.CIDR",
            Self::Url(_) => "kubernetes.URL",
            Self::Semver(_) => "kubernetes.Semver",
            Self::Format(_) => "kubernetes.NamedFormat",
            Self::Image(_) => "kyverno.image",
        }
    }
}

impl<'a> From<Raw<'a>> for Value<'a> {
    fn from(raw: Raw<'a>) -> Self {
        let text = raw.text();
        match text.as_bytes().first() {
            Some(b'{') => Map::unsplit(raw).into(),
            Some(b'[') => Self::List(List::unsplit(raw).into()),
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
    String => |it| Self::String(Text::Made(it.into()));
    Cow<'a, str> => |it| match it {
        Cow::Borrowed(text) => text.into(),
        Cow::Owned(text) => text.into(),
    };
    Vec<Value<'a>> => |it| Self::List(List::of(it).into());
    Map<'a> => |it| Self::Map(it.into());
    Option<Value<'a>> => |it| Self::Optional(it.map(Rc::new));
}

impl<'a> Text<'a> {
    /// The part that `find` picks, which is copied only if this text was made.
    pub(crate) fn part(&self, find: impl FnOnce(&str) -> &str) -> Value<'a> {
        match self {
            Self::Borrowed(text) => find(text).into(),
            Self::Made(text) => Value::String(Text::Made(find(text).into())),
        }
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Made(text) => text,
        }
    }
}
