//! Any bundle is refused, or its function answers a review with no panic.
#![no_main]

use admission::testing::decide_text;
use admission::{Bundle, Lookups};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Phase};
use serde_json::Value;

const EVENT: &str = include_str!("../../events/deployment-validate/create.json");

libfuzzer_sys::fuzz_target!(|text: &str| {
    for hook in Phase::ADMISSION.map(webhooks::for_policies) {
        let Ok(bundle) = Bundle::parse(text, hook.function()) else {
            continue;
        };
        drop(SettingsFile::from_bundle(text, hook));
        if let Ok(reviewer) = bundle
            .into_settings()
            .and_then(|it| (hook.build)(&it, Lookups::None))
        {
            let event: Value = serde_json::from_str(EVENT).unwrap();
            decide_text(&reviewer, event["body"].as_str().unwrap());
        }
    }
});
