//! `encoding/json`.

use std::fmt::Write;

use admission::Raw;
use admission_value::comparison::{DEEPEST_VALUE, one_level_down};
use admission_value::{Budget, Error, Result, Value};

use crate::{float, fmt};

/// Up to here, a float holds every integer.
const LARGEST_EXACT_FLOAT: f64 = (1_u64 << 53) as f64;

/// What stands for a number that has been read. Go makes a `float64` of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// Always [`Value::Double`], for a language that tells the two apart.
    Doubles,
    /// [`Value::Int`] if it is whole, so that it can go into an object's integer field.
    IntsIfWhole,
}

impl Numbers {
    /// The value that stands for `number`.
    pub fn value<'a>(self, number: f64) -> Value<'a> {
        let is_whole = number.fract() == 0.0 && number.abs() <= LARGEST_EXACT_FLOAT;
        match self {
            Self::IntsIfWhole if is_whole => Value::Int(number as i64),
            _ => Value::Double(number),
        }
    }
}

/// `json.Unmarshal`. The value does not borrow from `text`, and a whole number is an `Int`.
pub fn unmarshal<'a>(text: &str, budget: &mut Budget) -> Result<Value<'a>> {
    unmarshal_with(Numbers::IntsIfWhole, text, budget)
}

/// As [`unmarshal`], with a choice of what stands for numbers.
pub fn unmarshal_with<'a>(numbers: Numbers, text: &str, budget: &mut Budget) -> Result<Value<'a>> {
    budget.scan(text.len())?;
    let json = serde_json::from_str(text).map_err(|error| syntax_error(text, &error))?;
    read(json, numbers, DEEPEST_VALUE, budget)
}

fn read<'a>(
    json: Raw<'_>,
    numbers: Numbers,
    levels: usize,
    budget: &mut Budget,
) -> Result<Value<'a>> {
    budget.spend(1)?;
    budget.scan(json.text().len())?;
    // A short string or an empty collection takes about as much again beside its value.
    budget.allocate_values(3)?;
    if let Some(text) = json.string() {
        budget.allocate(text.len())?;
        return Ok(text.into_owned().into());
    }
    let inner = |json, budget: &mut Budget| read(json, numbers, one_level_down(levels)?, budget);
    if let Some(items) = json.items() {
        let items = items.into_iter().map(|item| inner(item, budget));
        return Ok(items.collect::<Result<Vec<_>>>()?.into());
    }
    if let Some(members) = json.members() {
        let entries = members.into_iter().map(|(key, value)| {
            budget.allocate(size_of::<Value<'_>>() + key.len())?;
            Ok((key.into_owned().into(), inner(value, budget)?))
        });
        return Ok(Value::map(entries.collect::<Result<_>>()?));
    }
    match json.text() {
        "null" => Ok(Value::Null),
        word @ ("true" | "false") => Ok((word == "true").into()),
        number => float::parse(number)
            .map(|it| numbers.value(it))
            .ok_or_else(|| {
                Error::failed(format!(
                    "json: cannot unmarshal number {number} into Go value of type float64"
                ))
            }),
    }
}

/// What serde_json has found wrong in `text`, in Go's words.
pub fn syntax_error(text: &str, error: &serde_json::Error) -> Error {
    let before = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1));
    let place = (before.map(str::len).sum::<usize>() + error.column()).saturating_sub(1);
    let byte = text.as_bytes().get(place).filter(|_| !error.is_eof());
    let Some(&byte) = byte else {
        return Error::failed("unexpected end of JSON input");
    };
    let problem = error.to_string();
    let context = match problem.split(" at line ").next().unwrap_or_default() {
        "trailing comma" if byte == b'}' => "looking for beginning of object key string",
        "expected value" | "trailing comma" => "looking for beginning of value",
        "key must be a string" => "looking for beginning of object key string",
        "expected `:`" => "after object key",
        "expected `,` or `}`" => "after object key:value pair",
        "expected `,` or `]`" => "after array element",
        "trailing characters" => "after top-level value",
        "invalid escape" => "in string escape code",
        "invalid number" => "in numeric literal",
        "expected ident" => "in literal",
        _ => return Error::failed(format!("invalid JSON: {problem}")),
    };
    let character = fmt::quote_character(byte.into());
    Error::failed(format!("invalid character {character} {context}"))
}

/// `json.Marshal`: keys are sorted, and `<`, `>` and `&` are escaped.
pub fn marshal(value: &Value<'_>, budget: &mut Budget) -> Result<String> {
    let mut json = String::new();
    write(value, DEEPEST_VALUE, &mut json, budget)?;
    budget.allocate(json.len())?;
    Ok(json)
}

fn write(value: &Value<'_>, levels: usize, json: &mut String, budget: &mut Budget) -> Result<()> {
    budget.spend(1)?;
    budget.has_room_for(json.len())?;
    let unsupported = |what: &str| Error::failed(format!("json: unsupported {what}"));
    match value {
        Value::Null => *json += "null",
        Value::Bool(it) => *json += &it.to_string(),
        Value::Int(it) => *json += &it.to_string(),
        Value::Uint(it) => *json += &it.to_string(),
        Value::Double(it) => {
            let not_finite = || unsupported(&format!("value: {}", float::general(*it)));
            *json += &float::json(*it).ok_or_else(not_finite)?;
        }
        Value::String(text) => budget.scan(text.len()).map(|()| write_string(text, json))?,
        Value::List(items) => {
            json.push('[');
            for (place, item) in items.iter().enumerate() {
                json.extend((place > 0).then_some(','));
                write(item, one_level_down(levels)?, json, budget)?;
            }
            json.push(']');
        }
        Value::Map(entries) => {
            json.push('{');
            for (place, (key, value)) in entries.iter().enumerate() {
                let key = key
                    .as_str()
                    .ok_or_else(|| unsupported("type: a key that is no string"))?;
                budget.scan(key.len())?;
                json.extend((place > 0).then_some(','));
                write_string(key, json);
                json.push(':');
                write(value, one_level_down(levels)?, json, budget)?;
            }
            json.push('}');
        }
        _ if let Some(text) = value.as_json_string() => write_string(&text, json),
        _ => return Err(unsupported(&format!("type: {}", value.type_name()))),
    }
    Ok(())
}

fn write_string(text: &str, json: &mut String) {
    json.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => json.extend(['\\', character]),
            '\x08' => *json += r"\b",
            '\x0c' => *json += r"\f",
            '\n' => *json += r"\n",
            '\r' => *json += r"\r",
            '\t' => *json += r"\t",
            '\0'..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                _ = write!(json, r"\u{:04x}", u32::from(character));
            }
            _ => json.push(character),
        }
    }
    json.push('"');
}
