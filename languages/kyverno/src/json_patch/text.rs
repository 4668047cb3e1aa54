//! A `patchesJson6902` with variables, which is YAML only when they have been filled in.
//!
//! Their values may be the request's. One that closed its quotes could add operations of its own.

use admission_go::yaml;
use admission_value::comparison::equal;
use admission_value::{Budget, Error, Result, Value};

use crate::errors::{ResultExt, all};
use crate::template::{Part, Text};
use crate::variables::Variables;

/// Stands for each value that may mean something in YAML.
const PLACEHOLDER: &str = "PLACEHOLDER_FOR_A_VARIABLE";

/// The text with its variables filled in.
pub struct FilledText {
    text: String,
    with_placeholders: String,
}

impl FilledText {
    pub fn new<'a>(
        written: &'a Text,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Self> {
        let (mut text, mut with_placeholders) = (String::new(), String::new());
        for part in &written.parts {
            let start = text.len();
            written.append(part, &mut text, variables, budget)?;
            let is_plain = |it: char| it.is_ascii_alphanumeric() || "-./_".contains(it);
            with_placeholders += match part {
                Part::Variable(_) if !text[start..].chars().all(is_plain) => PLACEHOLDER,
                _ => &text[start..],
            };
        }
        Ok(Self {
            text,
            with_placeholders,
        })
    }

    /// It is an error if a value changes anything but its own place.
    pub fn operations<'a>(&self, budget: &mut Budget) -> Result<Value<'a>> {
        let operations = yaml::unmarshal(&self.text, budget)?;
        // Where it is no YAML without the values, the author means them to give it its structure.
        if self.with_placeholders != self.text
            && let Ok(outline) = yaml::unmarshal(&self.with_placeholders, budget).recoverable()?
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
    match (value, outline) {
        (_, Value::String(outline)) if &**outline == PLACEHOLDER => Ok(true),
        (Value::String(text), Value::String(outline))
            if let Some((start, _)) = outline.split_once(PLACEHOLDER) =>
        {
            let end = outline.rsplit(PLACEHOLDER).next().unwrap_or_default();
            Ok(text.starts_with(start) && text.ends_with(end))
        }
        (Value::List(items), Value::List(outline)) => Ok(items.len() == outline.len()
            && all(items.iter().zip(outline.iter()), |(it, outline)| {
                fits(it, outline, budget)
            })?),
        (Value::Map(entries), Value::Map(outline)) => {
            let has_variable =
                |key: &Value<'_>| key.as_str().is_some_and(|it| it.contains(PLACEHOLDER));
            // Several keys that are variables have become one, so those cannot be counted.
            let (open, fixed): (Vec<_>, Vec<_>) =
                outline.iter().partition(|(key, _)| has_variable(key));
            Ok((!open.is_empty() || entries.len() == fixed.len())
                && all(fixed, |(key, outline)| {
                    entries
                        .find(key)
                        .map_or(Ok(false), |it| fits(it, outline, budget))
                })?)
        }
        _ => equal(value, outline, budget),
    }
}
