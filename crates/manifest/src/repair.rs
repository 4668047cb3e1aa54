//! Respells what kubectl reads and a YAML 1.2 parser refuses. No line moves.

use std::borrow::Cow;
use std::fmt::Write;

use serde_saphyr::granit_parser::{ErrorKind, ScanError};

/// Escapes the characters that valid JSON may hold and YAML may not, and replaces lone
/// surrogates, as Go does.
pub fn json(text: &str) -> Cow<'_, str> {
    let needs_escape = |character| {
        matches!(
            character,
            '\u{7f}'..='\u{9f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    if !text.contains("\\u") && !text.contains(needs_escape) {
        return text.into();
    }
    let mut repaired = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        let (length, code) = match code_unit(rest) {
            Some(0xD800..=0xDBFF) if matches!(code_unit(&rest[6..]), Some(0xDC00..=0xDFFF)) => {
                (12, None)
            }
            Some(0xD800..=0xDFFF) => (6, Some(char::REPLACEMENT_CHARACTER)),
            _ if rest.starts_with(r"\\") => (2, None),
            _ => (
                character.len_utf8(),
                needs_escape(character).then_some(character),
            ),
        };
        match code {
            Some(code) => drop(write!(repaired, "\\u{:04x}", u32::from(code))),
            None => repaired.push_str(&rest[..length]),
        }
        rest = &rest[length..];
    }
    repaired.into()
}

/// The value of the `\uXXXX` that `text` starts with.
fn code_unit(text: &str) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()
}

/// kubectl cuts `---` lines out before it parses, so a comment may touch one, and a byte order
/// mark may follow one.
pub fn separator(document: &str) -> Cow<'_, str> {
    let Some(rest) = document.strip_prefix("---") else {
        return document.into();
    };
    let (line, body) = rest.split_once('\n').unwrap_or((rest, ""));
    let unmarked = body.strip_prefix('\u{feff}');
    if line.starts_with('#') || (unmarked.is_some() && is_blank_or_comment(line)) {
        format!("---\n{}", unmarked.unwrap_or(body)).into()
    } else {
        document.into()
    }
}

fn is_blank_or_comment(line: &str) -> bool {
    matches!(line.trim_start().chars().next(), None | Some('#'))
}

/// `text` without the cause of `error`, if kubectl would have read past it.
pub fn syntax(text: &str, error: &ScanError) -> Option<String> {
    let (before, rest) = text.split_at_checked(error.marker().byte_offset()?)?;
    Some(match error.kind() {
        // `[cat, -]`
        ErrorKind::PlainScalarStartsWithDashFlowIndicator => {
            format!("{before}'-'{}", rest.strip_prefix('-')?)
        }
        // `"text"#comment`
        ErrorKind::CommentNotSeparated => format!("{before} #{}", rest.strip_prefix('#')?),
        // `"it\'s"`
        ErrorKind::UnknownQuotedScalarEscape => {
            let backslash = escaped_apostrophe(rest)?;
            format!("{before}{}{}", &rest[..backslash], &rest[backslash + 1..])
        }
        _ => return None,
    })
}

/// Where the first `\'` is in the double-quoted scalar that `text` starts with.
fn escaped_apostrophe(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        match bytes.next()? {
            (_, b'"') => return None,
            (offset, b'\\') if bytes.next()?.1 == b'\'' => return Some(offset),
            _ => {}
        }
    }
}
