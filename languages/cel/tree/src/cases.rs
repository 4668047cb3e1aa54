//! A value that the translator knows only case by case.

use crate::expr::Expr;
use crate::limit::take_step;

/// One of several values: the first whose test holds. The last one's always does.
#[derive(Clone, Debug, PartialEq)]
pub struct Cases<T>(Vec<(Expr, T)>);

impl<T> From<T> for Cases<T> {
    fn from(value: T) -> Self {
        Self(vec![(true.into(), value)])
    }
}

impl<T: Clone + PartialEq> Cases<T> {
    /// The first of `cases` whose test holds, or else `last`.
    pub fn first_of(cases: impl IntoIterator<Item = (Expr, T)>, last: T) -> Self {
        let mut possible = Vec::new();
        for (test, value) in cases.into_iter().chain([(true.into(), last)]) {
            let is_last = test.is(true);
            possible.extend((!test.is(false)).then_some((test, value)));
            if is_last {
                break;
            }
        }
        Self(possible)
    }

    /// `test ? one : other`
    pub fn choose(test: Expr, one: impl Into<Self>, other: impl Into<Self>) -> Self {
        let (one, other) = (one.into(), other.into());
        if one == other {
            return one;
        }
        let sides = Cases::first_of([(test, true)], false);
        sides.then(|holds| if *holds { one.clone() } else { other.clone() })
    }

    /// Its value, if there is only one.
    pub fn only(&self) -> Option<&T> {
        match &self.0[..] {
            [(_, value)] => Some(value),
            _ => None,
        }
    }

    /// Each value, with the test that it needs if those before it have failed.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &(Expr, T)> {
        self.0.iter()
    }

    /// Goes on with each value. Cases that lead to the same result become one.
    pub fn then<U: Clone + PartialEq>(&self, mut next: impl FnMut(&T) -> Cases<U>) -> Cases<U> {
        if self.0.len() == 1 || !take_step() {
            return next(&self.0[0].1);
        }
        let nested = Cases(Vec::from_iter(
            self.0.iter().map(|(test, it)| (test.clone(), next(it))),
        ));
        let mut results = Vec::<&U>::new();
        for (_, result) in nested.0.iter().flat_map(|(_, it)| &it.0) {
            if !results.contains(&result) {
                results.push(result);
            }
        }
        let last = results.pop().expect("there is always a case");
        let mut none_so_far = Expr::from(true);
        let cases = results.into_iter().map(|result| {
            let test = nested.select(|inner| inner.select(|it| (it == result).into()));
            let test = test.assuming(&none_so_far);
            none_so_far = &none_so_far & !&test;
            (test, result.clone())
        });
        Cases::first_of(cases, last.clone())
    }

    /// As [`Self::then`], where each value leads to one result.
    pub fn map<U: Clone + PartialEq>(&self, mut next: impl FnMut(&T) -> U) -> Cases<U> {
        self.then(|it| next(it).into())
    }

    /// The expression that gives each case's `result`.
    pub fn select(&self, mut result: impl FnMut(&T) -> Expr) -> Expr {
        if !take_step() {
            return result(&self.0[0].1);
        }
        let choices = self.0.iter().rev().map(|(test, it)| (test, result(it)));
        let chosen =
            choices.reduce(|(_, other), (test, one)| (test, Expr::choose(test, one, other)));
        chosen.expect("there is always a case").1
    }

    /// With each test and each value changed, and nothing merged.
    #[must_use]
    pub fn rewrite(&self, test: impl Fn(&Expr) -> Expr, value: impl Fn(&T) -> T) -> Self {
        Self(
            self.0
                .iter()
                .map(|it| (test(&it.0), value(&it.1)))
                .collect(),
        )
    }
}
