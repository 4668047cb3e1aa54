//! One route, as an entry of a configuration's `webhooks`.

use admission::{Registration, Reviewer, Role, Route};
use admission_compiler::webhooks;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::scope::Scope;
use super::{Options, Target};

/// Two entries with one URL must still differ in name.
const REMAINDER: &str = "-rest";
/// What stands before an entry's name in the name of its copy that leaves disabled policies out.
pub const COPY: &str = "without-disabled.";

pub fn of(reviewer: &Reviewer, route: &Route, options: &Options) -> Value {
    let registration = reviewer.registration();
    let mut exempt = reviewer.exempt_namespaces();
    // Or an outage would block its own repair.
    if let Target::Service { namespace, .. } = &options.target {
        exempt.push(namespace.clone());
    }
    let scope = Scope::new(registration, route, &exempt, options.openshift);
    let mut webhook = json!({
        "name": name_for(route, registration),
        "admissionReviewVersions": ["v1"],
        "clientConfig": client_config(registration, route, options),
        "failurePolicy": reviewer.failure_policy_of(route),
        "matchConditions": scope.match_conditions,
        "matchPolicy": "Equivalent",
        "namespaceSelector": scope.namespace_selector,
        "objectSelector": route.object_selector,
        "rules": route.rules,
        "sideEffects": if reviewer.has_side_effects() { "NoneOnDryRun" } else { "None" },
        "timeoutSeconds": registration.timeout_seconds,
    });
    if let Role::Mutate { reinvoke } = registration.role {
        webhook["reinvocationPolicy"] = if reinvoke || route.reinvokes {
            "IfNeeded"
        } else {
            "Never"
        }
        .into();
    }
    webhook
}

fn name_for(route: &Route, registration: &Registration) -> String {
    let remainder = if route.is_remainder { REMAINDER } else { "" };
    let name = format!("{}{remainder}.{}", route.id, registration.name);
    name.trim_start_matches(['-', '.']).to_owned()
}

pub fn name_of(entry: &Value) -> &str {
    entry["name"].as_str().unwrap_or_default()
}

pub fn is_copy(entry: &Value) -> bool {
    name_of(entry).starts_with(COPY)
}

/// Whether it is a policy function's, and not the one for its probes.
pub fn runs_policies(entry: &Value) -> bool {
    let mut hooks = webhooks::ALL.iter().filter(|hook| hook.takes_policies);
    hooks.any(|hook| {
        route_of(name_of(entry), &hook.registration).is_some_and(|id| id != hook.probe.route)
    })
}

/// The id of the route that an entry of this name is for, if it is `registration`'s.
pub fn route_of<'a>(name: &'a str, registration: &Registration) -> Option<&'a str> {
    let name = name.strip_prefix(COPY).unwrap_or(name);
    let start = name.strip_suffix(registration.name)?;
    let id = start.strip_suffix('.').or(start.is_empty().then_some(""))?;
    Some(id.trim_end_matches(&REMAINDER[1..]).trim_end_matches('-'))
}

pub fn url_of(
    base: &str,
    registration: &Registration,
    route: &str,
    secret: Option<&str>,
) -> String {
    let url = format!(
        "{}{}{}",
        base.trim_end_matches('/'),
        registration.path,
        Route::path_of(route)
    );
    match secret {
        Some(secret) => format!("{url}/{secret}"),
        None => url,
    }
}

fn client_config(registration: &Registration, route: &Route, options: &Options) -> Value {
    let mut config = match &options.target {
        Target::Url { base, secret } => {
            json!({"url": url_of(base, registration, &route.id, secret.as_deref())})
        }
        Target::Service {
            namespace,
            name,
            port,
            secret,
        } => {
            let path = url_of("", registration, &route.id, secret.as_deref());
            json!({"service": {"namespace": namespace, "name": name, "port": port, "path": path}})
        }
    };
    if let Some(pem) = &options.ca_bundle {
        config["caBundle"] = BASE64_STANDARD.encode(pem).into();
    }
    config
}
