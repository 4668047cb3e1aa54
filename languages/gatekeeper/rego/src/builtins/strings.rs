//! Strings. Places and lengths count characters.

use std::borrow::Cow;

use admission_go::sprintf::{self, Argument};
use admission_go::strings::{to_lower, to_upper};
use admission_value::{Error, Text};

use super::{Builtin, Context, builtin};
use crate::value::{Halt, OrUndefined, Outcome, Value};

const TWO: &str = "string, string";
const TWO_LISTS: &str = "array|set|string, array|set|string";

pub const BUILTINS: &[Builtin] = &[
    builtin("sprintf", "string, array", format),
    builtin("startswith", TWO, |it, _| {
        Ok(it[0].str()?.starts_with(it[1].str()?).into())
    }),
    builtin("endswith", TWO, |it, _| {
        Ok(it[0].str()?.ends_with(it[1].str()?).into())
    }),
    builtin("contains", TWO, |it, _| {
        Ok(it[0].str()?.contains(it[1].str()?).into())
    }),
    builtin("concat", "string, array|set", concat),
    builtin("split", TWO, |it, cx| match (it[0].str()?, it[1].str()?) {
        (text, "") => cx.strings(text.chars()),
        (text, separator) => cx.strings(text.split(separator)),
    }),
    builtin("replace", "string, string, string", replace),
    builtin("lower", "string", |it, cx| changed(it, cx, to_lower)),
    builtin("upper", "string", |it, cx| changed(it, cx, to_upper)),
    builtin("strings.reverse", "string", |it, cx| {
        changed(it, cx, |it| it.chars().rev().collect())
    }),
    builtin("substring", "string, number, number", substring),
    builtin("indexof", TWO, |it, _| {
        let (text, wanted) = (it[0].str()?, not_empty(&it[1])?);
        Ok(text
            .find(wanted)
            .map_or((-1_i64).into(), |at| text[..at].chars().count().into()))
    }),
    builtin("indexof_n", TWO, places),
    builtin("strings.count", TWO, |it, cx| {
        cx.budget.spend(it[0].str()?.len() / 8)?;
        Ok(it[0].str()?.matches(it[1].str()?).count().into())
    }),
    builtin("trim", TWO, |it, cx| {
        trimmed(it, cx, |text, set| text.trim_matches(|c| set.contains(c)))
    }),
    builtin("trim_left", TWO, |it, cx| {
        trimmed(it, cx, |text, set| {
            text.trim_start_matches(|c| set.contains(c))
        })
    }),
    builtin("trim_right", TWO, |it, cx| {
        trimmed(it, cx, |text, set| {
            text.trim_end_matches(|c| set.contains(c))
        })
    }),
    builtin("trim_prefix", TWO, |it, cx| {
        let prefix = it[1].str()?;
        part(&it[0], cx, |text| text.strip_prefix(prefix).unwrap_or(text))
    }),
    builtin("trim_suffix", TWO, |it, cx| {
        let suffix = it[1].str()?;
        part(&it[0], cx, |text| text.strip_suffix(suffix).unwrap_or(text))
    }),
    builtin("trim_space", "string", |it, cx| part(&it[0], cx, str::trim)),
    builtin("strings.replace_n", "object, string", replace_each),
    builtin("strings.any_prefix_match", TWO_LISTS, |it, cx| {
        any_pair(it, cx, |a, b| a.starts_with(b))
    }),
    builtin("strings.any_suffix_match", TWO_LISTS, |it, cx| {
        any_pair(it, cx, |a, b| a.ends_with(b))
    }),
    builtin("internal.template_string", "array", template),
];

fn not_empty<'v>(value: &'v Value<'_>) -> Outcome<&'v str> {
    Some(value.str()?)
        .filter(|it| !it.is_empty())
        .or_undefined()
}

fn part<'a>(
    value: &Value<'a>,
    context: &mut Context<'_>,
    find: impl FnOnce(&str) -> &str,
) -> Outcome<Value<'a>> {
    if let made @ Text::Made(_) = value.text()? {
        context.budget.has_room_for(made.len())?;
    }
    Ok(Value::String(value.text()?.part(find)))
}

fn trimmed<'a>(
    arguments: &[Value<'a>],
    context: &mut Context<'_>,
    trim: for<'t> fn(&'t str, &str) -> &'t str,
) -> Outcome<Value<'a>> {
    let (text, characters) = (arguments[0].str()?, arguments[1].str()?);
    context
        .budget
        .scan(text.len().saturating_mul(characters.len()))?;
    part(&arguments[0], context, |text| trim(text, characters))
}

fn changed<'a>(
    arguments: &[Value<'a>],
    context: &mut Context<'_>,
    change: fn(&str) -> String,
) -> Outcome<Value<'a>> {
    let text = arguments[0].str()?;
    context.budget.spend(text.len() / 4)?;
    context.budget.has_room_for(2 * text.len())?;
    context.string(change(text))
}

