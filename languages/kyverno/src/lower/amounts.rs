//! Numbers, and the strings that Kyverno reads as durations, quantities or numbers.
//!
//! CEL cannot catch an error, so each conversion has a test that says whether it would succeed.

use admission_cel_tree::{Comparison, Expr};
use admission_go::time::parse_duration;
use serde_json::{Value as Json, json};

use super::constants::number;
use super::value::{Form, Value};
use crate::pattern::{Operator, parse_quantity};

const DURATION: &str = r"^[-+]?(0|((\d+\.?\d*|\.\d+)(ns|us|µs|μs|ms|s|m|h))+)$";
/// No duration that is as short as `999999h` overflows.
const LONGEST_SAFE_DURATION: i64 = 7;
const NUMBER: &str = r"(?i)^[-+]?((\d(_?\d)*\.?(\d(_?\d)*)?|\.\d(_?\d)*)(e(-\d+|\+?0*([12]?\d?\d|30[0-8])))?|inf|infinity)$";
/// Every integer up to this is a float too, as all numbers are to Kyverno.
const LARGEST_EXACT: i64 = 1 << 53;

pub fn comparison(operator: Operator) -> Comparison {
    match operator {
        Operator::Equal => Comparison::Equal,
        Operator::NotEqual => Comparison::NotEqual,
        Operator::Less => Comparison::Less,
        Operator::LessOrEqual => Comparison::LessOrEqual,
        Operator::Greater => Comparison::Greater,
        Operator::GreaterOrEqual => Comparison::GreaterOrEqual,
    }
}

pub fn is_duration(text: &Expr) -> Expr {
    if let Some(Json::String(constant)) = text.as_literal() {
        return parse_duration(constant).is_some().into();
    }
    let units = json!({"h": 3600.0, "m": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9});
    let seconds = text
        .call("findAll", ["[0-9.]+[^0-9.]+".into()])
        .map(|part| {
            let [count, unit] = ["[0-9.]+", "[^0-9.]+"].map(|it| part.call("find", [it.into()]));
            count.apply("double").times(Expr::from(units).index(unit))
        });
    let fits = seconds
        .call("sum", [])
        .compare(Comparison::Less, i64::MAX as f64 / 1e9);
    let is_short = text
        .apply("size")
        .compare(Comparison::LessOrEqual, LONGEST_SAFE_DURATION);
    text.call("matches", [DURATION.into()]) & (is_short | fits.usually(false))
}

pub fn compare_durations(left: &Expr, operator: Operator, right: &Expr) -> Expr {
    (left.apply("duration")).compare(comparison(operator), right.apply("duration"))
}

pub fn is_quantity(value: &Value) -> Expr {
    match (value, value.as_string()) {
        (Value::String(_, Form::Quantity), _) => true.into(),
        (Value::Constant(constant), _) => {
            constant.as_str().and_then(parse_quantity).is_some().into()
        }
        (_, text) => text.map_or(false.into(), |it| it.apply("isQuantity")),
    }
}

pub fn compare_quantities(left: &Expr, operator: Operator, right: &Expr) -> Expr {
    let ordering = left
        .apply("quantity")
        .call("compareTo", [right.apply("quantity")]);
    ordering.compare(comparison(operator), 0)
}

/// Whether a string is a number other than NaN, and `test` holds for that number.
pub fn is_number_where(text: &Expr, test: impl FnOnce(&Expr) -> Expr) -> Expr {
    let number = text
        .call("replace", ["_".into(), "".into()])
        .apply("double");
    text.call("matches", [NUMBER.into()]) & test(&number)
}

/// Whether a number from the request equals `constant`.
pub fn equals_number(expr: &Expr, is_int: bool, constant: f64) -> Expr {
    match number(constant) {
        _ if constant.is_nan() => false.into(),
        _ if constant.abs() >= LARGEST_EXACT as f64 => {
            Expr::untranslatable("it compares with a very large number")
        }
        constant if constant.is_i64() => expr.equals(constant),
        _ if is_int => false.into(),
        constant => expr.equals(constant),
    }
}

/// The test of a number that agrees with `holds`, which changes its answer at most once as numbers
/// grow. Bisection finds where, so Kyverno's units and its rounding need no second statement.
pub fn by_threshold(expr: &Expr, is_int: bool, holds: impl Fn(&Json) -> bool) -> Expr {
    // Floats of one sign are in the order of their bits.
    let number_at = |place: i64| match is_int {
        true => json!(place),
        false => number(f64::from_bits(place.unsigned_abs()).copysign(place as f64)),
    };
    let end = if is_int {
        LARGEST_EXACT
    } else {
        (LARGEST_EXACT as f64).to_bits() as i64
    };
    let (mut below, mut above) = (-end, end);
    let holds_above = holds(&number_at(above));
    if holds_above == holds(&number_at(below)) {
        let is_so_beyond = [f64::MIN, f64::MAX]
            .iter()
            .all(|it| holds(&json!(it)) == holds_above);
        return match is_so_beyond {
            true => holds_above.into(),
            false => Expr::untranslatable("it compares with a very large number"),
        };
    }
    while below + 1 < above {
        match below.midpoint(above) {
            middle if holds(&number_at(middle)) == holds_above => above = middle,
            middle => below = middle,
        }
    }
    let [below, above] = [below, above].map(number_at);
    let digits = |it: &Json| it.to_string().trim_end_matches('0').len();
    let is_above = match digits(&below) <= digits(&above) {
        true => expr.compare(Comparison::Greater, below),
        false => expr.compare(Comparison::GreaterOrEqual, above),
    };
    if holds_above { is_above } else { !is_above }
}
