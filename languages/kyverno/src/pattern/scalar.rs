//! The leaves of a pattern: wildcards, the operators `|`, `&`, `!`, `<` and `>`, and ranges.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use admission::Quantity;
use admission_go::time::parse_duration;
use admission_go::{float, wildcard};
use admission_value::{Budget, Result, Value};
use serde::{Deserialize, Serialize};

use crate::errors::{all, any};

pub enum Scalar {
    /// It matches an absent field, and the zero of any type.
    Null,
    Bool(bool),
    Number(f64),
    String(StringPattern),
}

pub struct StringPattern {
    /// A value that is this very text always matches.
    pub text: String,
    /// Split at `|`, and then at `&`: all the comparisons of one alternative must hold.
    pub alternatives: Vec<Vec<Comparison>>,
}

pub enum Comparison {
    Single(Operator, Operand),
    /// `1-5`, with both ends.
    InRange(Operand, Operand),
    /// `1!-5`.
    NotInRange(Operand, Operand),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// It is compared as a duration if both sides are one, then as a quantity, and then as a wildcard.
pub struct Operand {
    pub text: String,
    pub nanoseconds: Option<i64>,
    pub is_quantity: bool,
}

impl Scalar {
    pub(super) fn parse(written: &Value<'_>, budget: &mut Budget) -> Result<Self> {
        Ok(match written {
            Value::Bool(it) => Self::Bool(*it),
            Value::Int(it) => Self::Number(*it as f64),
            Value::Double(it) => Self::Number(*it),
            Value::String(text) => Self::String(StringPattern::parse(text, budget)?),
            _ => Self::Null,
        })
    }

    pub fn matches(&self, value: &Value<'_>, budget: &mut Budget) -> Result<bool> {
        budget.spend(1)?;
        Ok(match (self, value) {
            (Self::String(pattern), _) => pattern.matches(value, budget)?,
            (Self::Bool(wanted), Value::Bool(it)) => it == wanted,
            (Self::Number(wanted), Value::Int(it)) => *it as f64 == *wanted,
            (Self::Number(wanted), Value::Double(it)) => it == wanted,
            (Self::Number(wanted), Value::String(it)) => float::parse(it) == Some(*wanted),
            (Self::Null, Value::Null | Value::Bool(false) | Value::Int(0)) => true,
            (Self::Null, Value::Double(it)) => *it == 0.0,
            (Self::Null, Value::String(it)) => it.is_empty(),
            _ => false,
        })
    }
}

impl StringPattern {
    pub fn parse(text: &str, budget: &mut Budget) -> Result<Self> {
        let comparisons = 1 + text.matches(['|', '&']).count();
        budget.allocate(2 * text.len() + comparisons * size_of::<Comparison>())?;
        let alternative = |it: &str| Vec::from_iter(it.split('&').map(Comparison::parse));
        Ok(Self {
            text: text.to_owned(),
            alternatives: text.split('|').map(alternative).collect(),
        })
    }

    pub fn matches(&self, value: &Value<'_>, budget: &mut Budget) -> Result<bool> {
        Ok(value.as_str() == Some(&self.text)
            || any(&self.alternatives, |each| {
                all(each, |it| it.holds(value, budget))
            })?)
    }
}

impl Comparison {
    pub fn parse(text: &str) -> Self {
        let text = text.trim_matches(' ');
        let (operator, operand) = Operator::split_off(text);
        let range = |separator| {
            let ends = |(place, _)| (&text[..place], &text[place + str::len(separator)..]);
            let mut candidates = text.match_indices(separator).take(2).map(ends);
            let (low, high) = candidates.find(|(low, high)| is_bound(low) && is_bound(high))?;
            Some((Operand::parse(low), Operand::parse(high)))
        };
        if let Some((low, high)) = range("!-") {
            Self::NotInRange(low, high)
        } else if let Some((low, high)) = range("-") {
            Self::InRange(low, high)
        } else {
            Self::Single(operator, Operand::parse(operand.trim()))
        }
    }

