//! Checks rules and selectors. They become the registration, which the API server must accept.

use admission::{SHORT_NAME, is_label_key, is_label_value};
use admission_policy::{
    Document, Match, NEVER_SENT_GROUP, Operator, Purpose, ResourceRule, Selector,
};

use super::Loader;

const OPERATIONS: [&str; 5] = ["CREATE", "UPDATE", "DELETE", "CONNECT", "*"];

impl Loader {
    pub(crate) fn check_match(&mut self, document: &Document, path: &str, criteria: &Match) {
        for (index, rule) in criteria.resource_rules.iter().enumerate() {
            let path = format!("{path}.resourceRules[{index}]");
            self.check_rule(document, &path, rule);
            let is_never_sent = rule.api_groups.iter().any(|it| it == NEVER_SENT_GROUP);
            if is_never_sent && self.purpose == Purpose::Enforce {
                let problem = format!(
                    "the API server sends no webhook the kinds of {NEVER_SENT_GROUP}: guard them \
                     with RBAC"
                );
                self.refuse(document, &format!("{path}.apiGroups"), problem);
            }
        }
        for (index, rule) in criteria.exclude_resource_rules.iter().enumerate() {
            self.check_rule(
                document,
                &format!("{path}.excludeResourceRules[{index}]"),
                rule,
            );
        }
        for (key, selector) in [
            ("namespaceSelector", &criteria.namespace_selector),
            ("objectSelector", &criteria.object_selector),
        ] {
            self.check_selector(document, &format!("{path}.{key}"), selector);
        }
    }

    fn check_rule(&mut self, document: &Document, path: &str, rule: &ResourceRule) {
        for (key, entries) in [
            ("apiGroups", &rule.api_groups),
            ("apiVersions", &rule.api_versions),
            ("resources", &rule.resources),
            ("operations", &rule.operations),
        ] {
            let path = format!("{path}.{key}");
            let is_core_group_allowed = key == "apiGroups";
            if entries.is_empty() || !is_core_group_allowed && entries.contains(&String::new()) {
                self.refuse(document, &path, r#"a value is required: ["*"] means all"#);
            } else if key == "operations" {
                for unknown in entries
                    .iter()
                    .filter(|it| !OPERATIONS.contains(&it.as_str()))
                {
                    let known = OPERATIONS.join(", ");
                    self.refuse(
                        document,
                        &path,
                        format!("{unknown:?} is not one of {known}"),
                    );
                }
            } else if let Some(entry) = entries.iter().find(|it| can_never_match(it)) {
                let problem = format!(
                    "{entry:?} matches nothing: names here are in lower case, a resource's is \
                     plural, and * stands only for a whole one"
                );
                self.warn(document, &path, problem);
            }
        }
    }

    pub(crate) fn check_selector(&mut self, document: &Document, path: &str, selector: &Selector) {
        for (key, value) in &selector.match_labels {
            self.check_label(document, &format!("{path}.matchLabels"), key, [value]);
        }
        for (index, requirement) in selector.match_expressions.iter().enumerate() {
            let path = format!("{path}.matchExpressions[{index}]");
            self.check_label(document, &path, &requirement.key, &requirement.values);
            let takes_values = matches!(requirement.operator, Operator::In | Operator::NotIn);
            if takes_values == requirement.values.is_empty() {
                let problem = "In and NotIn need values, and Exists and DoesNotExist take none";
                self.refuse(document, &path, problem);
            }
        }
    }

    fn check_label<'a>(
        &mut self,
        document: &Document,
        path: &str,
        key: &str,
        values: impl IntoIterator<Item = &'a String>,
    ) {
        let is_key = is_label_key(key);
        let bad_value = values
            .into_iter()
            .map(String::as_str)
            .find(|it| !is_label_value(it));
        if let Some(text) = (!is_key).then_some(key).or(bad_value) {
            self.refuse(
                document,
                path,
                format!("{text:?} cannot be in a label: {SHORT_NAME}"),
            );
        }
    }
}

fn can_never_match(entry: &str) -> bool {
    let is_partial_wildcard = |part: &str| part != "*" && part.contains('*');
    entry.contains(char::is_uppercase) || entry.split('/').any(is_partial_wildcard)
}
