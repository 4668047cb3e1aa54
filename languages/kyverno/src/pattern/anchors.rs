//! Matches a pattern's maps and lists against a resource. [`Matcher::field`] has each anchor.

use std::fmt::{Display, Write};

use admission_go::{fmt, wildcard};
use admission_value::{Budget, Error, Result, Value};

use super::{Field, Pattern, Scalar, Step, Test};
use crate::errors::{all, any};

pub enum Matched {
    Pass,
    /// A conditional or a global anchor does not hold, so the pattern does not apply.
    Skip,
    Fail(Failure),
}

pub struct Failure {
    /// Where the resource differs. Without this, Kyverno counts the failure as an error.
    pub path: Option<String>,
    pub reason: String,
}

/// Why a part of a pattern does not pass.
enum Mismatch<'m, 'a> {
    Skip,
    /// A skip by a global anchor, which another anchor that passes does not outweigh.
    GlobalSkip,
    Fail {
        path: String,
        reason: Reason<'m, 'a>,
    },
    OverBudget(Error),
}

/// It is put into words only if it is the whole pattern's.
enum Reason<'m, 'a> {
    Value(&'m Value<'a>, &'m Scalar),
    NotAMap(&'m Value<'a>),
    NotAList,
    NotFound(&'m str),
    NotAllowed,
    EmptyPattern,
    TooFewItems { found: usize, wanted: usize },
    NoItemMatches,
    ExistenceOf(&'m Value<'a>),
}

type Outcome<'m, 'a> = std::result::Result<(), Mismatch<'m, 'a>>;

struct Matcher<'m, 'b> {
    /// That of the value being matched, such as `/spec/containers/0/`.
    path: String,
    /// The conditional and existence anchors so far, and whether any map had each one's key.
    anchors: Vec<(&'m Field, bool)>,
    budget: &'b mut Budget,
}

impl Pattern {
    pub fn matches(&self, resource: &Value<'_>, budget: &mut Budget) -> Result<Matched> {
        let mut matcher = Matcher::new(budget);
        let (path, reason) = match matcher.value(resource, self) {
            Ok(()) => return Ok(Matched::Pass),
            Err(Mismatch::Skip | Mismatch::GlobalSkip) => return Ok(Matched::Skip),
            Err(Mismatch::OverBudget(error)) => return Err(error),
            Err(Mismatch::Fail { path, reason }) => (path, reason),
        };
        let has_path = match reason {
            Reason::NotAllowed => true,
            Reason::TooFewItems { .. } => false,
            _ => matcher.anchors.iter().all(|(_, was_found)| *was_found),
        };
        Ok(Matched::Fail(Failure {
            reason: reason.describe(&path, budget)?,
            path: has_path.then_some(path),
        }))
    }

    /// Whether it [matches](Self::matches) with a pass.
    pub fn passes(&self, resource: &Value<'_>, budget: &mut Budget) -> Result<bool> {
        is_pass(Matcher::new(budget).value(resource, self))
    }
}

impl<'m, 'b> Matcher<'m, 'b> {
    fn new(budget: &'b mut Budget) -> Self {
        budget.start_expression();
        Self {
            path: "/".to_owned(),
            anchors: Vec::new(),
            budget,
        }
    }

    fn value<'a>(&mut self, value: &'m Value<'a>, pattern: &'m Pattern) -> Outcome<'m, 'a> {
        self.budget.spend(1)?;
        match (pattern, value) {
            (Pattern::Map(fields), Value::Map(_)) => self.map(value, fields),
            (Pattern::Map(_), _) => self.fail(Reason::NotAMap(value)),
            (Pattern::List(patterns), Value::List(items)) => self.list(value, items, patterns),
            (Pattern::List(_), _) => self.fail(Reason::NotAList),
            (Pattern::Scalar(scalar), _) => {
                let items = match value {
                    Value::List(items) => &items[..],
                    _ => std::slice::from_ref(value),
                };
                match all(items, |it| scalar.matches(it, self.budget))? {
                    true => Ok(()),
                    false => self.fail(Reason::Value(value, scalar)),
                }
            }
        }
    }

    /// Every condition must hold. Then, as with the items of a list, the map is skipped only if all
    /// of its anchors are.
    fn map<'a>(&mut self, map: &'m Value<'a>, fields: &'m [Field]) -> Outcome<'m, 'a> {
        for field in fields {
            self.note_anchor(map, field)?;
        }
        let of_step = |step| fields.iter().filter(move |it| it.step() == step);
        of_step(Step::Conditions).try_for_each(|it| self.fields(map, it))?;
        let mut has_pass = of_step(Step::Conditions).next().is_some();
        let mut has_skip = false;
        for field in of_step(Step::OtherAnchors) {
            match self.fields(map, field) {
                Ok(()) => has_pass = true,
                Err(Mismatch::Skip) => has_skip = true,
                mismatch => return mismatch,
            }
        }
        if has_skip && !has_pass {
            return Err(Mismatch::Skip);
        }
        of_step(Step::Rest).try_for_each(|it| self.fields(map, it))
    }

    /// Matches every field of `map` that `field` names. Only a wildcard can name several.
    fn fields<'a>(&mut self, map: &'m Value<'a>, field: &'m Field) -> Outcome<'m, 'a> {
        let named = self.named_by_wildcard(map, field)?;
        match (&field.test, named.as_slice()) {
            (test, []) => self.field(&field.key, map.member(&field.key), test),
            // One is enough for the rule to apply, so adding a label is no way around it.
            (Test::Conditional(_) | Test::Global(_), _) => self.each(named, |it, (key, value)| {
                it.field(key, Some(value), &field.test)
            }),
            (test, _) => {
                (named.into_iter()).try_for_each(|(key, it)| self.field(key, Some(it), test))
            }
        }
    }

