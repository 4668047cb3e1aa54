//! Go's regular expressions, run by `regex-lite`.
//!
//! `regex` would take tens of milliseconds and of megabytes to compile `[\w.-]{0,127}`, and its
//! Unicode `\w` and `\d` change verdicts.

use std::iter::Peekable;
use std::str::Chars;
use std::sync::OnceLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::Result;

const MOST_REPEATS: usize = 1000;

/// A regex in Go's syntax. It is compiled when it is first used.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Pattern {
    text: String,
    #[serde(skip)]
    compiled: OnceLock<Result<Compiled>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Compiled {
    pub regex: Regex,
    /// About how many states a search may have to follow for each byte.
    pub weight: usize,
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            compiled: OnceLock::new(),
        }
    }

    pub(crate) fn compiled(&self) -> Result<&Compiled> {
        let compiled = self.compiled.get_or_init(|| {
            compile(&self.text).map_err(|why| Error::failed(format!("error parsing regexp: {why}")))
        });
        compiled.as_ref().map_err(Error::clone)
    }
}

type Rest<'a> = Peekable<Chars<'a>>;

/// Spells out what Go takes literally, and `regex-lite` would not.
fn compile(go: &str) -> std::result::Result<Compiled, String> {
    let (mut rest, mut ours, mut weight) = (go.chars().peekable(), String::new(), go.len());
    while let Some(character) = rest.next() {
        match character {
            '\\' if rest.next_if_eq(&'Q').is_some() => {
                while let Some(quoted) = rest.next() {
                    if quoted == '\\' && rest.next_if_eq(&'E').is_some() {
                        break;
                    }
                    ours += &literal(quoted);
                }
            }
            '\\' => ours += &escape(&mut rest)?,
            '[' => ours += &class(&mut rest)?,
            '{' => match repeats(rest.clone()) {
                Some(count) if count > MOST_REPEATS => return Err("invalid repeat count".into()),
                Some(count) => {
                    weight += count;
                    ours.push('{');
                }
                None => ours += &literal('{'),
            },
            _ => ours.push(character),
        }
    }
    let regex = Regex::new(&ours).map_err(|error| error.to_string())?;
    Ok(Compiled { regex, weight })
}

fn literal(character: char) -> String {
    format!("\\x{{{:x}}}", u32::from(character))
}

/// The highest count of `{2}`, `{2,}` or `{2,5}`, if that is what follows a brace.
fn repeats(mut rest: Rest<'_>) -> Option<usize> {
    let counts: String =
        std::iter::from_fn(|| rest.next_if(|it| matches!(it, '0'..='9' | ','))).collect();
    rest.next_if_eq(&'}')?;
    let (least, most) = counts.split_once(',').unwrap_or((&counts, ""));
    let least = least.parse().ok()?;
    if most.is_empty() {
        Some(least)
    } else {
        most.parse().ok()
    }
}

/// What follows a backslash.
fn escape(rest: &mut Rest<'_>) -> std::result::Result<String, String> {
    Ok(
        match rest
            .next()
            .ok_or("trailing backslash at end of expression")?
        {
            'p' | 'P' => {
                return Err("Unicode classes are not supported; list the characters".into());
            }
            first @ '0'..='7' if first == '0' || rest.peek().is_some_and(|it| it.is_digit(8)) => {
                let more = std::iter::from_fn(|| rest.next_if(|it| it.is_digit(8))).take(2);
                let digits = [first]
                    .into_iter()
                    .chain(more)
                    .filter_map(|it| it.to_digit(8));
                format!(
                    "\\x{{{:x}}}",
                    digits.fold(0, |code, digit| code * 8 + digit)
                )
            }
            'x' if rest.peek() == Some(&'{') => {
                format!(
                    "\\x{}}}",
                    String::from_iter(rest.take_while(|it| *it != '}'))
                )
            }
            'x' => format!("\\x{}", String::from_iter(rest.take(2))),
            // Go's spaces do not include the vertical tab.
            's' => "[\\t\\n\\f\\r ]".to_owned(),
            other if other.is_alphanumeric() => format!("\\{other}"),
            other => literal(other),
        },
    )
}

/// What follows an opening bracket. Go has no nested classes, and no operators on them.
fn class(rest: &mut Rest<'_>) -> std::result::Result<String, String> {
    const UNCLOSED: &str = "missing closing ]";
    let mut ours = String::from("[");
    ours.extend(rest.next_if_eq(&'^'));
    let member = |character, rest: &mut Rest<'_>| match character {
        '\\' => escape(rest).map(|it| it.trim_matches(['[', ']']).to_owned()),
        _ => Ok(literal(character)),
    };
    let start = ours.len();
    loop {
        let character = rest.next().ok_or(UNCLOSED)?;
        if character == ']' && ours.len() > start {
            return Ok(ours + "]");
        }
        if character == '[' && rest.peek() == Some(&':') {
            let name: String = rest.clone().take(10).take_while(|it| *it != ']').collect();
            if name.len() > 2 && name.ends_with(':') {
                ours += &format!("[{name}]");
                rest.nth(name.chars().count());
                continue;
            }
        }
        let is_set = character == '\\' && rest.peek().is_some_and(|it| "dDsSwW".contains(*it));
        ours += &member(character, rest)?;
        let mut ahead = rest.clone();
        if !is_set && ahead.next() == Some('-') && ahead.next().is_some_and(|it| it != ']') {
            let end = rest.nth(1).ok_or(UNCLOSED)?;
            ours += &format!("-{}", member(end, rest)?);
        }
    }
}
