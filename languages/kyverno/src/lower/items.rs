//! A list that JMESPath makes, as the loops that would visit its items.
//!
//! The list itself is seldom built: rules ask only whether some item passes a test, or how many
//! there are. That also needs no `flatten`, which Kubernetes has only from 1.35.

use admission_cel_tree::{Cases, Comparison, Expr};

#[derive(Clone, Debug, PartialEq)]
pub enum Items<T> {
    One(T),
    /// These, one after another.
    Chain(Vec<Self>),
    Cases(Cases<Self>),
    Each(Box<Loop<T>>),
}

/// The items of `body`, with each item of a list or each key of a map as `local`.
#[derive(Clone, Debug, PartialEq)]
pub struct Loop<T> {
    pub range: Expr,
    pub local: Expr,
    pub body: Items<T>,
    /// JMESPath sorts a map's keys, and CEL takes them in any order.
    pub is_over_keys: bool,
}

const NEEDS_ORDER: &str = "its result depends on the order of a map's keys";

impl<T: Clone + PartialEq> Items<T> {
    pub const NONE: Self = Self::Chain(Vec::new());

    pub fn each(range: Expr, is_over_keys: bool, body: impl FnOnce(&Expr) -> Self) -> Self {
        let local = Expr::new_local();
        Self::Each(Box::new(Loop {
            body: body(&local),
            range,
            local,
            is_over_keys,
        }))
    }

    /// One item, which is one of `cases`.
    pub fn one_of(cases: &Cases<T>) -> Self {
        cases.map(|it| Self::One(it.clone())).into()
    }

    /// Whether `test` holds for some item. `test` must not loop over these items itself.
    pub fn some(&self, test: &dyn Fn(&T) -> Expr) -> Expr {
        match self {
            Self::One(item) => test(item),
            Self::Chain(parts) => Expr::any(parts.iter().map(|it| it.some(test))),
            Self::Cases(cases) => cases.select(|it| it.some(test)),
            Self::Each(each) => each.range.exists(each.with(each.body.some(test))),
        }
    }

    pub fn has_items(&self) -> Expr {
        self.some(&|_| true.into())
    }

    /// As [`Self::some`], among the items up to the first for which `stops` holds.
    pub fn some_until(&self, stops: &dyn Fn(&T) -> Expr, test: &dyn Fn(&T) -> Expr) -> Expr {
        if self.some(stops).is(false) || self.some(test).is(false) {
            return self.some(test);
        }
        match self {
            Self::One(item) => test(item),
            Self::Chain(parts) => parts.iter().rfold(false.into(), |later, part| {
                part.some_until(stops, test) | (!part.some(stops) & later)
            }),
            Self::Cases(cases) => cases.select(|it| it.some_until(stops, test)),
            Self::Each(each) if each.is_over_keys => Expr::untranslatable(NEEDS_ORDER),
            Self::Each(each) => each.range.exists(|item| {
                let index_of = |it: &Expr| each.range.call("indexOf", [it.clone()]);
                let has_stopped = each.range.exists(|other| {
                    let is_earlier = index_of(&other).compare(Comparison::Less, index_of(&item));
                    each.with(each.body.some(stops))(other) & is_earlier
                });
                each.with(each.body.some_until(stops, test))(item) & !has_stopped.usually(false)
            }),
        }
    }

    /// Whether there is a last item, and `test` holds for it.
    pub fn last(&self, test: &dyn Fn(&T) -> Expr) -> Expr {
        if self.some(test).is(false) {
            return false.into();
        }
        match self {
            Self::One(item) => test(item),
            Self::Chain(parts) => parts.iter().fold(false.into(), |earlier, part| {
                Expr::choose(part.has_items(), part.last(test), earlier)
            }),
            Self::Cases(cases) => cases.select(|it| it.last(test)),
            Self::Each(each) if each.is_over_keys => Expr::untranslatable(NEEDS_ORDER),
            Self::Each(each) => {
                let kept = each.range_with_items();
                let last = Expr::list([kept.index(kept.apply("size") + -1)]);
                self.has_items() & last.exists(each.with(each.body.last(test)))
            }
        }
    }

