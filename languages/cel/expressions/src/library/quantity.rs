//! Kubernetes' quantity library.

use admission::Quantity;
use admission::arithmetic::{approximate, in_units, negated};

use crate::{Error, Value};
use admission_value::Result;

overloads! { |meter|
    "quantity" [String(text)] => {
        meter.allocate(text.len())?;
        Quantity(parse(text)?.into())
    };
    "isQuantity" [String(text)] => parse(text).is_ok();
    "sign" | ".sign" [Quantity(it)] => (**it).cmp(&Default::default());
    ".isInteger" [Quantity(it)] => integer(it).is_some();
    ".asInteger" [Quantity(it)] => {
        integer(it).ok_or_else(|| Error::failed("cannot convert value to integer"))?
    };
    ".asApproximateFloat" [Quantity(it)] => approximate(it);
    ".add" [Quantity(a), b] => Quantity((&**a + &operand(b)?).into());
    ".sub" [Quantity(a), b] => Quantity((&**a + &negated(&operand(b)?)).into());
    ".compareTo" [Quantity(a), Quantity(b)] => a.cmp(b);
    ".isLessThan" [Quantity(a), Quantity(b)] => a < b;
    ".isGreaterThan" [Quantity(a), Quantity(b)] => a > b;
}

/// Only in JSON may one have spaces around it.
fn parse(text: &str) -> Result<Quantity> {
    if text.trim() != text {
        return Err(Error::failed("a quantity has no spaces"));
    }
    text.parse()
        .map_err(|error: admission::QuantityError| Error::failed(error.to_string()))
}

fn integer(quantity: &Quantity) -> Option<i64> {
    in_units(quantity, 0)?.try_into().ok()
}

fn operand(value: &Value<'_>) -> Result<Quantity> {
    match value {
        Value::Quantity(it) => Ok(Quantity::clone(it)),
        Value::Int(it) => parse(&it.to_string()),
        _ => Err(Error::no_overload()),
    }
}
