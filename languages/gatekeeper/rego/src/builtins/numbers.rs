//! Arithmetic, comparisons, and numbers in text.

use std::cmp::Ordering;

use admission_go::float;
use num_bigint::{BigInt, Sign};

use super::{Builtin, Context, builtin, collections};
use crate::value::{Fraction, Halt, Number, OrUndefined, Outcome, Value, compare};

const TWO: &str = "number, number";
/// A larger shift would make more digits than a number may have.
const LARGEST_SHIFT: u32 = 4096;

pub const BUILTINS: &[Builtin] = &[
    builtin("equal", "any, any", |it, cx| {
        ordered(it, cx, Ordering::is_eq)
    }),
    builtin("neq", "any, any", |it, cx| ordered(it, cx, Ordering::is_ne)),
    builtin("lt", "any, any", |it, cx| ordered(it, cx, Ordering::is_lt)),
    builtin("lte", "any, any", |it, cx| ordered(it, cx, Ordering::is_le)),
    builtin("gt", "any, any", |it, cx| ordered(it, cx, Ordering::is_gt)),
    builtin("gte", "any, any", |it, cx| ordered(it, cx, Ordering::is_ge)),
    builtin("plus", TWO, |it, cx| add(&it[0], &it[1], cx)),
    builtin("minus", "number|set, number|set", subtract),
    builtin("mul", TWO, |it, cx| multiply(&it[0], &it[1], cx)),
    builtin("div", TWO, divide),
    builtin("rem", TWO, remainder),
    builtin("abs", "number", absolute),
    builtin("round", "number", |it, cx| {
        to_whole(it, cx, |n| n.nearest(true))
    }),
    builtin("floor", "number", |it, cx| {
        to_whole(it, cx, Fraction::floor)
    }),
    builtin("ceil", "number", |it, cx| {
        to_whole(it, cx, |n| -n.negated().floor())
    }),
    builtin("sum", "array|set", |it, cx| {
        (it[0].items(cx.budget)?.iter()).try_fold(0_i64.into(), |sum, it| add(&sum, &it, cx))
    }),
    builtin("product", "array|set", |it, cx| {
        (it[0].items(cx.budget)?.iter()).try_fold(1_i64.into(), |all, it| multiply(&all, &it, cx))
    }),
    builtin("numbers.range", TWO, |it, cx| range(it, 1, cx)),
    builtin("numbers.range_step", "number, number, number", |it, cx| {
        range(it, whole(&it[2])?, cx)
    }),
    builtin("bits.and", TWO, |it, cx| {
        on_integers(it, cx, |a, b| Some(a & b))
    }),
    builtin("bits.or", TWO, |it, cx| {
        on_integers(it, cx, |a, b| Some(a | b))
    }),
    builtin("bits.xor", TWO, |it, cx| {
        on_integers(it, cx, |a, b| Some(a ^ b))
    }),
    builtin("bits.lsh", TWO, |it, cx| {
        on_integers(it, cx, |a, b| Some(a << shift(b)?))
    }),
    builtin("bits.rsh", TWO, |it, cx| {
        on_integers(it, cx, |a, b| Some(a >> shift(b)?))
    }),
    builtin("bits.negate", "number", |it, cx| {
        integer(!it[0].number()?.to_whole().or_undefined()?, cx)
    }),
    builtin("to_number", "null|boolean|number|string", to_number),
    builtin("format_int", TWO, format_int),
    builtin("units.parse", "string", parse_units),
    builtin("units.parse_bytes", "string", parse_bytes),
];

fn ordered<'a>(
    operands: &[Value<'a>],
    context: &mut Context<'_>,
    is_wanted: fn(Ordering) -> bool,
) -> Outcome<Value<'a>> {
    Ok(is_wanted(compare(&operands[0], &operands[1], context.budget)?).into())
}

fn add<'a>(a: &Value<'a>, b: &Value<'a>, context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let on_floats = |a: &Fraction, b: &Fraction| Some(a.plus(b));
    let sum = (a.number()?).combine(b.number()?, i64::checked_add, on_floats, context.budget)?;
    sum.map(Value::from).or_undefined()
}

fn multiply<'a>(a: &Value<'a>, b: &Value<'a>, context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let on_floats = |a: &Fraction, b: &Fraction| Some(a.times(b));
    let product =
        (a.number()?).combine(b.number()?, i64::checked_mul, on_floats, context.budget)?;
    product.map(Value::from).or_undefined()
}

fn subtract<'a>(operands: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let [Value::Number(a), Value::Number(b)] = operands else {
        return collections::difference(operands, context);
    };
    let on_floats = |a: &Fraction, b: &Fraction| Some(a.plus(&b.negated()));
    let difference = a.combine(b, i64::checked_sub, on_floats, context.budget)?;
    difference.map(Value::from).or_undefined()
}

fn divide<'a>(operands: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let (a, b) = (operands[0].number()?, operands[1].number()?);
    let exactly = |a: i64, b| a.checked_div(b).filter(|_| a % b == 0);
    let quotient = a.combine(b, exactly, Fraction::divided_by, context.budget)?;
    quotient.map(Value::from).or_undefined()
}

