//! The math extension.

use std::cmp::Ordering::{Greater, Less};

use super::lists::extreme;
use super::unless_overflow;
use crate::{Error, Value};
use admission_value::Result;

overloads! { |meter|
    // The compiler makes a list of several arguments.
    "math.greatest" | "math.least" [number @ (Int(_) | Uint(_) | Double(_))] => number.clone();
    "math.greatest" [List(list)] => extreme(numbers(list)?, Greater, "math.greatest", meter)?;
    "math.least" [List(list)] => extreme(numbers(list)?, Less, "math.least", meter)?;

    "math.ceil" [Double(it)] => it.ceil();
    "math.floor" [Double(it)] => it.floor();
    "math.round" [Double(it)] => it.round();
    "math.trunc" [Double(it)] => it.trunc();
    "math.isInf" [Double(it)] => it.is_infinite();
    "math.isNaN" [Double(it)] => it.is_nan();
    "math.isFinite" [Double(it)] => it.is_finite();

    "math.abs" [Int(it)] => unless_overflow(it.checked_abs())?;
    "math.abs" [Uint(it)] => *it;
    "math.abs" [Double(it)] => it.abs();
    "math.sign" [Int(it)] => it.signum();
    "math.sign" [Uint(it)] => u64::from(*it > 0);
    "math.sign" [Double(it)] => if *it == 0.0 { 0.0 } else { it.signum() };
    "math.sqrt" [Int(it)] => (*it as f64).sqrt();
    "math.sqrt" [Uint(it)] => (*it as f64).sqrt();
    "math.sqrt" [Double(it)] => it.sqrt();

    "math.bitAnd" [Int(a), Int(b)] => a & b;
    "math.bitAnd" [Uint(a), Uint(b)] => a & b;
    "math.bitOr" [Int(a), Int(b)] => a | b;
    "math.bitOr" [Uint(a), Uint(b)] => a | b;
    "math.bitXor" [Int(a), Int(b)] => a ^ b;
    "math.bitXor" [Uint(a), Uint(b)] => a ^ b;
    "math.bitNot" [Int(it)] => !it;
    "math.bitNot" [Uint(it)] => !it;
    "math.bitShiftLeft" [Int(it), Int(by)] => it.unbounded_shl(offset(*by)?);
    "math.bitShiftLeft" [Uint(it), Int(by)] => it.unbounded_shl(offset(*by)?);
    // The sign is not extended.
    "math.bitShiftRight" [Int(it), Int(by)] => (*it as u64).unbounded_shr(offset(*by)?) as i64;
    "math.bitShiftRight" [Uint(it), Int(by)] => it.unbounded_shr(offset(*by)?);
}

fn numbers<'v, 'a>(list: &'v [Value<'a>]) -> Result<&'v [Value<'a>]> {
    let is_number =
        |it: &Value<'_>| matches!(it, Value::Int(_) | Value::Uint(_) | Value::Double(_));
    list.iter()
        .all(is_number)
        .then_some(list)
        .ok_or_else(Error::no_overload)
}

fn offset(bits: i64) -> Result<u32> {
    u32::try_from(bits.min(64)).map_err(|_| Error::failed(format!("negative offset: {bits}")))
}
