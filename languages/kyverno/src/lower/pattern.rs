//! A pattern's maps, lists and anchors. It mirrors `pattern/anchors.rs`.
//!
//! Kyverno calls a failure an error if, up to then, it has visited a conditional or an existence
//! anchor and never found that anchor's key. An error is no existing violation, and `failurePolicy`
//! applies to it. So the pattern is translated once more for each such anchor, to follow that one.

use admission_cel_tree::{Cases, Expr};

use super::items::Items;
use super::value::{NULL, Value};
use super::{scalar, wildcards};
use crate::pattern::{Field, Pattern, Step, Test};

/// The result of matching a part of a pattern. It passes unless it fails or is skipped.
#[derive(Clone, PartialEq)]
pub struct Matched {
    pub fails: Expr,
    pub skips: Expr,
    /// Whether it is skipped by a global anchor, which another anchor that passes does not outweigh.
    skips_globally: Expr,
    /// Whether it fails for a negation anchor, which is never an error.
    is_forbidden: Expr,
    visits_anchor: Expr,
    finds_anchor: Expr,
    /// Whether it fails, and has not found the anchor's key.
    fails_without_anchor: Expr,
}

struct Matcher<'p> {
    /// The anchor to follow. With none, only `fails` and `skips` are worked out.
    anchor: Option<&'p Field>,
}

pub fn matches(pattern: &Pattern, resource: &Value) -> Matched {
    Matcher { anchor: None }.value(resource, pattern)
}

/// Whether it fails in the way that Kyverno calls an error.
pub fn is_error(pattern: &Pattern, resource: &Value) -> Expr {
    Expr::any(anchors_in(pattern).into_iter().map(|anchor| {
        let matched = Matcher {
            anchor: Some(anchor),
        }
        .value(resource, pattern);
        matched.fails_without_anchor & matched.visits_anchor & !matched.is_forbidden
    }))
}

fn anchors_in(pattern: &Pattern) -> Vec<&Field> {
    fn in_field(field: &Field) -> Vec<&Field> {
        match &field.test {
            Test::Conditional(inner) | Test::Existence(inner) => {
                [vec![field], anchors_in(inner)].concat()
            }
            Test::Plain(inner) | Test::Global(inner) | Test::Equality(inner) => anchors_in(inner),
            Test::Present | Test::Negation => Vec::new(),
        }
    }
    match pattern {
        Pattern::Scalar(_) => Vec::new(),
        Pattern::Map(fields) => fields.iter().flat_map(in_field).collect(),
        Pattern::List(patterns) => patterns.iter().flat_map(anchors_in).collect(),
    }
}

