//! Semantic versions and their ranges, as blang/semver reads them.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use admission_value::{Budget, Error, Result};

use crate::fmt::quote;

/// A version without its build, which has no part in the order. The default is 0.0.0.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(semver::Version);

impl Version {
    /// It needs all three numbers, and no `v`.
    pub fn parse(text: &str) -> Result<Self> {
        let version = text
            .parse()
            .map_err(|error| match text.split('.').count() {
                ..3 => Error::failed("No Major.Minor.Patch elements found"),
                _ => Error::failed(format!("{error}")),
            })?;
        let build = semver::BuildMetadata::EMPTY;
        Ok(Self(semver::Version { build, ..version }))
    }
}

impl Default for Version {
    fn default() -> Self {
        Self(semver::Version::new(0, 0, 0))
    }
}

/// Whether `version` is in a range such as `>=1.2.0 <2.0.0 || 3.x`.
pub fn is_in_range(version: &Version, range: &str, budget: &mut Budget) -> Result<bool> {
    budget.spend(range.len())?;
    let terms = terms(range);
    if terms.first().is_some_and(|it| it == "||") {
        return Err(Error::failed("First element in range is '||'"));
    }
    if terms.last().is_none_or(|it| it == "||") {
        return Err(Error::failed("Last element in range is '||'"));
    }
    let mut is_in_range = false;
    for alternative in terms.split(|it| it == "||") {
        let mut meets_all = !alternative.is_empty();
        for term in alternative {
            for comparison in without_wildcard(term)? {
                meets_all &= meets(version, &comparison)?;
            }
        }
        is_in_range |= meets_all;
    }
    Ok(is_in_range)
}

/// A space ends a term, unless it follows an operator. A term of one character is dropped.
fn terms(range: &str) -> Vec<String> {
    let mut terms = Vec::<String>::new();
    for word in range.split(' ').filter(|it| !it.is_empty()) {
        match terms.last_mut() {
            Some(last) if last.ends_with(['<', '>', '=']) => *last += word,
            _ => terms.push(word.to_owned()),
        }
    }
    terms.retain(|it| it.len() > 1);
    terms
}

fn operator_and_version(term: &str) -> Result<(&str, &str)> {
    let digit = term.find(|it: char| it.is_ascii_digit());
    let no_version = || {
        Error::failed(format!(
            "Could not get version from string: {}",
            quote(term)
        ))
    };
    digit.map(|it| term.split_at(it)).ok_or_else(no_version)
}

/// The comparisons that a term such as `<=1.x` stands for.
fn without_wildcard(term: &str) -> Result<Vec<String>> {
    if !term.contains('x') {
        return Ok(vec![term.to_owned()]);
    }
    let (operator, version) = operator_and_version(term)?;
    let mut lowest = version.replacen(".x.x", ".x", 1).replacen(".x", ".0", 1);
    if lowest.split('.').count() == 2 {
        lowest += ".0";
    }
    let next = |number: &str| number.parse::<u64>().ok()?.checked_add(1);
    let above = match Vec::from_iter(version.split('.'))[..] {
        [major, "x"] => next(major).map(|it| format!("{it}.0.0")),
        // Upstream reads `1.x.x` as `1.0.x`.
        [major, "x", "x"] => Some(format!("{major}.1.0")),
        [major, minor, "x"] => next(minor).map(|it| format!("{major}.{it}.0")),
        _ => None,
    };
    let above = above.unwrap_or_default();
    Ok(match operator {
        ">" => vec![format!(">={above}")],
        "<=" => vec![format!("<{above}")],
        ">=" | "<" => vec![format!("{operator}{lowest}")],
        "" | "=" | "==" => vec![format!(">={lowest}"), format!("<{above}")],
        // Upstream wants both at once, so no version meets it.
        "!" | "!=" => vec![format!("<{lowest}"), format!(">={above}")],
        _ => vec![lowest],
    })
}

fn meets(version: &Version, comparison: &str) -> Result<bool> {
    let (operator, bound) = operator_and_version(comparison)?;
    let invalid = |what: &str, text: &str, why: &str| {
        let (range, text) = (quote(comparison), quote(text));
        Error::failed(format!(
            "Could not parse Range {range}: Could not parse {what} {text} in {range}{why}"
        ))
    };
    let wanted: &[Ordering] = match operator {
        "" | "=" | "==" => &[Equal],
        "!" | "!=" => &[Less, Greater],
        ">" => &[Greater],
        ">=" => &[Greater, Equal],
        "<" => &[Less],
        "<=" => &[Less, Equal],
        _ => return Err(invalid("comparator", operator, "")),
    };
    let bound =
        Version::parse(bound).map_err(|why| invalid("version", bound, &format!(": {why}")))?;
    Ok(wanted.contains(&version.cmp(&bound)))
}
