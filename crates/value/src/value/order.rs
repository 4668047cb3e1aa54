//! The order of values. Numbers compare by value, whatever their types.

use std::cmp::Ordering;

use super::Value;

/// The order of two values, where they have one.
pub fn order(a: &Value<'_>, b: &Value<'_>) -> Option<Ordering> {
    use Value::{Bool, Bytes, Double, Duration, Int, String, Timestamp, Uint};
    Some(match (a, b) {
        (String(a), String(b)) => (**a).cmp(b),
        (Int(a), Int(b)) | (Duration(a), Duration(b)) => a.cmp(b),
        (Uint(a), Uint(b)) => a.cmp(b),
        (Int(a), Uint(b)) => i128::from(*a).cmp(&i128::from(*b)),
        (Double(a), Double(b)) => a.partial_cmp(b)?,
        (Double(a), Int(b)) => a.partial_cmp(&(*b as f64))?,
        (Double(a), Uint(b)) => a.partial_cmp(&(*b as f64))?,
        (Uint(_), Int(_)) | (Int(_) | Uint(_), Double(_)) => order(b, a)?.reverse(),
        (Bool(a), Bool(b)) => a.cmp(b),
        (Bytes(a), Bytes(b)) => a.cmp(b),
        (Timestamp(a, _), Timestamp(b, _)) => a.cmp(b),
        _ => return None,
    })
}
