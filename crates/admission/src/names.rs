//! The forms that Kubernetes allows for names, labels and their keys.

/// No webhook is called for these, so that a cluster can repair itself while the webhooks are down.
pub const SYSTEM_NAMESPACES: [&str; 3] = ["kube-node-lease", "kube-public", "kube-system"];

/// On OpenShift, the namespaces that start with this are system namespaces too.
pub const OPENSHIFT_PREFIX: &str = "openshift-";

/// Whether the webhook configurations keep a namespace from the webhooks, whatever the settings.
pub fn is_system_namespace(namespace: &str, is_openshift: bool) -> bool {
    SYSTEM_NAMESPACES.contains(&namespace)
        || is_openshift && namespace.starts_with(OPENSHIFT_PREFIX)
}

/// How to write what [`is_label_value`] and a key's last part allow.
pub const SHORT_NAME: &str =
    "use up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";

/// Letters, digits, `-`, `_` and `.`, with a letter or digit at each end.
pub fn has_name_form(text: &str) -> bool {
    let is_alphanumeric = |it: char| it.is_ascii_alphanumeric();
    text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text
            .chars()
            .all(|it| is_alphanumeric(it) || "-_.".contains(it))
}

/// The same in lower case, with no `_` or `.`.
pub fn has_dns_label_form(text: &str) -> bool {
    has_name_form(text) && !text.contains(|it: char| it.is_ascii_uppercase() || "_.".contains(it))
}

/// Such as a namespace's name.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && has_dns_label_form(text)
}

/// Such as most objects' names.
pub fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(has_dns_label_form)
}

/// It may be empty.
pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || text.len() <= 63 && has_name_form(text)
}

/// A short name, which may follow a subdomain and a slash.
pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').unwrap_or(("a", text));
    is_subdomain(prefix) && !name.is_empty() && is_label_value(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_ends_where_the_api_servers_does() {
        let long = |length| "a".repeat(length);
        let forms = [is_dns_label, is_subdomain, is_label_value, is_label_key];
        for (text, expected) in [
            ("a-1", [true, true, true, true]),
            (&long(63), [true, true, true, true]),
            (&long(64), [false, true, false, false]),
            (&long(253), [false, true, false, false]),
            (&long(254), [false; 4]),
            ("", [false, false, true, false]),
            ("a.b", [false, true, true, true]),
            ("a..b", [false, false, true, true]),
            ("A_b", [false, false, true, true]),
            ("a.io/B", [false, false, false, true]),
            ("A.io/b", [false; 4]),
            ("a/", [false; 4]),
            ("-a", [false; 4]),
            ("a-", [false; 4]),
            ("a b", [false; 4]),
        ] {
            assert_eq!(forms.map(|is| is(text)), expected, "{text}");
        }
    }
}