    pub fn count(&self) -> Expr {
        match self {
            Self::One(_) => 1.into(),
            Self::Chain(parts) => parts
                .iter()
                .fold(0.into(), |sum: Expr, it| sum + it.count()),
            Self::Cases(cases) => cases.select(Self::count),
            Self::Each(each) if each.body.is_at_most_one() => each.range_with_items().apply("size"),
            Self::Each(each) => each.range.map(each.with(each.body.count())).call("sum", []),
        }
    }

    /// The first string that `text` gives which is not empty, or else the empty one.
    pub fn first_text(&self, text: &dyn Fn(&T) -> Expr) -> Expr {
        let first =
            |texts: Expr| (texts.filter(|it| !it.equals("")) + Expr::list(["".into()])).index(0);
        match self {
            Self::One(item) => text(item),
            Self::Chain(parts) if parts.is_empty() => "".into(),
            Self::Chain(parts) => first(Expr::list(parts.iter().map(|it| it.first_text(text)))),
            Self::Cases(cases) => cases.select(|it| it.first_text(text)),
            Self::Each(each) => first(each.range.map(each.with(each.body.first_text(text)))),
        }
    }

    /// The strings that `text` gives, each followed by `separator`, as one.
    pub fn all_text(&self, separator: &str, text: &dyn Fn(&T) -> Expr) -> Expr {
        match self {
            Self::One(item) => text(item) + separator,
            Self::Chain(parts) => (parts.iter()).fold("".into(), |all: Expr, it| {
                all + it.all_text(separator, text)
            }),
            Self::Cases(cases) => cases.select(|it| it.all_text(separator, text)),
            Self::Each(each) => (each
                .range
                .map(each.with(each.body.all_text(separator, text))))
            .call("join", []),
        }
    }

    /// The same items, as those of a map, whose order CEL cannot give.
    pub fn in_order_of_keys(&self) -> Self {
        match self {
            Self::One(_) => self.clone(),
            Self::Chain(parts) => Self::Chain(parts.iter().map(Self::in_order_of_keys).collect()),
            Self::Cases(cases) => Self::Cases(cases.rewrite(Expr::clone, Self::in_order_of_keys)),
            Self::Each(each) => Self::Each(Box::new(Loop {
                is_over_keys: true,
                ..Loop::clone(each)
            })),
        }
    }

    /// Everything that may be an item.
    pub fn possible(&self) -> Vec<&T> {
        match self {
            Self::One(item) => vec![item],
            Self::Chain(parts) => parts.iter().flat_map(Self::possible).collect(),
            Self::Cases(cases) => cases.iter().flat_map(|(_, it)| it.possible()).collect(),
            Self::Each(each) => each.body.possible(),
        }
    }

    pub fn is_at_most_one(&self) -> bool {
        match self {
            Self::One(_) => true,
            Self::Chain(parts) => parts.is_empty(),
            Self::Cases(cases) => cases.iter().all(|(_, it)| it.is_at_most_one()),
            Self::Each(_) => false,
        }
    }
}

impl<T: Clone + PartialEq> Loop<T> {
    /// `expr` as a function of the loop's variable.
    fn with(&self, expr: Expr) -> impl FnOnce(Expr) -> Expr {
        move |item| expr.replace(&self.local, &item)
    }

    /// The part of its range for which the body has any item.
    pub fn range_with_items(&self) -> Expr {
        self.range.filter(self.with(self.body.has_items()))
    }
}

impl<T: Clone + PartialEq> From<Cases<Self>> for Items<T> {
    fn from(cases: Cases<Self>) -> Self {
        cases.only().cloned().unwrap_or(Self::Cases(cases))
    }
}
