//! The functions, a file for each library.

/// Declares a library's overloads, each as its name, its arguments and its result. A name that
/// starts with a dot is a method's, and its first argument is the receiver.
macro_rules! overloads {
    (|$meter:ident| $($($name:literal)|+ [$($argument:pat),*] => $result:expr;)*) => {
        pub(super) const OVERLOADS: &[super::Overload] = &[$(super::Overload {
            names: &[$($name),+],
            arity: <[&str]>::len(&[$(stringify!($argument)),*]),
            call: |arguments, $meter| {
                #[allow(unused_imports, reason = "not every overload names a type")]
                use crate::Value::{self, *};
                let _ = &$meter;
                match arguments {
                    [$($argument),*] => Ok(Some(Value::from($result))),
                    _ => Ok(None),
                }
            },
        }),*];
    };
}

mod authorizer;
mod base64;
mod conversions;
mod format;
mod image;
mod interpolation;
mod jsonpatch;
mod lists;
mod math;
mod network;
mod operators;
mod optionals;
mod quantity;
mod regex;
mod semver;
mod sets;
mod strings;
mod time;
mod url;
mod user;

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub(crate) use self::conversions::to_text;
pub use self::format::Format;
pub use self::image::Image;
pub(crate) use self::lists::sorted_by;
pub(crate) use self::regex::Searches;
pub use self::url::Url;
use crate::error::Result;
use crate::meter::Meter;
use crate::{Error, Value};

const LIBRARIES: &[&[Overload]] = &[
    operators::OVERLOADS,
    strings::OVERLOADS,
    lists::OVERLOADS,
    optionals::OVERLOADS,
    conversions::OVERLOADS,
    regex::OVERLOADS,
    quantity::OVERLOADS,
    authorizer::OVERLOADS,
    base64::OVERLOADS,
    format::OVERLOADS,
    image::OVERLOADS,
    interpolation::OVERLOADS,
    jsonpatch::OVERLOADS,
    math::OVERLOADS,
    network::OVERLOADS,
    semver::OVERLOADS,
    sets::OVERLOADS,
    time::OVERLOADS,
    url::OVERLOADS,
    user::OVERLOADS,
];

/// A cold start looks up a name for each call in each policy.
static BY_NAME: LazyLock<HashMap<&str, Vec<&Overload>>> = LazyLock::new(|| {
    let mut by_name = HashMap::<_, Vec<_>>::with_capacity(256);
    for overload in LIBRARIES.iter().copied().flatten() {
        for name in overload.names {
            by_name.entry(*name).or_default().push(overload);
        }
    }
    by_name
});

#[derive(Debug)]
struct Overload {
    names: &'static [&'static str],
    #[cfg_attr(
        not(feature = "compile"),
        expect(dead_code, reason = "only the compiler asks")
    )]
    arity: usize,
    /// It gives `None` for arguments of other types.
    call: for<'a> fn(&[Value<'a>], &mut Meter) -> Result<Option<Value<'a>>>,
}

/// All the overloads of one name. A bundle holds the name.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    name: &'static str,
    overloads: &'static [&'static Overload],
}

impl Function {
    pub fn named(name: &str) -> Option<Self> {
        let (name, overloads) = BY_NAME.get_key_value(name)?;
        Some(Self { name, overloads })
    }

    pub fn name(&self) -> &str {
        self.name
    }

    #[cfg(feature = "compile")]
    pub fn takes(&self, arguments: usize) -> bool {
        self.overloads.iter().any(|it| it.arity == arguments)
    }

    /// Every function pays here for reading the text that it is given.
    pub fn call<'a>(&self, arguments: &[Value<'a>], meter: &mut Meter) -> Result<Value<'a>> {
        for argument in arguments {
            match argument {
                Value::String(text) => meter.scan(text.len())?,
                Value::Bytes(bytes) => meter.scan(bytes.len())?,
                _ => {}
            }
        }
        for overload in self.overloads {
            if let Some(value) = (overload.call)(arguments, meter)? {
                if let Value::String(crate::value::Text::Made(text)) = &value {
                    meter.allocate(text.len())?;
                }
                return Ok(value);
            }
        }
        Err(Error::no_overload())
    }
}

impl Serialize for Function {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for Function {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::named(&name).ok_or_else(|| de::Error::custom(format!("unknown function {name:?}")))
    }
}

/// For a checked operation on integers, times or durations.
fn unless_overflow<T>(result: Option<T>) -> Result<T> {
    result.ok_or_else(|| Error::failed("integer overflow"))
}

/// The API server's answer to a search: the place, or -1.
fn found_at(place: Option<usize>) -> i64 {
    place.map_or(-1, |place| place as i64)
}
