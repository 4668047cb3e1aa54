//! Any text is refused or evaluated, and an evaluation ends by its deadline.
#![no_main]

use std::time::{Duration, Instant};

use admission::Raw;
use admission_cel_expressions::{Environment, Evaluation, Expression};

const OBJECT: &str =
    r#"{"data": {"n": "3", "size": "1Gi", "text": "Ab é"}, "list": [1, 2.5, null, {}]}"#;
/// Far more than the longest step takes, even here.
const GRACE: Duration = Duration::from_secs(3);

libfuzzer_sys::fuzz_target!(|text: &str| {
    let inputs =
        |path: &[&str]| (path[0] == "object" && path.last() != Some(&"()")).then_some(Ok(0));
    let environment = Environment {
        inputs: &inputs,
        variables: None,
        is_checked: false,
    };
    let Ok(expression) = Expression::compile(text, &environment) else {
        return;
    };
    let inputs = [Ok(serde_json::from_str::<Raw>(OBJECT).unwrap().into())];
    let deadline = Instant::now() + Duration::from_millis(100);
    drop(Evaluation::new(&inputs, &[], deadline).evaluate(&expression));
    assert!(Instant::now() < deadline + GRACE);
});
