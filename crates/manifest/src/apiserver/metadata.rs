//! The metadata that the API server refuses, on any kind.

use admission::quote;
use admission::{SHORT_NAME, is_dns_label, is_label_key, is_label_value, is_subdomain};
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
            errors.add(
                &format_args!("metadata.{key}"),
                &format!("{} is not a valid name", quote(name)),
                fix,
            );
        }
    };
    match (text("name"), text("generateName")) {
        (Some(name), _) => check("name", name, name_fault(kind, name)),
        (None, Some(prefix)) => check(
            "generateName",
            prefix,
            name_fault(kind, &generated_name(prefix)),
        ),
        (None, None) => {}
    }
    if let Some(namespace) = text("namespace").filter(|_| kind.is_namespaced) {
        check(
            "namespace",
            namespace,
            (!is_dns_label(namespace)).then_some(DNS_LABEL),
        );
    }
    for (key, value) in entries(metadata, "labels", errors) {
        if let Some(bad) = (!is_label_key(key))
            .then_some(key)
            .or((!is_label_value(value)).then_some(value))
        {
            errors.add(
                &format_args!("metadata.labels.{key}"),
                &format!("{} cannot be in a label", quote(bad)),
                SHORT_NAME,
            );
        }
    }
    let annotations = entries(metadata, "annotations", errors);
    for (key, _) in annotations
        .iter()
        .filter(|(key, _)| !is_label_key(&key.to_lowercase()))
    {
        errors.add(
            &"metadata.annotations",
            &format!("{} cannot be a key", quote(key)),
            SHORT_NAME,
        );
    }
    if annotations
        .iter()
        .map(|(key, value)| key.len() + value.len())
        .sum::<usize>()
        > ANNOTATION_BYTES
    {
        let message = format!("they may not be more than {ANNOTATION_BYTES} bytes");
        errors.add(
            &"metadata.annotations",
            &message,
            "move the data to a ConfigMap",
        );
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
    if !metadata[field].is_null() && !metadata[field].is_object() {
        errors.add(
            &format_args!("metadata.{field}"),
            "it must be a mapping",
            "write it as `key: value` lines",
        );
    }
    let all = metadata[field].as_object().into_iter().flatten();
    let texts = all.filter_map(|(key, value)| {
        let text = value.as_str().or(value.is_null().then_some(""));
        if text.is_none() {
            errors.add(
                &format_args!("metadata.{field}.{key}"),
                "it must be a string",
                "put it in quotes",
            );
        }
        Some((key.as_str(), text?))
    });
    texts.collect()
}
