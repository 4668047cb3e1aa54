//! Compiling and searching within a budget.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use admission_value::{Budget, Result, Value};
use regex_automata::Input;
use regex_automata::hybrid::dfa::Cache;

use super::Regex;

const STATES_PER_STEP: usize = 4;
pub(super) const STEPS_TO_COMPILE_A_BYTE: usize = 16;
/// Until an evaluation's searches for one regex come to this, its DFA is not worth building.
const STEPS_BEFORE_A_DFA: usize = 20_000;
const DFA_BYTES_PER_STEP: usize = 16;

/// What one evaluation keeps from one search to the next.
#[derive(Default)]
pub struct Searches {
    /// The regexes that it has compiled, by their text.
    compiled: BTreeMap<String, Arc<Regex>>,
    /// By the address of the regex, which must outlive the evaluation or come from `compiled`.
    engines: BTreeMap<usize, Engine>,
}

/// What searches for one regex.
enum Engine {
    /// `regex-lite` so far, which has taken this many steps.
    Undecided(usize),
    Dfa(Box<Cache>),
    /// `regex-lite` from now on, since the DFA has given up.
    Lite,
}

impl Searches {
    /// Compiles a regex in Go's syntax, unless this evaluation has done so already.
    pub fn compile(&mut self, text: &str, budget: &mut Budget) -> Result<Arc<Regex>> {
        if let Some(regex) = self.compiled.get(text) {
            return Ok(regex.clone());
        }
        budget.spend(text.len() * STEPS_TO_COMPILE_A_BYTE)?;
        let regex = Arc::new(Regex::new(text)?);
        budget.spend(regex.bytes)?;
        budget.keep(text.len() + regex.bytes)?;
        self.compiled.insert(text.to_owned(), regex.clone());
        Ok(regex)
    }

    /// Whether `regex` matches any part of `text`.
    pub fn is_match(
        &mut self,
        regex: &Arc<Regex>,
        text: &str,
        budget: &mut Budget,
    ) -> Result<bool> {
        match self.ask_dfa(regex, text, budget)? {
            Some(is_match) => Ok(is_match),
            None => pay_for_search(regex, text, budget).map(|()| regex.is_match(text)),
        }
    }

    /// The places of the first `limit` matches. It pays for making a string of each.
    pub fn find_all(
        &mut self,
        regex: &Arc<Regex>,
        text: &str,
        limit: usize,
        budget: &mut Budget,
    ) -> Result<Vec<Range<usize>>> {
        if self.ask_dfa(regex, text, budget)? == Some(false) {
            return Ok(Vec::new());
        }
        pay_for_search(regex, text, budget)?;
        let found = regex.lite.find_iter(text).take(limit).map(|found| {
            pay_for_match(text, budget)?;
            budget.allocate(size_of::<Value<'_>>() + found.len())?;
            Ok(found.range())
        });
        found.collect()
    }

    /// Whether there is a match. It is `None` if no DFA is worth building yet, or none can tell.
    fn ask_dfa(
        &mut self,
        regex: &Arc<Regex>,
        text: &str,
        budget: &mut Budget,
    ) -> Result<Option<bool>> {
        let entry = self.engines.entry(Arc::as_ptr(regex).addr());
        let (engine, mut new_bytes) = (entry.or_insert(Engine::Undecided(0)), 0);
        if let Engine::Undecided(steps) = engine {
            *steps = steps.saturating_add(steps_to_search(regex, text));
            if *steps > STEPS_BEFORE_A_DFA
                && let Some(dfa) = regex.dfa()
            {
                let cache = dfa.create_cache();
                new_bytes = dfa.get_nfa().memory_usage() + cache.memory_usage();
                *engine = Engine::Dfa(cache.into());
            }
        }
        let Engine::Dfa(cache) = engine else {
            return Ok(None);
        };
        let Some(dfa) = regex.dfa() else {
            return Ok(None);
        };
        let bytes_before = cache.memory_usage();
        let found = dfa.try_search_fwd(cache, &Input::new(text).earliest(true));
        new_bytes += cache.memory_usage().saturating_sub(bytes_before);
        if found.is_err() {
            *engine = Engine::Lite;
        }
        budget.spend(text.len() / DFA_BYTES_PER_STEP)?;
        budget.spend(new_bytes / STATES_PER_STEP)?;
        budget.keep(new_bytes)?;
        Ok(found.ok().map(|found| found.is_some()))
    }
}

fn steps_to_search(regex: &Regex, text: &str) -> usize {
    text.len().saturating_mul(regex.states.max(1)) / STATES_PER_STEP
}

/// Nothing can stop a search midway, so it is paid for beforehand.
pub(super) fn pay_for_search(regex: &Regex, text: &str, budget: &mut Budget) -> Result<()> {
    budget.spend(steps_to_search(regex, text))
}

/// Each search may read to the end, so the clock is looked at more often for long texts.
pub(super) fn pay_for_match(text: &str, budget: &mut Budget) -> Result<()> {
    budget.spend(text.len() / 16_384)
}
