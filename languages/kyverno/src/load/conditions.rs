//! `preconditions`, and the conditions of `deny` and of a PolicyException.

use serde_json::Value;

use super::formats;
use super::parser::Parser;
use crate::conditions::{Condition, Conditions, Operator};
use crate::pattern::Operator::{Greater, GreaterOrEqual, Less, LessOrEqual};

/// Kyverno takes these names in any case.
const OPERATORS: [(&str, Operator); 18] = [
    ("Equals", Operator::Equals),
    ("NotEquals", Operator::NotEquals),
    ("AnyIn", Operator::AnyIn),
    ("AllIn", Operator::AllIn),
    ("AnyNotIn", Operator::AnyNotIn),
    ("AllNotIn", Operator::AllNotIn),
    ("GreaterThan", Operator::Order(Greater)),
    ("GreaterThanOrEquals", Operator::Order(GreaterOrEqual)),
    ("LessThan", Operator::Order(Less)),
    ("LessThanOrEquals", Operator::Order(LessOrEqual)),
    ("DurationGreaterThan", Operator::DurationOrder(Greater)),
    (
        "DurationGreaterThanOrEquals",
        Operator::DurationOrder(GreaterOrEqual),
    ),
    ("DurationLessThan", Operator::DurationOrder(Less)),
    (
        "DurationLessThanOrEquals",
        Operator::DurationOrder(LessOrEqual),
    ),
    ("Equal", Operator::Equals),
    ("NotEqual", Operator::NotEquals),
    ("In", Operator::In),
    ("NotIn", Operator::NotIn),
];

/// The last of [`OPERATORS`] are deprecated, and are not suggested.
const SUGGESTED: usize = 10;

impl Parser<'_> {
    /// The inner `None` is for conditions that were left out.
    pub(super) fn optional_conditions(
        &mut self,
        path: &str,
        written: Option<&Value>,
    ) -> Option<Option<Conditions>> {
        written.map_or(Some(None), |it| self.conditions(path, it).map(Some))
    }

    pub(super) fn conditions(&mut self, path: &str, written: &Value) -> Option<Conditions> {
        if written.is_array() {
            let list: Vec<formats::Condition> = self.read(path, written)?;
            return Some(Conditions {
                any: None,
                all: self.each(path, &list, Self::condition)?,
                is_bare_list: true,
            });
        }
        let formats::Conditions { any, all } = self.read(path, written)?;
        let any = any.map(|it| self.each(&format!("{path}.any"), &it, Self::condition));
        Some(Conditions {
            all: self.each(&format!("{path}.all"), &all, Self::condition)?,
            any: any.map_or(Some(None), |it| it.map(Some))?,
            is_bare_list: false,
        })
    }

    fn condition(&mut self, path: &str, written: &formats::Condition) -> Option<Condition> {
        let key = self.template(&format!("{path}.key"), &written.key);
        let value = self.template(&format!("{path}.value"), &written.value);
        let message = self.message(&format!("{path}.message"), &written.message);
        let named = OPERATORS
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(&written.operator));
        let Some((_, operator)) = named else {
            let names =
                Vec::from_iter(OPERATORS[..SUGGESTED].iter().map(|(name, _)| *name)).join(", ");
            let problem = format!(
                "unknown operator {:?}, expected one of {names}",
                written.operator
            );
            return self.refuse(&format!("{path}.operator"), problem);
        };
        self.require(!written.key.is_null(), path, "a condition needs a `key`")?;
        Some(Condition {
            key: key?,
            operator: *operator,
            value: value?,
            message: Some(message?).filter(|it| !it.parts.is_empty()),
        })
    }
}
