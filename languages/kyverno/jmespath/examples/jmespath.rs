//! Answers queries as `kyverno jp query` would, for the differential tests.
//!
//! The first line of the input is the JSON to search, and each later one an expression as a JSON
//! string. Each line of the output is `{"value": …}`, `{"error": …}` or `{"refused": …}`.

use std::io::{BufRead, stdin};
use std::time::{Duration, Instant};

use admission::Raw;
use admission_go::json::marshal;
use admission_jmespath::Expression;
use admission_value::{Budget, Value};
use serde_json::json;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut lines = stdin().lock().lines();
    let document = lines.next().ok_or("the input is empty")??;
    let mut root = Value::from(serde_json::from_str::<Raw<'_>>(&document)?);
    for line in lines {
        match Expression::parse(&serde_json::from_str::<String>(&line?)?) {
            Err(error) => println!("{}", json!({"refused": error.to_string()})),
            Ok(expression) => match search(&expression, &mut root) {
                Ok(value) => println!(r#"{{"value":{value}}}"#),
                Err(error) => println!("{}", json!({"error": error.to_string()})),
            },
        }
    }
    Ok(())
}

fn search(expression: &Expression, root: &mut Value<'_>) -> admission_value::Result<String> {
    let mut budget = Budget::new(Instant::now() + Duration::from_secs(10));
    budget.start_expression();
    marshal(&expression.search(root, &mut budget)?, &mut budget)
}
