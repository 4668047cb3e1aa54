//! The JMESPath functions that have an exact form in CEL.

use admission_cel_tree::{Cases, Expr};
use admission_go::regex::Regex;
use admission_jmespath::{Expression, Function};
use serde_json::Value as Json;

use super::amounts::equals_number;
use super::constants::interpret;
use super::items::Items;
use super::value::{Failure, Form, NULL, Value, Values, ValuesExt};
use super::wildcards;

const WRONG_TYPE: Value = Value::Failed(Failure::Function);

pub fn call(function: Function, arguments: &[Values]) -> Values {
    if function == Function::NotNull {
        let first = arguments
            .iter()
            .rfold(NULL.into(), |later: Values, argument| {
                argument.and_then(|it| Cases::choose(it.is_null(), later.clone(), it.clone()))
            });
        return arguments
            .iter()
            .rfold(first, |result, it| it.and_then(|_| result.clone()));
    }
    with_arguments(function, &[], arguments)
}

/// Goes through the cases of the `remaining` arguments.
fn with_arguments(function: Function, chosen: &[Value], remaining: &[Values]) -> Values {
    let Some((next, later)) = remaining.split_first() else {
        return on_constants(function, chosen)
            .map_or_else(|| apply(function, chosen), Values::from);
    };
    let go_on = |it: &Value| {
        with_arguments(
            function,
            &[chosen, std::slice::from_ref(it)].concat(),
            later,
        )
    };
    next.and_then(|it| it.typed().then(go_on))
}

fn on_constants(function: Function, arguments: &[Value]) -> Option<Value> {
    use Function::{Random, TimeNow, TimeNowUtc, TimeSince};

    if matches!(function, Random | TimeNow | TimeNowUtc | TimeSince) {
        return None;
    }
    let constant = |it: &Value| match it {
        Value::Constant(it) => Some(it.clone()),
        _ => None,
    };
    let constants: Json = arguments.iter().map(constant).collect::<Option<_>>()?;
    let places = Vec::from_iter((0..arguments.len()).map(|it| format!("@[{it}]"))).join(", ");
    let call = Expression::parse(&format!("{}({places})", function.name())).ok()?;
    interpret([&constants], |[constants], budget| {
        match call.search_value(constants, budget) {
            Ok(result) => admission_patch::to_json(&result).ok().map(Value::Constant),
            Err(error) => {
                let is_its_own =
                    admission_value::Error::from(error).kind == admission_value::ErrorKind::Failed;
                is_its_own.then_some(WRONG_TYPE)
            }
        }
    })
}

/// Each argument has a known type.
fn apply(function: Function, arguments: &[Value]) -> Values {
    use Function::{
        Add, Contains, EndsWith, Join, Keys, LabelMatch, Length, PatternMatch, RegexMatch,
        ReplaceAll, Split, StartsWith, Subtract, ToArray, ToLower, ToString, ToUpper, TrimPrefix,
        Type, Values as ValuesOf,
    };

    let untranslatable = || {
        Value::untranslatable(format!(
            "its call of {}() has no exact form in CEL",
            function.name()
        ))
    };
    let strings: Option<Vec<Expr>> = arguments.iter().map(Value::as_string).collect();
    let listed = |items: Option<Items<Value>>| {
        items.map_or_else(untranslatable, |it| Value::List(it.into()))
    };
    match (function, arguments, strings.as_deref()) {
        (Length, [Value::List(items) | Value::Entries(items)], _) => Value::int(items.count()),
        (Length, [Value::Map(it, _) | Value::String(it, _)], _) => Value::int(it.apply("size")),
        (Length, [Value::Members(_)], _) => untranslatable(),
        (Keys, [map], _) if is_map(map) => listed(map.entries(|key, _| Items::One(key))),
        (ValuesOf, [map], _) if is_map(map) => listed(map.entries(|_, it| Items::One(it.clone()))),
        (Contains, [list, wanted], _) if let Some(items) = list.items() => {
            return Value::bool(items.any(|it| are_equal(it, wanted)));
        }
        (Contains, [text, part], Some(_)) => return string_test("contains", text, part),
        (Contains, [text, _], _) if text.as_string().is_some() => Value::Constant(false.into()),
        (StartsWith, [text, part], Some(_)) => return string_test("startsWith", text, part),
        (EndsWith, [text, part], Some(_)) => return string_test("endsWith", text, part),
        (ToUpper, _, Some([text])) => Value::String(text.clone(), Form::ToUpper),
        (ToLower, _, Some([text])) => Value::String(text.clone(), Form::ToLower),
        (TrimPrefix, _, Some([text, prefix])) => {
            let rest = text.call("substring", [prefix.apply("size")]);
            Value::string(Expr::choose(
                text.call("startsWith", [prefix.clone()]),
                rest,
                text,
            ))
        }
        (ReplaceAll, _, Some([text, old, new])) if is_non_empty_literal(old) => {
            Value::string(text.call("replace", [old.clone(), new.clone()]))
        }
        (Split, _, Some([text, separator])) if is_non_empty_literal(separator) => {
            let parts = text.call("split", [separator.clone()]);
            listed(Some(Items::each(parts, false, |it| {
                Items::One(Value::string(it.clone()))
            })))
        }
        (ReplaceAll | Split, _, Some(_)) => untranslatable(),
        (PatternMatch, [pattern, text], Some(_))
            if let Some(text) = text.for_comparing_with(pattern).as_string() =>
        {
            return Value::bool(wildcards::value_matches(pattern, &text));
        }
        (RegexMatch, [Value::Constant(Json::String(regex)), _], Some([_, text])) => {
            match Regex::new(regex) {
                Ok(_) => return Value::bool(text.call("matches", [regex.as_str().into()])),
                Err(_) => WRONG_TYPE,
            }
        }
        (PatternMatch | RegexMatch, [pattern, text], _)
            if pattern.as_string().is_some() && matches!(type_name(text), "string" | "number") =>
        {
            untranslatable()
        }
        (LabelMatch, [Value::Constant(Json::Object(wanted)), map], _) if is_map(map) => {
            let has = |(key, wanted): (&String, &Json)| {
                map.member(key).select(|it| {
                    Expr::from(*it != Value::NotFound)
                        & are_equal(it, &Value::Constant(wanted.clone()))
                })
            };
            return Value::bool(Expr::all(wanted.iter().map(has)));
        }
        (LabelMatch, [one, other], _) if is_map(one) && is_map(other) => untranslatable(),
        (ToArray, [list @ Value::List(_)], _) => list.clone(),
        (ToArray, [other], _) => listed(Some(Items::One(other.clone()))),
        (ToString, [text], Some(_)) => text.clone(),
        (ToString, [Value::Number { expr, is_int: true }], _) => {
            Value::string(expr.apply("string"))
        }
        (Join, [separator, Value::List(items)], _)
            if let Some((separator, list)) = separator.as_string().zip(items.as_plain_list()) =>
        {
            let has_only_strings =
                items.all(|it| it.typed().select(|it| (type_name(it) == "string").into()));
            let joined = Value::string(list.call("join", [separator]));
            return Cases::choose(has_only_strings, joined, WRONG_TYPE);
        }
        // All numbers are floats to Kyverno.
        (Add | Subtract, [left, right], _)
            if let Some((left, right)) = integer_as_float(left).zip(integer_as_float(right)) =>
        {
            let term = if function == Add {
                right
            } else {
                right.times((-1.0).into())
            };
            Value::Number {
                expr: (left + term).apply("dyn"),
                is_int: false,
            }
        }
        (Type, [value], _) => Value::Constant(type_name(value).into()),
        (
            Length | Keys | ValuesOf | Contains | StartsWith | EndsWith | ToUpper | ToLower
            | TrimPrefix | ReplaceAll | Split | PatternMatch | RegexMatch | LabelMatch,
            ..,
        ) => WRONG_TYPE,
        _ => untranslatable(),
    }
    .into()
}

