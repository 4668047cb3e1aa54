//! What can be asked of a list of values.

use admission_cel_tree::{Cases, Comparison, Expr};

use super::items::Items;
use super::value::{Failure, Form, NULL, Value, Values};

impl Items<Value> {
    pub fn any(&self, test: impl Fn(&Value) -> Expr) -> Expr {
        self.map(&test).some(&Expr::clone)
    }

    pub fn all(&self, test: impl Fn(&Value) -> Expr) -> Expr {
        !self.any(|it| !test(it))
    }

    /// The item at `index`, which counts from the end if it is negative, or else null.
    pub fn at(&self, index: i64) -> Values {
        fn single(items: &Items<Value>) -> Option<Values> {
            match items {
                Items::One(item) => Some(item.clone().into()),
                Items::Cases(cases) if cases.iter().all(|(_, it)| single(it).is_some()) => {
                    Some(cases.then(|it| single(it).unwrap_or(NULL.into())))
                }
                _ => None,
            }
        }
        let untranslatable =
            || Value::untranslatable("it takes one item of a list that it has made").into();
        let Self::Each(each) = self else {
            return untranslatable();
        };
        let size = each.range.apply("size");
        let (is_there, place) = match index {
            0.. => (size.compare(Comparison::Greater, index), index.into()),
            _ => (
                size.compare(Comparison::GreaterOrEqual, index.saturating_neg()),
                size + index,
            ),
        };
        let item = single(&each.body.replace(&each.local, &each.range.index(place)));
        item.filter(|_| !each.is_over_keys)
            .map_or_else(untranslatable, |it| Cases::choose(is_there, it, NULL))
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
