//! A call's arguments, and their types.

use std::borrow::Cow;
use std::fmt::Display;

use admission::shorten;
use admission_go::fmt;
use admission_go::json::Numbers;
use admission_go::time::{RFC3339, Time, require_duration};
use admission_value::{Budget, Error, ErrorKind, Result, Value};

use crate::function::{Function, Type};

/// Kyverno quotes all of a value that has the wrong type, which may be a whole object.
const LONGEST_QUOTED_VALUE: usize = 1024;
/// Most functions decode each character of a string.
const BYTES_PER_STEP: usize = 16;

/// JMESPath has one type of number. A whole one is an `Int`, so that it fits an integer field.
pub fn number<'a>(number: f64) -> Value<'a> {
    match number == 0.0 && number.is_sign_negative() {
        // Go writes it as `-0`, and an `Int` has no sign to keep.
        true => Value::Double(number),
        false => Numbers::IntsIfWhole.value(number),
    }
}

/// The number, of whichever type, that this is.
pub fn as_number(value: &Value<'_>) -> Option<f64> {
    match value {
        Value::Int(it) => Some(*it as f64),
        Value::Double(it) => Some(*it),
        _ => None,
    }
}

/// What is not a list has no items.
pub fn items_of<'v, 'a>(value: &'v Value<'a>) -> &'v [Value<'a>] {
    match value {
        Value::List(items) => items,
        _ => &[],
    }
}

pub fn type_name(value: &Value<'_>) -> &'static str {
    match value {
        Value::Bool(_) => "boolean",
        Value::Int(_) | Value::Double(_) => "number",
        Value::String(_) => "string",
        Value::List(_) => "array",
        Value::Map(_) => "object",
        _ => "null",
    }
}

/// A scalar as text. Kyverno rounds a number to 32 bits first.
pub fn spelled<'v>(value: &'v Value<'_>) -> Option<Cow<'v, str>> {
    match value {
        Value::String(text) => Some(Cow::Borrowed(text)),
        Value::Bool(it) => Some(it.to_string().into()),
        _ => as_number(value).map(|it| (it as f32).to_string().into()),
    }
}

/// A function with arguments of the types that it takes. Asking for another type gives an empty value.
#[derive(Clone, Copy)]
pub struct Call<'c, 'a> {
    pub function: Function,
    pub arguments: &'c [Value<'a>],
}

impl<'c, 'a> Call<'c, 'a> {
    pub fn checked(
        function: Function,
        arguments: &'c [Value<'a>],
        budget: &mut Budget,
    ) -> Result<Self> {
        for (place, argument) in arguments.iter().enumerate() {
            budget.spend(argument.as_str().map_or(0, str::len) / BYTES_PER_STEP)?;
            let types = function.types_of(place);
            if !types.iter().any(|it| has_type(argument, *it)) {
                return Err(wrong_type(&fmt::value(argument, budget)?, types));
            }
        }
        Ok(Self {
            function,
            arguments,
        })
    }

    pub fn value(self, place: usize) -> &'c Value<'a> {
        self.arguments.get(place).unwrap_or(&Value::Null)
    }

    pub fn text(self, place: usize) -> &'c str {
        self.value(place).as_str().unwrap_or_default()
    }

    pub fn spelled(self, place: usize) -> Cow<'c, str> {
        spelled(self.value(place)).unwrap_or_default()
    }

    /// The part of a string that `find` picks, which is copied only if it must be.
    pub fn part(self, place: usize, find: impl FnOnce(&str) -> &str) -> Value<'a> {
        match self.value(place) {
            Value::String(text) => text.part(find).into(),
            _ => Value::Null,
        }
    }

    pub fn number(self, place: usize) -> f64 {
        as_number(self.value(place)).unwrap_or_default()
    }

    pub fn items(self, place: usize) -> &'c [Value<'a>] {
        items_of(self.value(place))
    }

    pub fn entries(self, place: usize) -> &'c [(Value<'a>, Value<'a>)] {
        match self.value(place) {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn time(self, place: usize) -> Result<Time> {
        Time::parse(RFC3339, self.text(place))
    }

    pub fn duration(self, place: usize) -> Result<i64> {
        require_duration(self.text(place))
    }

    pub fn error(self, problem: impl Display) -> Error {
        Error::failed(format!(
            "JMESPath function '{}': {problem}",
            self.function.name()
        ))
    }

    /// Puts the function's name before the error, unless that is the budget's.
    pub fn named<T>(self, result: Result<T>) -> Result<T> {
        result.map_err(|error| match error.kind {
            ErrorKind::Failed => self.error(error),
            _ => error,
        })
    }
}

fn has_type(value: &Value<'_>, wanted: Type) -> bool {
    match (wanted, value) {
        (Type::Any | Type::Reference, _)
        | (Type::Number, Value::Int(_) | Value::Double(_))
        | (Type::String, Value::String(_))
        | (Type::Array, Value::List(_))
        | (Type::Object, Value::Map(_)) => true,
        (Type::ArrayOfNumbers, Value::List(items)) => {
            items.iter().all(|it| has_type(it, Type::Number))
        }
        (Type::ArrayOfStrings, Value::List(items)) => {
            items.iter().all(|it| has_type(it, Type::String))
        }
        _ => false,
    }
}

fn wrong_type(value: &str, types: &[Type]) -> Error {
    let names = types.iter().map(|it| match it {
        Type::Any => "any",
        Type::Number => "number",
        Type::String => "string",
        Type::Array => "array",
        Type::ArrayOfNumbers => "array[number]",
        Type::ArrayOfStrings => "array[string]",
        Type::Object => "object",
        Type::Reference => "expref",
    });
    let names = Vec::from_iter(names.map(fmt::quote)).join(", ");
    let value = shorten(value, LONGEST_QUOTED_VALUE);
    Error::failed(format!(
        "Invalid type for: {value}, expected: []jmespath.JpType{{{names}}}"
    ))
}
