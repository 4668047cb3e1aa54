//! Conversions between the standard types.

use std::net::IpAddr;

use admission_value::{duration_text, timestamp_text};
use ipnet::IpNet;

use super::unless_overflow;
use crate::{Error, Value};
use admission_value::Result;

const TWO_TO_THE_63: f64 = (1_u64 << 63) as f64;

overloads! { |meter|
    "dyn" [value] => value.clone();
    "type" [value] => Type(value.type_name());
    "string" [text @ String(_)] => text.clone();
    "string" [value] => to_text(value)?;

    "int" [Int(it)] => *it;
    "int" [Uint(it)] => unless_overflow(i64::try_from(*it).ok())?;
    "int" [Double(it)] => unless_overflow((it.abs() < TWO_TO_THE_63).then_some(*it as i64))?;
    "int" [String(text)] => text.parse::<i64>().map_err(|_| unreadable("int"))?;

    "uint" [Uint(it)] => *it;
    "uint" [Int(it)] => unless_overflow(u64::try_from(*it).ok())?;
    "uint" [Double(it)] => {
        unless_overflow((0.0..2.0 * TWO_TO_THE_63).contains(it).then_some(*it as u64))?
    };
    "uint" [String(text)] => text.parse::<u64>().map_err(|_| unreadable("uint"))?;

    "double" [Double(it)] => *it;
    "double" [Int(it)] => *it as f64;
    "double" [Uint(it)] => *it as f64;
    "double" [String(text)] => text.parse::<f64>().map_err(|_| unreadable("double"))?;

    "bool" [Bool(it)] => *it;
    "bool" [String(text)] => match &**text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => true,
        "0" | "f" | "F" | "false" | "False" | "FALSE" => false,
        _ => return Err(unreadable("bool")),
    };

    "bytes" [bytes @ Bytes(_)] => bytes.clone();
    "bytes" [String(text)] => {
        meter.allocate(text.len())?;
        Bytes(text.as_bytes().into())
    };
}

pub(super) fn unreadable(wanted: &str) -> Error {
    Error::failed(format!("type conversion error from 'string' to '{wanted}'"))
}

/// What `string()` gives.
pub(crate) fn to_text(value: &Value<'_>) -> Result<String> {
    Ok(match value {
        Value::String(text) => str::to_owned(text),
        Value::Bool(it) => it.to_string(),
        Value::Int(it) => it.to_string(),
        Value::Uint(it) => it.to_string(),
        Value::Double(it) => admission_go::float::general(*it),
        Value::Bytes(bytes) => String::from_utf8(bytes.to_vec())
            .map_err(|_| Error::failed("invalid UTF-8 in bytes, cannot convert to string"))?,
        Value::Timestamp(it, offset) => unless_overflow(timestamp_text(*it, *offset))?,
        Value::Duration(it) => duration_text(*it),
        _ if let Some(it) = value.as_opaque::<IpAddr>() => it.to_string(),
        _ if let Some(it) = value.as_opaque::<IpNet>() => it.to_string(),
        _ => return Err(Error::no_overload()),
    })
}
