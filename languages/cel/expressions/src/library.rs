//! The functions, a file for each library.

/// Declares a library's overloads, each as its name, its arguments and its result. A name that
/// starts with a dot is a method's, and its first argument is the receiver. An argument is a pattern
/// for a value, or with `in TYPE`, for the content of an opaque value of that type.
macro_rules! overloads {
    (|$meter:ident| $($($name:literal)|+ [$($argument:pat $(in $opaque:ty)?),*] => $result:expr;)*) => {
        pub(super) const OVERLOADS: &[super::Overload] = &[$(super::Overload {
            names: &[$($name),+],
            arity: <[&str]>::len(&[$(stringify!($argument)),*]),
            call: |arguments, $meter| {
                #[allow(unused_imports, reason = "not every overload names a type")]
                use crate::Value::{self, Bool, Bytes, Double, Duration, Int, List, Map, Null, Optional, Quantity, String, Timestamp, Type, Uint};
                let _ = &$meter;
                let mut _rest = arguments.iter();
                $(let Some($argument) = _rest.next()$(.and_then(Value::as_opaque::<$opaque>))? else {
                    return Ok(None);
                };)*
                Ok(Some(Value::from($result)))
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
mod kyverno;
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

use std::sync::LazyLock;

use admission_value::Text;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub(crate) use self::conversions::to_text;
pub(crate) use self::format::Format;
pub(crate) use self::lists::sorted_by;
use crate::meter::Meter;
use crate::{Error, Value};
use admission_value::Result;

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
    kyverno::OVERLOADS,
    math::OVERLOADS,
    network::OVERLOADS,
    semver::OVERLOADS,
    sets::OVERLOADS,
    time::OVERLOADS,
    url::OVERLOADS,
    user::OVERLOADS,
];

/// Each overload under each of its names, in the order of their numbers and then of `LIBRARIES`.
static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let overloads = LIBRARIES.iter().copied().flatten();
    let mut entries = Vec::from_iter(overloads.flat_map(|overload| {
        overload.names.iter().map(move |name| Entry {
            number: number_of(name),
            name,
            overload,
        })
    }));
    entries.sort_by_key(|entry| entry.number);
    entries
});

#[derive(Debug)]
struct Entry {
    number: u32,
    name: &'static str,
    overload: &'static Overload,
}

/// The number that stands for a function in a bundle. It is the FNV-1a hash of the name, so that
/// it stays the same in every release, whichever functions are added.
fn number_of(name: &str) -> u32 {
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    name.bytes().fold(0x811c_9dc5, step)
}

#[derive(Debug)]
struct Overload {
    names: &'static [&'static str],
    arity: usize,
    /// It is given `arity` arguments, and gives `None` if they are of other types.
    call: for<'a> fn(&[Value<'a>], &mut Meter) -> Result<Option<Value<'a>>>,
}

/// All the overloads of one name. There is at least one.
#[derive(Clone, Debug)]
pub(crate) struct Function(&'static [Entry]);

impl Function {
    pub fn named(name: &str) -> Option<Self> {
        Self::numbered(number_of(name)).filter(|function| function.name() == name)
    }

    fn numbered(number: u32) -> Option<Self> {
        let rest = &ENTRIES[ENTRIES.partition_point(|entry| entry.number < number)..];
        let count = rest.iter().take_while(|it| it.number == number).count();
        (count > 0).then(|| Self(&rest[..count]))
    }

    pub fn name(&self) -> &str {
        self.0[0].name
    }

    #[cfg(feature = "compile")]
    pub fn takes(&self, arguments: usize) -> bool {
        self.0.iter().any(|it| it.overload.arity == arguments)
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
        for Entry { overload, .. } in self.0 {
            if overload.arity == arguments.len()
                && let Some(value) = (overload.call)(arguments, meter)?
            {
                if let Value::String(text @ Text::Made(_)) = &value {
                    meter.allocate(text.len())?;
                }
                return Ok(value);
            }
        }
        Err(Error::no_overload())
    }
}

impl Serialize for Function {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(self.0[0].number)
    }
}

impl<'de> Deserialize<'de> for Function {
    /// The JSON of a version 1 bundle has the name, and the binary form has the number.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let function = if deserializer.is_human_readable() {
            Self::named(&String::deserialize(deserializer)?)
        } else {
            Self::numbered(u32::deserialize(deserializer)?)
        };
        function.ok_or_else(|| de::Error::custom("it calls an unknown function"))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_functions_have_the_same_number() {
        for entry in ENTRIES.iter() {
            assert_eq!(Function::numbered(entry.number).unwrap().name(), entry.name);
        }
    }
}