    /// What each anchor means: `(key)` is conditional, `<(key)` global, `=(key)` equality, `^(key)`
    /// existence, and `X(key)` negation. `value` is `None` if the resource has no such field.
    fn field<'a>(
        &mut self,
        key: &'m str,
        value: Option<&'m Value<'a>>,
        test: &'m Test,
    ) -> Outcome<'m, 'a> {
        match (test, value) {
            (Test::Plain(pattern), _) => {
                self.within(key, |it| it.value(value.unwrap_or(&Value::Null), pattern))
            }
            (Test::Present, None | Some(Value::Null)) => self.fail(Reason::NotFound(key)),
            (Test::Present, Some(_)) => Ok(()),
            (Test::Conditional(pattern) | Test::Global(pattern), Some(value)) => {
                let holds = is_pass(self.within(key, |it| it.value(value, pattern)))?;
                match test {
                    _ if holds => Ok(()),
                    Test::Global(_) => Err(Mismatch::GlobalSkip),
                    _ => Err(Mismatch::Skip),
                }
            }
            (Test::Conditional(_), None) => Err(Mismatch::Skip),
            (Test::Equality(pattern), Some(value)) => {
                self.within(key, |it| it.value(value, pattern))
            }
            (Test::Existence(pattern), Some(value)) => {
                self.within(key, |it| it.exists(value, pattern))
            }
            (Test::Negation, Some(_)) => self.within(key, |it| it.fail(Reason::NotAllowed)),
            (Test::Global(_) | Test::Equality(_) | Test::Existence(_) | Test::Negation, None) => {
                Ok(())
            }
        }
    }

    /// The existence anchor: each of the patterns must match some item.
    fn exists<'a>(&mut self, list: &'m Value<'a>, patterns: &'m Pattern) -> Outcome<'m, 'a> {
        let (Value::List(items), Pattern::List(patterns)) = (list, patterns) else {
            return self.fail(Reason::ExistenceOf(list));
        };
        let has_a_match = |pattern| any(items.iter(), |it| is_pass(self.value(it, pattern)));
        match all(patterns, has_a_match)? {
            true => Ok(()),
            false => self.fail(Reason::NoItemMatches),
        }
    }

    /// The first pattern of a list is for every item. Only lists of lists go by position.
    fn list<'a>(
        &mut self,
        list: &'m Value<'a>,
        items: &'m [Value<'a>],
        patterns: &'m [Pattern],
    ) -> Outcome<'m, 'a> {
        match patterns.first() {
            None => self.fail(Reason::EmptyPattern),
            Some(pattern @ Pattern::Scalar(_)) => self.value(list, pattern),
            Some(pattern @ Pattern::Map(_)) => self
                .each(items.iter().enumerate(), |it, (index, item)| {
                    it.within(index, |it| it.value(item, pattern))
                }),
            Some(Pattern::List(_)) if items.len() < patterns.len() => {
                let (found, wanted) = (items.len(), patterns.len());
                self.fail(Reason::TooFewItems { found, wanted })
            }
            Some(Pattern::List(_)) => self.each(0..patterns.len(), |it, index| {
                it.within(index, |it| it.value(&items[index], &patterns[index]))
            }),
        }
    }

    /// No part may fail. The whole is skipped if it has parts, and all of them are skipped.
    fn each<'a: 'm, T>(
        &mut self,
        parts: impl IntoIterator<Item = T>,
        mut matches: impl FnMut(&mut Self, T) -> Outcome<'m, 'a>,
    ) -> Outcome<'m, 'a> {
        let (mut has_pass, mut has_skip) = (false, false);
        for part in parts {
            match matches(self, part) {
                Ok(()) => has_pass = true,
                Err(Mismatch::Skip | Mismatch::GlobalSkip) => has_skip = true,
                failure => return failure,
            }
        }
        (has_pass || !has_skip).then_some(()).ok_or(Mismatch::Skip)
    }

    fn named_by_wildcard<'a>(
        &mut self,
        map: &'m Value<'a>,
        field: &Field,
    ) -> Result<Vec<(&'m str, &'m Value<'a>)>> {
        let mut named = Vec::new();
        if let (true, Value::Map(entries)) = (field.is_wildcard, map) {
            for (key, value) in entries.iter() {
                let key = key.as_str().unwrap_or_default();
                if wildcard::matches(&field.key, key, self.budget)? {
                    named.push((key, value));
                }
            }
        }
        Ok(named)
    }

    /// Kyverno calls a failure an error if the key of one of these anchors was never found.
    fn note_anchor(&mut self, map: &'m Value<'_>, field: &'m Field) -> Result<()> {
        if !matches!(field.test, Test::Conditional(_) | Test::Existence(_)) {
            return Ok(());
        }
        self.budget.spend(self.anchors.len())?;
        let is_found =
            map.member(&field.key).is_some() || !self.named_by_wildcard(map, field)?.is_empty();
        let is_same = |it: &Field| it.key == field.key && it.step() == field.step();
        match self.anchors.iter_mut().find(|(it, _)| is_same(it)) {
            Some((_, was_found)) => *was_found |= is_found,
            None => self.anchors.push((field, is_found)),
        }
        Ok(())
    }

    fn within<T>(&mut self, step: impl Display, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.path.len();
        write!(self.path, "{step}/").expect("a String takes any text");
        let result = work(self);
        self.path.truncate(outer);
        result
    }

    fn fail<'a>(&self, reason: Reason<'m, 'a>) -> Outcome<'m, 'a> {
        let path = self.path.clone();
        Err(Mismatch::Fail { path, reason })
    }
}

