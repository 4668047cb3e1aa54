//! What is known before there is a request, and so can be left to the interpreter.

use std::time::{Duration, Instant};

use admission::Raw;
use admission_cel_tree::Expr;
use admission_value::Budget;
use serde_json::{Value as Json, json};

/// Has the interpreter do `work` on constants, so that what it means is stated once.
pub fn interpret<const N: usize, T>(
    constants: [&Json; N],
    work: impl for<'a> FnOnce(&[admission_value::Value<'a>; N], &mut Budget) -> T,
) -> T {
    let texts =
        constants.map(|it| serde_json::value::to_raw_value(it).expect("JSON can be written"));
    let mut budget = Budget::new(Instant::now() + Duration::from_secs(60));
    budget.start_expression();
    work(
        &texts.each_ref().map(|it| Raw::from(&**it).into()),
        &mut budget,
    )
}

/// The interpreter's answer, as a test.
pub fn answer(result: admission_value::Result<bool>) -> Expr {
    result.map_or_else(|error| Expr::untranslatable(error.to_string()), Expr::from)
}

/// The constant for `number`, which is an integer if it is whole.
pub fn number(number: f64) -> Json {
    match number.fract() == 0.0 && number.abs() < i64::MAX as f64 {
        true => json!(number as i64),
        false => json!(number),
    }
}
