//! What can be asked of a list of values.

use admission_cel_tree::{Cases, Comparison, Expr};

use super::items::{Items, Loop};
use super::value::{Failure, Form, NULL, Value, Values};

impl Items<Value> {
    /// Each loop gets a new variable, so `next` may loop over these items again.
    pub fn flat_map<T: Clone + PartialEq>(&self, next: &dyn Fn(&Value) -> Items<T>) -> Items<T> {
        match self {
            Self::One(item) => next(item),
            Self::Chain(parts) => Items::Chain(parts.iter().map(|it| it.flat_map(next)).collect()),
            Self::Cases(cases) => cases.map(|it| it.flat_map(next)).into(),
            Self::Each(each) => Items::each(each.range.clone(), each.is_over_keys, |local| {
                each.body.replace(&each.local, local).flat_map(next)
            }),
        }
    }

    pub fn map<T: Clone + PartialEq>(&self, next: &dyn Fn(&Value) -> T) -> Items<T> {
        self.flat_map(&|it| Items::One(next(it)))
    }

    pub fn replace(&self, old: &Expr, new: &Expr) -> Self {
        match self {
            Self::One(item) => Self::One(item.replace(old, new)),
            Self::Chain(parts) => {
                Self::Chain(parts.iter().map(|it| it.replace(old, new)).collect())
            }
            Self::Cases(cases) => {
                Self::Cases(cases.rewrite(|it| it.replace(old, new), |it| it.replace(old, new)))
            }
            Self::Each(each) => Self::Each(Box::new(Loop {
                range: each.range.replace(old, new),
                local: each.local.clone(),
                body: each.body.replace(old, new),
                is_over_keys: each.is_over_keys,
            })),
        }
    }

    pub fn any(&self, test: impl Fn(&Value) -> Expr) -> Expr {
        self.map(&test).some(&Expr::clone)
    }

    pub fn all(&self, test: impl Fn(&Value) -> Expr) -> Expr {
        !self.any(|it| !test(it))
    }

    /// The item at `index`, which counts from the end if it is negative, or else null.
    pub fn at(&self, index: i64) -> Values {
        /// The item of what has at most one.
        fn single(items: &Items<Value>) -> Values {
            match items {
                Items::One(item) => item.clone().into(),
                Items::Cases(cases) => cases.then(single),
                _ => NULL.into(),
            }
        }
        let each = match self {
            Self::Cases(cases) => return cases.then(|it| it.at(index)),
            Self::Chain(parts) if parts.is_empty() => return NULL.into(),
            Self::Each(each) if !each.is_over_keys && each.body.is_at_most_one() => each,
            _ => {
                return Value::untranslatable("it takes one item of a list that it has made")
                    .into();
            }
        };
        let range = each.range_with_items();
        let size = range.apply("size");
        let (is_there, place) = match index {
            0.. => (size.compare(Comparison::Greater, index), index.into()),
            _ => (
                size.compare(Comparison::GreaterOrEqual, index.saturating_neg()),
                size + index,
            ),
        };
        let item = single(&each.body.replace(&each.local, &range.index(place)));
        Cases::choose(is_there, item, NULL)
    }

    /// The list of the request that has exactly these items.
    pub fn as_plain_list(&self) -> Option<&Expr> {
        let Self::Each(each) = self else {
            return None;
        };
        let is_the_item = matches!(
            &each.body,
            Self::One(Value::Any(it) | Value::Map(it, _) | Value::String(it, Form::Free) | Value::Number { expr: it, .. })
                if *it == each.local
        );
        (is_the_item && !each.is_over_keys).then_some(&each.range)
    }

    /// As a list, or as the failure of one of its items.
    pub fn into_list(self) -> Values {
        let mut failures = Vec::from_iter(
            self.possible()
                .into_iter()
                .filter(|it| matches!(it, Value::Failed(_))),
        );
        failures.dedup();
        let failure = match failures[..] {
            [] => return self.without_failures().into(),
            [only] => only.clone(),
            _ => {
                let is_untranslatable =
                    |it: &&&Value| matches!(it, Value::Failed(Failure::Untranslatable(_)));
                let first = failures
                    .iter()
                    .find(is_untranslatable)
                    .map(|it| (*it).clone());
                first.unwrap_or(Value::untranslatable(
                    "a list's items can fail in several ways",
                ))
            }
        };
        let fails = self.some(&|it| matches!(it, Value::Failed(_)).into());
        Cases::choose(fails, failure, self.without_failures())
    }

    fn without_failures(&self) -> Value {
        let constant = |it: &Self| match it {
            Self::One(Value::Constant(it)) => Some(it.clone()),
            _ => None,
        };
        if let Self::Chain(parts) = self
            && let Some(constants) = parts.iter().map(constant).collect()
        {
            return Value::Constant(constants);
        }
        let kept = |it: &Value| match it {
            Value::Failed(_) => Self::NONE,
            _ => Self::One(it.clone()),
        };
        Value::List(self.flat_map(&kept).into())
    }
}
