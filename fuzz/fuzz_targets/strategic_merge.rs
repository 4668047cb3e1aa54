//! Any object and any `patchStrategicMerge`, a line each, give an error or an object that is JSON.
#![no_main]

use std::time::{Duration, Instant};

use admission::Raw;
use admission_value::comparison::equal;
use admission_value::{Budget, Value};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut values = text
        .lines()
        .flat_map(serde_json::from_str::<Raw>)
        .map(Value::from);
    let (Some(object), Some(patch)) = (values.next(), values.next()) else {
        return;
    };
    let pod = object
        .with_member(&"apiVersion".into(), Some("v1".into()))
        .with_member(&"kind".into(), Some("Pod".into()));
    for object in [object, pod] {
        let mut budget = Budget::new(Instant::now() + Duration::from_secs(1));
        let result = admission_strategic_merge::apply(&object, &patch, &mut equal, &mut budget);
        drop(result.map(|changed| admission_patch::to_json(&changed)));
    }
});