/// OPA hands Go a number or a string, and for any other value, its text in Rego.
fn format<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let (layout, values) = (arguments[0].str()?, arguments[1].array()?);
    context
        .budget
        .has_room_for(values.len() * 2 * size_of::<Argument<'_>>())?;
    let (values, mut operands, mut length) = (Vec::from_iter(values.iter()), Vec::new(), 0);
    for value in &values {
        context.budget.spend(2)?;
        operands.push(match value {
            Value::Number(number) if let Some(int) = number.as_int() => Argument::Int(int),
            Value::Number(number) => match number.to_string() {
                text if text.contains(['.', 'e', 'E']) => Argument::Float(number.to_float()),
                digits => Argument::BigInt(digits),
            },
            Value::String(text) => Argument::String(Cow::Borrowed(text)),
            other => {
                let text = other.to_rego(context.budget)?;
                length += text.len();
                context.budget.has_room_for(length)?;
                Argument::String(text.into())
            }
        });
    }
    let text = sprintf::sprintf(layout, &operands, context.budget)?;
    context.string(text)
}

fn concat<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let (separator, mut text) = (arguments[0].str()?, String::new());
    for (place, item) in arguments[1].items(context.budget)?.iter().enumerate() {
        let item = item.readable()?.str()?;
        context
            .budget
            .has_room_for(2 * (text.len() + separator.len() + item.len()))?;
        text.extend([if place > 0 { separator } else { "" }, item]);
    }
    context.string(text)
}

fn replace<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let (text, old, new) = (
        arguments[0].str()?,
        arguments[1].str()?,
        arguments[2].str()?,
    );
    let count = text.matches(old).count();
    context.budget.spend(count)?;
    context
        .budget
        .has_room_for(count.saturating_mul(new.len()).saturating_add(text.len()))?;
    context.string(text.replace(old, new))
}

/// As Go's `strings.Replacer`: one pass, in which the first pattern that matches at a place wins.
/// An empty pattern matches before each byte, also inside a character.
fn replace_each<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let entries = Vec::from_iter(arguments[0].object()?.iter());
    let pairs = entries
        .iter()
        .map(|(old, new)| Ok((old.str()?.as_bytes(), new.str()?.as_bytes())));
    let pairs = pairs.collect::<Outcome<Vec<_>>>()?;
    let mut rest = arguments[1].str()?.as_bytes();
    let (mut text, mut matched_nothing) = (Vec::new(), false);
    loop {
        context.budget.spend(1 + pairs.len())?;
        context.budget.has_room_for(2 * text.len())?;
        let applies = |old: &[u8]| rest.starts_with(old) && !(old.is_empty() && matched_nothing);
        let found = pairs.iter().find(|(old, _)| applies(old));
        matched_nothing = found.is_some_and(|(old, _)| old.is_empty());
        let (old, new) = match (found, rest.get(..1)) {
            (Some(pair), _) => *pair,
            (None, Some(next)) => (next, next),
            (None, None) => return context.string(String::from_utf8_lossy(&text)),
        };
        text.extend(new);
        rest = &rest[old.len()..];
    }
}

/// A negative length means the rest.
fn substring<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let start = usize::try_from(arguments[1].int()?).ok().or_undefined()?;
    let length = usize::try_from(arguments[2].int()?).unwrap_or(usize::MAX);
    let byte_of = |text: &str, place| text.char_indices().nth(place).map_or(text.len(), |it| it.0);
    part(&arguments[0], context, |text| {
        let rest = &text[byte_of(text, start)..];
        &rest[..byte_of(rest, length)]
    })
}

/// The matches may overlap.
fn places<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let (text, wanted) = (arguments[0].str()?, not_empty(&arguments[1])?);
    context
        .budget
        .scan(text.len().saturating_mul(8 + wanted.len()))?;
    let starts = text.char_indices().enumerate();
    let found = starts.filter(|(_, (byte, _))| text[*byte..].starts_with(wanted));
    context.array(found.map(|(place, _)| place.into()))
}

fn any_pair<'a>(
    arguments: &[Value<'a>],
    context: &mut Context<'_>,
    is_match: fn(&str, &str) -> bool,
) -> Outcome<Value<'a>> {
    let mut texts_of = |value: &Value<'a>| match value {
        Value::String(text) => Ok(vec![text.clone()]),
        list => (list.items(context.budget)?.iter())
            .map(|it| it.text().cloned())
            .collect(),
    };
    let (texts, affixes): (Vec<_>, Vec<_>) = (texts_of(&arguments[0])?, texts_of(&arguments[1])?);
    for text in &texts {
        context
            .budget
            .spend(affixes.len().saturating_mul(1 + text.len() / 64))?;
        if affixes.iter().any(|affix| is_match(text, affix)) {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

/// Each part is a string, or the set of an expression's values.
fn template<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let mut text = String::new();
    for part in arguments[0].array()?.iter() {
        let value = match &part {
            Value::Set(values) if values.len() > 1 => {
                let message =
                    "eval_conflict_error: template-strings must not produce multiple outputs";
                return Err(Halt::Error(Error::failed(message)));
            }
            Value::Set(values) => values.get(0).unwrap_or("<undefined>".into()),
            literal => literal.clone(),
        };
        match value.str() {
            Ok(string) => text += string,
            Err(_) => text += &value.to_rego(context.budget)?,
        }
        context.budget.has_room_for(2 * text.len())?;
    }
    context.string(text)
}
