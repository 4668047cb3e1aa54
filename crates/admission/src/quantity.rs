//! Kubernetes' resource quantities, exactly.

pub mod arithmetic;
mod canonical;
mod parse;

use std::cmp::Ordering;
use std::ops::Add;

pub use parse::QuantityError;

/// Kubernetes rounds every quantity up to a billionth.
const NANO: i128 = -9;
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An amount such as `500m`, `16Gi` or `1e3`, compared by value and shown in canonical form.
///
/// It is kept as digits and a power of ten, so `1e4294967296` costs no more than `1`.
///
/// ```
/// use admission::Quantity;
///
/// let sum = &"1536Mi".parse::<Quantity>()? + &"0.5Gi".parse()?;
/// assert_eq!(sum, "2Gi".parse()?);
/// assert!(sum > "2G".parse()?);
/// # Ok::<(), admission::QuantityError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Quantity {
    negative: bool,
    /// No leading or trailing zeros. Zero has no digits.
    digits: String,
    exponent: i128,
    notation: Notation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

impl Quantity {
    fn new(negative: bool, digits: &str, exponent: i128, notation: Notation) -> Self {
        let significant = digits.trim_end_matches('0');
        if significant.is_empty() {
            return Self::default();
        }
        Self {
            negative,
            digits: significant.trim_start_matches('0').to_owned(),
            exponent: exponent + (digits.len() - significant.len()) as i128,
            notation,
        }
    }

    /// Whether this is zero, in any spelling.
    pub fn is_zero(&self) -> bool {
        self.digits.is_empty()
    }

    /// Whether this is below zero.
    pub fn is_negative(&self) -> bool {
        self.negative
    }

    /// The value in units of `10^unit`, if that is a whole number and fits.
    fn in_units(&self, unit: i128) -> Option<i128> {
        if self.is_zero() {
            return Some(0);
        }
        let scale = 10_i128.checked_pow((self.exponent - unit).try_into().ok()?)?;
        let size = self.digits.parse::<i128>().ok()?.checked_mul(scale)?;
        Some(if self.negative { -size } else { size })
    }

    /// Orders by absolute value.
    fn magnitude(&self) -> (bool, i128, &str) {
        let leading_power = self.exponent + self.digits.len() as i128;
        (!self.is_zero(), leading_power, &self.digits)
    }

    /// The same text for equal values, whatever their notation.
    pub(crate) fn exact(&self) -> String {
        let sign = if self.negative { "-" } else { "" };
        format!("{sign}0{}e{}", self.digits, self.exponent)
    }
}

/// Exact up to 10^29. Past that the sum is its larger term: it never wraps.
impl Add for &Quantity {
    type Output = Quantity;

    fn add(self, other: Self) -> Quantity {
        let terms = self.in_units(NANO).zip(other.in_units(NANO));
        let Some(sum) = terms.and_then(|(left, right)| left.checked_add(right)) else {
            return std::cmp::max_by_key(self, other, |term| term.magnitude()).clone();
        };
        let notation = if self.is_zero() { other } else { self }.notation;
        Quantity::new(sum < 0, &sum.unsigned_abs().to_string(), NANO, notation)
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.negative, other.negative) {
            (false, false) => self.magnitude().cmp(&other.magnitude()),
            (true, true) => other.magnitude().cmp(&self.magnitude()),
            (true, false) => Ordering::Less,
            (false, true) => Ordering::Greater,
        }
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Quantity {}
