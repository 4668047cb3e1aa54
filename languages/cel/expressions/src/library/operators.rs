//! The operators, and `size`. Those on times are with the time library.

use super::unless_overflow;
use crate::Error;
use admission_value::Result;
use admission_value::comparison::{compare, equal, position};

overloads! { |meter|
    "_==_" [a, b] => equal(a, b, meter)?;
    "_!=_" [a, b] => !equal(a, b, meter)?;
    "_<_" [a, b] => compare(a, b, meter)?.is_lt();
    "_<=_" [a, b] => compare(a, b, meter)?.is_le();
    "_>_" [a, b] => compare(a, b, meter)?.is_gt();
    "_>=_" [a, b] => compare(a, b, meter)?.is_ge();
    "!_" [Bool(a)] => !a;
    "@in" [item, List(list)] => position(list.iter(), item, meter)?.is_some();
    "@in" [key, Map(map)] => map.find(key).is_some();

    "_+_" [String(a), String(b)] => [&**a, b].concat();
    "_+_" [Bytes(a), Bytes(b)] => {
        meter.allocate(a.len() + b.len())?;
        Bytes([&**a, b].concat().into())
    };
    "_+_" [List(a), List(b)] => {
        meter.allocate_values(a.len() + b.len())?;
        [&a[..], &b[..]].concat()
    };

    "-_" [Int(a)] => unless_overflow(a.checked_neg())?;
    "_+_" [Int(a), Int(b)] => unless_overflow(a.checked_add(*b))?;
    "_-_" [Int(a), Int(b)] => unless_overflow(a.checked_sub(*b))?;
    "_*_" [Int(a), Int(b)] => unless_overflow(a.checked_mul(*b))?;
    "_/_" [Int(a), Int(b)] => unless_overflow(a.checked_div(non_zero(*b, "division")?))?;
    "_%_" [Int(a), Int(b)] => unless_overflow(a.checked_rem(non_zero(*b, "modulus")?))?;

    "_+_" [Uint(a), Uint(b)] => unsigned(a.checked_add(*b))?;
    "_-_" [Uint(a), Uint(b)] => unsigned(a.checked_sub(*b))?;
    "_*_" [Uint(a), Uint(b)] => unsigned(a.checked_mul(*b))?;
    "_/_" [Uint(a), Uint(b)] => a / non_zero(*b, "division")?;
    "_%_" [Uint(a), Uint(b)] => a % non_zero(*b, "modulus")?;

    "-_" [Double(a)] => -a;
    "_+_" [Double(a), Double(b)] => a + b;
    "_-_" [Double(a), Double(b)] => a - b;
    "_*_" [Double(a), Double(b)] => a * b;
    "_/_" [Double(a), Double(b)] => a / b;

    "size" | ".size" [List(list)] => list.len();
    "size" | ".size" [Map(map)] => map.len();
    "size" | ".size" [String(text)] => text.chars().count();
    "size" | ".size" [Bytes(bytes)] => bytes.len();
}

fn non_zero<T: Default + PartialEq>(divisor: T, operation: &str) -> Result<T> {
    let by_zero = || Error::failed(format!("{operation} by zero"));
    (divisor != T::default())
        .then_some(divisor)
        .ok_or_else(by_zero)
}

fn unsigned(result: Option<u64>) -> Result<u64> {
    result.ok_or_else(|| Error::failed("unsigned integer overflow"))
}
