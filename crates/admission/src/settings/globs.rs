//! Lists of patterns with `*` and `?`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

/// Read as "no condition", an empty list would exempt more than its author meant.
pub(super) const EMPTY_LIST: &str = "the list is empty; fill it or leave the key out";

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
#[schemars(description = "", extend("minItems" = 1))]
pub(super) struct Globs(Vec<Glob>);

/// Most patterns are plain names, and thousands of them must be quick to read and to compare.
#[derive(Clone, Debug)]
enum Glob {
    Literal(String),
    Pattern(WildMatch),
}

impl Globs {
    /// An empty text is something that the request does not have, so not even `*` matches it.
    pub fn matches(&self, text: &str) -> bool {
        let matches = |glob: &Glob| match glob {
            Glob::Literal(literal) => literal == text,
            Glob::Pattern(pattern) => pattern.matches(text),
        };
        !text.is_empty() && self.0.iter().any(matches)
    }

    pub fn matches_all(&self) -> bool {
        self.0.iter().any(|glob| match glob {
            Glob::Literal(_) => false,
            Glob::Pattern(pattern) => matches!(&*pattern.to_string(), "*" | "?*" | "*?" | "*?*"),
        })
    }

    pub fn patterns(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|glob| match glob {
            Glob::Literal(literal) => literal.clone(),
            Glob::Pattern(pattern) => pattern.to_string(),
        })
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = &'static str;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        if patterns.is_empty() {
            return Err(EMPTY_LIST);
        }
        if patterns.iter().any(String::is_empty) {
            return Err("an empty pattern matches nothing");
        }
        let glob = |text: String| match text.contains(['*', '?']) {
            true => Glob::Pattern(WildMatch::new(&text)),
            false => Glob::Literal(text),
        };
        Ok(Self(patterns.into_iter().map(glob).collect()))
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns().collect()
    }
}