impl Matcher<'_> {
    fn value(&self, value: &Value, pattern: &Pattern) -> Matched {
        let mismatch = || self.fails_if(true.into());
        match pattern {
            Pattern::Map(fields) => Matched::of_cases(&value.as_map(), |map| {
                map.as_ref()
                    .map_or_else(mismatch, |it| self.map(it, fields))
            }),
            Pattern::List(patterns) => Matched::of_cases(&value.as_list(), |items| {
                items
                    .as_ref()
                    .map_or_else(mismatch, |it| self.list(it, patterns))
            }),
            Pattern::Scalar(wanted) => {
                self.fails_if(value.typed().select(|value| match value.items() {
                    Some(items) => items.any(|it| !scalar::matches(wanted, it)),
                    None => !scalar::matches(wanted, value),
                }))
            }
        }
    }

    fn map(&self, map: &Value, fields: &[Field]) -> Matched {
        let of_step = |step| {
            let own = fields.iter().filter(move |it| it.step() == step);
            own.map(|it| self.fields(map, it))
        };
        let conditions = of_step(Step::Conditions).reduce(Matched::followed_by);
        // The conditions, which have held by then, count as an anchor that passes.
        let held = conditions.as_ref().map(|_| Matched::pass());
        let anchors = held
            .into_iter()
            .chain(of_step(Step::OtherAnchors))
            .reduce(Matched::with_sibling_anchor);
        let steps = conditions
            .into_iter()
            .chain(anchors)
            .chain(of_step(Step::Rest));
        steps.fold(self.note_anchor(map, fields), Matched::followed_by)
    }

    fn note_anchor(&self, map: &Value, fields: &[Field]) -> Matched {
        let is_followed = |field: &&Field| {
            matches!(field.test, Test::Conditional(_) | Test::Existence(_))
                && self
                    .anchor
                    .is_some_and(|it| it.key == field.key && it.step() == field.step())
        };
        fields
            .iter()
            .find(is_followed)
            .map_or_else(Matched::pass, |field| Matched {
                visits_anchor: true.into(),
                finds_anchor: match named_by_wildcard(map, field) {
                    Some(named) => named.has_items(),
                    None => map
                        .member(&field.key)
                        .select(|it| (*it != Value::NotFound).into()),
                },
                ..Matched::pass()
            })
    }

    fn fields(&self, map: &Value, field: &Field) -> Matched {
        let Some(named) = named_by_wildcard(map, field) else {
            return Matched::of_cases(&map.member(&field.key), |it| self.field(it, &field.test));
        };
        let each = named.map(&|it| self.field(it, &field.test));
        let mut present = Matched::of_items(&each);
        let is_condition = matches!(field.test, Test::Conditional(_) | Test::Global(_));
        if !is_condition && !each.some(&|it| it.skips.clone()).is(false) {
            present.fails =
                Expr::untranslatable("it has a conditional anchor below a key with wildcards");
        }
        let absent = self.field(&Value::NotFound, &field.test);
        Matched::of_cases(
            &Cases::choose(named.has_items(), present, absent),
            Matched::clone,
        )
    }

    fn field(&self, value: &Value, test: &Test) -> Matched {
        match (test, value) {
            (Test::Plain(pattern), Value::NotFound) => self.value(&NULL, pattern),
            (Test::Present, _) => self.fails_if(value.is_null()),
            (Test::Conditional(_), Value::NotFound) => Matched::pass().as_condition(false.into()),
            (_, Value::NotFound) => Matched::pass(),
            (Test::Plain(pattern) | Test::Equality(pattern), _) => self.value(value, pattern),
            (Test::Conditional(pattern) | Test::Global(pattern), _) => {
                let matched = self.value(value, pattern);
                let mut condition = matched.as_condition(matched.passes());
                if matches!(test, Test::Global(_)) {
                    condition.skips_globally = condition.skips.clone();
                }
                condition
            }
            (Test::Existence(patterns), _) => {
                Matched::of_cases(&value.as_list(), |items| match (items, patterns) {
                    (Some(items), Pattern::List(patterns)) => {
                        let each = patterns.iter().map(|it| self.exists(items, it));
                        each.fold(Matched::pass(), Matched::followed_by)
                    }
                    _ => self.fails_if(true.into()),
                })
            }
            (Test::Negation, _) => Matched {
                is_forbidden: self.anchor.is_some().into(),
                ..self.fails_if(true.into())
            },
        }
    }

    fn exists(&self, items: &Items<Value>, pattern: &Pattern) -> Matched {
        let each = items.map(&|it| self.value(it, pattern));
        let search = Matched {
            visits_anchor: each.some_until(&Matched::passes, &|it| it.visits_anchor.clone()),
            finds_anchor: each.some_until(&Matched::passes, &|it| it.finds_anchor.clone()),
            ..Matched::pass()
        };
        search.followed_by(self.fails_if(!each.some(&Matched::passes)))
    }

    fn list(&self, items: &Items<Value>, patterns: &[Pattern]) -> Matched {
        match patterns.first() {
            None => self.fails_if(true.into()),
            Some(Pattern::Scalar(wanted)) => {
                self.fails_if(items.any(|it| !scalar::matches(wanted, it)))
            }
            Some(pattern @ Pattern::Map(_)) => {
                Matched::of_items(&items.map(&|it| self.value(it, pattern)))
            }
            Some(Pattern::List(_)) => {
                self.fails_if(Expr::untranslatable("its pattern has a list of lists"))
            }
        }
    }

    fn fails_if(&self, test: Expr) -> Matched {
        Matched {
            fails_without_anchor: Expr::from(self.anchor.is_some()) & &test,
            fails: test,
            ..Matched::pass()
        }
    }
}

