//! Kyverno's wildcards, `*` and `?`.

use admission_cel_tree::Expr;
use admission_go::wildcard;

use super::constants::{answer, interpret};
use super::value::{Form, Value};

const WILDCARDS: [char; 2] = ['*', '?'];

/// Whether the constant `pattern` matches the string `text`.
pub fn matches(pattern: &str, text: &Expr) -> Expr {
    if let Some(text) = text.as_literal().and_then(|it| it.as_str()) {
        return interpret([], |[], budget| {
            answer(wildcard::matches(pattern, text, budget))
        });
    }
    let middle = pattern.trim_matches('*');
    let call = |method| text.call(method, [middle.into()]);
    match (pattern.starts_with('*'), pattern.ends_with('*')) {
        (true, _) if middle.is_empty() => true.into(),
        (true, _) | (_, true) if middle == "?" => !text.equals(""),
        _ if middle.contains(WILDCARDS) => text.call("matches", [regex_for(pattern).into()]),
        (true, true) => call("contains"),
        (true, false) => call("endsWith"),
        (false, true) => call("startsWith"),
        (false, false) => text.equals(pattern),
    }
}

pub fn any_matches(patterns: &[String], text: &Expr) -> Expr {
    Expr::any(patterns.iter().map(|it| matches(it, text)))
}

/// Whether the string `pattern`, which may come from the request, matches the string `text`.
pub fn value_matches(pattern: &Value, text: &Expr) -> Expr {
    match (pattern, pattern.as_string()) {
        (Value::Constant(constant), _) => matches(constant.as_str().unwrap_or_default(), text),
        (_, Some(string)) => {
            string.equals(text) | matches_by_wildcards(pattern, |it| it(text.clone()))
        }
        (_, None) => false.into(),
    }
}

/// Whether a `pattern` from the request has wildcards, and `test` holds. That is given the way to
/// match a string with the pattern.
pub fn matches_by_wildcards(
    pattern: &Value,
    test: impl FnOnce(&dyn Fn(Expr) -> Expr) -> Expr,
) -> Expr {
    let (Value::String(_, Form::Free | Form::ToUpper | Form::ToLower), Some(pattern)) =
        (pattern, pattern.as_string())
    else {
        return false.into();
    };
    let has_wildcards = Expr::any(["*", "?"].map(|it| pattern.call("contains", [it.into()])));
    // From `\Q` to `\E`, a regex is plain text.
    let replacements = [(r"\E", r"\E\\E\Q"), ("*", r"\E.*\Q"), ("?", r"\E.\Q")];
    let quoted = (replacements.into_iter()).fold(pattern, |it, (old, new)| {
        it.call("replace", [old.into(), new.into()])
    });
    let regex = Expr::from(r"(?s)^\Q") + quoted + r"\E$";
    has_wildcards & test(&|text| text.call("matches", [regex.clone()])).usually(true)
}

/// Whether `pattern`, which has wildcards, matches a number as Go writes it.
pub fn matches_number(pattern: &str, number: &Expr, is_int: bool) -> Expr {
    let is_of_a_number = |it: char| it.is_ascii_digit() || "+-.eE*?".contains(it);
    if !pattern.chars().all(is_of_a_number) {
        false.into()
    } else if pattern.contains('*') && ["", "?"].contains(&pattern.trim_matches('*')) {
        true.into()
    } else if is_int {
        matches(pattern, &number.apply("string"))
    } else {
        Expr::untranslatable(format!(
            "it matches {pattern:?} with a field that may be a fraction, which CEL writes differently"
        ))
    }
}

pub fn has_wildcards(text: &str) -> bool {
    text.contains(WILDCARDS)
}

fn regex_for(pattern: &str) -> String {
    let parts = pattern.chars().map(|it| match it {
        '*' => ".*".to_owned(),
        '?' => ".".to_owned(),
        _ if r"\.+()|[]{}^$".contains(it) => format!(r"\{it}"),
        _ => it.to_string(),
    });
    format!("(?s)^{}$", String::from_iter(parts))
}
