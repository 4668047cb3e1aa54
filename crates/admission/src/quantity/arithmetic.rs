//! What CEL does with a quantity, beyond adding and comparing.

use super::Quantity;

/// The same amount with the other sign.
pub fn negated(quantity: &Quantity) -> Quantity {
    Quantity {
        negative: !quantity.negative && !quantity.is_zero(),
        ..quantity.clone()
    }
}

/// The amount in units of `10^power`, if that is a whole number and fits.
pub fn in_units(quantity: &Quantity, power: i32) -> Option<i128> {
    quantity.in_units(power.into())
}

/// The nearest float, which is infinite for an amount that no float holds.
pub fn approximate(quantity: &Quantity) -> f64 {
    quantity.exact().parse().unwrap_or(f64::NAN)
}
