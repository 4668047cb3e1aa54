//! `matches`, and Kubernetes' regex library.

use regex_lite::Regex;

use super::strings::limit;
use crate::error::Result;
use crate::meter::Meter;
use crate::pattern::Pattern;
use crate::value::Text;
use crate::{Error, Value};

const STATES_PER_STEP: usize = 4;
const STEPS_TO_COMPILE_A_STATE: usize = 16;

overloads! { |meter|
    "matches" | ".matches" [String(text), pattern] => {
        search(text, pattern, meter, |regex, _| Ok(regex.is_match(text)))?
    };
    ".find" [String(text), pattern] => find(text, pattern, 1, meter)?.pop().unwrap_or("".into());
    ".findAll" [String(text), pattern] => find(text, pattern, -1, meter)?;
    ".findAll" [String(text), pattern, Int(most)] => find(text, pattern, *most, meter)?;
}

/// Nothing can stop a search midway, so it is paid for beforehand.
fn search<T>(
    text: &str,
    pattern: &Value<'_>,
    meter: &mut Meter,
    run: impl FnOnce(&Regex, &mut Meter) -> Result<T>,
) -> Result<T> {
    let computed;
    let compiled = match pattern {
        Value::Pattern(literal) => literal.compiled()?,
        Value::String(pattern) => {
            meter.spend(pattern.len() * STEPS_TO_COMPILE_A_STATE)?;
            computed = Pattern::new(pattern);
            let compiled = computed.compiled()?;
            meter.spend(compiled.weight * STEPS_TO_COMPILE_A_STATE)?;
            compiled
        }
        _ => return Err(Error::no_overload()),
    };
    meter.spend(text.len().saturating_mul(compiled.weight) / STATES_PER_STEP)?;
    run(&compiled.regex, meter)
}

fn find<'a>(
    text: &Text<'a>,
    pattern: &Value<'_>,
    most: i64,
    meter: &mut Meter,
) -> Result<Vec<Value<'a>>> {
    search(text, pattern, meter, |regex, meter| {
        let found = regex.find_iter(text).take(limit(most)).map(|found| {
            // Each search may read to the end, so the clock is looked at more often for long texts.
            meter.spend(text.len() / 1024)?;
            meter.allocate(size_of::<Value<'_>>() + found.len())?;
            Ok(text.part(|text| &text[found.range()]))
        });
        found.collect()
    })
}