fn remainder<'a>(operands: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    on_integers(operands, context, |a, b| {
        (b.sign() != Sign::NoSign).then(|| a % b)
    })
}

fn absolute<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let is_negative = compare(&arguments[0], &0_i64.into(), context.budget)?.is_lt();
    multiply(
        &arguments[0],
        &if is_negative { -1_i64 } else { 1 }.into(),
        context,
    )
}

fn to_whole<'a>(
    arguments: &[Value<'a>],
    context: &mut Context<'_>,
    round: fn(&Fraction) -> BigInt,
) -> Outcome<Value<'a>> {
    integer(round(&arguments[0].number()?.to_big_float()), context)
}

fn on_integers<'a>(
    operands: &[Value<'a>],
    context: &mut Context<'_>,
    operation: fn(BigInt, BigInt) -> Option<BigInt>,
) -> Outcome<Value<'a>> {
    let operand = |place: usize| operands[place].number()?.to_whole().or_undefined();
    integer(operation(operand(0)?, operand(1)?).or_undefined()?, context)
}

fn shift(bits: BigInt) -> Option<u32> {
    u32::try_from(bits).ok().map(|it| it.min(LARGEST_SHIFT))
}

fn integer<'a>(value: BigInt, context: &mut Context<'_>) -> Outcome<Value<'a>> {
    context.budget.spend(8)?;
    Ok(match i64::try_from(&value) {
        Ok(int) => int.into(),
        Err(_) => Number::computed(&value.to_string(), context.budget)?.into(),
    })
}

/// A number whose value is whole, however it is written.
pub fn whole(value: &Value<'_>) -> Outcome<i64> {
    let whole = value.number()?.to_whole();
    whole.and_then(|it| i64::try_from(it).ok()).or_undefined()
}

fn range<'a>(ends: &[Value<'a>], step: i64, context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let (first, last) = (whole(&ends[0])?, whole(&ends[1])?);
    let step = usize::try_from(step)
        .ok()
        .filter(|it| *it > 0)
        .or_undefined()?;
    match first <= last {
        true => context.array((first..=last).step_by(step).map(Value::from)),
        false => context.array((last..=first).rev().step_by(step).map(Value::from)),
    }
}

fn to_number<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    Ok(match &arguments[0] {
        Value::Null => 0_i64.into(),
        Value::Bool(it) => i64::from(*it).into(),
        Value::Number(it) => it.clone().into(),
        Value::String(text) if let Ok(int) = text.parse::<i64>() => int.into(),
        Value::String(text) if float::parse(text).is_some_and(f64::is_finite) => {
            Number::computed(&text.replace('_', ""), context.budget)?.into()
        }
        _ => return Err(Halt::Undefined),
    })
}

fn format_int<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let base @ (2 | 8 | 10 | 16) = arguments[1].int()? else {
        return Err(Halt::Undefined);
    };
    let whole = arguments[0].number()?.to_big_float().truncated();
    context.string(whole.to_str_radix(base as u32))
}

/// The amount and the unit of text such as `1.5Gi`. The `E` of `1E` is a unit, and that of `1E3` is not.
fn amount_and_unit(text: &str, context: &mut Context<'_>) -> Outcome<(Fraction, String)> {
    let text = text.replace('"', "");
    let is_in_amount = |(place, byte): &(usize, u8)| match byte {
        b'e' | b'E' => matches!(
            text.as_bytes().get(place + 1),
            Some(b'0'..=b'9' | b'+' | b'-')
        ),
        other => other.is_ascii_digit() || b".+-".contains(other),
    };
    let (amount, unit) = text.split_at(text.bytes().enumerate().take_while(is_in_amount).count());
    amount.parse::<f64>().ok().or_undefined()?;
    Number::computed(amount, context.budget)?;
    Ok((Fraction::parse(amount).or_undefined()?, unit.to_owned()))
}

/// `unit` is in lower case, such as `k` or `gi`.
fn scaled(amount: &Fraction, unit: &str) -> Outcome<Fraction> {
    let (letter, base) = unit.strip_suffix('i').map_or((unit, 1000), |it| (it, 1024));
    let power = ["", "k", "m", "g", "t", "p", "e"]
        .iter()
        .position(|it| *it == letter);
    Ok(amount.times_power(base, power.filter(|_| unit != "i").or_undefined()? as i64))
}

fn parse_units<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let value = match amount_and_unit(arguments[0].str()?, context)? {
        (amount, unit) if unit == "m" => amount.times_power(10, -3),
        (amount, unit) => scaled(&amount, &unit.to_ascii_lowercase())?,
    };
    match value.is_whole() {
        true => integer(value.truncated(), context),
        false => Ok(Number::computed(&value.with_decimals(10), context.budget)?.into()),
    }
}

fn parse_bytes<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let (amount, unit) = amount_and_unit(&arguments[0].str()?.to_ascii_lowercase(), context)?;
    let unit = unit
        .strip_suffix('b')
        .filter(|it| !it.is_empty())
        .unwrap_or(&unit);
    integer(
        scaled(&amount.rounded(), unit)?.rounded().truncated(),
        context,
    )
}
