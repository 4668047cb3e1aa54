//! Which requests are sent at all. The API server decides this alone, so it holds in an outage.

use std::collections::BTreeSet;

use admission::{OPENSHIFT_PREFIX, SYSTEM_NAMESPACES, is_dns_label};
use admission::{WebhookEntry, WebhookSpec};
use serde_json::{Value, json};
use wildmatch::WildMatch;

const NOT_OPENSHIFT: &str = "not-openshift";
const NOT_EXEMPT: &str = "not-exempt";
/// A request for a cluster-scoped object has no `namespace`, and to read it would be an error.
const UNLESS_CLUSTER_SCOPED: &str = "!has(request.namespace) || ";
/// The CEL before and after the exempt globs.
const UNLESS_MATCHES: (&str, &str) = ("!request.namespace.matches(r'^(", ")$')");

pub(super) struct Scope {
    /// The entry's `namespaceSelector`.
    pub namespace_selector: Value,
    /// The entry's `matchConditions`.
    pub match_conditions: Vec<Value>,
}

impl Scope {
    /// Leaves the system namespaces and the exempt ones out of `entry`.
    pub fn new(
        spec: &WebhookSpec,
        entry: &WebhookEntry,
        exempt: &[impl AsRef<str>],
        openshift: bool,
    ) -> Self {
        let mut match_conditions = Vec::from_iter(
            entry
                .conditions
                .iter()
                .map(|(name, it)| condition(name, it)),
        );
        if !spec.namespaced {
            return Self {
                namespace_selector: json!({}),
                match_conditions,
            };
        }
        let guard = if entry.rules.iter().all(|rule| rule.scope == "Namespaced") {
            ""
        } else {
            UNLESS_CLUSTER_SCOPED
        };
        if openshift {
            match_conditions.push(condition(
                NOT_OPENSHIFT,
                &format!("{guard}{}", unless_openshift()),
            ));
        }
        let (names, globs): (BTreeSet<_>, BTreeSet<_>) = (exempt.iter().map(AsRef::as_ref))
            .chain(SYSTEM_NAMESPACES)
            .partition(|pattern| is_dns_label(pattern));
        if !globs.is_empty() {
            let alternatives: Vec<_> = globs.into_iter().map(regex_of).collect();
            let (before, after) = UNLESS_MATCHES;
            let expression = format!("{guard}{before}{}{after}", alternatives.join("|"));
            match_conditions.push(condition(NOT_EXEMPT, &expression));
        }
        let left_out =
            json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": names});
        let requirements =
            Vec::from_iter([&left_out].into_iter().chain(&entry.namespace_requirements));
        let namespace_selector = json!({"matchExpressions": requirements});
        Self {
            namespace_selector,
            match_conditions,
        }
    }
}

/// Adds a namespace to those that a compiled entry leaves out by name.
pub fn leave_out(entry: &mut Value, namespace: &str) {
    let names = entry.pointer_mut("/namespaceSelector/matchExpressions/0/values");
    if let Some(names) = names.and_then(Value::as_array_mut) {
        names.push(namespace.into());
        names.sort_by(|one, other| one.as_str().cmp(&other.as_str()));
        names.dedup();
    }
}

fn unless_openshift() -> String {
    format!("!request.namespace.startsWith('{OPENSHIFT_PREFIX}')")
}

/// Whether a match condition is one that leaves namespaces out.
pub fn is_about_namespaces(condition: &Value) -> bool {
    condition["name"] == NOT_OPENSHIFT || condition["name"] == NOT_EXEMPT
}

/// Whether a match condition that this module wrote leaves `namespace` out. For any other, `false`.
pub fn condition_leaves_out(condition: &Value, namespace: &str) -> bool {
    let expression = condition["expression"]
        .as_str()
        .map(|it| it.trim_start_matches(UNLESS_CLUSTER_SCOPED));
    if expression == Some(&unless_openshift()) {
        return namespace.starts_with(OPENSHIFT_PREFIX);
    }
    let (before, after) = UNLESS_MATCHES;
    let alternatives = expression.and_then(|cel| cel.strip_prefix(before)?.strip_suffix(after));
    (alternatives.into_iter().flat_map(|all| all.split('|')))
        .any(|regex| WildMatch::new(&regex.replace(".*", "*").replace('.', "?")).matches(namespace))
}

fn condition(name: &str, expression: &str) -> Value {
    json!({"name": name, "expression": expression})
}

fn is_plain(character: char) -> bool {
    matches!(character, 'a'..='z' | '0'..='9' | '-')
}

/// Any other character is written as its code, so none can end the CEL string or the group.
fn regex_of(glob: &str) -> String {
    glob.chars()
        .map(|character| match character {
            '*' => ".*".to_owned(),
            '?' => ".".to_owned(),
            plain if is_plain(plain) => plain.to_string(),
            other => format!(r"\x{{{:x}}}", u32::from(other)),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_back_which_namespaces_its_conditions_leave_out() {
        let spec = &crate::webhooks::named("deployment-mutate").unwrap().spec;
        let entry = &admission::Description::from(*spec).entries[0];
        let conditions = Scope::new(spec, entry, &["dev-*", "qa?", "a.*"], true).match_conditions;
        let is_out = |name| conditions.iter().any(|one| condition_leaves_out(one, name));
        assert_eq!(["dev-a", "qa1", "openshift-dns"].map(is_out), [true; 3]);
        assert_eq!(["dev", "qa12", "ab"].map(is_out), [false; 3]);
    }

    #[test]
    fn a_glob_stays_text_in_cel() {
        assert_eq!(regex_of("team-?-*"), "team-.-.*");
        assert_eq!(
            regex_of("a')||\\.\n"),
            r"a\x{27}\x{29}\x{7c}\x{7c}\x{5c}\x{2e}\x{a}"
        );
    }
}
