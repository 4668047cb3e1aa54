//! One entry of a webhook configuration's `webhooks`.

use admission::{WebhookEntry, WebhookSpec};
use admission_compiler::webhooks;
use serde_json::Value;

/// What stands before an entry's name in the name of its copy that leaves disabled policies out.
pub const COPY: &str = "without-disabled.";

pub fn name_of(entry: &Value) -> &str {
    entry["name"].as_str().unwrap_or_default()
}

/// Its URL or, if it calls a Service, its path.
pub fn address_of(entry: &Value) -> &str {
    let client = &entry["clientConfig"];
    let address = client["url"].as_str();
    address
        .or(client["service"]["path"].as_str())
        .unwrap_or_default()
}

/// The [id](WebhookEntry::id) in the URL of one of the entries of the webhook `spec`.
pub fn id_of<'a>(entry: &'a Value, spec: &WebhookSpec) -> &'a str {
    let (address, path) = (address_of(entry), spec.path);
    let start = address.find(&format!("{path}{}", WebhookEntry::PREFIX));
    start.map_or("", |it| {
        WebhookEntry::split_path(&address[it + path.len()..]).0
    })
}

pub fn is_copy(entry: &Value) -> bool {
    name_of(entry).starts_with(COPY)
}

/// Whether it runs users' policies. A built-in webhook's only entry is the one for its probes.
pub fn runs_policies(entry: &Value) -> bool {
    webhooks::ALL.iter().any(|hook| {
        is_entry_of(name_of(entry), &hook.spec) && id_of(entry, &hook.spec) != hook.probe.entry_id
    })
}

/// Whether an entry of this name belongs to the webhook `spec`.
pub fn is_entry_of(name: &str, spec: &WebhookSpec) -> bool {
    let start = name.strip_suffix(spec.name);
    start.is_some_and(|it| it.is_empty() || it.ends_with('.'))
}

/// The URL of the entry with this [id](WebhookEntry::id), at the endpoint `base`.
pub fn url_of(base: &str, spec: &WebhookSpec, id: &str, secret: Option<&str>) -> String {
    let base = base.trim_end_matches('/');
    let url = format!("{base}{}{}", spec.path, WebhookEntry::path_of(id));
    match secret {
        Some(secret) => format!("{url}/{secret}"),
        None => url,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_id_is_read_from_the_url_whatever_the_name() {
        let spec = &webhooks::named("policy-validate").unwrap().spec;
        let long = "c0ffee".repeat(100);
        for id in ["", "0", &long] {
            let url = url_of("https://example.com/stage", spec, id, None);
            let url = format!("{url}/without/validate-policies/s3cret");
            for client in [json!({"url": url}), json!({"service": {"path": url}})] {
                let entry = json!({"name": "abc.other", "clientConfig": client});
                assert_eq!(id_of(&entry, spec), id);
            }
        }
    }
}
