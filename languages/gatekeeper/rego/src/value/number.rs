//! Numbers. OPA keeps each as its text, and computes with 64 bits of precision.
//!
//! So `0.1 + 0.2 == 0.3`, and limits such as `1Ei` in thousandths of a byte, which no `i64` holds,
//! compare as they do in Gatekeeper.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::rc::Rc;

use admission_value::memory::Reservation;
use admission_value::{Budget, Error, ErrorKind, Result};
use num_bigint::BigInt;

use super::Fraction;

const STEPS_TO_COMPARE: usize = 8;
const STEPS_TO_COMPUTE: usize = 400;

#[derive(Clone)]
pub enum Number {
    Int(i64),
    /// Any that is not written as an `i64` would be.
    Decimal(Rc<Decimal>),
}

pub struct Decimal {
    text: String,
    exact: Fraction,
    _memory: Reservation,
}

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix('-').unwrap_or(text);
        if let Ok(int) = text.parse()
            && (text == "0" || !digits.starts_with(['0', '+']))
        {
            return Some(Self::Int(int));
        }
        let (exact, memory) = (Fraction::parse(text)?, Reservation::default());
        memory.record(2 * text.len() + 512);
        Some(Self::Decimal(Rc::new(Decimal {
            text: text.to_owned(),
            exact,
            _memory: memory,
        })))
    }

    pub fn from_float(float: f64) -> Option<Self> {
        Self::parse(&admission_go::float::json(float)?)
    }

    /// The number that a computation has written.
    pub fn computed(text: &str, budget: &mut Budget) -> Result<Self> {
        budget.spend(STEPS_TO_COMPUTE)?;
        let too_large = || Error::new(ErrorKind::OverBudget, "a number has too many digits");
        Self::parse(text).ok_or_else(too_large)
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(int) => Some(*int),
            Self::Decimal(decimal) => decimal.text.parse().ok(),
        }
    }

    /// Its value if that is whole, as that of `1.0` or `1e30` is.
    pub fn to_whole(&self) -> Option<BigInt> {
        let float = self.to_big_float();
        float.is_whole().then(|| float.truncated())
    }

    pub fn to_float(&self) -> f64 {
        match self {
            Self::Int(int) => *int as f64,
            Self::Decimal(decimal) => decimal.text.parse().unwrap_or(f64::NAN),
        }
    }

    /// What OPA computes with.
    pub fn to_big_float(&self) -> Fraction {
        match self {
            Self::Int(_) => self.exact().into_owned(),
            Self::Decimal(decimal) => decimal.exact.rounded(),
        }
    }

    fn exact(&self) -> Cow<'_, Fraction> {
        match self {
            Self::Int(int) => Cow::Owned(BigInt::from(*int).into()),
            Self::Decimal(decimal) => Cow::Borrowed(&decimal.exact),
        }
    }

    /// As in OPA, two numbers with fractions are equal if they are the same `float64`.
    pub fn compare(&self, other: &Self, budget: &mut Budget) -> Result<Ordering> {
        if let (Self::Int(a), Self::Int(b)) = (self, other) {
            return Ok(a.cmp(b));
        }
        budget.spend(STEPS_TO_COMPARE)?;
        let (a, b) = (self.exact(), other.exact());
        let are_alike = !a.is_whole() && !b.is_whole() && self.to_float() == other.to_float();
        Ok(if are_alike {
            Ordering::Equal
        } else {
            a.compare(&b)
        })
    }

    /// The result of `on_ints` where that has one, and otherwise that of `on_floats`.
    pub fn combine(
        &self,
        other: &Self,
        on_ints: fn(i64, i64) -> Option<i64>,
        on_floats: fn(&Fraction, &Fraction) -> Option<Fraction>,
        budget: &mut Budget,
    ) -> Result<Option<Self>> {
        if let (Self::Int(a), Self::Int(b)) = (self, other)
            && let Some(result) = on_ints(*a, *b)
        {
            return Ok(Some(Self::Int(result)));
        }
        let result = on_floats(&self.to_big_float(), &other.to_big_float());
        (result.map(|it| Self::computed(&it.to_shortest_text(), budget))).transpose()
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(int) => int.fmt(formatter),
            Self::Decimal(decimal) => decimal.text.fmt(formatter),
        }
    }
}
