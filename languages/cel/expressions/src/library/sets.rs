//! The sets extension, which treats lists as sets.

use crate::Value;
use crate::meter::Meter;
use admission_value::Result;
use admission_value::comparison::position;

overloads! { |meter|
    "sets.contains" [List(all), List(some)] => !has_one_that_is_in(false, some, all, meter)?;
    "sets.intersects" [List(a), List(b)] => has_one_that_is_in(true, a, b, meter)?;
    "sets.equivalent" [List(a), List(b)] => {
        !has_one_that_is_in(false, a, b, meter)? && !has_one_that_is_in(false, b, a, meter)?
    };
}

/// Whether one of `items` is in `set`, or with `is_in` false, whether one is not.
fn has_one_that_is_in<'a>(
    is_in: bool,
    items: &[Value<'a>],
    set: &[Value<'a>],
    meter: &mut Meter,
) -> Result<bool> {
    meter.spend(items.len())?;
    for item in items {
        if position(set, item, meter)?.is_some() == is_in {
            return Ok(true);
        }
    }
    Ok(false)
}
