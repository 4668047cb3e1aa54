//! Any object and any change, a line each, give an error or an object that has a patch.
#![no_main]

use std::time::{Duration, Instant};

use admission::Raw;
use admission_patch::{Atomics, Schema, Schemas, diff, merge, patch, to_json};
use admission_value::Value;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut values = text
        .lines()
        .flat_map(serde_json::from_str::<Raw>)
        .map(Value::from);
    let (Some(object), Some(change)) = (values.next(), values.next()) else {
        return;
    };
    let custom = Schemas::new();
    for schema in ["Pod", "Unknown"].map(|kind| Schema::of("v1", kind, &custom)) {
        let results = [
            merge(&object, &change, schema, Atomics::Refuse),
            merge(&object, &change, schema, Atomics::Replace),
            patch(&object, &change, Instant::now() + Duration::from_secs(1)),
        ];
        for changed in results.into_iter().flatten() {
            drop((diff(&object, &changed, schema), to_json(&changed)));
        }
    }
});