fn is_pass(outcome: Outcome<'_, '_>) -> Result<bool> {
    match outcome {
        Err(Mismatch::OverBudget(error)) => Err(error),
        outcome => Ok(outcome.is_ok()),
    }
}

impl From<Error> for Mismatch<'_, '_> {
    fn from(error: Error) -> Self {
        Self::OverBudget(error)
    }
}

impl Reason<'_, '_> {
    /// In Kyverno's words.
    fn describe(&self, path: &str, budget: &mut Budget) -> Result<String> {
        Ok(match self {
            Self::Value(value, pattern) => {
                let value = fmt::value(value, budget)?;
                format!("resource value '{value}' does not match '{pattern}' at path {path}")
            }
            Self::NotAMap(value) => format!(
                "pattern and resource have different structures. Path: {path}. \
                 Expected map[string]interface {{}}, found {}",
                fmt::type_name(value)
            ),
            Self::NotAList => format!(
                "validation rule failed at path {path}, \
                 resource does not satisfy the expected overlay pattern"
            ),
            Self::NotFound(key) => format!("{path}/{key} not found"),
            Self::NotAllowed => {
                format!("negation anchor matched in resource: {path} is not allowed")
            }
            Self::EmptyPattern => "pattern Array empty".to_owned(),
            Self::TooFewItems { found, wanted } => format!(
                "validate Array failed, array length mismatch, \
                 resource Array len is {found} and pattern Array len is {wanted}"
            ),
            Self::NoItemMatches => format!("existence anchor validation failed at path {path}"),
            Self::ExistenceOf(value) => format!(
                "invalid resource type {}: \
                 Existence ^ () anchor can be used only on list/array type resource",
                fmt::type_name(value)
            ),
        })
    }
}
