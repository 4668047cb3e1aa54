//! Go's regular expressions.
//!
//! They are run by `regex-lite`, which compiles in microseconds where `regex` can take tens of
//! milliseconds. An evaluation that searches much text builds a lazy DFA as well.

mod classes;
mod generate;
mod replace;
mod search;
mod syntax;

use std::sync::OnceLock;

use admission_value::{Error, Result};
use regex_automata::hybrid::dfa::DFA;
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_lite::RegexBuilder;

pub use self::generate::generate;
pub use self::replace::{find_all_submatches, replace_all, replace_all_literal};
pub use self::search::Searches;
use self::syntax::{INVALID_COUNT, Translation};

const DEEPEST_NESTING: u32 = 250;
const LARGEST_REGEX_BYTES: usize = 32 << 20;
const LARGEST_DFA_BYTES: usize = 2 << 20;

/// A compiled regex.
///
/// ```
/// use admission_go::regex::Regex;
///
/// assert!(Regex::new(r"^\Qa.b\E\pL$")?.is_match("a.bé"));
/// # Ok::<(), admission_value::Error>(())
/// ```
#[derive(Debug)]
pub struct Regex {
    lite: regex_lite::Regex,
    /// About how many states a search may have to follow for each byte.
    states: usize,
    /// About how much memory `lite` takes.
    bytes: usize,
    /// `None` for syntax that Go lacks, or if it would be too large.
    dfa: OnceLock<Option<DFA>>,
}

impl Regex {
    /// Compiles a regex in Go's syntax.
    pub fn new(text: &str) -> Result<Self> {
        Self::of(&syntax::translate(text).map_err(invalid)?)
    }

    /// As [`Self::new`], but syntax that only Rust knows, such as `(?x)`, keeps its meaning there.
    pub fn new_or_in_rusts_syntax(text: &str) -> Result<Self> {
        match syntax::translate(text) {
            Ok(translation) => Self::of(&translation),
            Err(why) if why == INVALID_COUNT => Err(invalid(why)),
            Err(why) => Self::in_rusts_syntax(text).ok_or_else(|| invalid(why)),
        }
    }

    /// Whether it matches any part of `text`. An evaluation uses [`Searches`], which has a budget.
    pub fn is_match(&self, text: &str) -> bool {
        self.lite.is_match(text)
    }

    fn of(translation: &Translation) -> Result<Self> {
        if translation.size.bytes() > LARGEST_REGEX_BYTES {
            return Err(invalid(syntax::TOO_LARGE));
        }
        let lite = RegexBuilder::new(&translation.text)
            .nest_limit(DEEPEST_NESTING)
            .size_limit(2 * LARGEST_REGEX_BYTES)
            .build();
        Ok(Self {
            lite: lite.map_err(|error| invalid(&error.to_string()))?,
            states: translation.size.states,
            bytes: translation.size.bytes(),
            dfa: OnceLock::new(),
        })
    }

    fn in_rusts_syntax(text: &str) -> Option<Self> {
        Some(Self {
            lite: regex_lite::Regex::new(text).ok()?,
            states: text.len(),
            bytes: text.len(),
            dfa: OnceLock::from(None),
        })
    }

    /// It reads each byte once, however many states the regex has. A search that fills its cache fails.
    fn dfa(&self) -> Option<&DFA> {
        let build = || {
            let nfa = thompson::Config::new()
                .which_captures(WhichCaptures::None)
                .nfa_size_limit(Some(LARGEST_DFA_BYTES));
            let dfa = DFA::config()
                .cache_capacity(LARGEST_DFA_BYTES)
                .minimum_cache_clear_count(Some(0));
            let mut builder = DFA::builder();
            let built = builder.thompson(nfa).configure(dfa);
            built.build(self.lite.as_str()).ok()
        };
        self.dfa.get_or_init(build).as_ref()
    }
}

/// Why Go would refuse this regex, if it would.
pub fn syntax_error(text: &str) -> Option<&'static str> {
    syntax::translate(text).err()
}

fn invalid(why: &str) -> Error {
    Error::failed(format!("error parsing regexp: {why}"))
}
