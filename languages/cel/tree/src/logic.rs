//! `&&`, `||`, `!` and `?:`. Each operand is simplified by what must hold for it to matter.

use std::ops::{BitAnd, BitOr, Not};

use crate::expr::{Comparison, Expr, Operator};

/// A test that is known to hold.
struct Fact {
    test: Expr,
    opposite: Expr,
}

impl Expr {
    /// Whether every one of `tests` holds.
    pub fn all(tests: impl IntoIterator<Item = Self>) -> Self {
        join(&Operator::And, tests)
    }

    /// Whether at least one of `tests` holds.
    pub fn any(tests: impl IntoIterator<Item = Self>) -> Self {
        join(&Operator::Or, tests)
    }

    /// `test ? one : other`
    pub fn choose(test: impl Into<Self>, one: impl Into<Self>, other: impl Into<Self>) -> Self {
        let test = test.into();
        if let Some(constant) = test.as_literal() {
            return if *constant == true {
                one.into()
            } else {
                other.into()
            };
        }
        let (one, other) = (one.into(), other.into());
        if one == other {
            return one;
        } else if one.is(true) && other.is(false) {
            return test;
        }
        let opposite = !test.clone();
        let (one, other) = (one.assuming(&test), other.assuming(&opposite));
        match other.operands() {
            _ if one == other => one,
            _ if one.is(true) => test | other,
            _ if one.is(false) => opposite & other,
            _ if other.is(true) => opposite | one,
            _ if other.is(false) => test & one,
            [next, same, last] if *other.operator() == Operator::Choose && *same == one => {
                Self::choose(test | next, one, last)
            }
            _ => Self::node(Operator::Choose, vec![test, one, other]),
        }
    }

    /// A simpler form, which is right wherever `test` holds.
    #[must_use]
    pub fn assuming(&self, test: &Self) -> Self {
        match self.operands() {
            [] if self.as_literal().is_some() => self.clone(),
            _ => self.given(&Vec::from_iter(facts_in(test))),
        }
    }

    fn given(&self, facts: &[Fact]) -> Self {
        match facts.iter().find_map(|it| it.decides(self)) {
            Some(value) => value.into(),
            None if facts.is_empty() => self.clone(),
            None => self.map_operands(|it| it.given(facts)),
        }
    }

    /// Its operands if it has this operator, and otherwise itself.
    pub(crate) fn terms(&self, operator: &Operator) -> &[Self] {
        match self.operator() == operator {
            true => self.operands(),
            false => std::slice::from_ref(self),
        }
    }
}

/// Two untranslatable tests may look alike and still differ, so none is a fact.
fn facts_in(test: &Expr) -> impl Iterator<Item = Fact> {
    let tests = test.terms(&Operator::And).iter();
    let tests = tests.filter(|it| it.why_untranslatable().is_none() && it.as_literal().is_none());
    tests.map(|it| Fact {
        test: it.clone(),
        opposite: !it.clone(),
    })
}

impl Fact {
    fn decides(&self, test: &Expr) -> Option<bool> {
        let has_all_terms_of = |other: &Expr, operator| {
            let own = test.terms(operator);
            other.terms(operator).iter().all(|it| own.contains(it))
        };
        if has_all_terms_of(&self.test, &Operator::Or) {
            Some(true)
        } else if has_all_terms_of(&self.opposite, &Operator::And) {
            Some(false)
        } else {
            decided_by_equality(&self.test, test)
        }
    }
}

/// What equals one constant equals no other, what equals a string is one, and a map is not null.
fn decided_by_equality(fact: &Expr, test: &Expr) -> Option<bool> {
    let (Operator::Compare(Comparison::Equal), [subject, known]) =
        (fact.operator(), fact.operands())
    else {
        return None;
    };
    let (Operator::Compare(how), [left, right]) = (test.operator(), test.operands()) else {
        return None;
    };
    let is_string = |it: &Expr| it.as_literal().is_some_and(|it| it.is_string());
    let is_type = |it: &Expr| {
        *left.operator() == Operator::Function("type") && matches!(it.operator(), Operator::Name(_))
    };
    let is_equal = if left == subject
        && (is_string(known) && is_string(right) || is_type(known) && is_type(right))
    {
        known == right
    } else if is_type(right) && is_string(known) && left.operands()[0] == *subject {
        *right == Expr::name("string")
    } else if *subject == left.apply("type")
        && *known == Expr::name("map")
        && right.as_literal().is_some_and(|it| it.is_null())
    {
        false
    } else {
        return None;
    };
    match how {
        Comparison::Equal => Some(is_equal),
        Comparison::NotEqual => Some(!is_equal),
        _ => None,
    }
}

