//! Checks rules and selectors. They become the webhook configuration, which the API server must accept.

use admission_policy::{Match, NEVER_SENT_GROUP, Purpose, ResourceRule, Selector};

use super::Loader;

const OPERATIONS: [&str; 5] = ["CREATE", "UPDATE", "DELETE", "CONNECT", "*"];

impl Loader<'_> {
    pub fn check_match(&mut self, path: &str, criteria: &Match) {
        for (index, rule) in criteria.resource_rules.iter().enumerate() {
            let path = format!("{path}.resourceRules[{index}]");
            self.check_rule(&path, rule);
            let is_never_sent = rule.api_groups.iter().any(|it| it == NEVER_SENT_GROUP);
            if is_never_sent && self.purpose == Purpose::Enforce {
                let problem = format!(
                    "the API server sends no webhook the kinds of {NEVER_SENT_GROUP}: guard them \
                     with RBAC"
                );
                self.refuse(&format!("{path}.apiGroups"), problem);
            }
        }
        for (index, rule) in criteria.exclude_resource_rules.iter().enumerate() {
            self.check_rule(&format!("{path}.excludeResourceRules[{index}]"), rule);
        }
        self.check_selector(
            &format!("{path}.namespaceSelector"),
            &criteria.namespace_selector,
        );
        self.check_selector(&format!("{path}.objectSelector"), &criteria.object_selector);
    }

    fn check_rule(&mut self, path: &str, rule: &ResourceRule) {
        for (key, entries) in [
            ("apiGroups", &rule.api_groups),
            ("apiVersions", &rule.api_versions),
            ("resources", &rule.resources),
            ("operations", &rule.operations),
        ] {
            let path = format!("{path}.{key}");
            let is_core_group_allowed = key == "apiGroups";
            if entries.is_empty() || !is_core_group_allowed && entries.contains(&String::new()) {
                self.refuse(&path, r#"a value is required: ["*"] means all"#);
            } else if key == "operations" {
                let known = OPERATIONS.join(", ");
                for unknown in entries
                    .iter()
                    .filter(|it| !OPERATIONS.contains(&it.as_str()))
                {
                    self.refuse(&path, format!("{unknown:?} is not one of {known}"));
                }
            } else if let Some(entry) = entries.iter().find(|it| can_never_match(it)) {
                let problem = format!(
                    "{entry:?} matches nothing: names here are in lower case, a resource's is \
                     plural, and * stands only for a whole one"
                );
                self.warn(&path, problem);
            }
        }
    }

    pub fn check_selector(&mut self, path: &str, selector: &Selector) {
        for (field, problem) in selector.problems() {
            self.refuse(&format!("{path}.{field}"), problem);
        }
    }
}

fn can_never_match(entry: &str) -> bool {
    let is_partial_wildcard = |part: &str| part != "*" && part.contains('*');
    entry.contains(char::is_uppercase) || entry.split('/').any(is_partial_wildcard)
}
