//! Any classic rule, as YAML, is refused or evaluates a Deployment's review with no panic. That
//! takes it through the parsers of variables, references, patterns, kinds, paths and selectors.
#![no_main]

use admission::testing::decide_text;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Phase};
use serde_json::Value;

const EVENT: &str = include_str!("../../events/deployment-validate/create.json");
const POLICY: &str = "apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: p}
spec:
  rules:
  - ";

libfuzzer_sys::fuzz_target!(|rule: &str| {
    let files = [("p".to_owned(), format!("{POLICY}{rule}"))].into();
    let Ok(settings) = SettingsFile::from_texts(r#"{"policies": ["p"]}"#, &files) else {
        return;
    };
    let event: Value = serde_json::from_str(EVENT).unwrap();
    for hook in Phase::ADMISSION.map(webhooks::for_policies) {
        let decision = decide_text(
            &settings.reviewer(hook).unwrap(),
            event["body"].as_str().unwrap(),
        );
        assert!(!decision.to_review("1").contains("internal error"));
    }
});
