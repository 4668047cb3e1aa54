//! What an unquoted scalar means to kubectl, whose parser follows YAML 1.1.

use serde_json::Value;

use super::Dialect;

pub fn resolve(text: &str, dialect: Dialect) -> Value {
    if matches!(text, "" | "~" | "null" | "Null" | "NULL") {
        return Value::Null;
    }
    let is_plain_boolean =
        || text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false");
    match boolean(text) {
        Some(switch) if dialect == Dialect::Kubectl || is_plain_boolean() => switch.into(),
        _ => number(text).unwrap_or_else(|| text.into()),
    }
}

/// The switch that a word such as `yes` or `Off` stands for.
pub fn boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => {
            Some(true)
        }
        "false" | "False" | "FALSE" | "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => {
            Some(false)
        }
        _ => None,
    }
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let text = text.replace('_', "");
    integer(&text).or_else(|| float(&text))
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') {
        0_i64.checked_sub_unsigned(magnitude).map(Value::from)
    } else {
        Some(magnitude.into())
    }
}

fn float(text: &str) -> Option<Value> {
    /// Up to here, a float holds every integer exactly.
    const EXACT: f64 = (1_u64 << 53) as f64;

    let float = text.parse::<f64>().ok().filter(|float| float.is_finite())?;
    // kubectl sends `3.0` as `3`, which is a valid replica count.
    let is_whole = float.fract() == 0.0 && float.abs() <= EXACT;
    Some(if is_whole {
        (float as i64).into()
    } else {
        float.into()
    })
}