fn string_test(method: &'static str, text: &Value, part: &Value) -> Values {
    let strings = text
        .for_comparing_with(part)
        .as_string()
        .zip(part.for_comparing_with(text).as_string());
    strings.map_or(WRONG_TYPE.into(), |(text, part)| {
        Value::bool(text.call(method, [part]))
    })
}

fn integer_as_float(value: &Value) -> Option<Expr> {
    match value {
        Value::Number { expr, is_int: true } => Some(expr.apply("double")),
        Value::Constant(it) if it.is_i64() => Some(Expr::from(it.clone()).apply("double")),
        _ => None,
    }
}

fn is_non_empty_literal(text: &Expr) -> bool {
    text.as_literal().is_some_and(|it| it != "")
}

fn is_map(value: &Value) -> bool {
    type_name(value) == "object"
}

/// JMESPath's name for the type of a value whose type is known.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Constant(Json::Bool(_)) => "boolean",
        Value::Number { .. } | Value::Constant(Json::Number(_)) => "number",
        Value::String(..) | Value::Constant(Json::String(_)) => "string",
        Value::List(_) | Value::Constant(Json::Array(_)) => "array",
        Value::Map(..)
        | Value::Members(_)
        | Value::Entries(_)
        | Value::Constant(Json::Object(_)) => "object",
        _ => "null",
    }
}

/// JMESPath's `==`.
pub fn are_equal(left: &Value, right: &Value) -> Expr {
    let as_cel = |value: &Value| match value {
        Value::Constant(constant) => constant.clone().into(),
        Value::Any(it) | Value::Map(it, _) => it.clone(),
        Value::Number { expr, .. } => expr.apply("dyn"),
        Value::List(items) if let Some(list) = items.as_plain_list() => list.clone(),
        _ => (value.as_string()).unwrap_or(Expr::untranslatable(
            "it compares a list or a map that it has made",
        )),
    };
    match (left, right) {
        (Value::Constant(left), Value::Constant(right)) => (left == right).into(),
        (Value::Constant(_), _) => are_equal(right, left),
        (Value::Any(_), _) | (_, Value::Any(_)) => as_cel(left).equals(as_cel(right)),
        _ if type_name(left) != type_name(right) => false.into(),
        (Value::Number { expr, is_int }, Value::Constant(it)) => {
            equals_number(expr, *is_int, it.as_f64().unwrap_or_default())
        }
        (Value::List(items), Value::Constant(Json::Array(none))) if none.is_empty() => {
            !items.has_items()
        }
        _ => as_cel(&left.for_comparing_with(right)).equals(as_cel(right)),
    }
}
