//! Quantities with the precision that Go keeps them in, which decides how a quotient is rounded.

use admission::Quantity;
use admission::arithmetic::{approximate, in_units, negated};
use admission_go::float;

/// Go keeps what does not fit its fast form in billionths.
const FINEST_POWER: i32 = -9;
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

pub struct Amount {
    pub quantity: Quantity,
    /// It is kept as a whole number of `10^power`. So a third of `1` is `0`, and of `1.0`, `300m`.
    power: i32,
}

impl Amount {
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self {
            quantity: text.parse().ok().filter(|_| text.trim() == text)?,
            power: written_power(text).unwrap_or(FINEST_POWER),
        })
    }

    fn units(&self) -> Option<i128> {
        in_units(&self.quantity, self.power)
    }

    pub fn as_float(&self) -> f64 {
        let unit = 10_f64.powi(self.power);
        self.units()
            .map_or_else(|| approximate(&self.quantity), |it| it as f64 * unit)
    }

    pub fn plus(&self, other: &Self) -> Quantity {
        &self.quantity + &other.quantity
    }

    pub fn minus(&self, other: &Self) -> Quantity {
        &self.quantity + &negated(&other.quantity)
    }

    pub fn times(&self, factor: f64) -> Option<Quantity> {
        let factor = Self::parse(&float::general(factor))?;
        self.with_value(
            self.units()?.checked_mul(factor.units()?)?,
            self.power.checked_add(factor.power)?,
        )
    }

    /// Rounded towards zero, to the finer of the two precisions.
    pub fn divided_by(&self, divisor: f64) -> Option<Quantity> {
        let divisor = Self::parse(&float::general(divisor))?;
        let power = self.power.min(divisor.power);
        let shift = self.power.checked_sub(divisor.power)?.checked_sub(power)?;
        let scaled =
            |units: i128, shift: i32| units.checked_mul(10_i128.checked_pow(shift.max(0) as u32)?);
        let units = scaled(self.units()?, shift)?.checked_div(scaled(divisor.units()?, -shift)?)?;
        self.with_value(units, power)
    }

    /// `units` times `10^power`, in the notation of this quantity.
    pub fn with_value(&self, units: i128, power: i32) -> Option<Quantity> {
        let value: Quantity = format!("{units}e{power}").parse().ok()?;
        // A sum has the notation of its first term.
        let sum = &self.quantity + &(&value + &negated(&self.quantity));
        Some(if sum == value { sum } else { value })
    }
}

/// The power of ten of the last digit of `text`, if Go keeps it in its fast form.
fn written_power(text: &str) -> Option<i32> {
    let text = text.trim_start_matches(['+', '-']);
    let end = text.find(|it: char| !it.is_ascii_digit() && it != '.');
    let (number, suffix) = text.split_at(end.unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = whole.trim_start_matches('0').len().max(1) + fraction.len();
    if let Some(place) = BINARY_SUFFIXES.iter().position(|it| *it == suffix) {
        return (fraction.is_empty() && digits + 3 * (place + 1) <= 14).then_some(0);
    }
    let power = match DECIMAL_SUFFIXES.iter().position(|it| *it == suffix) {
        Some(place) => FINEST_POWER + 3 * place as i32,
        None => suffix.get(1..)?.parse().ok()?,
    };
    power
        .checked_sub(fraction.len().try_into().ok()?)
        .filter(|it| digits <= 18 && *it >= FINEST_POWER)
}
