//! Lists of patterns with `*` and `?`.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::json;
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

    pub fn has_lone_star(&self) -> bool {
        (self.0.iter()).any(|glob| matches!(glob, Glob::Pattern(it) if it.pattern_chars() == ['*']))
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

/// YAML makes null of a key with nothing under it. Read as absent, it would widen what it is part of.
pub(super) fn not_blank<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    let blank = || de::Error::custom("the key has no value; fill it or leave it out");
    Option::deserialize(deserializer)?
        .ok_or_else(blank)
        .map(Some)
}

/// The CEL for a `field` that one of `globs` matches, if there are any.
///
/// JSON's strings and lists are CEL's too, so users' text stays text.
pub(super) fn matching(field: &str, globs: &[String]) -> Option<String> {
    let (patterns, literals): (Vec<_>, Vec<_>) =
        globs.iter().partition(|it| it.contains(['*', '?']));
    let regex_of = |glob: &&String| {
        String::from_iter(glob.chars().map(|it| match it {
            '*' => ".*".to_owned(),
            '?' => ".".to_owned(),
            '\\' => r"\x5c".to_owned(),
            _ if ".+()|[]{}^$#&-~".contains(it) => format!(r"\{it}"),
            _ => it.to_string(),
        }))
    };
    let regex = format!(
        "(?s)^({})$",
        Vec::from_iter(patterns.iter().map(regex_of)).join("|")
    );
    let tests = [
        (!literals.is_empty()).then(|| format!("{field} in {}", json!(literals))),
        (!patterns.is_empty())
            .then(|| format!("{field} != '' && {field}.matches({})", json!(regex))),
    ];
    (!globs.is_empty()).then(|| Vec::from_iter(tests.into_iter().flatten()).join(" || "))
}
