//! Optional values. `or`, `orValue` and the two macros are lazy, so the evaluator has those.

use crate::{Error, Value};
use admission_value::Result;

overloads! { |meter|
    "optional.none" [] => Optional(None);
    "optional.of" [value] => Some(value.clone());
    "optional.ofNonZeroValue" [value] => (!is_zero(value)).then(|| value.clone());
    ".hasValue" [Optional(content)] => content.is_some();
    ".value" [Optional(content)] => {
        content.as_deref().cloned().ok_or_else(|| Error::failed("optional.none() dereference"))?
    };
    ".first" [List(list)] => list.first().cloned();
    ".last" [List(list)] => list.last().cloned();
    "optional.unwrap" | ".unwrapOpt" [List(list)] => {
        meter.allocate_values(list.len())?;
        contents(list)?
    };
}

fn contents<'a>(optionals: &[Value<'a>]) -> Result<Vec<Value<'a>>> {
    let contents = optionals.iter().filter_map(|optional| match optional {
        Value::Optional(content) => content.as_deref().cloned().map(Ok),
        _ => Some(Err(Error::no_overload())),
    });
    contents.collect()
}

fn is_zero(value: &Value<'_>) -> bool {
    match value {
        Value::Null
        | Value::Bool(false)
        | Value::Int(0)
        | Value::Uint(0)
        | Value::Double(0.0)
        | Value::Duration(0) => true,
        Value::String(text) => text.is_empty(),
        Value::Bytes(bytes) => bytes.is_empty(),
        Value::List(list) => list.is_empty(),
        Value::Map(map) => map.is_empty(),
        _ => false,
    }
}
