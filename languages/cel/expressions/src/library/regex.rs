//! `matches`, and Kubernetes' regex library.

use std::sync::Arc;

use regex_automata::Input;

use super::strings::limit;
use crate::meter::Meter;
use crate::pattern::{Compiled, Engine, Pattern};
use crate::{Error, Value};
use admission_value::Result;
use admission_value::Text;

const STATES_PER_STEP: usize = 4;
const STEPS_TO_COMPILE_A_BYTE: usize = 16;
/// Until an evaluation's searches for one regex come to this, its DFA is not worth building.
const STEPS_BEFORE_A_DFA: usize = 20_000;
const DFA_BYTES_PER_STEP: usize = 16;

overloads! { |meter|
    "matches" | ".matches" [String(text), pattern] => {
        let compiled = compile(pattern, meter)?;
        match ask_dfa(text, &compiled, meter)? {
            Some(is_match) => is_match,
            None => pay_for_search(text, &compiled, meter).map(|()| compiled.regex.is_match(text))?,
        }
    };
    ".find" [String(text), pattern] => find(text, pattern, 1, meter)?.pop().unwrap_or("".into());
    ".findAll" [String(text), pattern] => find(text, pattern, -1, meter)?;
    ".findAll" [String(text), pattern, Int(most)] => find(text, pattern, *most, meter)?;
}

fn compile(pattern: &Value<'_>, meter: &mut Meter) -> Result<Arc<Compiled>> {
    let text = match pattern {
        Value::Pattern(literal) if let Some(it) = literal.downcast_ref::<Pattern>() => {
            return it.compiled().cloned();
        }
        Value::String(text) => &**text,
        _ => return Err(Error::no_overload()),
    };
    if let Some(compiled) = meter.searches.computed.get(text) {
        return Ok(compiled.clone());
    }
    meter.spend(text.len() * STEPS_TO_COMPILE_A_BYTE)?;
    let compiled = Arc::new(Compiled::new(text)?);
    meter.spend(compiled.bytes)?;
    meter.keep(text.len() + compiled.bytes)?;
    let computed = &mut meter.searches.computed;
    Ok(computed.entry(text.to_owned()).or_insert(compiled).clone())
}

fn steps_to_search(text: &str, compiled: &Compiled) -> usize {
    text.len().saturating_mul(compiled.states.max(1)) / STATES_PER_STEP
}

/// Nothing can stop a search midway, so it is paid for beforehand.
fn pay_for_search(text: &str, compiled: &Compiled, meter: &mut Meter) -> Result<()> {
    meter.spend(steps_to_search(text, compiled))
}

/// Whether there is a match. It is `None` if no DFA is worth building yet, or none can tell.
fn ask_dfa(text: &str, compiled: &Arc<Compiled>, meter: &mut Meter) -> Result<Option<bool>> {
    let entry = meter.searches.engines.entry(Arc::as_ptr(compiled).addr());
    let (engine, mut new_bytes) = (entry.or_insert(Engine::Undecided(0)), 0);
    if let Engine::Undecided(steps) = engine {
        *steps = steps.saturating_add(steps_to_search(text, compiled));
        if *steps > STEPS_BEFORE_A_DFA
            && let Some(dfa) = compiled.dfa()
        {
            let cache = dfa.create_cache();
            new_bytes = dfa.get_nfa().memory_usage() + cache.memory_usage();
            *engine = Engine::Dfa(cache.into());
        }
    }
    let Engine::Dfa(cache) = engine else {
        return Ok(None);
    };
    let Some(dfa) = compiled.dfa() else {
        return Ok(None);
    };
    let bytes_before = cache.memory_usage();
    let found = dfa.try_search_fwd(cache, &Input::new(text).earliest(true));
    new_bytes += cache.memory_usage().saturating_sub(bytes_before);
    if found.is_err() {
        *engine = Engine::Lite;
    }
    meter.spend(text.len() / DFA_BYTES_PER_STEP)?;
    meter.spend(new_bytes / STATES_PER_STEP)?;
    meter.keep(new_bytes)?;
    Ok(found.ok().map(|found| found.is_some()))
}

fn find<'a>(
    text: &Text<'a>,
    pattern: &Value<'_>,
    most: i64,
    meter: &mut Meter,
) -> Result<Vec<Value<'a>>> {
    let compiled = compile(pattern, meter)?;
    if ask_dfa(text, &compiled, meter)? == Some(false) {
        return Ok(Vec::new());
    }
    pay_for_search(text, &compiled, meter)?;
    let found = compiled.regex.find_iter(text).take(limit(most));
    let found = found.map(|found| {
        // Each search may read to the end, so the clock is looked at more often for long texts.
        meter.spend(text.len() / 16_384)?;
        meter.allocate(size_of::<Value<'_>>() + found.len())?;
        Ok(text.part(|text| &text[found.range()]).into())
    });
    found.collect()
}
