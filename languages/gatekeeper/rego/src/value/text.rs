//! Values as Rego prints them, and as JSON holds them.

use admission_go::fmt::quote;
use admission_value::comparison::DEEPEST_VALUE;
use admission_value::{Budget, Result, Value as Json};

use super::Value;
use super::collections::too_deep;

/// The most bytes that quoting makes of one.
const LONGEST_ESCAPE: usize = 4;

impl<'a> Value<'a> {
    /// As it is written in Rego, such as `{"a": [1, null], "b": {"x"}}`.
    pub fn to_rego(&self, budget: &mut Budget) -> Result<String> {
        let mut text = String::new();
        self.write(DEEPEST_VALUE, &mut text, budget)?;
        Ok(text)
    }

    fn write(&self, levels: usize, text: &mut String, budget: &mut Budget) -> Result<()> {
        budget.spend(2)?;
        budget.has_room_for(2 * text.len())?;
        let (opening, closing) = match self.readable()? {
            Self::Array(_) => ("[", "]"),
            Self::Set(members) if members.len() == 0 => ("set(", ")"),
            Self::Set(_) | Self::Object(_) => ("{", "}"),
            scalar => {
                *text += &match scalar {
                    Self::Bool(it) => it.to_string(),
                    Self::Number(it) => it.to_string(),
                    Self::String(it) => {
                        budget.spend(it.len() / 4)?;
                        budget.has_room_for(text.len() + LONGEST_ESCAPE * it.len())?;
                        quote(it)
                    }
                    _ => "null".to_owned(),
                };
                return Ok(());
            }
        };
        let levels = levels.checked_sub(1).ok_or_else(too_deep)?;
        *text += opening;
        for (place, (key, value)) in self.entries().enumerate() {
            *text += if place > 0 { ", " } else { "" };
            if let Self::Object(_) = self {
                key.write(levels, text, budget)?;
                *text += ": ";
            }
            value.write(levels, text, budget)?;
        }
        *text += closing;
        Ok(())
    }

    /// A set becomes an array, and a key that is no string becomes its own JSON.
    pub fn to_json(&self, budget: &mut Budget) -> Result<Json<'a>> {
        self.to_json_within(DEEPEST_VALUE, budget)
    }

    fn to_json_within(&self, levels: usize, budget: &mut Budget) -> Result<Json<'a>> {
        budget.spend(2)?;
        budget.has_room_for(2 * size_of::<Json<'_>>() * self.size().unwrap_or(0))?;
        let inner = |value: &Self, budget: &mut Budget| {
            value.to_json_within(levels.checked_sub(1).ok_or_else(too_deep)?, budget)
        };
        Ok(match self.readable()? {
            Self::Null | Self::Withheld(_) => Json::Null,
            Self::Bool(it) => Json::Bool(*it),
            Self::Number(it) => (it.as_int()).map_or_else(|| it.to_float().into(), Json::Int),
            Self::String(text) => text.clone().into(),
            Self::Array(items) | Self::Set(items) => {
                let items = items.iter().map(|item| inner(&item, budget));
                items.collect::<Result<Vec<_>>>()?.into()
            }
            Self::Object(entries) => {
                let entries = entries.iter().map(|(key, value)| {
                    let key = match inner(&key, budget)? {
                        key @ Json::String(_) => key,
                        other => admission_go::json::marshal(&other, budget)?.into(),
                    };
                    Ok((key, inner(&value, budget)?))
                });
                Json::map(entries.collect::<Result<_>>()?)
            }
        })
    }
}