/// The values of the keys that `field` names, if it has wildcards.
fn named_by_wildcard(map: &Value, field: &Field) -> Option<Items<Value>> {
    let if_named = |key: Value, value: &Value| {
        let is_named = key
            .as_string()
            .map_or(false.into(), |it| wildcards::matches(&field.key, &it));
        Cases::choose(is_named, Items::One(value.clone()), Items::NONE).into()
    };
    field.is_wildcard.then(|| map.entries(if_named)).flatten()
}

impl Matched {
    fn pass() -> Self {
        Self::from_each_field(|_| false.into())
    }

    /// `make` is given the way to read one of the tests, and gives that test of the result.
    fn from_each_field(make: impl Fn(fn(&Self) -> &Expr) -> Expr) -> Self {
        Self {
            fails: make(|it| &it.fails),
            skips: make(|it| &it.skips),
            skips_globally: make(|it| &it.skips_globally),
            is_forbidden: make(|it| &it.is_forbidden),
            visits_anchor: make(|it| &it.visits_anchor),
            finds_anchor: make(|it| &it.finds_anchor),
            fails_without_anchor: make(|it| &it.fails_without_anchor),
        }
    }

    fn of_cases<T: Clone + PartialEq>(cases: &Cases<T>, matched: impl FnMut(&T) -> Self) -> Self {
        let cases = cases.map(matched);
        Self::from_each_field(|read| cases.select(|it| read(it).clone()))
    }

    /// No item may fail. The whole is skipped if there are items, and all of them are skipped.
    fn of_items(items: &Items<Self>) -> Self {
        let until_failure = |read: fn(&Self) -> &Expr| {
            items.some_until(&|it| it.fails.clone(), &|it| read(it).clone())
        };
        let finds_anchor = until_failure(|it| &it.finds_anchor);
        let may_skip = !items.some(&|it| it.skips.clone()).is(false);
        Self {
            fails: items.some(&|it| it.fails.clone()),
            skips: Expr::from(may_skip) & items.has_items() & !items.some(&|it| !&it.skips),
            skips_globally: false.into(),
            is_forbidden: until_failure(|it| &it.is_forbidden),
            visits_anchor: until_failure(|it| &it.visits_anchor),
            fails_without_anchor: items.some(&|it| it.fails_without_anchor.clone())
                & !&finds_anchor,
            finds_anchor,
        }
    }

    pub fn passes(&self) -> Expr {
        !&self.fails & !&self.skips
    }

    /// The map is skipped unless `holds`.
    fn as_condition(&self, holds: Expr) -> Self {
        Self {
            skips: !holds,
            visits_anchor: self.visits_anchor.clone(),
            finds_anchor: self.finds_anchor.clone(),
            ..Self::pass()
        }
    }

    /// `next` is matched only if this passes.
    fn followed_by(self, next: Self) -> Self {
        let passes = self.passes();
        Self {
            fails: &self.fails | (!&self.skips & &next.fails),
            skips: &self.skips | (&next.skips & !&self.fails),
            skips_globally: self.skips_globally | (&passes & next.skips_globally),
            is_forbidden: self.is_forbidden | (&passes & next.is_forbidden),
            visits_anchor: self.visits_anchor | (&passes & next.visits_anchor),
            fails_without_anchor: self.fails_without_anchor
                | (!self.skips & !&self.finds_anchor & next.fails_without_anchor),
            finds_anchor: self.finds_anchor | (passes & next.finds_anchor),
        }
    }

    /// `next` is matched unless this fails or is skipped globally. Any other skip counts only if
    /// both are skipped.
    fn with_sibling_anchor(self, next: Self) -> Self {
        let both_skip = &self.skips & &next.skips;
        let first = Self {
            skips: self.skips_globally.clone(),
            ..self
        };
        let both = first.followed_by(next);
        Self {
            skips: &both.skips_globally | both_skip,
            ..both
        }
    }
}
