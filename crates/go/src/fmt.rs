//! What `fmt` prints for a value that `encoding/json` has read, where each number is a `float64`.

use admission_value::comparison::{DEEPEST_VALUE, one_level_down};
use admission_value::{Budget, Result, Value};

use crate::float;

/// `%v`, such as `map[a:[1 <nil>]]`.
pub fn value(value: &Value<'_>, budget: &mut Budget) -> Result<String> {
    let mut text = String::new();
    write(value, DEEPEST_VALUE, &mut text, budget)?;
    Ok(text)
}

fn write(value: &Value<'_>, levels: usize, text: &mut String, budget: &mut Budget) -> Result<()> {
    budget.spend(1)?;
    let mut push = |part: &str| budget.allocate(part.len() + 1).map(|()| *text += part);
    match value {
        Value::Bool(it) => push(&it.to_string()),
        Value::Int(it) => push(&float::general(*it as f64)),
        Value::Double(it) => push(&float::general(*it)),
        Value::String(it) => push(it),
        Value::List(items) => {
            push("[")?;
            for (place, item) in items.iter().enumerate() {
                text.extend((place > 0).then_some(' '));
                write(item, one_level_down(levels)?, text, budget)?;
            }
            text.push(']');
            Ok(())
        }
        Value::Map(entries) => {
            push("map[")?;
            for (place, (key, value)) in entries.iter().enumerate() {
                text.extend((place > 0).then_some(' '));
                write(key, one_level_down(levels)?, text, budget)?;
                text.push(':');
                write(value, one_level_down(levels)?, text, budget)?;
            }
            text.push(']');
            Ok(())
        }
        _ => push("<nil>"),
    }
}

/// `%T`.
pub fn type_name(value: &Value<'_>) -> &'static str {
    match value {
        Value::Bool(_) => "bool",
        Value::Int(_) | Value::Double(_) => "float64",
        Value::String(_) => "string",
        Value::List(_) => "[]interface {}",
        Value::Map(_) => "map[string]interface {}",
        _ => "<nil>",
    }
}

/// `%q` of a string.
pub fn quote(text: &str) -> String {
    let characters = text.chars().map(|it| escaped(it, '"'));
    format!("\"{}\"", String::from_iter(characters))
}

/// `%q` of a character.
pub fn quote_character(character: char) -> String {
    format!("'{}'", escaped(character, '\''))
}

fn escaped(character: char, quote: char) -> String {
    let code = u32::from(character);
    match character {
        '\x07'..='\r' => format!("\\{}", char::from(b"abtnvfr"[code as usize - 7])),
        _ if character == quote || character == '\\' => format!("\\{character}"),
        '\0'..' ' | '\x7f' => format!("\\x{code:02x}"),
        _ if character.is_ascii() || is_printable(character) => character.to_string(),
        ..='\u{ffff}' => format!("\\u{code:04x}"),
        _ => format!("\\U{code:08x}"),
    }
}

/// Rust shows its table only through escaping, where a combining mark must not come first.
fn is_printable(character: char) -> bool {
    format!("a{character}").escape_debug().count() == 2
}
