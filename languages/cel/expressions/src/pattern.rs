//! Go's regular expressions.
//!
//! They are run by `regex-lite`, which compiles in microseconds where `regex` can take tens of
//! milliseconds. An evaluation that searches much text builds a lazy DFA as well.

mod classes;
mod syntax;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_lite::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use self::syntax::{INVALID_COUNT, Translation};
use crate::Error;
use admission_value::Result;

const DEEPEST_NESTING: u32 = 250;
const LARGEST_REGEX_BYTES: usize = 32 << 20;
const LARGEST_DFA_BYTES: usize = 2 << 20;

/// A literal regex in Go's syntax. It is compiled when it is first used.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Pattern {
    text: String,
    #[serde(skip)]
    compiled: OnceLock<Result<Arc<Compiled>>>,
}

#[derive(Debug)]
pub(crate) struct Compiled {
    pub regex: Regex,
    /// About how many states a search may have to follow for each byte.
    pub states: usize,
    /// About how much memory `regex` takes.
    pub bytes: usize,
    /// `None` for syntax that Go lacks, or if it would be too large.
    dfa: OnceLock<Option<DFA>>,
}

/// What one evaluation keeps from one search to the next.
#[derive(Default)]
pub(crate) struct Searches {
    /// The regexes that are no literals, by their text.
    pub computed: BTreeMap<String, Arc<Compiled>>,
    /// By the address of the regex, which outlives the evaluation.
    pub engines: BTreeMap<usize, Engine>,
}

/// What searches for one regex.
pub(crate) enum Engine {
    /// `regex-lite` so far, which has taken this many steps.
    Undecided(usize),
    Dfa(Box<Cache>),
    /// `regex-lite` from now on, since the DFA has given up.
    Lite,
}

impl Pattern {
    #[cfg(feature = "compile")]
    pub(crate) fn new(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            compiled: OnceLock::new(),
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Deployed policies may have syntax that only Rust knows, such as `(?x)`. It keeps its meaning.
    pub(crate) fn compiled(&self) -> Result<&Arc<Compiled>> {
        let compile = || match syntax::translate(&self.text) {
            Ok(translation) => Compiled::of(&translation),
            Err(why) if why == INVALID_COUNT => Err(invalid(why)),
            Err(why) => Compiled::in_rusts_syntax(&self.text).ok_or_else(|| invalid(why)),
        };
        let compiled = self.compiled.get_or_init(|| compile().map(Arc::new));
        compiled.as_ref().map_err(Error::clone)
    }
}

#[cfg(feature = "compile")]
impl crate::Expression {
    /// Each literal regex that compiles here and not in Go, with the reason.
    pub fn regexes_that_go_refuses(&self) -> impl Iterator<Item = (&str, &'static str)> {
        self.nodes.iter().filter_map(|(_, node)| match node {
            crate::expression::Node::Pattern(it) => {
                Some((it.text.as_str(), syntax::translate(&it.text).err()?))
            }
            _ => None,
        })
    }
}

impl Compiled {
    /// Compiles a regex in Go's syntax.
    pub fn new(text: &str) -> Result<Self> {
        Self::of(&syntax::translate(text).map_err(invalid)?)
    }

    fn of(translation: &Translation) -> Result<Self> {
        if translation.size.bytes() > LARGEST_REGEX_BYTES {
            return Err(invalid(syntax::TOO_LARGE));
        }
        let regex = RegexBuilder::new(&translation.text)
            .nest_limit(DEEPEST_NESTING)
            .size_limit(2 * LARGEST_REGEX_BYTES)
            .build();
        Ok(Self {
            regex: regex.map_err(|error| invalid(&error.to_string()))?,
            states: translation.size.states,
            bytes: translation.size.bytes(),
            dfa: OnceLock::new(),
        })
    }

    fn in_rusts_syntax(text: &str) -> Option<Self> {
        Some(Self {
            regex: Regex::new(text).ok()?,
            states: text.len(),
            bytes: text.len(),
            dfa: OnceLock::from(None),
        })
    }

    /// It reads each byte once, however many states the regex has. A search that fills its cache fails.
    pub fn dfa(&self) -> Option<&DFA> {
        let build = || {
            let nfa = thompson::Config::new()
                .which_captures(WhichCaptures::None)
                .nfa_size_limit(Some(LARGEST_DFA_BYTES));
            let dfa = DFA::config()
                .cache_capacity(LARGEST_DFA_BYTES)
                .minimum_cache_clear_count(Some(0));
            let mut builder = DFA::builder();
            let built = builder.thompson(nfa).configure(dfa);
            built.build(self.regex.as_str()).ok()
        };
        self.dfa.get_or_init(build).as_ref()
    }
}

fn invalid(why: &str) -> Error {
    Error::failed(format!("error parsing regexp: {why}"))
}
