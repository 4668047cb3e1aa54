//! Regexes, and the globs and templates that are matched as regexes.

use std::iter::Peekable;
use std::ops::Range;
use std::str::Chars;

use admission_go::regex;

use super::{Builtin, Context, builtin};
use crate::value::{Collector, Halt, OrUndefined, Outcome, Value, if_defined};

const TWO: &str = "string, string";
const TWO_AND_A_LIMIT: &str = "string, string, number";

pub const BUILTINS: &[Builtin] = &[
    builtin("regex.match", TWO, |it, cx| {
        is_match(it[0].str()?, it[1].str()?, cx)
    }),
    builtin("re_match", TWO, |it, cx| {
        is_match(it[0].str()?, it[1].str()?, cx)
    }),
    builtin("regex.is_valid", "string", |it, cx| {
        let result = it[0].str().and_then(|regex| is_match(regex, "", cx));
        Ok(if_defined(result)?.is_some().into())
    }),
    builtin("regex.find_n", TWO_AND_A_LIMIT, |it, cx| {
        let text = it[1].str()?;
        let found = find_all(it[0].str()?, text, limit(&it[2])?, cx)?;
        cx.strings(found.into_iter().map(|place| &text[place]))
    }),
    builtin(
        "regex.find_all_string_submatch_n",
        TWO_AND_A_LIMIT,
        submatches,
    ),
    builtin("regex.split", TWO, split),
    builtin("regex.replace", "string, string, string", |it, cx| {
        let replaced = regex::replace_all(it[1].str()?, it[0].str()?, it[2].str()?, cx.budget);
        cx.string(replaced.or_undefined()?)
    }),
    builtin(
        "regex.template_match",
        "string, string, string, string",
        template_match,
    ),
    builtin("glob.match", "string, array|null, string", glob_match),
    builtin("glob.quote_meta", "string", |it, cx| {
        cx.budget.spend(it[0].str()?.len())?;
        let escape = |it: char| {
            r"*?\[]{}"
                .contains(it)
                .then_some('\\')
                .into_iter()
                .chain([it])
        };
        cx.string(String::from_iter(it[0].str()?.chars().flat_map(escape)))
    }),
];

fn is_match<'a>(regex: &str, text: &str, context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let regex = context
        .searches
        .compile(regex, context.budget)
        .or_undefined()?;
    Ok(context
        .searches
        .is_match(&regex, text, context.budget)?
        .into())
}

/// A negative limit means all.
fn limit(value: &Value<'_>) -> Outcome<usize> {
    Ok(usize::try_from(value.int()?).unwrap_or(usize::MAX))
}

fn find_all(
    regex: &str,
    text: &str,
    limit: usize,
    context: &mut Context<'_>,
) -> Outcome<Vec<Range<usize>>> {
    let regex = context
        .searches
        .compile(regex, context.budget)
        .or_undefined()?;
    let held = context.budget.temporary_bytes();
    let found = context
        .searches
        .find_all(&regex, text, limit, context.budget)?;
    // The strings that are made of them count for themselves, and only while they live.
    context.budget.release_to(held);
    Ok(found)
}

fn submatches<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let (regex, text) = (arguments[0].str()?, arguments[1].str()?);
    let found = regex::find_all_submatches(regex, text, limit(&arguments[2])?, context.budget);
    let mut matches = Collector::new();
    for groups in found.or_undefined()? {
        matches.push(context.strings(groups)?)?;
    }
    Ok(matches.into_array()?)
}

/// As Go's `Regexp.Split`, which makes no empty string of an empty match at either end.
fn split<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let (regex, text) = (arguments[0].str()?, arguments[1].str()?);
    let (mut parts, mut start, mut end) = (Vec::new(), 0, 0);
    for found in find_all(regex, text, usize::MAX, context)? {
        end = found.start;
        parts.extend((found.end > 0).then(|| &text[start..end]));
        start = found.end;
    }
    if end != text.len() || text.is_empty() && !regex.is_empty() {
        parts.push(&text[start..]);
    }
    context.strings(parts)
}

