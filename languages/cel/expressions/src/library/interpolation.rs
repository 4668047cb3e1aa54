//! `'%s has %d'.format([…])`, as the API server's version of the strings extension writes it.

use std::fmt::Write;

use admission_go::float::with_go_exponent;

use super::conversions::to_text;
use super::strings::quote;
use crate::meter::Meter;
use crate::{Error, Value};
use admission_value::Result;
use admission_value::comparison::{DEEPEST_VALUE, one_level_down};

const DEFAULT_PRECISION: u8 = 6;

overloads! { |meter|
    ".format" [String(template), List(arguments)] => interpolate(template, arguments, meter)?;
}

fn interpolate(template: &str, arguments: &[Value<'_>], meter: &mut Meter) -> Result<String> {
    let (mut rest, mut text, mut used) = (template, String::new(), 0);
    while let Some((before, clause)) = rest.split_once('%') {
        text += before;
        let (precision, clause) = precision(clause)?;
        let mut characters = clause.chars();
        let verb = characters
            .next()
            .ok_or_else(|| Error::failed("unexpected end of string"))?;
        rest = characters.as_str();
        if verb == '%' {
            text.push('%');
            continue;
        }
        let missing = || Error::failed(format!("index {used} out of range"));
        text += &formatted(
            verb,
            precision,
            arguments.get(used).ok_or_else(missing)?,
            meter,
        )?;
        meter.has_room_for(text.len())?;
        used += 1;
    }
    Ok(text + rest)
}

fn precision(clause: &str) -> Result<(usize, &str)> {
    let Some(clause) = clause.strip_prefix('.') else {
        return Ok((DEFAULT_PRECISION.into(), clause));
    };
    let rest = clause.trim_start_matches(|it: char| it.is_ascii_digit());
    let digits = clause[..clause.len() - rest.len()].parse::<u8>();
    let digits = digits.map_err(|_| Error::failed("error while parsing precision"))?;
    Ok((digits.into(), rest))
}

fn formatted(verb: char, precision: usize, value: &Value<'_>, meter: &mut Meter) -> Result<String> {
    let (integer, number) = match *value {
        Value::Int(it) => (Some(i128::from(it)), Some(it as f64)),
        Value::Uint(it) => (Some(i128::from(it)), Some(it as f64)),
        Value::Double(it) => (None, Some(it)),
        _ => (None, None),
    };
    let sign = if integer.is_some_and(i128::is_negative) {
        "-"
    } else {
        ""
    };
    Ok(
        match (verb, integer.map(i128::unsigned_abs), number, value) {
            ('s', ..) => shown(value, DEEPEST_VALUE, meter)?,
            ('X', ..) => formatted('x', precision, value, meter)?.to_ascii_uppercase(),
            ('d', Some(it), ..) => format!("{sign}{it}"),
            ('b', Some(it), ..) => format!("{sign}{it:b}"),
            ('o', Some(it), ..) => format!("{sign}{it:o}"),
            ('x', Some(it), ..) => format!("{sign}{it:x}"),
            ('b', .., Value::Bool(it)) => u8::from(*it).to_string(),
            ('x', .., Value::String(text)) => hex(text.as_bytes()),
            ('x', .., Value::Bytes(bytes)) => hex(bytes),
            ('d' | 'e' | 'f', _, Some(it), _) if !it.is_finite() => {
                it.to_string().replace("inf", "Infinity")
            }
            // The sum turns -0 into 0.
            ('f', _, Some(it), _) => with_thousands(format!("{:.precision$}", it + 0.0)),
            ('e', _, Some(it), _) => with_go_exponent(&format!("{it:.precision$e}")),
            _ => return Err(cannot_format(verb, value)),
        },
    )
}

/// `%s`. Inside a list or a map, a value is written as a literal.
fn shown(value: &Value<'_>, levels: usize, meter: &mut Meter) -> Result<String> {
    let is_inner = levels < DEEPEST_VALUE;
    let mut inner = |value: &Value<'_>| shown(value, one_level_down(levels)?, meter);
    let text = match value {
        Value::Null => "null".to_owned(),
        Value::Type(name) => (*name).to_owned(),
        Value::List(list) => {
            format!(
                "[{}]",
                list.iter()
                    .map(inner)
                    .collect::<Result<Vec<_>>>()?
                    .join(", ")
            )
        }
        Value::Map(map) => {
            let entries = map
                .iter()
                .map(|(key, value)| Ok(inner(key)? + ":" + &inner(value)?));
            let mut entries = entries.collect::<Result<Vec<_>>>()?;
            entries.sort();
            format!("{{{}}}", entries.join(", "))
        }
        Value::String(text) if is_inner => quote(text),
        Value::Double(number) if is_inner => format!("{number:.6}"),
        Value::Bytes(_) if is_inner => format!("b{}", quote(&to_text(value)?)),
        Value::Timestamp(..) if is_inner => format!("timestamp({})", quote(&to_text(value)?)),
        Value::Duration(_) if is_inner => format!("duration({})", quote(&to_text(value)?)),
        _ => to_text(value).map_err(|_| cannot_format('s', value))?,
    };
    meter.spend(1)?;
    meter.allocate(text.len())?;
    Ok(text)
}

fn cannot_format(verb: char, value: &Value<'_>) -> Error {
    let found = value.type_name();
    Error::failed(format!(
        "error during formatting: %{verb} cannot be used on {found}"
    ))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut digits, byte| {
        let _ = write!(digits, "{byte:02x}");
        digits
    })
}

fn with_thousands(mut number: String) -> String {
    let first_digit = usize::from(number.starts_with('-'));
    let mut end = number.find('.').unwrap_or(number.len());
    while end > first_digit + 3 {
        end -= 3;
        number.insert(end, ',');
    }
    number
}
