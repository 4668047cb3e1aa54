//! `matches`, and Kubernetes' regex library.

use std::sync::Arc;

use admission_go::regex::Regex;
use admission_value::{Error, Result, Text, Value};

use super::strings::limit;
use crate::meter::Meter;
use crate::pattern::Pattern;

overloads! { |meter|
    "matches" | ".matches" [String(text), pattern] => {
        let regex = compile(pattern, meter)?;
        meter.searches.is_match(&regex, text, &mut meter.budget)?
    };
    ".find" [String(text), pattern] => find(text, pattern, 1, meter)?.pop().unwrap_or("".into());
    ".findAll" [String(text), pattern] => find(text, pattern, -1, meter)?;
    ".findAll" [String(text), pattern, Int(most)] => find(text, pattern, *most, meter)?;
}

fn compile(pattern: &Value<'_>, meter: &mut Meter) -> Result<Arc<Regex>> {
    match pattern {
        Value::Pattern(it) if let Some(it) = it.downcast_ref::<Pattern>() => it.compiled().cloned(),
        Value::String(text) => meter.searches.compile(text, &mut meter.budget),
        _ => Err(Error::no_overload()),
    }
}

fn find<'a>(
    text: &Text<'a>,
    pattern: &Value<'_>,
    most: i64,
    meter: &mut Meter,
) -> Result<Vec<Value<'a>>> {
    let regex = compile(pattern, meter)?;
    let places = (meter.searches).find_all(&regex, text, limit(most), &mut meter.budget)?;
    let part = |place| text.part(|text| &text[place]).into();
    Ok(places.into_iter().map(part).collect())
}
