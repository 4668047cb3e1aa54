//! The conditions of `preconditions`, of `deny` and of a PolicyException. It mirrors
//! `conditions.rs` and `conditions/comparison.rs`.

use admission_cel_tree::{Cases, Comparison, Expr};
use admission_go::float;
use admission_go::semver::Version;
use serde_json::{Value as Json, json};

use super::amounts::{
    by_threshold, compare_durations, compare_quantities, comparison, equals_number, is_duration,
    is_number_where, is_quantity,
};
use super::constants::{answer, interpret};
use super::functions::{are_equal, type_name};
use super::value::{Form, Value, ValuesExt};
use super::variables::Variables;
use super::{membership, wildcards};
use crate::conditions::{Condition, Conditions, Operator};
use crate::pattern::Operator as Order;

const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;

/// A test that may be an error.
pub struct Test {
    /// It means nothing if the test is an error.
    pub holds: Expr,
    pub is_error: Expr,
}

impl Test {
    /// Whether it holds, without an error.
    pub fn passes(&self) -> Expr {
        !&self.is_error & &self.holds
    }
}

impl Variables<'_> {
    /// With no conditions, it holds.
    pub fn conditions(&self, conditions: Option<&Conditions>) -> Test {
        let each = |all: &[Condition]| Vec::from_iter(all.iter().map(|it| self.condition(it)));
        let any = conditions.and_then(|it| it.any.as_deref()).map(each);
        let all = conditions.map(|it| each(&it.all)).unwrap_or_default();
        let any_is_error = any.iter().flatten().rfold(false.into(), |later: Expr, it| {
            &it.is_error | (!&it.holds & later)
        });
        let all_is_error = all.iter().rfold(false.into(), |later: Expr, it| {
            &it.is_error | (&it.holds & later)
        });
        let any_holds = any.map_or(true.into(), |any| {
            Expr::any(any.into_iter().map(|it| it.holds))
        });
        Test {
            holds: any_holds & Expr::all(all.into_iter().map(|it| it.holds)),
            is_error: any_is_error | all_is_error,
        }
    }

    pub fn condition(&self, condition: &Condition) -> Test {
        let (keys, values) = (self.fill(&condition.key), self.fill(&condition.value));
        let for_both = |key: &Value, value: &Value| {
            let (key, value) = (key.for_comparing_with(value), value.for_comparing_with(key));
            key.typed().select(|key| {
                value
                    .typed()
                    .select(|value| holds(condition.operator, key, value))
            })
        };
        Test {
            holds: keys.unless_failed(|key| values.unless_failed(|value| for_both(key, value))),
            is_error: keys.fails() | values.fails(),
        }
    }
}

/// Both operands have a known type.
fn holds(operator: Operator, key: &Value, value: &Value) -> Expr {
    match (operator, key, value) {
        (_, Value::Constant(key), Value::Constant(value)) => of_constants(operator, key, value),
        (_, Value::Constant(Json::Null), _) => false.into(),
        (Operator::Equals, ..) => equals(key, Order::Equal, value),
        (Operator::NotEquals, ..) => equals(key, Order::NotEqual, value),
        (Operator::Order(order) | Operator::DurationOrder(order), ..) => {
            ordered(operator, order, key, value)
        }
        _ => membership::holds(operator, key, value),
    }
}

fn of_constants(operator: Operator, key: &Json, value: &Json) -> Expr {
    interpret([key, value], |[key, value], budget| {
        answer(operator.holds(key, value, budget))
    })
}

/// `how` is `Equal` or `NotEqual`. What cannot be compared is neither.
fn equals(key: &Value, how: Order, value: &Value) -> Expr {
    let as_asked = |is_equal: Expr| {
        if how == Order::Equal {
            is_equal
        } else {
            !is_equal
        }
    };
    let Some(text) = key.as_string() else {
        return as_asked(match type_name(key) {
            "number" => equals_as_numbers(key, value),
            _ => are_equal(key, value),
        });
    };
    let otherwise = match value.as_string() {
        Some(pattern) => Expr::choose(
            is_quantity(key) & !pattern.equals(""),
            is_quantity(value) & compare_quantities(&text, how, &pattern),
            as_asked(wildcards::value_matches(value, &text)),
        ),
        None => as_asked(false.into()),
    };
    as_durations_or(key, how, value, otherwise)
}

/// `key` is a number.
fn equals_as_numbers(key: &Value, value: &Value) -> Expr {
    match (key, value, value.as_string()) {
        (Value::Number { expr, is_int }, Value::Constant(Json::String(text)), _) => {
            float::parse(text).map_or(false.into(), |it| equals_number(expr, *is_int, it))
        }
        (_, _, Some(text)) => {
            is_number_where(&text, |it| are_equal(&Value::Any(it.apply("dyn")), key))
        }
        _ => are_equal(key, value),
    }
}

