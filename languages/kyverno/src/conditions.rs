//! The conditions of `preconditions`, of `deny` and of a PolicyException.

mod comparison;
pub mod membership;

use admission_value::{Budget, Result, Value};
use serde::{Deserialize, Serialize};

use crate::errors::ResultExt;
use crate::pattern;
use crate::template::{Template, Text};
use crate::variables::Variables;

/// They hold if one of `any` does, where that is given, and every one of `all`.
#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Conditions {
    pub any: Option<Vec<Condition>>,
    pub all: Vec<Condition>,
    /// Whether `all` was written in the older form, as a list by itself.
    pub is_bare_list: bool,
}

#[derive(Deserialize, Serialize)]
pub struct Condition {
    pub key: Template,
    pub operator: Operator,
    pub value: Template,
    /// It is added to the message of a `deny` that it helps to hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Operator {
    Equals,
    NotEquals,
    /// `GreaterThan`, `LessThan` and their `OrEquals` forms, for numbers, durations, quantities and versions.
    Order(pattern::Operator),
    /// The same with `Duration` before their names, to which a number is seconds.
    DurationOrder(pattern::Operator),
    AnyIn,
    AllIn,
    AnyNotIn,
    AllNotIn,
    In,
    NotIn,
}

impl Conditions {
    pub fn hold<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<bool> {
        Ok(self.messages_if_they_hold(variables, budget)?.is_some())
    }

    /// If they hold, gives the messages of those that made them.
    pub fn messages_if_they_hold<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Option<Vec<&'a Text>>> {
        let mut messages = Vec::new();
        let mut holds = |condition: &'a Condition| {
            let holds = condition.holds(variables, budget)?;
            messages.extend(condition.message.as_ref().filter(|_| holds));
            Ok(holds)
        };
        let any_holds = match &self.any {
            Some(conditions) => crate::errors::any(conditions, &mut holds)?,
            None => true,
        };
        // Kyverno evaluates these even when the answer is known, and reports their errors.
        let all_hold = crate::errors::all(&self.all, &mut holds)?;
        Ok((any_holds && all_hold).then_some(messages))
    }
}

impl Condition {
    fn holds<'a>(&'a self, variables: &mut Variables<'_, 'a>, budget: &mut Budget) -> Result<bool> {
        let key = (self.key.fill(variables, budget))
            .context(|| "failed to substitute variables in condition key")?;
        let value = (self.value.fill(variables, budget))
            .context(|| "failed to substitute variables in condition value")?;
        budget.start_expression();
        self.operator.holds(&key, &value, budget)
    }
}

impl Operator {
    /// Operands of types that it is not for make it false, even if it is a negation.
    pub fn holds<'a>(
        self,
        key: &Value<'a>,
        value: &Value<'a>,
        budget: &mut Budget,
    ) -> Result<bool> {
        budget.scan(key.as_str().map_or(0, str::len) + value.as_str().map_or(0, str::len))?;
        Ok(match self {
            Self::Equals => comparison::equals(key, value, budget)? == Some(true),
            Self::NotEquals => comparison::equals(key, value, budget)? == Some(false),
            Self::Order(it) => comparison::order(key, value).is_some_and(|order| it.accepts(order)),
            Self::DurationOrder(it) => {
                comparison::duration_order(key, value).is_some_and(|order| it.accepts(order))
            }
            _ => membership::holds(self, key, value, budget)?,
        })
    }
}
