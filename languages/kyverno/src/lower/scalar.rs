//! The leaves of a pattern. It mirrors `pattern/scalar.rs`.

use admission_cel_tree::Expr;
use serde_json::{Value as Json, json};

use super::amounts::{
    by_threshold, compare_durations, compare_quantities, equals_number, is_duration,
    is_number_where, is_quantity,
};
use super::constants::{answer, interpret};
use super::value::{Form, Value};
use super::wildcards;
use crate::pattern::{Comparison, Operand, Operator, Scalar};

pub fn matches(scalar: &Scalar, value: &Value) -> Expr {
    let of_constant =
        |it: &Json| interpret([it], |[it], budget| answer(scalar.matches(it, budget)));
    value
        .typed()
        .select(|value| match (scalar, value, value.as_string()) {
            (_, Value::Constant(constant), _) => of_constant(constant),
            (Scalar::Null, Value::Number { expr, .. }, _) => expr.equals(0),
            (Scalar::Null, _, Some(text)) => text.equals(""),
            (Scalar::Number(wanted), Value::Number { expr, is_int }, _) => {
                equals_number(expr, *is_int, *wanted)
            }
            (Scalar::Number(wanted), _, Some(text)) => {
                is_number_where(&text, |it| equals_number(&it.apply("dyn"), false, *wanted))
            }
            (Scalar::String(pattern), Value::Number { .. } | Value::String(..), text) => {
                let any_holds = |value: &Value| {
                    Expr::any(
                        pattern
                            .alternatives
                            .iter()
                            .map(|all| Expr::all(all.iter().map(|it| holds(it, value)))),
                    )
                };
                let needs_own_case = !any_holds(&Value::Constant(json!(pattern.text))).is(true)
                    && !matches!(value, Value::String(_, Form::Quantity));
                let is_own_text = text
                    .filter(|_| needs_own_case)
                    .map(|it| it.equals(pattern.text.as_str()));
                any_holds(value) | Expr::any(is_own_text)
            }
            _ => false.into(),
        })
}

/// `value` must have a known type.
pub fn holds(comparison: &Comparison, value: &Value) -> Expr {
    let test = |operator, operand| compare(value, operator, operand);
    match comparison {
        Comparison::Single(operator, operand) => test(*operator, operand),
        Comparison::InRange(low, high) => {
            test(Operator::GreaterOrEqual, low) & test(Operator::LessOrEqual, high)
        }
        Comparison::NotInRange(low, high) => {
            test(Operator::Less, low) | test(Operator::Greater, high)
        }
    }
}

fn compare(value: &Value, operator: Operator, operand: &Operand) -> Expr {
    let of_constant = |it: &Json, operator| {
        interpret([it], |[it], budget| {
            answer(operand.compare(it, operator, budget))
        })
    };
    let by_wildcard = |matches: Expr| match operator {
        Operator::Equal => matches,
        Operator::NotEqual => !matches,
        _ => false.into(),
    };
    match (value, value.as_string()) {
        (Value::Constant(constant), _) => of_constant(constant, operator),
        (Value::Number { expr, is_int }, _) if operand.is_quantity => {
            let order =
                |operator| by_threshold(expr, *is_int, |it| of_constant(it, operator).is(true));
            let equals = || match operand.text.parse() {
                Ok(whole) if *is_int => equals_number(expr, true, whole),
                _ => order(Operator::GreaterOrEqual) & order(Operator::LessOrEqual),
            };
            match operator {
                Operator::Equal | Operator::NotEqual => by_wildcard(equals()),
                _ => order(operator),
            }
        }
        (Value::Number { expr, is_int }, _) if wildcards::has_wildcards(&operand.text) => {
            by_wildcard(wildcards::matches_number(&operand.text, expr, *is_int))
        }
        // Of all numbers, only 0 is a duration.
        (Value::Number { expr, .. }, _) => Expr::choose(
            expr.equals(0),
            of_constant(&json!(0), operator),
            by_wildcard(false.into()),
        ),
        (_, Some(text)) => {
            let written = Expr::from(operand.text.as_str());
            // A canonical quantity is a duration only as `0` or as `500m`, and has the same order then.
            let are_in_one_order = matches!(value, Value::String(_, Form::Quantity))
                && operand.is_quantity
                && !operand.text.contains('.');
            let may_be_durations = operand.nanoseconds.is_some() && !are_in_one_order;
            let otherwise = Expr::choose(
                Expr::from(operand.is_quantity) & is_quantity(value),
                compare_quantities(&text, operator, &written),
                by_wildcard(wildcards::matches(&operand.text, &text)),
            );
            match may_be_durations {
                true => Expr::choose(
                    is_duration(&text),
                    compare_durations(&text, operator, &written),
                    otherwise,
                ),
                false => otherwise,
            }
        }
        _ => false.into(),
    }
}