/// A regex for exactly this character.
fn literal(character: char) -> String {
    match character.is_ascii_alphanumeric() {
        true => character.to_string(),
        false => format!(r"\x{{{:x}}}", u32::from(character)),
    }
}

fn only_character(value: &Value<'_>) -> Outcome<char> {
    value.str()?.parse().ok().or_undefined()
}

/// The template is literal text, with regexes between delimiters.
fn template_match<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let (opening, closing) = (
        only_character(&arguments[2])?,
        only_character(&arguments[3])?,
    );
    let (mut regex, mut depth) = (String::new(), 0_usize);
    context.budget.spend(arguments[0].str()?.len())?;
    for character in arguments[0].str()?.chars() {
        let was_inside = depth > 0;
        if character == opening {
            depth += 1;
        } else if character == closing {
            depth = depth.checked_sub(1).or_undefined()?;
        }
        match (was_inside, depth > 0) {
            (false, false) => regex += &literal(character),
            (false, true) => regex.push('('),
            (true, true) => regex.push(character),
            (true, false) => regex.push(')'),
        }
    }
    is_match(&format!("^{regex}$"), arguments[1].str()?, context)
}

/// The syntax is that of gobwas/glob. `*` and `?` stop at a delimiter, which is `.` by default.
fn glob_match<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let wildcard = match &arguments[1] {
        Value::Null => ".".to_owned(),
        Value::Array(delimiters) if delimiters.len() == 0 => "[^.]".to_owned(),
        Value::Array(delimiters) => {
            let delimiters = delimiters.iter().map(|it| only_character(&it).map(literal));
            format!("[^{}]", delimiters.collect::<Outcome<String>>()?)
        }
        _ => return Err(Halt::Undefined),
    };
    let glob = arguments[0].str()?;
    // That library lets the two ends overlap, so `a/**/b` matches `a/b`.
    let is_plain = |text: &str| !text.contains(['*', '?', '[', '{', '\\']);
    if let Some((start, end)) = glob
        .split_once("**")
        .filter(|it| is_plain(it.0) && is_plain(it.1))
    {
        let text = arguments[2].str()?;
        return Ok((text.starts_with(start) && text.ends_with(end)).into());
    }
    context
        .budget
        .spend(glob.len().saturating_mul(wildcard.len()))?;
    let (mut glob, mut regex, mut depth) = (glob.chars().peekable(), String::new(), 0_usize);
    while let Some(character) = glob.next() {
        regex += &match character {
            '*' if glob.next_if_eq(&'*').is_some() => ".*".to_owned(),
            '*' => format!("{wildcard}*"),
            '?' => wildcard.clone(),
            '[' => class(&mut glob).or_undefined()?,
            '\\' => glob.next().map(literal).unwrap_or_default(),
            '{' => {
                depth += 1;
                "(?:".to_owned()
            }
            ',' if depth > 0 => "|".to_owned(),
            '}' if depth > 0 => {
                depth -= 1;
                ")".to_owned()
            }
            other => literal(other),
        };
    }
    is_match(
        &format!("(?s)^{regex}{}$", ")".repeat(depth)),
        arguments[2].str()?,
        context,
    )
}

/// What follows a `[`: one range, or a list of characters.
fn class(glob: &mut Peekable<Chars<'_>>) -> Option<String> {
    let negation = if glob.next_if_eq(&'!').is_some() {
        "^"
    } else {
        ""
    };
    let mut members = String::new();
    loop {
        match glob.next()? {
            ']' => return (!members.is_empty()).then(|| format!("[{negation}{members}]")),
            first if members.is_empty() && glob.next_if_eq(&'-').is_some() => {
                members = format!("{}-{}", literal(first), literal(glob.next()?));
                glob.peek().filter(|it| **it == ']')?;
            }
            '\\' => members += &literal(glob.next()?),
            other => members += &literal(other),
        }
    }
}
