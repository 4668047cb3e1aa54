//! Splits an expression into tokens.

use admission_go::{fmt, json};

use crate::error::ParseError;
use crate::tree::Comparator;

/// A token. One that is delimited holds the text between its delimiters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'t> {
    Identifier(&'t str),
    QuotedIdentifier(&'t str),
    RawString(&'t str),
    Json(&'t str),
    Number(&'t str),
    Comparator(Comparator),
    Star,
    Dot,
    Filter,
    Flatten,
    OpenParenthesis,
    CloseParenthesis,
    OpenBracket,
    CloseBracket,
    OpenBrace,
    CloseBrace,
    Or,
    Pipe,
    And,
    Reference,
    Not,
    Comma,
    Colon,
    Current,
    LoneEquals,
    End,
}

/// Each with its name in Kyverno's messages. Of two that start alike, the longer comes first.
const PUNCTUATION: [(&str, Token<'_>, &str); 25] = [
    (".", Token::Dot, "tDot"),
    ("[?", Token::Filter, "tFilter"),
    ("[]", Token::Flatten, "tFlatten"),
    ("[", Token::OpenBracket, "tLbracket"),
    ("]", Token::CloseBracket, "tRbracket"),
    ("(", Token::OpenParenthesis, "tLparen"),
    (")", Token::CloseParenthesis, "tRparen"),
    ("{", Token::OpenBrace, "tLbrace"),
    ("}", Token::CloseBrace, "tRbrace"),
    ("*", Token::Star, "tStar"),
    (",", Token::Comma, "tComma"),
    (":", Token::Colon, "tColon"),
    ("@", Token::Current, "tCurrent"),
    ("||", Token::Or, "tOr"),
    ("|", Token::Pipe, "tPipe"),
    ("&&", Token::And, "tAnd"),
    ("&", Token::Reference, "tExpref"),
    ("==", Token::Comparator(Comparator::Equal), "tEQ"),
    ("=", Token::LoneEquals, "tUnknown"),
    ("!=", Token::Comparator(Comparator::NotEqual), "tNE"),
    ("!", Token::Not, "tNot"),
    ("<=", Token::Comparator(Comparator::LessOrEqual), "tLTE"),
    ("<", Token::Comparator(Comparator::Less), "tLT"),
    (">=", Token::Comparator(Comparator::GreaterOrEqual), "tGTE"),
    (">", Token::Comparator(Comparator::Greater), "tGT"),
];

impl Token<'_> {
    /// Its name in Kyverno's messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Identifier(_) => "tUnquotedIdentifier",
            Self::QuotedIdentifier(_) => "tQuotedIdentifier",
            Self::RawString(_) => "tStringLiteral",
            Self::Json(_) => "tJSONLiteral",
            Self::Number(_) => "tNumber",
            _ => PUNCTUATION
                .iter()
                .find(|it| it.1 == self)
                .map_or("tEOF", |it| it.2),
        }
    }
}

/// Each token with its offset. The last is [`Token::End`].
pub fn tokens(text: &str) -> Result<Vec<(Token<'_>, usize)>, ParseError> {
    let (mut tokens, mut offset) = (Vec::new(), 0);
    loop {
        let rest = text[offset..].trim_start_matches([' ', '\t', '\n', '\r']);
        offset = text.len() - rest.len();
        let (token, length) = first_token(rest).map_err(|it| ParseError::syntax(offset, &it))?;
        if let Token::QuotedIdentifier(content) = token {
            unquote(content, offset)?;
        }
        tokens.push((token, offset));
        offset += length;
        if token == Token::End {
            return Ok(tokens);
        }
    }
}

/// The name that a quoted identifier stands for.
pub fn unquote(content: &str, offset: usize) -> Result<String, ParseError> {
    read_json(&format!("\"{content}\""), offset)
}

pub fn read_json<T: serde::de::DeserializeOwned>(
    text: &str,
    offset: usize,
) -> Result<T, ParseError> {
    serde_json::from_str(text)
        .map_err(|it| ParseError::new(offset, json::syntax_error(text, &it).to_string()))
}

/// The quote, one of `'`, `"` and `` ` ``, that is still open at the end of a part of an expression.
pub fn open_quote(start_of_expression: &str) -> Option<char> {
    let mut rest = start_of_expression;
    loop {
        let (before, after) = rest.split_once(['"', '`', '\''])?;
        let quote = rest.as_bytes()[before.len()];
        let Some(content) = delimited(after, quote) else {
            return Some(quote.into());
        };
        rest = &after[content.len() + 1..];
    }
}

/// Whether `text`, put between two of `quote`, neither closes the first nor escapes the second.
pub fn stays_within_quotes(text: &str, quote: char) -> bool {
    delimited(&format!("{text}{quote}"), quote as u8) == Some(text)
}

/// The token that `text` starts with, and its length.
fn first_token(text: &str) -> Result<(Token<'_>, usize), String> {
    let Some(first) = text.chars().next() else {
        return Ok((Token::End, 0));
    };
    let run_of = |belongs: fn(&u8) -> bool| 1 + text.bytes().skip(1).take_while(belongs).count();
    Ok(match first {
        'a'..='z' | 'A'..='Z' | '_' => {
            let length = run_of(|it| it.is_ascii_alphanumeric() || *it == b'_');
            (Token::Identifier(&text[..length]), length)
        }
        '0'..='9' | '-' => {
            let length = run_of(u8::is_ascii_digit);
            (Token::Number(&text[..length]), length)
        }
        '"' | '`' | '\'' => {
            let content = delimited(&text[1..], first as u8);
            let content = content.ok_or_else(|| format!("Unclosed delimiter: {first}"))?;
            let token = match first {
                '"' => Token::QuotedIdentifier(content),
                '`' => Token::Json(content),
                _ => Token::RawString(content),
            };
            (token, content.len() + 2)
        }
        _ if let Some(it) = PUNCTUATION.iter().find(|it| text.starts_with(it.0)) => {
            (it.1, it.0.len())
        }
        '\0'..='\x7f' => return Err(format!("Unknown char: {}", fmt::quote_character(first))),
        ..='\u{ffff}' => return Err(format!(r"Unknown char: '\u{:04x}'", u32::from(first))),
        _ => return Err(format!(r"Unknown char: '\U{:08x}'", u32::from(first))),
    })
}

/// The text before the first `delimiter` that is not escaped. In a raw string, a backslash
/// escapes only a quote, and not another backslash.
fn delimited(text: &str, delimiter: u8) -> Option<&str> {
    let (bytes, mut length) = (text.as_bytes(), 0);
    loop {
        length += match bytes.get(length..)? {
            [first, ..] if *first == delimiter => return Some(&text[..length]),
            [b'\\', next, ..] if delimiter != b'\'' || *next == delimiter => 2,
            _ => 1,
        };
    }
}
