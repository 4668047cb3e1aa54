//! Runs cel-spec's conformance cases, given as JSON lines on standard input, and lists the misses.
//!
//! A case has an `expression`, and either `error` or a `value`. That and its `bindings` are CEL.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::{Duration, Instant};

use admission_cel_expressions::{Environment, Evaluation, Expression, Value};
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    expression: String,
    value: Option<String>,
    #[serde(default)]
    bindings: BTreeMap<String, String>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut passed, mut all) = (0, 0);
    for line in std::io::stdin().lines() {
        let case: Case = serde_json::from_str(&line?)?;
        all += 1;
        match (run(&case), &case.value) {
            (Ok(None), Some(_)) | (Err(_), None) => passed += 1,
            (found, wanted) => {
                println!("{}\n  wanted {wanted:?}, found {found:?}", case.expression)
            }
        }
    }
    println!("{passed} of {all} pass");
    Ok(())
}

/// The expression's value, unless it is the expected one.
fn run(case: &Case) -> Result<Option<String>, Box<dyn Error>> {
    let names = Vec::from_iter(
        case.bindings
            .keys()
            .map(String::as_str)
            .chain(["found", "wanted"]),
    );
    let environment = Environment {
        inputs: &|path| names.iter().position(|name| *name == path[0]).map(Ok),
        variables: None,
        // Some cases ask for this, to show that `f() || true` is true whatever `f` is.
        is_checked: false,
    };
    let texts = case.bindings.values().map(String::as_str).chain([
        &*case.expression,
        case.value.as_deref().unwrap_or("null"),
        "type(found) == type(wanted) && (found == wanted || found != found && wanted != wanted)",
    ]);
    let expressions = texts.map(|text| Expression::compile(text, &environment));
    let expressions = expressions.collect::<Result<Vec<_>, _>>()?;
    let deadline = Instant::now() + Duration::from_secs(60);
    let mut values = Vec::new();
    for expression in &expressions {
        values.push(Evaluation::new(&values, &[], deadline).evaluate(expression));
    }
    let found = values[case.bindings.len()].clone()?;
    Ok((!matches!(values.last(), Some(Ok(Value::Bool(true))))).then(|| format!("{found:?}")))
}