/// Compares the string `key` as a duration, where it has a unit and `value` is one too.
fn as_durations_or(key: &Value, how: Order, value: &Value, otherwise: Expr) -> Expr {
    let has_unit = |text: &Expr| !text.equals("0") & is_duration(text);
    let Some(text) = key.as_string() else {
        return otherwise;
    };
    let (is_one_too, duration) = match (value, value.as_string()) {
        // As durations, canonical quantities have the same order.
        (Value::String(_, Form::Quantity), _)
            if matches!(key, Value::String(_, Form::Quantity)) =>
        {
            return otherwise;
        }
        (_, Some(duration)) => (has_unit(&duration), duration),
        (Value::Constant(Json::Number(seconds)), _) => (true.into(), as_duration(seconds)),
        (Value::Number { expr, .. }, _) => (true.into(), seconds_as_duration(expr)),
        _ => return otherwise,
    };
    match is_one_too.is(false) {
        true => otherwise,
        false => Expr::choose(
            has_unit(&text) & is_one_too,
            compare_durations(&text, how, &duration),
            otherwise,
        ),
    }
}

fn as_duration(seconds: &serde_json::Number) -> Expr {
    let seconds = seconds.as_f64().unwrap_or_default() as i64;
    match seconds.checked_mul(NANOSECONDS_PER_SECOND) {
        Some(_) => format!("{seconds}s").into(),
        None => format!("{}ns", seconds.saturating_mul(NANOSECONDS_PER_SECOND)).into(),
    }
}

/// As [`as_duration`], for a number from the request.
fn seconds_as_duration(seconds: &Expr) -> Expr {
    let too_many = i64::MAX / NANOSECONDS_PER_SECOND + 1;
    let saturated = [
        (
            seconds.compare(Comparison::GreaterOrEqual, too_many),
            Expr::from(format!("{}ns", i64::MAX)),
        ),
        (
            seconds.compare(Comparison::LessOrEqual, -too_many),
            Expr::from(format!("{}ns", i64::MIN)),
        ),
    ];
    Cases::first_of(saturated, seconds.apply("int").apply("string") + "s").select(Expr::clone)
}

/// The operators that order, such as `GreaterThan` and `DurationGreaterThan`.
fn ordered(operator: Operator, order: Order, key: &Value, value: &Value) -> Expr {
    let is_for_durations = matches!(operator, Operator::DurationOrder(_));
    let is_amount = |it| matches!(type_name(it), "number" | "string");
    match (key, value, key.as_string()) {
        _ if !is_amount(key) || !is_amount(value) => false.into(),
        (Value::Number { expr, is_int }, Value::Constant(value), _) => {
            by_threshold(expr, *is_int, |key| {
                of_constants(operator, key, value).is(true)
            })
        }
        (Value::Constant(key), Value::Number { expr, is_int }, _) => {
            by_threshold(expr, *is_int, |value| {
                of_constants(operator, key, value).is(true)
            })
        }
        (Value::Number { expr: left, .. }, Value::Number { expr: right, .. }, _)
            if !is_for_durations =>
        {
            left.compare(comparison(order), right)
        }
        (Value::String(left, Form::Quantity), Value::String(right, Form::Quantity), _)
            if !is_for_durations =>
        {
            compare_quantities(left, order, right)
        }
        (_, Value::Constant(constant), Some(text)) if is_for_durations => {
            let duration = constant
                .as_number()
                .map_or(constant.clone().into(), as_duration);
            is_duration(&duration) & is_duration(&text) & compare_durations(&text, order, &duration)
        }
        (_, Value::Constant(constant), Some(text)) => {
            let holds_for = |key: &Json| of_constants(operator, key, constant);
            let as_versions = match constant.as_str().and_then(|it| Version::parse(it).ok()) {
                Some(_) => Expr::untranslatable("it compares versions"),
                None => text.call("matches", ["(?i)^[-+]?nan$".into()]) & holds_for(&json!("nan")),
            };
            let as_numbers = is_number_where(&text, |it| {
                by_threshold(it, false, |key| holds_for(key).is(true))
            });
            let as_quantities = compare_quantities(&text, order, &constant.clone().into());
            let otherwise = Expr::choose(
                is_quantity(value) & is_quantity(key),
                as_quantities,
                as_numbers | as_versions,
            );
            as_durations_or(key, order, value, otherwise)
        }
        _ => Expr::untranslatable("it orders a string from the request, which may be a version"),
    }
}
