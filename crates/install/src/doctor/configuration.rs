//! Is the stored configuration one that can work?

use admission::{Description, FailurePolicy, Report};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::Hook;
use serde_json::json;

use super::check::{Check, REGISTER, Topic};
use crate::configuration::{Configuration, url_of};

pub(super) const TOPIC: Topic = Topic("registration");

pub fn examine(hook: &Hook, found: &[Configuration], secret: Option<&str>) -> Vec<Check> {
    let [configuration, others @ ..] = found else {
        return Vec::new();
    };
    let (name, webhook) = (configuration.name(), configuration.webhook());
    let spec = &hook.spec;
    let address = configuration.address();
    let path = url_of("", spec, hook.probe.entry_id, None);
    let mut checks = Vec::new();

    for other in others {
        let text = format!("{} registers it a second time", other.name());
        checks.push(TOPIC.warn(text, "delete the configuration that is out of date"));
    }
    if configuration.is_disabled() {
        let text = format!("{name} is disabled, so nothing is checked");
        checks.push(TOPIC.fail(text, "admitctl enable"));
    }
    if configuration.was_disabled() && !configuration.is_disabled() {
        let text = format!("{name} was disabled, but has new entries that are in force");
        checks.push(TOPIC.fail(text, "admitctl disable, or admitctl enable"));
    }
    if configuration.is_trial() {
        let text = format!("{name} matches only probes: a deploy did not finish");
        checks.push(TOPIC.fail(text, "run `admitctl deploy` again"));
    }
    let rules = &webhook["rules"];
    if *rules != json!(Description::from(hook.probe.spec).match_rules) {
        let text = format!("{name} has other rules than the webhook's: {rules}");
        checks.push(TOPIC.fail(text, REGISTER));
    }
    let before_secret = address.rsplit_once('/').map_or("", |(start, _)| start);
    if !address.ends_with(&path) && !before_secret.ends_with(&path) {
        // The address is not shown: with no known path in it, a secret could not be hidden.
        let text = format!("{name} does not call the path {}", spec.path);
        checks.push(TOPIC.fail(text, REGISTER));
    } else if secret.is_some_and(|secret| !configuration.has_secret(secret)) {
        checks.push(TOPIC.fail(
            format!("{name} does not end its URL with the current path secret"),
            format!("{REGISTER}, with --path-secret-arn"),
        ));
    }
    let timeout = webhook["timeoutSeconds"].as_u64().unwrap_or_default();
    let needed = spec.timeout_seconds;
    if timeout < needed.into() {
        let text = format!("{name} waits {timeout} s, where the webhook may need {needed} s");
        checks.push(TOPIC.warn(text, REGISTER));
    }
    if checks.is_empty() {
        let policy = webhook["failurePolicy"].as_str().unwrap_or_default();
        checks.push(TOPIC.ok(format!("calls {address}, with failurePolicy {policy}")));
    }
    checks
}

/// A function that denies, behind a configuration that lets writes pass in an outage, is a choice
/// that someone should have made.
pub fn failure_policy(
    hook: &Hook,
    configuration: &Configuration,
    report: &Report,
    settings: &SettingsFile,
) -> Option<Check> {
    let is_asked = configuration.asked_failure_policy() == Some("Ignore")
        || settings.failure_policy(hook) == Some(FailurePolicy::Ignore);
    (report.enforces && configuration.fails_open() && !is_asked).then(|| {
        TOPIC.warn("the function enforces, but failurePolicy is Ignore: in an outage, writes pass unchecked",
            "register it again with its settings, or put `failurePolicy: Ignore` in its section and pass --settings",
        )
    })
}
