//! A `patchesJson6902` with variables, which is YAML only when they have been filled in.
//!
//! Their values may be the request's. One that closed its quotes could add operations of its own.

use admission_go::yaml;
use admission_value::comparison::equal;
use admission_value::{Budget, Error, Result, Value};

use crate::errors::{ResultExt, all, any};
use crate::template::{Part, Text};
use crate::variables::Variables;

/// A variable's placeholder is its number between these two.
const PLACEHOLDER: &str = "PLACEHOLDER_";
const END: &str = "_END_OF_IT";
/// Follows the number of a variable that opens a list with no quotes, as in `[{{ join(',', items) }}]`.
const OF_ITEMS: &str = "_OF_ITEMS";

/// The text with its variables filled in.
pub struct FilledText {
    text: String,
    /// It is `None` if no value has a character that means something in YAML.
    with_placeholders: Option<String>,
}

impl FilledText {
    pub fn new<'a>(
        written: &'a Text,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Self> {
        let (mut text, mut outline, mut is_plain) = (String::new(), String::new(), true);
        for (number, part) in written.parts.iter().enumerate() {
            let start = text.len();
            written.append(part, &mut text, variables, budget)?;
            let added = &text[start..];
            if let Part::Literal(_) = part {
                outline += added;
                continue;
            }
            is_plain &= (added.chars()).all(|it| it.is_ascii_alphanumeric() || "-./_".contains(it));
            let suffix = if outline.trim_end().ends_with('[') {
                OF_ITEMS
            } else {
                ""
            };
            outline += &format!("{PLACEHOLDER}{number}{suffix}{END}");
        }
        Ok(Self {
            text,
            with_placeholders: (!is_plain).then_some(outline),
        })
    }

    /// It is an error if a value changes anything but its own place.
    pub fn operations<'a>(&self, budget: &mut Budget) -> Result<Value<'a>> {
        let operations = yaml::unmarshal(&self.text, budget)?;
        // Where it is no YAML without the values, the author means them to give it its structure.
        if let Some(text) = &self.with_placeholders
            && let Ok(outline) = yaml::unmarshal(text, budget).recoverable()?
            && !fits(&operations, &outline, budget)?
        {
            return Err(Error::failed(
                "the value of a variable would change the YAML around it in patchesJson6902",
            ));
        }
        Ok(operations)
    }
}

/// Whether `value` differs from `outline` only where that has placeholders.
fn fits<'a>(value: &Value<'a>, outline: &Value<'a>, budget: &mut Budget) -> Result<bool> {
    budget.spend(1)?;
    if let Some((start, end)) = around_placeholders(outline) {
        // A line break in a value swallows the spaces beside it.
        let (start, end) = (start.trim_end(), end.trim_start());
        return Ok(match value {
            Value::String(text) => text.starts_with(start) && text.ends_with(end),
            Value::List(_) | Value::Map(_) => start.is_empty() && end.is_empty(),
            _ => true,
        });
    }
    match (value, outline) {
        (Value::List(_), Value::List(outline))
            if let [Value::String(only)] = &outline[..]
                && only.contains(OF_ITEMS) =>
        {
            Ok(true)
        }
        (Value::List(items), Value::List(outline)) => Ok(items.len() == outline.len()
            && all(items.iter().zip(outline.iter()), |(it, outline)| {
                fits(it, outline, budget)
            })?),
        (Value::Map(entries), Value::Map(outline)) => Ok(entries.len() == outline.len()
            && all(outline.iter(), |(its_key, outline)| {
                any(entries.iter(), |(key, it)| {
                    Ok(fits(key, its_key, budget)? && fits(it, outline, budget)?)
                })
            })?),
        _ => equal(value, outline, budget),
    }
}

/// The text before the first and after the last, for a string that has any.
fn around_placeholders<'v>(outline: &'v Value<'_>) -> Option<(&'v str, &'v str)> {
    let (start, rest) = outline.as_str()?.split_once(PLACEHOLDER)?;
    Some((start, rest.rsplit_once(END)?.1))
}
