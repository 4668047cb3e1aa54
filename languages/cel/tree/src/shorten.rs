//! Rewrites that make a finished tree shorter and cheaper, but that would hide its parts from the
//! simplifier.

use serde_json::{Value as Json, json};

use crate::expr::{Comparison, Expr, Operator};

impl Expr {
    /// With `in` for several comparisons, and one loop for several that have the same body.
    #[must_use]
    pub fn shortened(&self) -> Self {
        let operands = Vec::from_iter(self.operands().iter().map(Self::shortened));
        match (self.operator(), &operands[..]) {
            (Operator::And, _) => !shortened_any(operands.iter().map(|it| !it)),
            (Operator::Or, _) => shortened_any(operands.iter().cloned()),
            (Operator::Loop("exists", local), [range, body]) => membership(*local, range, body),
            (Operator::Loop("all", local), [range, body]) => !membership(*local, range, &!body),
            (operator, _) => Self::node(operator.clone(), operands),
        }
    }
}

/// `range.exists(it, it == "a")` is `"a" in range`.
fn membership(local: u64, range: &Expr, body: &Expr) -> Expr {
    match as_strings(body) {
        Some((subject, strings))
            if *subject.operator() == Operator::Local(local) && strings.len() == 1 =>
        {
            Expr::literal(strings[0].clone()).is_in(range.clone())
        }
        _ => Expr::node(
            Operator::Loop("exists", local),
            vec![range.clone(), body.clone()],
        ),
    }
}

fn shortened_any(terms: impl Iterator<Item = Expr>) -> Expr {
    let mut kept = Vec::<Expr>::new();
    for term in terms {
        let merge = |it: &Expr| merged_strings(it, &term).or_else(|| merged_loops(it, &term));
        match kept
            .iter()
            .enumerate()
            .find_map(|(place, it)| Some((place, merge(it)?)))
        {
            Some((place, merged)) => kept[place] = merged,
            None => kept.push(term),
        }
    }
    match &kept[..] {
        [only] => only.clone(),
        _ => Expr::node(Operator::Or, kept),
    }
}

fn merged_strings(one: &Expr, other: &Expr) -> Option<Expr> {
    let ((subject, ours), (same, theirs)) = as_strings(one).zip(as_strings(other))?;
    (subject == same).then(|| subject.is_in(Expr::literal([ours, theirs].concat())))
}

/// For a test of whether something is one of some strings.
fn as_strings(test: &Expr) -> Option<(&Expr, &[Json])> {
    let [subject, constant] = test.operands() else {
        return None;
    };
    let strings = match (test.operator(), constant.as_literal()?) {
        (Operator::Compare(Comparison::Equal), one) => std::slice::from_ref(one),
        (Operator::In, Json::Array(several)) => several,
        _ => return None,
    };
    strings
        .iter()
        .all(Json::is_string)
        .then_some((subject, strings))
}

fn merged_loops(one: &Expr, other: &Expr) -> Option<Expr> {
    let ((our_range, ours), (their_range, theirs)) = as_loop(one).zip(as_loop(other))?;
    let body = &ours.operands()[1];
    let are_alike = ours.operator() == theirs.operator() && *body == theirs.operands()[1];
    // Only lists can be joined, and a range may also be a map.
    if !are_alike || !reads_members_of(body, ours.operator()) {
        return None;
    }
    let mut ranges = [&our_range, &their_range]
        .map(|it| it.terms(&Operator::Add))
        .concat();
    ranges.sort_by_cached_key(|it| {
        (
            matches!(it.operator(), Operator::MemberOr(_)),
            it.to_string(),
        )
    });
    let range = Expr::node(Operator::Add, ranges);
    Some(Expr::node(
        ours.operator().clone(),
        vec![range, body.clone()],
    ))
}

/// Whether `body` takes the variable of the loop `operator` for an object, which no key is.
fn reads_members_of(body: &Expr, operator: &Operator) -> bool {
    match (body.operator(), operator) {
        (Operator::Member(_) | Operator::Has(_), Operator::Loop(_, local))
            if *body.operands()[0].operator() == Operator::Local(*local) =>
        {
            true
        }
        _ => body
            .operands()
            .iter()
            .any(|it| reads_members_of(it, operator)),
    }
}

/// The range and the loop, for `a.b.exists(…)` and for `has(a.b) && a.b.exists(…)`.
fn as_loop(test: &Expr) -> Option<(Expr, &Expr)> {
    let (last, guards) = test.terms(&Operator::And).split_last()?;
    let (Operator::Loop("exists", _), [range, _]) = (last.operator(), last.operands()) else {
        return None;
    };
    match (guards, range.operator(), range.operands()) {
        ([], ..) => Some((range.clone(), last)),
        ([guard], Operator::Member(key), [parent]) if *guard == parent.has(key) => {
            Some((parent.member_or(key, json!([])), last))
        }
        _ => None,
    }
}
