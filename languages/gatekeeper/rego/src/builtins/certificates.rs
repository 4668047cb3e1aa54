//! X.509 certificates, with the fields of Go's struct.

use admission_go::{base64, x509};
use serde_json::Value as Json;

use super::{Builtin, Context, builtin};
use crate::value::{Collector, Number, OrUndefined, Outcome, Value};

/// The fields that are too large for a JSON number, and so arrive as their digits.
const BIG_INTEGERS: [&str; 4] = [
    "/SerialNumber",
    "/PublicKey/N",
    "/PublicKey/X",
    "/PublicKey/Y",
];

pub const BUILTINS: &[Builtin] = &[builtin("crypto.x509.parse_certificates", "string", parse)];

/// The text is PEM, or the base64 of PEM or of DER.
fn parse<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let text = arguments[0].str()?;
    let bytes = match text.starts_with("-----BEGIN") {
        true => text.as_bytes().to_vec(),
        false => base64::decode(text).ok().or_undefined()?,
    };
    let mut certificates = Collector::new();
    for fields in x509::certificates(&bytes, context.budget).or_undefined()? {
        certificates.push(convert(&fields, "", context)?)?;
    }
    Ok(certificates.into_array()?)
}

/// `pointer` is where `json` is in its certificate, without the indexes of lists.
fn convert<'a>(json: &Json, pointer: &str, context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let number = |digits: &str| Number::parse(digits).map(Value::from).or_undefined();
    match json {
        Json::Null => Ok(Value::Null),
        Json::Bool(it) => Ok((*it).into()),
        Json::Number(it) => number(&it.to_string()),
        Json::String(digits) if BIG_INTEGERS.contains(&pointer) => number(digits),
        Json::String(text) => context.string(text),
        Json::Array(items) => {
            let items = items.iter().map(|it| convert(it, pointer, context));
            let items = items.collect::<Outcome<Vec<_>>>()?;
            context.array(items)
        }
        Json::Object(fields) => {
            let mut entries = Collector::new();
            for (key, value) in fields {
                let value = convert(value, &format!("{pointer}/{key}"), context)?;
                entries.push((context.string(key)?, value))?;
            }
            Ok(entries.into_object(context.budget)?)
        }
    }
}
