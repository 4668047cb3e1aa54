//! The standard string functions, and the strings extension. An index counts characters.

use super::found_at;
use crate::meter::Meter;
use crate::{Error, Value};
use admission_value::Result;
use admission_value::Text;

overloads! { |meter|
    ".contains" [String(text), String(part)] => text.contains(&**part);
    ".startsWith" [String(text), String(part)] => text.starts_with(&**part);
    ".endsWith" [String(text), String(part)] => text.ends_with(&**part);
    ".lowerAscii" [String(text)] => text.to_ascii_lowercase();
    ".upperAscii" [String(text)] => text.to_ascii_uppercase();
    ".trim" [String(text)] => text.part(str::trim);
    ".reverse" [String(text)] => text.chars().rev().collect::<std::string::String>();
    "strings.quote" [String(text)] => quote(text);

    ".charAt" [String(text), Int(index)] => {
        let start = byte_at(text, *index)?;
        text.part(|text| &text[start..text.ceil_char_boundary(start + 1)])
    };
    ".substring" [String(text), Int(start)] => {
        let start = byte_at(text, *start)?;
        text.part(|text| &text[start..])
    };
    ".substring" [String(text), Int(start), Int(end)] => substring(text, *start, *end)?;

    ".indexOf" [String(text), String(part)] => index_at(text, text.find(&**part));
    // As in the API server, which is more lenient with an offset than CEL's specification.
    ".indexOf" | ".lastIndexOf" [String(text), String(part), Int(from)] => {
        let Some(found) = without_a_search(text, part, *from) else { return Ok(None) };
        found
    };
    ".indexOf" [String(text), String(part), Int(from)] => {
        let from = byte_at(text, *from)?;
        index_at(text, text[from..].find(&**part).map(|byte| from + byte))
    };
    ".lastIndexOf" [String(text), String(part)] => index_at(text, text.rfind(&**part));
    ".lastIndexOf" [String(text), String(part), Int(from)] => {
        let end = text.floor_char_boundary(byte_at(text, *from)? + part.len());
        index_at(text, text[..end].rfind(&**part))
    };

    ".replace" [String(text), String(old), String(new)] => replace(text, old, new, -1, meter)?;
    ".replace" [String(text), String(old), String(new), Int(most)] => {
        replace(text, old, new, *most, meter)?
    };
    ".split" [String(text), String(separator)] => split(text, separator, -1, meter)?;
    ".split" [String(text), String(separator), Int(most)] => split(text, separator, *most, meter)?;
    ".join" [List(parts)] => join(parts, "", meter)?;
    ".join" [List(parts), String(separator)] => join(parts, separator, meter)?;
}

/// Go's counts mean "no limit" when they are negative.
pub(super) fn limit(most: i64) -> usize {
    usize::try_from(most).unwrap_or(usize::MAX)
}

/// The end of the text has an index too.
fn byte_at(text: &str, index: i64) -> Result<usize> {
    let mut starts = text
        .char_indices()
        .map(|(byte, _)| byte)
        .chain([text.len()]);
    starts
        .nth(limit(index))
        .ok_or_else(|| Error::failed(format!("index out of range: {index}")))
}

fn index_at(text: &str, byte: Option<usize>) -> i64 {
    found_at(byte.map(|byte| text[..byte].chars().count()))
}

fn substring<'a>(text: &Text<'a>, start: i64, end: i64) -> Result<Value<'a>> {
    if start > end {
        return Err(Error::failed(format!(
            "invalid substring range. start: {start}, end: {end}"
        )));
    }
    let bytes = byte_at(text, start)?..byte_at(text, end)?;
    Ok(text.part(|text| &text[bytes]).into())
}

fn replace(text: &str, old: &str, new: &str, most: i64, meter: &mut Meter) -> Result<String> {
    let count = text.matches(old).take(limit(most)).count();
    meter.spend(count)?;
    meter.has_room_for(count.saturating_mul(new.len()))?;
    Ok(text.replacen(old, new, count))
}

fn split<'a>(
    text: &Text<'a>,
    separator: &str,
    most: i64,
    meter: &mut Meter,
) -> Result<Vec<Value<'a>>> {
    // With no separator, Go cuts between characters, and not at either end.
    let is_cut = |byte: &usize| !separator.is_empty() || (1..text.len()).contains(byte);
    let cuts = text
        .match_indices(separator)
        .map(|(byte, _)| byte)
        .filter(is_cut);
    if most == 0 || (text.is_empty() && separator.is_empty()) {
        return Ok(Vec::new());
    }
    meter.allocate(text.len())?;
    let (mut parts, mut start) = (Vec::new(), 0);
    for end in cuts.take(limit(most) - 1).chain([text.len()]) {
        meter.allocate_values(1)?;
        parts.push(text.part(|text| &text[start..end]).into());
        start = end + separator.len();
    }
    Ok(parts)
}

fn join(parts: &[Value<'_>], separator: &str, meter: &mut Meter) -> Result<String> {
    meter.spend(parts.len())?;
    let texts = parts.iter().map(|part| match part {
        Value::String(text) => Ok(&**text),
        other => Err(Error::failed(format!(
            "join: invalid input: {}",
            other.type_name()
        ))),
    });
    let texts = texts.collect::<Result<Vec<_>>>()?;
    meter.has_room_for(texts.iter().map(|text| text.len() + separator.len()).sum())?;
    Ok(texts.join(separator))
}

pub(super) fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        let escape = match character {
            '\x07' => Some('a'),
            '\x08' => Some('b'),
            '\x0c' => Some('f'),
            '\n' => Some('n'),
            '\r' => Some('r'),
            '\t' => Some('t'),
            '\x0b' => Some('v'),
            '\\' | '"' => Some(character),
            _ => None,
        };
        quoted.extend(escape.map(|_| '\\'));
        quoted.push(escape.unwrap_or(character));
    }
    quoted + "\""
}

fn without_a_search(text: &str, part: &str, from: i64) -> Option<i64> {
    let is_past_the_end = usize::try_from(from).is_ok_and(|it| it >= text.chars().count());
    part.is_empty()
        .then_some(from)
        .or(is_past_the_end.then_some(-1))
}
