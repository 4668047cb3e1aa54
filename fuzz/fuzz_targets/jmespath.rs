//! Any text is refused or searched, and a search ends by its deadline. Its literals reach the
//! parsers of JSON, YAML, certificates, times, regexes, versions and images.
#![no_main]

use std::time::{Duration, Instant};

use admission::Raw;
use admission_jmespath::Expression;
use admission_value::{Budget, Value};

const ROOT: &str = r#"{"a": {"size": "1Gi", "text": "Ab é"}, "b": [1, 2.5, null, {"c": [[]]}]}"#;
/// Far more than the longest step takes, even here.
const GRACE: Duration = Duration::from_secs(3);

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(expression) = Expression::parse(text) else {
        return;
    };
    drop(expression.root_paths());
    let mut root = Value::from(serde_json::from_str::<Raw>(ROOT).unwrap());
    let deadline = Instant::now() + Duration::from_millis(100);
    let mut budget = Budget::new(deadline);
    budget.start_expression();
    drop(expression.search(&mut root, &mut budget));
    assert!(Instant::now() < deadline + GRACE);
});
