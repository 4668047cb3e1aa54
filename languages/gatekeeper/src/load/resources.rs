//! From the kinds that Gatekeeper matches to the resources that a webhook is registered for.

use std::collections::BTreeSet;

use admission_manifest::apiserver::custom::Definition;
use admission_manifest::apiserver::kinds::{Kind, Kinds};
use admission_policy::{Document, NEVER_SENT_GROUP, Purpose, ResourceRule, Scope, covers};

use crate::matching::WRITES;

/// The subresources that Gatekeeper's chart sends: the resource's group, the resource, and the
/// group and the kind of the object that is written to it.
const SUBRESOURCES: [(&str, &str, &str, &str); 9] = [
    ("", "pods/ephemeralcontainers", "", "Pod"),
    ("", "pods/resize", "", "Pod"),
    ("", "pods/eviction", "policy", "Eviction"),
    ("", "pods/binding", "", "Binding"),
    ("", "services/status", "", "Service"),
    ("", "replicationcontrollers/scale", "autoscaling", "Scale"),
    ("apps", "deployments/scale", "autoscaling", "Scale"),
    ("apps", "replicasets/scale", "autoscaling", "Scale"),
    ("apps", "statefulsets/scale", "autoscaling", "Scale"),
];

/// The subresources that take a CONNECT, each with the kind of its options. All are in the core group.
pub const CONNECTIONS: [(&str, &str); 6] = [
    ("pods/attach", "PodAttachOptions"),
    ("pods/exec", "PodExecOptions"),
    ("pods/portforward", "PodPortForwardOptions"),
    ("pods/proxy", "PodProxyOptions"),
    ("services/proxy", "ServiceProxyOptions"),
    ("nodes/proxy", "NodeProxyOptions"),
];

pub struct Resources {
    /// Kubernetes' own, and those of the CRDs among the files.
    pub kinds: Kinds,
    purpose: Purpose,
    /// The kinds that have been asked for, whose CRDs a bundle must keep.
    used: BTreeSet<String>,
}

impl Resources {
    pub fn new(documents: &[Document], purpose: Purpose) -> Self {
        let mut kinds = Kinds::built_in([]);
        let definitions = documents
            .iter()
            .flat_map(|it| Definition::all_in(it.value()));
        definitions.for_each(|it| kinds.learn(it.kind));
        let used = BTreeSet::new();
        Self {
            kinds,
            purpose,
            used,
        }
    }

    pub fn used_definitions<'d>(&self, all: &'d [Document]) -> impl Iterator<Item = &'d Document> {
        let definitions = all
            .iter()
            .filter(|it| it.kind() == "CustomResourceDefinition");
        definitions.filter(|it| self.used.contains(it.text("/spec/names/kind")))
    }

    /// The known kinds with this name, in every group and version.
    pub fn named(&mut self, name: &str) -> Vec<Kind> {
        self.used.insert(name.to_owned());
        self.kinds
            .iter()
            .filter(|it| it.name == name)
            .cloned()
            .collect()
    }

    /// Whether `group` is one of Kubernetes' own, so that a kind which is not known does not exist.
    pub fn is_closed(&self, group: &str) -> bool {
        self.purpose != Purpose::Test && self.kinds.knows_all_of(&format!("{group}/v1"))
    }

    /// The rules for every write of an object of this kind. Either name may be `*`. Where the plural
    /// is not known, they are for the whole group.
    pub fn rules_for(&mut self, group: &str, kind: &str) -> Vec<ResourceRule> {
        if self.purpose == Purpose::Test {
            return vec![rule("*", "*/*", &["*"])];
        }
        let subresources = SUBRESOURCES
            .iter()
            .filter(|it| covers(group, it.2) && covers(kind, it.3));
        let mut rules = Vec::from_iter(subresources.map(|it| rule(it.0, it.1, &WRITES)));
        let known = self
            .named(kind)
            .into_iter()
            .filter(|it| covers(group, &it.group));
        rules.extend(known.map(|it| rule(group, &it.resource, &WRITES)));
        // As with Gatekeeper's chart, nothing is sent for these until the settings add CONNECT.
        let connections = CONNECTIONS
            .iter()
            .filter(|it| covers(group, "") && kind == it.1);
        rules.extend(connections.map(|it| rule("", it.0, &WRITES)));
        if kind == "*" || rules.is_empty() && !self.is_closed(group) {
            rules.push(rule(group, "*", &WRITES));
        }
        rules.retain(|it| it.api_groups != [NEVER_SENT_GROUP]);
        rules
    }
}

pub fn rule(group: &str, resource: &str, operations: &[&str]) -> ResourceRule {
    ResourceRule {
        api_groups: vec![group.to_owned()],
        api_versions: vec!["*".to_owned()],
        resources: vec![resource.to_owned()],
        operations: operations.iter().map(|it| (*it).to_owned()).collect(),
        scope: Scope::Any,
        resource_names: Vec::new(),
    }
}