/// `operator` is `&&` or `||`. A term matters only if those before it have left the answer open.
fn join(operator: &Operator, tests: impl IntoIterator<Item = Expr>) -> Expr {
    let is_and = *operator == Operator::And;
    let open = |it: &Expr| if is_and { it.clone() } else { !it };
    let (mut terms, mut facts) = (Vec::<Expr>::new(), Vec::new());
    // Most joins have one term that is no constant, and so need no facts.
    let mut not_yet_facts = Vec::new();
    for test in tests.into_iter().filter(|it| !it.is(is_and)) {
        for term in not_yet_facts.drain(..) {
            facts.extend(facts_in(&open(&term)));
        }
        for term in test.given(&facts).terms(operator) {
            if term.is(!is_and) {
                return term.clone();
            } else if term.is(is_and) || terms.contains(term) {
                continue;
            }
            if matches!(term.operator(), Operator::Compare(_)) && !terms.is_empty() {
                let fact = open(term);
                terms.retain(|it| decided_by_equality(&fact, it) != Some(is_and));
            }
            not_yet_facts.push(term.clone());
            terms.push(term.clone());
        }
    }
    match &terms[..] {
        [] => is_and.into(),
        [only] => only.clone(),
        _ => (factored(operator, &terms).or_else(|| merged_choices(operator, &terms)))
            .unwrap_or_else(|| Expr::node(operator.clone(), terms)),
    }
}

/// `a && b || a && c` is `a && (b || c)`, and likewise with the operators swapped.
fn factored(outer: &Operator, terms: &[Expr]) -> Option<Expr> {
    let inner = match outer {
        Operator::And => &Operator::Or,
        _ => &Operator::And,
    };
    let begin_alike = |pair: &[Expr]| pair[0].terms(inner)[0] == pair[1].terms(inner)[0];
    let place = terms.windows(2).position(begin_alike)?;
    let rest = |it: &Expr| join(inner, it.terms(inner)[1..].iter().cloned());
    let rests = join(outer, terms[place..place + 2].iter().map(rest));
    let merged = join(inner, [terms[place].terms(inner)[0].clone(), rests]);
    let all = [&terms[..place], &[merged], &terms[place + 2..]].concat();
    Some(join(outer, all))
}

/// `(a ? b : c) || (a ? d : e)` is `a ? b || d : c || e`, and likewise with `&&`.
fn merged_choices(operator: &Operator, terms: &[Expr]) -> Option<Expr> {
    let have_one_test = |pair: &[Expr]| {
        pair.iter().all(|it| *it.operator() == Operator::Choose)
            && pair[0].operands()[0] == pair[1].operands()[0]
            && pair[0].operands()[0].why_untranslatable().is_none()
    };
    let place = terms.windows(2).position(have_one_test)?;
    let branch = |side: usize| {
        join(
            operator,
            terms[place..place + 2]
                .iter()
                .map(|it| it.operands()[side].clone()),
        )
    };
    let merged = Expr::choose(&terms[place].operands()[0], branch(1), branch(2));
    Some(join(
        operator,
        [&terms[..place], &[merged], &terms[place + 2..]].concat(),
    ))
}

/// It moves inwards, so that a test and its opposite are recognised as such.
impl Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        let operands = self.operands();
        let opposites = || Vec::from_iter(operands.iter().cloned().map(Self::not));
        let with_opposites_after_the_first = |operator| {
            let rest = operands[1..].iter().cloned().map(Self::not);
            Self::node(
                operator,
                [operands[0].clone()].into_iter().chain(rest).collect(),
            )
        };
        match self.operator() {
            Operator::Literal(value) => (*value != true).into(),
            Operator::Not => operands[0].clone(),
            Operator::And => Self::node(Operator::Or, opposites()),
            Operator::Or => Self::node(Operator::And, opposites()),
            Operator::Usually(value) => Self::node(Operator::Usually(!value), opposites()),
            Operator::Choose => with_opposites_after_the_first(Operator::Choose),
            Operator::Loop("all", it) => {
                with_opposites_after_the_first(Operator::Loop("exists", *it))
            }
            Operator::Loop("exists", it) => {
                with_opposites_after_the_first(Operator::Loop("all", *it))
            }
            Operator::Compare(how) => {
                Self::node(Operator::Compare(opposite(*how)), operands.to_vec())
            }
            _ => Self::node(Operator::Not, vec![self]),
        }
    }
}

fn opposite(comparison: Comparison) -> Comparison {
    match comparison {
        Comparison::Equal => Comparison::NotEqual,
        Comparison::NotEqual => Comparison::Equal,
        Comparison::Less => Comparison::GreaterOrEqual,
        Comparison::LessOrEqual => Comparison::Greater,
        Comparison::Greater => Comparison::LessOrEqual,
        Comparison::GreaterOrEqual => Comparison::Less,
    }
}

impl Not for &Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        !self.clone()
    }
}

macro_rules! junctions {
    ($($operand:ty),*) => {$(
        impl<T: Into<Expr>> BitAnd<T> for $operand {
            type Output = Expr;

            fn bitand(self, other: T) -> Expr {
                Expr::all([self.into(), other.into()])
            }
        }

        impl<T: Into<Expr>> BitOr<T> for $operand {
            type Output = Expr;

            fn bitor(self, other: T) -> Expr {
                Expr::any([self.into(), other.into()])
            }
        }
    )*};
}

junctions!(Expr, &Expr);
