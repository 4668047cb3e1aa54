//! Is the stored configuration one that can work?

use admission_catalog::webhooks::Hook;
use serde_json::Value;

use super::{Check, REGISTER};
use crate::configuration::{Configuration, rules, url_of};

const TOPIC: &str = "registration";

pub fn examine(hook: &Hook, found: &[Configuration], secret: Option<&str>) -> Vec<Check> {
    let [configuration, others @ ..] = found else {
        return Vec::new();
    };
    let (name, webhook) = (configuration.name(), configuration.webhook());
    let registration = &hook.registration;
    let address = configuration.url().map_or_else(
        || service_address(&webhook["clientConfig"]["service"]),
        str::to_owned,
    );
    let mut checks = Vec::new();

    for other in others {
        checks.push(Check::warn(
            TOPIC,
            format!("{} registers it a second time", other.name()),
            "delete the configuration that is out of date",
        ));
    }
    if configuration.is_disabled() {
        checks.push(Check::fail(
            TOPIC,
            format!("{name} is disabled, so nothing is checked"),
            "admitctl enable",
        ));
    }
    if configuration.is_trial() {
        checks.push(Check::fail(
            TOPIC,
            format!("{name} matches only probes: a deploy did not finish"),
            "run `admitctl deploy` again",
        ));
    }
    if webhook["rules"] != rules(registration) {
        checks.push(Check::fail(
            TOPIC,
            format!(
                "{name} has other rules than the webhook's: {}",
                webhook["rules"]
            ),
            REGISTER,
        ));
    }
    let before_secret = address.rsplit_once('/').map_or("", |(start, _)| start);
    if !address.ends_with(registration.path) && !before_secret.ends_with(registration.path) {
        // The address is not shown: with no known path in it, a secret could not be hidden.
        checks.push(Check::fail(
            TOPIC,
            format!("{name} does not call the path {}", registration.path),
            REGISTER,
        ));
    } else if secret.is_some() && !address.ends_with(&url_of("", registration, secret)) {
        checks.push(Check::fail(
            TOPIC,
            format!("{name} does not end its URL with the current path secret"),
            format!("{REGISTER}, with --path-secret-arn"),
        ));
    }
    let timeout = webhook["timeoutSeconds"].as_u64().unwrap_or_default();
    if timeout < registration.timeout_seconds.into() {
        checks.push(Check::warn(
            TOPIC,
            format!(
                "{name} waits {timeout} s, where the webhook may need {} s",
                registration.timeout_seconds
            ),
            REGISTER,
        ));
    }
    if checks.is_empty() {
        let policy = webhook["failurePolicy"].as_str().unwrap_or_default();
        checks.push(Check::ok(
            TOPIC,
            format!("calls {address}, with failurePolicy {policy}"),
        ));
    }
    checks
}

fn service_address(service: &Value) -> String {
    let [name, namespace, path] =
        ["name", "namespace", "path"].map(|key| service[key].as_str().unwrap_or_default());
    format!("https://{name}.{namespace}.svc:{}{path}", service["port"])
}