    pub fn holds(&self, value: &Value<'_>, budget: &mut Budget) -> Result<bool> {
        let mut test = |operator, operand: &Operand| operand.compare(value, operator, budget);
        Ok(match self {
            Self::Single(operator, operand) => test(*operator, operand)?,
            Self::InRange(low, high) => {
                test(Operator::GreaterOrEqual, low)? && test(Operator::LessOrEqual, high)?
            }
            Self::NotInRange(low, high) => {
                test(Operator::Less, low)? || test(Operator::Greater, high)?
            }
        })
    }
}

/// Whether `text` can be an end of a range: a decimal number, with any letters as its unit.
fn is_bound(text: &str) -> bool {
    let number = text.strip_prefix(['-', '+']).unwrap_or(text);
    let number = number.trim_end_matches(|it: char| it.is_ascii_alphabetic());
    let is_digits = |it: &str| !it.is_empty() && it.bytes().all(|it| it.is_ascii_digit());
    number.splitn(2, '.').all(is_digits)
}

impl Operator {
    /// The operator that `text` begins with, and the rest. One character alone is no operator.
    pub fn split_off(text: &str) -> (Self, &str) {
        let signs = [
            (">=", Self::GreaterOrEqual),
            ("<=", Self::LessOrEqual),
            (">", Self::Greater),
            ("<", Self::Less),
            ("!", Self::NotEqual),
        ];
        let split = |(sign, operator)| Some((operator, text.strip_prefix::<&str>(sign)?));
        let found = signs.into_iter().find_map(split).filter(|_| text.len() > 1);
        found.unwrap_or((Self::Equal, text))
    }

    pub fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Self::Equal => ordering.is_eq(),
            Self::NotEqual => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
        }
    }
}

impl Operand {
    fn parse(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            nanoseconds: parse_duration(text),
            is_quantity: parse_quantity(text).is_some(),
        }
    }

    /// Whether `value OPERATOR self` holds.
    pub fn compare(
        &self,
        value: &Value<'_>,
        operator: Operator,
        budget: &mut Budget,
    ) -> Result<bool> {
        budget.spend(1 + value.as_str().map_or(0, str::len) / 16)?;
        if let Some(ordering) = self.order_by_amount(value) {
            return Ok(operator.accepts(ordering));
        }
        let text = match value {
            Value::String(text) => Cow::Borrowed(&**text),
            Value::Bool(it) => it.to_string().into(),
            Value::Int(it) => it.to_string().into(),
            Value::Double(it) => float::with_go_exponent(&format!("{it:e}"))
                .to_uppercase()
                .into(),
            _ => return Ok(false),
        };
        Ok(match operator {
            Operator::Equal => wildcard::matches(&self.text, &text, budget)?,
            Operator::NotEqual => !wildcard::matches(&self.text, &text, budget)?,
            _ => false,
        })
    }

    /// An absent value counts as 0.
    fn order_by_amount(&self, value: &Value<'_>) -> Option<Ordering> {
        if self.nanoseconds.is_none() && !self.is_quantity {
            return None;
        }
        let amount = match value {
            Value::Null => Cow::Borrowed("0"),
            Value::String(text) => Cow::Borrowed(&**text),
            Value::Int(it) => it.to_string().into(),
            Value::Double(it) => format!("{it:.6}").into(),
            _ => return None,
        };
        let as_durations = || Some(parse_duration(&amount)?.cmp(&self.nanoseconds?));
        as_durations().or_else(|| Some(parse_quantity(&amount)?.cmp(&parse_quantity(&self.text)?)))
    }
}

/// Unlike a field of an object, a quantity in a policy may have no spaces around it.
pub fn parse_quantity(text: &str) -> Option<Quantity> {
    text.parse().ok().filter(|_| text.trim() == text)
}

/// As Go prints it.
impl fmt::Display for Scalar {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => formatter.write_str("<nil>"),
            Self::Bool(it) => it.fmt(formatter),
            Self::Number(it) => formatter.write_str(&float::general(*it)),
            Self::String(it) => formatter.write_str(&it.text),
        }
    }
}
