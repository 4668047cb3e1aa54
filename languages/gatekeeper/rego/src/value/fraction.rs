//! Exact fractions, and the rounding of Go's `big.Float`, which OPA computes with.

use std::cmp::Ordering;

use admission_go::float::with_go_exponent;
use num_bigint::{BigInt, Sign};

/// The precision that OPA gives a `big.Float`. A `float64` has 53.
const MANTISSA_BITS: i64 = 64;
/// Bounds both the digits and the exponent of a number, and so the work of one operation.
const MOST_DIGITS: usize = 400;

/// It is not reduced, and its denominator is positive.
#[derive(Clone)]
pub struct Fraction(BigInt, BigInt);

impl Fraction {
    /// Reads a decimal number, such as `-1.5e3`.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, decimals) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole.strip_prefix(['+', '-']).unwrap_or(whole), decimals].concat();
        let exponent: i64 = exponent.parse().ok()?;
        let is_too_large = digits.len().max(exponent.unsigned_abs() as usize) > MOST_DIGITS;
        if is_too_large || !digits.bytes().all(|it| it.is_ascii_digit()) {
            return None;
        }
        let sign = if whole.starts_with('-') { -1 } else { 1 };
        let digits = Self::from(digits.parse::<BigInt>().ok()? * sign);
        Some(digits.times_power(10, exponent - decimals.len() as i64))
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self(&self.0 * &other.1 + &other.0 * &self.1, &self.1 * &other.1)
    }

    pub fn negated(&self) -> Self {
        Self(-&self.0, self.1.clone())
    }

    pub fn times(&self, other: &Self) -> Self {
        Self(&self.0 * &other.0, &self.1 * &other.1)
    }

    pub fn divided_by(&self, other: &Self) -> Option<Self> {
        let inverse = match other.0.sign() {
            Sign::NoSign => return None,
            Sign::Plus => Self(other.1.clone(), other.0.clone()),
            Sign::Minus => Self(-&other.1, -&other.0),
        };
        Some(self.times(&inverse))
    }

    pub fn times_power(&self, base: u32, exponent: i64) -> Self {
        let power = BigInt::from(base).pow(exponent.unsigned_abs() as u32);
        match exponent < 0 {
            true => Self(self.0.clone(), &self.1 * power),
            false => Self(&self.0 * power, self.1.clone()),
        }
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        (&self.0 * &other.1).cmp(&(&other.0 * &self.1))
    }

    pub fn is_negative(&self) -> bool {
        self.0.sign() == Sign::Minus
    }

    pub fn is_whole(&self) -> bool {
        (&self.0 % &self.1).sign() == Sign::NoSign
    }

    pub fn truncated(&self) -> BigInt {
        &self.0 / &self.1
    }

    pub fn floor(&self) -> BigInt {
        self.truncated() - i32::from(self.is_negative() && !self.is_whole())
    }

    /// The nearest integer. One half goes away from zero, or else to the even integer.
    pub fn nearest(&self, half_goes_away: bool) -> BigInt {
        let whole = self.truncated();
        let goes_away = match ((&self.0 % &self.1).magnitude() * 2_u32).cmp(self.1.magnitude()) {
            Ordering::Equal => half_goes_away || whole.bit(0),
            order => order.is_gt(),
        };
        whole + i32::from(goes_away) * if self.is_negative() { -1 } else { 1 }
    }

    /// The nearest `big.Float`.
    pub fn rounded(&self) -> Self {
        let mut shift = MANTISSA_BITS - self.bits_before_the_point();
        if self.times_power(2, shift).truncated().bits() as i64 > MANTISSA_BITS {
            shift -= 1;
        }
        Self::from(self.times_power(2, shift).nearest(false)).times_power(2, -shift)
    }

    /// It may be one too few.
    fn bits_before_the_point(&self) -> i64 {
        self.0.bits() as i64 - self.1.bits() as i64
    }

    /// The fewest digits that round to the same `big.Float`, as OPA writes a result.
    pub fn to_shortest_text(&self) -> String {
        let float = self.rounded();
        let mut decimals = -(float.bits_before_the_point() as f64 * 2_f64.log10()) as i64 - 2;
        let digits = loop {
            let digits = float.times_power(10, decimals).nearest(false);
            let candidate = Self::from(digits.clone()).times_power(10, -decimals);
            if candidate.rounded().compare(&float).is_eq() {
                break digits;
            }
            decimals += 1;
        };
        let shortest = Self::from(digits.clone()).times_power(10, -decimals);
        let (sign, digits) = (
            if self.is_negative() { "-" } else { "" },
            digits.magnitude().to_string(),
        );
        match digits.len() as i64 - 1 - decimals {
            _ if shortest.is_whole() => shortest.truncated().to_string(),
            -4..6 => shortest.with_decimals(decimals as usize),
            exponent => {
                let (first, rest) = digits.split_at(1);
                let point = if rest.is_empty() { "" } else { "." };
                with_go_exponent(&format!("{sign}{first}{point}{rest}e{exponent}"))
            }
        }
    }

    /// With this many digits after the point.
    pub fn with_decimals(&self, decimals: usize) -> String {
        let digits = self.times_power(10, decimals as i64).nearest(true);
        let digits = format!("{:0width$}", digits.magnitude(), width = decimals + 1);
        let (whole, rest) = digits.split_at(digits.len() - decimals);
        format!(
            "{}{whole}.{rest}",
            if self.is_negative() { "-" } else { "" }
        )
    }
}

impl From<BigInt> for Fraction {
    fn from(whole: BigInt) -> Self {
        Self(whole, 1.into())
    }
}
