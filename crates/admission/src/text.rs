//! Users' text, made fit to repeat in a message.

use std::borrow::Cow;

const LONGEST_ECHOED_VALUE: usize = 64;
/// The longest name that Kubernetes gives an object.
pub(crate) const LONGEST_NAME: usize = 253;

/// Cuts `text` to at most `longest` characters, the last of which then is `…`.
pub fn shorten(text: &str, longest: usize) -> Cow<'_, str> {
    if text.len() <= longest || text.chars().nth(longest).is_none() {
        return text.into();
    }
    let kept = text.chars().take(longest.saturating_sub(1));
    kept.chain(['…']).collect()
}

/// Quotes a value for a message: cut short, with quotes and control characters escaped.
pub fn quote(text: &str) -> String {
    format!("{:?}", shorten(text, LONGEST_ECHOED_VALUE))
}

/// Escapes whatever a reader of `text` would obey or refuse, where it should show it.
///
/// The readers are terminals, the logs of CI systems, XML parsers, and the API server, which drops a
/// warning that holds a control character. The result is one line.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |character| match character {
        '\t' | '\r' | '\n' => character.escape_default().to_string(),
        _ => character.escape_unicode().to_string(),
    })
}

/// [`printable`] for a text whose line feeds and tabs are meant.
pub(crate) fn printable_lines(text: &str) -> String {
    let line = |it: &str| Vec::from_iter(it.split('\t').map(printable)).join("\t");
    Vec::from_iter(text.split('\n').map(line)).join("\n")
}

/// [`printable`] for JSON. It spells the same values, so a program reads what it would have read.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    escape(json, |character| match character {
        // Inside a string these are escaped already, so they stand between values.
        '\t' | '\r' | '\n' => character.to_string(),
        _ => format!("\\u{:04x}", u32::from(character)),
    })
}

fn escape(text: &str, spell: impl Fn(char) -> String) -> Cow<'_, str> {
    let indent = text.len() - text.trim_start().len();
    let is_obeyed = |offset: usize, character: char| match character {
        // GitHub Actions trims a line before it looks for `::error::`.
        ':' => offset == indent && text[offset..].starts_with("::"),
        '#' => opens_log_command(&text[offset..]),
        _ => is_unprintable(character),
    };
    let mut escaped = String::new();
    let mut copied = 0;
    for (offset, character) in text.char_indices() {
        if is_obeyed(offset, character) {
            escaped += &text[copied..offset];
            escaped += &spell(character);
            copied = offset + character.len_utf8();
        }
    }
    if copied == 0 {
        text.into()
    } else {
        (escaped + &text[copied..]).into()
    }
}

/// `##[`, `##vso[` or `##teamcity[`, which CI systems obey anywhere in a line.
fn opens_log_command(text: &str) -> bool {
    text.strip_prefix("##").is_some_and(|rest| {
        rest.trim_start_matches(|letter: char| letter.is_ascii_alphabetic())
            .starts_with('[')
    })
}

fn is_unprintable(character: char) -> bool {
    let reorders = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    let breaks_line = matches!(character, '\u{2028}' | '\u{2029}');
    let is_no_xml = matches!(character, '\u{fffe}' | '\u{ffff}');
    character.is_control() || reorders || breaks_line || is_no_xml
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortens_by_characters() {
        assert_eq!(shorten("不能为负数", 5), "不能为负数");
        assert_eq!(shorten("不能为负数", 4), "不能为…");
    }

    #[test]
    fn quotes_keep_text_on_one_line() {
        assert_eq!(quote("a\"\n\x1b[2J"), r#""a\"\n\u{1b}[2J""#);
        assert_eq!(quote(&"x".repeat(1000)).chars().count(), 66);
    }

    const OBEYED: [(&str, &str); 7] = [
        ("a\x1b[2Jb\r\n\u{9b}", r"a\u{1b}[2Jb\r\n\u{9b}"),
        (
            "\u{202e}\u{200f}\u{61c}\u{2066}",
            r"\u{202e}\u{200f}\u{61c}\u{2066}",
        ),
        ("\u{2028}\u{ffff}", r"\u{2028}\u{ffff}"),
        ("::error::x", r"\u{3a}:error::x"),
        (" \u{a0}::error::x", " \u{a0}\\u{3a}:error::x"),
        ("a ###[error]x", r"a #\u{23}#[error]x"),
        ("##vso[task.complete]", r"\u{23}#vso[task.complete]"),
    ];

    #[test]
    fn escapes_once_what_a_reader_would_obey() {
        for (text, escaped) in OBEYED {
            assert_eq!(printable(text), escaped);
            assert_eq!(printable(escaped), escaped);
        }
    }

    #[test]
    fn leaves_ordinary_text_alone() {
        let text = r#": 超过上限 "8" é\ [::1] ## a[0] #[x]"#;
        assert_eq!(printable(text), text);
    }

    #[test]
    fn json_keeps_its_values_and_its_layout() {
        let texts = OBEYED.map(|(text, _)| text);
        let json = serde_json::to_string_pretty(&texts).expect("JSON");
        let escaped = printable_json(&json);
        assert!(escaped.lines().all(|line| printable(line) == line));
        assert_eq!(escaped.lines().count(), json.lines().count());
        let read: Vec<String> = serde_json::from_str(&escaped).expect("JSON");
        assert_eq!(read, texts);
    }
}
