//! Splits a module's text into tokens.

use std::borrow::Cow;

use crate::syntax::{DEEPEST_NESTING, Problem};

/// Each comes before any that it begins with.
const SYMBOLS: [&str; 25] = [
    ":=", "==", "!=", "<=", ">=", "{", "}", "[", "]", "(", ")", ",", ";", ":", ".", "=", "<", ">",
    "+", "-", "*", "/", "%", "&", "|",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Kind<'s> {
    /// An identifier or a keyword.
    Name(&'s str),
    Number(&'s str),
    String(Cow<'s, str>),
    Symbol(&'static str),
    /// The start of `$"…"`. Strings and expressions in braces follow, up to `TemplateEnd`.
    TemplateStart,
    TemplateEnd,
    End,
}

/// What stands between a token and the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    None,
    Space,
    Newline,
}

#[derive(Clone, Debug)]
pub struct Token<'s> {
    pub kind: Kind<'s>,
    pub line: usize,
    pub gap: Gap,
}

/// The last token is always [`Kind::End`].
pub fn tokens(text: &str) -> Result<Vec<Token<'_>>, Problem> {
    let mut lexer = Lexer {
        rest: text.trim_start_matches('\u{feff}'),
        line: 1,
        tokens: Vec::with_capacity(text.len() / 4),
        open_templates: 0,
    };
    while *lexer.token()? != Kind::End {}
    Ok(lexer.tokens)
}

struct Lexer<'s> {
    rest: &'s str,
    line: usize,
    tokens: Vec<Token<'s>>,
    open_templates: usize,
}

impl<'s> Lexer<'s> {
    /// Adds the next token, or all those of a template string, and gives the last.
    fn token(&mut self) -> Result<&Kind<'s>, Problem> {
        let gap = self.skip_space();
        let line = self.line;
        let kind = match self.rest.as_bytes() {
            [] => Kind::End,
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
                Kind::Name(self.take(self.end_of(0, |it| it.is_ascii_alphanumeric() || it == b'_')))
            }
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => self.number()?,
            [quote @ (b'"' | b'`'), ..] => {
                self.take(1);
                let text = self.text(*quote, false)?;
                self.take(1);
                Kind::String(text)
            }
            [b'$', quote @ (b'"' | b'`'), ..] => {
                self.push(Kind::TemplateStart, gap);
                self.take(2);
                self.template(*quote)?;
                Kind::TemplateEnd
            }
            _ => self.symbol()?,
        };
        self.tokens.push(Token { kind, line, gap });
        Ok(&self.tokens[self.tokens.len() - 1].kind)
    }

    fn push(&mut self, kind: Kind<'s>, gap: Gap) {
        let line = self.line;
        self.tokens.push(Token { kind, line, gap });
    }

    fn take(&mut self, length: usize) -> &'s str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        self.line += taken.bytes().filter(|&it| it == b'\n').count();
        taken
    }

    /// Where the run of wanted bytes that begins at `start` ends.
    fn end_of(&self, start: usize, is_wanted: impl Fn(u8) -> bool) -> usize {
        let bytes = self.rest.bytes().skip(start);
        start + bytes.take_while(|&it| is_wanted(it)).count()
    }

    fn skip_space(&mut self) -> Gap {
        let (line, length) = (self.line, self.rest.len());
        loop {
            self.take(self.end_of(0, |it| matches!(it, b' ' | b'\t' | b'\r' | b'\n')));
            if !self.rest.starts_with('#') {
                break;
            }
            self.take(self.end_of(0, |it| it != b'\n'));
        }
        match (self.line > line, self.rest.len() < length) {
            (true, _) => Gap::Newline,
            (false, true) => Gap::Space,
            (false, false) => Gap::None,
        }
    }

    fn symbol(&mut self) -> Result<Kind<'s>, Problem> {
        let Some(symbol) = SYMBOLS.into_iter().find(|it| self.rest.starts_with(it)) else {
            let character = self.rest.chars().next().unwrap_or_default();
            return Err(self.problem(format!("unexpected character {character:?}")));
        };
        self.take(symbol.len());
        Ok(Kind::Symbol(symbol))
    }

    fn number(&mut self) -> Result<Kind<'s>, Problem> {
        let bytes = self.rest.as_bytes();
        let digits_from = |start| self.end_of(start, |it| it.is_ascii_digit());
        let mut end = digits_from(0);
        if bytes.get(end) == Some(&b'.') {
            end = digits_from(end + 1);
        }
        if let Some(b'e' | b'E') = bytes.get(end) {
            let has_sign = matches!(bytes.get(end + 1), Some(b'+' | b'-'));
            end = digits_from(end + 1 + usize::from(has_sign));
        }
        if bytes.get(end).is_some_and(u8::is_ascii_alphabetic) {
            return Err(self.problem("illegal number format: a quantity needs quotes"));
        }
        Ok(Kind::Number(self.take(end)))
    }

    /// Takes all before the closing quote, or in a template, before the next expression.
    fn text(&mut self, quote: u8, is_template: bool) -> Result<Cow<'s, str>, Problem> {
        let (bytes, is_raw) = (self.rest.as_bytes(), quote == b'`');
        let mut end = 0;
        loop {
            end += match bytes.get(end..).unwrap_or_default() {
                [b'\\', b'{', ..] if is_template => 2,
                [b'\\', ..] if !is_raw => 2,
                [b'{', ..] if is_template => break,
                [byte, ..] if *byte == quote => break,
                [byte, ..] if is_raw || *byte != b'\n' => 1,
                _ => return Err(self.problem("non-terminated string")),
            };
        }
        let mut text = Cow::Borrowed(self.take(end));
        if is_template {
            text = text.replace("\\{", "{").into();
        }
        if is_raw || !text.contains('\\') {
            return Ok(text);
        }
        let unescaped = serde_json::from_str::<String>(&format!("\"{text}\""));
        unescaped.map(Cow::Owned).map_err(|_| {
            self.problem("illegal escape sequence: double the backslash, or use a `raw string`")
        })
    }

    fn template(&mut self, quote: u8) -> Result<(), Problem> {
        self.open_templates += 1;
        if self.open_templates > DEEPEST_NESTING {
            return Err(self.problem("template strings are nested too deeply"));
        }
        loop {
            let text = self.text(quote, true)?;
            self.push(Kind::String(text), Gap::Space);
            if !self.rest.starts_with('{') {
                self.take(1);
                self.open_templates -= 1;
                return Ok(());
            }
            let mut open_braces = 0;
            loop {
                match self.token()? {
                    Kind::Symbol("{") => open_braces += 1,
                    Kind::Symbol("}") if open_braces == 1 => break,
                    Kind::Symbol("}") => open_braces -= 1,
                    Kind::End => return Err(self.problem("non-terminated string")),
                    _ => {}
                }
            }
        }
    }

    fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.line, message)
    }
}
