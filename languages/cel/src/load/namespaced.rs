//! The `Namespaced…` form of each of Kyverno's kinds, which matches only within its namespace.

use admission::is_dns_label;
use admission_policy::{Document, Match, Operator, Purpose, Requirement, Scope};

use super::Loader;

const PREFIX: &str = "Namespaced";

/// The kind that `kind` is the namespaced form of, or else `kind` itself.
pub fn cluster_wide(kind: &str) -> &str {
    kind.strip_prefix(PREFIX).unwrap_or(kind)
}

/// The namespace of a namespaced policy, and nothing for any other document. Where a policy
/// names none, it is that of a test's objects.
pub fn namespace_of(document: &Document) -> &str {
    match document.namespace() {
        _ if !document.kind().starts_with(PREFIX) => "",
        "" => "default",
        namespace => namespace,
    }
}

impl<'a> Loader<'a> {
    /// The namespace that the policy is confined to, or nothing.
    pub fn namespace(&self) -> &'a str {
        namespace_of(self.document)
    }

    /// Narrows what a namespaced policy matches. A selector alone would let every cluster-scoped
    /// object through.
    pub fn confine(&mut self, constraints: &mut Match) {
        let namespace = self.namespace();
        if namespace.is_empty() {
            return;
        }
        let is_guessed = self.document.namespace().is_empty() && self.purpose != Purpose::Test;
        if is_guessed || !is_dns_label(namespace) {
            let problem = "a namespace is required, of lower-case letters, digits and '-'";
            self.refuse("metadata.namespace", problem);
        }
        for (index, rule) in constraints.resource_rules.iter_mut().enumerate() {
            if std::mem::replace(&mut rule.scope, Scope::Namespaced) == Scope::Cluster {
                let path = format!("spec.matchConstraints.resourceRules[{index}].scope");
                let kind = cluster_wide(self.document.kind());
                let problem = format!("a namespaced policy never matches Cluster: write a {kind}");
                self.refuse(&path, problem);
            }
        }
        constraints
            .namespace_selector
            .match_expressions
            .push(Requirement {
                key: "kubernetes.io/metadata.name".to_owned(),
                operator: Operator::In,
                values: [namespace.to_owned()].into(),
            });
    }
}
