//! The background rules, with what the worker needs to know of each.

use admission::is_system_namespace;
use admission_policy::{Background, ResourceRule, Rule, lists};

use crate::object::{Reference, digest};
use crate::record::Operation;
use crate::store::NAMESPACE;

/// Whether it is a system namespace or ours. A background rule reaches one only by its name.
pub fn is_reserved(namespace: &str, is_openshift: bool) -> bool {
    is_system_namespace(namespace, is_openshift) || namespace == NAMESPACE
}

pub(crate) struct LoadedRule {
    pub rule: Rule,
    pub background: Background,
    /// What records know it by. It does not depend on the other policies, as its name does.
    pub key: String,
    /// It changes when the rule is edited.
    pub digest: String,
    pub match_rules: Vec<ResourceRule>,
}

impl LoadedRule {
    pub fn new(rule: &Rule) -> Option<Self> {
        let (name, background) = (&rule.name, rule.background.as_deref()?);
        Some(Self {
            key: format!(
                "{}:{}:{}/{}",
                name.kind(),
                name.namespace(),
                name.name(),
                name.rule()
            ),
            digest: digest(&background.written),
            match_rules: rule.all_match_rules(),
            background: background.clone(),
            rule: rule.clone(),
        })
    }

    pub fn is_for(&self, operation: Operation) -> bool {
        (self.match_rules.iter()).any(|it| lists(&it.operations, operation.name()))
    }

    /// Whether `object` is in a reserved namespace that the rule does not spell out.
    pub fn must_leave_alone(&self, object: &Reference, is_openshift: bool) -> bool {
        let namespace = object.namespace_or_self();
        is_reserved(namespace, is_openshift)
            && namespace != self.rule.name.namespace()
            && !self.background.named_namespaces.contains(namespace)
    }
}
