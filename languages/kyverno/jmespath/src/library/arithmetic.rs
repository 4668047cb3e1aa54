//! Arithmetic on numbers, Kubernetes' quantities and Go's durations.

mod quantity;

use admission_go::time::{SECOND, format_duration, parse_duration};
use admission_value::{Budget, Result, Value};

use self::quantity::Amount;
use super::arguments::{Call, as_number, number};
use crate::function::Function::{Add, Divide, Modulo, Multiply, Subtract, Sum};

const STEPS_PER_SUM: usize = 8;

enum Operand {
    Scalar(f64),
    Quantity(Amount),
    Duration(i64),
}

impl Operand {
    /// A string that could be either, such as `1m`, is a quantity.
    fn of(value: &Value<'_>) -> Option<Self> {
        match value.as_str() {
            Some(text) => (Amount::parse(text).map(Self::Quantity))
                .or_else(|| parse_duration(text).map(Self::Duration)),
            None => as_number(value).map(Self::Scalar),
        }
    }

    fn is_zero(&self) -> bool {
        match self {
            Self::Scalar(it) => *it == 0.0,
            Self::Quantity(it) => it.quantity.is_zero(),
            Self::Duration(it) => *it == 0,
        }
    }
}

/// Applies the function that is called to two operands.
pub fn apply<'a>(call: Call<'_, '_>, a: &Value<'_>, b: &Value<'_>) -> Result<Value<'a>> {
    use Operand::{Duration, Quantity, Scalar};

    let (a, b) = Operand::of(a)
        .zip(Operand::of(b))
        .ok_or_else(|| call.error("invalid operand"))?;
    let divisor = || match b.is_zero() {
        true => Err(call.error("Zero divisor passed")),
        false => Ok(()),
    };
    let remainder = |a: f64, b: f64| {
        if a as i64 as f64 != a || b as i64 as f64 != b {
            return Err(call.error("Non-integer argument(s) passed for modulo"));
        }
        divisor().map(|()| (a as i64).wrapping_rem(b as i64))
    };
    let duration = |nanoseconds| Value::from(format_duration(nanoseconds));
    let of_seconds = |seconds: f64| duration((seconds * SECOND as f64) as i64);
    let quantity = |it: Option<admission::Quantity>| {
        it.map(|it| Value::from(it.to_string()))
            .ok_or_else(|| call.error("the quantity is out of range"))
    };
    Ok(match (call.function, &a, &b) {
        (Add | Sum, Scalar(a), Scalar(b)) => number(a + b),
        (Add | Sum, Quantity(a), Quantity(b)) => quantity(Some(a.plus(b)))?,
        (Add | Sum, Duration(a), Duration(b)) => duration(a.wrapping_add(*b)),

        (Subtract, Scalar(a), Scalar(b)) => number(a - b),
        (Subtract, Quantity(a), Quantity(b)) => quantity(Some(a.minus(b)))?,
        (Subtract, Duration(a), Duration(b)) => duration(a.wrapping_sub(*b)),

        (Multiply, Scalar(a), Scalar(b)) => number(a * b),
        (Multiply, Quantity(it), Scalar(by)) | (Multiply, Scalar(by), Quantity(it)) => {
            quantity(it.times(*by))?
        }
        (Multiply, Duration(it), Scalar(by)) | (Multiply, Scalar(by), Duration(it)) => {
            of_seconds(seconds(*it) * by)
        }

        (Divide, Scalar(a), Scalar(b)) => divisor().map(|()| number(a / b))?,
        (Divide, Quantity(a), Quantity(b)) => {
            divisor().map(|()| number(a.as_float() / b.as_float()))?
        }
        (Divide, Quantity(a), Scalar(b)) => divisor().and_then(|()| quantity(a.divided_by(*b)))?,
        (Divide, Duration(a), Duration(b)) => {
            divisor().map(|()| number(seconds(*a) / seconds(*b)))?
        }
        (Divide, Duration(a), Scalar(b)) => divisor().map(|()| of_seconds(seconds(*a) / b))?,

        (Modulo, Scalar(a), Scalar(b)) => number(remainder(*a, *b)? as f64),
        (Modulo, Quantity(a), Quantity(b)) => {
            quantity(a.with_value(remainder(a.as_float(), b.as_float())?.into(), 0))?
        }
        (Modulo, Duration(a), Duration(b)) => divisor().map(|()| duration(a.wrapping_rem(*b)))?,

        _ => return Err(call.error("Types mismatch")),
    })
}

fn seconds(duration: i64) -> f64 {
    (duration / SECOND) as f64 + (duration % SECOND) as f64 / SECOND as f64
}

pub fn sum<'a>(call: Call<'_, 'a>, budget: &mut Budget) -> Result<Value<'a>> {
    let Some((first, rest)) = call.items(0).split_first() else {
        return Err(call.error("at least one element in the array is required"));
    };
    rest.iter().try_fold(first.clone(), |sum, item| {
        budget.spend(STEPS_PER_SUM + item.as_str().map_or(0, str::len))?;
        apply(call, &sum, item)
    })
}

pub fn average<'a>(items: &[Value<'_>], budget: &mut Budget) -> Result<Value<'a>> {
    budget.spend(items.len())?;
    Ok(number(
        items.iter().filter_map(as_number).sum::<f64>() / items.len() as f64,
    ))
}

pub fn round<'a>(call: Call<'_, '_>) -> Result<Value<'a>> {
    let places = call.number(1);
    if places.fract() != 0.0 {
        return Err(call.error("Non-integer argument(s) passed for round off"));
    }
    if places < 0.0 {
        return Err(call.error("argument #2 is out of bounds: it must not be negative"));
    }
    let shift = 10_f64.powf(places);
    Ok(number((call.number(0) * shift).round() / shift))
}
