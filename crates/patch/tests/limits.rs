//! A change that would take too much memory, or too long a reply, is an error.
#![allow(
    clippy::unwrap_used,
    reason = "a failed unwrap fails the test, as it should"
)]

use admission_patch::{Schema, diff};
use admission_value::Value;

/// The patch that adds a list of `count` copies of `item`. The copies share their memory.
fn adding(item: Value<'_>, count: usize) -> Result<usize, String> {
    let new = Value::object([("list".into(), vec![item; count].into())]);
    let patch = diff(&Value::object([]), &new, &Schema::Any).map_err(|it| it.to_string())?;
    Ok(patch[0].value.as_array().unwrap().len())
}

#[test]
fn a_patch_must_fit_in_a_reply() {
    let megabyte = Value::from("x".repeat(1_000_000));
    assert_eq!(adding(megabyte.clone(), 4), Ok(4));
    let error = adding(megabyte, 5).unwrap_err();
    assert_eq!(error, "the patch is longer than 4 MiB");
}

#[test]
fn a_short_patch_of_many_small_maps_must_fit_in_memory() {
    let small = Value::object([("a".into(), Value::Int(0))]);
    assert_eq!(adding(small.clone(), 50_000), Ok(50_000));
    let error = adding(small, 400_000).unwrap_err();
    assert!(error.contains("more than 128 MiB of memory"), "{error}");
}
