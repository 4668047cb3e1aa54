//! The metadata that the API server refuses, on any kind.

use admission::{SHORT_NAME, is_dns_label, is_label_key, is_label_value, is_subdomain, quote};
use serde_json::Value;

use super::field_errors::FieldErrors;
use super::kinds::Kind;

const ANNOTATION_BYTES: usize = 256 << 10;
const DNS_LABEL: &str =
    "use up to 63 lower-case letters, digits and '-', with a letter or digit at each end";
const SUBDOMAIN: &str = "use up to 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end of each part";

pub fn validate(kind: &Kind, metadata: &Value, errors: &mut FieldErrors) {
    let text = |key: &str| metadata[key].as_str().filter(|text| !text.is_empty());
    let mut check = |key: &str, name: &str, fix: Option<&str>| {
        if let Some(fix) = fix {
            let message = format!("{} is not a valid name", quote(name));
            errors.add(format!("metadata.{key}"), message, fix);
        }
    };
    if let Some(name) = text("name") {
        check("name", name, name_fault(kind, name));
    } else if let Some(prefix) = text("generateName") {
        let fault = name_fault(kind, &generated_name(prefix));
        check("generateName", prefix, fault);
    }
    if let Some(namespace) = text("namespace").filter(|it| kind.is_namespaced && !is_dns_label(it))
    {
        check("namespace", namespace, Some(DNS_LABEL));
    }

    for (key, value) in entries(metadata, "labels", errors) {
        let bad_key = Some(key).filter(|it| !is_label_key(it));
        if let Some(bad) = bad_key.or(Some(value).filter(|it| !is_label_value(it))) {
            let message = format!("{} cannot be in a label", quote(bad));
            errors.add(format!("metadata.labels.{key}"), message, SHORT_NAME);
        }
    }

    let (path, mut bytes) = ("metadata.annotations", 0);
    for (key, value) in entries(metadata, "annotations", errors) {
        bytes += key.len() + value.len();
        if !is_label_key(&key.to_lowercase()) {
            errors.add(path, format!("{} cannot be a key", quote(key)), SHORT_NAME);
        }
    }
    if bytes > ANNOTATION_BYTES {
        let message = format!("they may not be more than {ANNOTATION_BYTES} bytes");
        errors.add(path, message, "move the data to a ConfigMap");
    }
}

/// A name such as the API server makes from `generateName`.
pub(super) fn generated_name(prefix: &str) -> String {
    format!("{}xxxxx", &prefix[..prefix.floor_char_boundary(58)])
}

/// How to write the name, if it is not valid.
fn name_fault(kind: &Kind, name: &str) -> Option<&'static str> {
    let (is_valid, fix) = match (kind.group.as_str(), kind.name.as_str()) {
        ("", "Service") if !name.starts_with(|it: char| it.is_ascii_lowercase()) => {
            (false, "start it with a lower-case letter")
        }
        ("", "Namespace" | "Service") | ("apps", "StatefulSet") => (is_dns_label(name), DNS_LABEL),
        ("batch", "CronJob") if name.len() > 52 => (false, "use at most 52 characters"),
        (
            "rbac.authorization.k8s.io"
            | "certificates.k8s.io"
            | "policy"
            | "apiregistration.k8s.io",
            _,
        )
        | ("", "Event")
        | ("networking.k8s.io", "IPAddress") => (
            !matches!(name, "." | "..") && !name.contains(['/', '%']),
            "leave out '/' and '%'",
        ),
        _ => (is_subdomain(name), SUBDOMAIN),
    };
    (!is_valid).then_some(fix)
}

/// Those that are text, as all must be. A null is read as empty text.
fn entries<'a>(
    metadata: &'a Value,
    field: &str,
    errors: &mut FieldErrors,
) -> Vec<(&'a str, &'a str)> {
    let (written, path) = (&metadata[field], format_args!("metadata.{field}"));
    if !written.is_null() && !written.is_object() {
        let fix = "write it as `key: value` lines";
        errors.add(path, "it must be a mapping", fix);
    }
    let mut texts = Vec::new();
    for (key, value) in written.as_object().into_iter().flatten() {
        match value {
            Value::String(text) => texts.push((key.as_str(), text.as_str())),
            Value::Null => texts.push((key, "")),
            _ => errors.add(
                format!("{path}.{key}"),
                "it must be a string",
                "put it in quotes",
            ),
        }
    }
    texts
}
