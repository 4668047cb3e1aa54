//! Any text is refused or evaluated, in v0 and in v1, and an evaluation ends by its deadline.
#![no_main]

use std::time::{Duration, Instant};

use admission::Raw;
use admission_rego::{Inventory, Program, Selection, Synced, Version};
use admission_value::{Budget, Result, Value};

const INPUT: &str = r#"{"parameters": {"names": ["a", "é"], "limit": 2.5}, "review": {"object":
    {"metadata": {"name": "web"}, "spec": {"containers": [{"name": "a", "image": "b:1"}, null]}}}}"#;
const LIB: &str = "package lib.tools\nsame(x) := x\nhas_key(map, key) := map[key]";
/// Far more than the longest step takes, even here.
const GRACE: Duration = Duration::from_secs(3);

struct Empty;

impl<'a> Inventory<'a> for Empty {
    fn objects(&self, _: &Selection<String>) -> Result<Vec<Synced<'a>>> {
        Ok(Vec::new())
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    for version in [Version::V0, Version::V1] {
        let Ok(program) = Program::compile(&[text, LIB], version) else {
            continue;
        };
        let input = Value::from(serde_json::from_str::<Raw>(INPUT).unwrap());
        let deadline = Instant::now() + Duration::from_millis(100);
        drop(program.violations(
            &input,
            &Empty,
            Default::default(),
            &mut Budget::new(deadline),
        ));
        assert!(Instant::now() < deadline + GRACE);
    }
});
