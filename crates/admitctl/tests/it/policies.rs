//! Policies for tests.

use serde_json::{Value, json};

use crate::objects::{Documents, Merge, documents, object, yaml};

pub const KYVERNO: &str = "policies.kyverno.io/v1";

/// A match rule for every operation on these resources, which spaces separate.
pub fn rule(group: &str, resources: &str) -> Value {
    let resources: Vec<_> = resources.split(' ').collect();
    json!({"apiGroups": [group], "apiVersions": ["*"], "resources": resources, "operations": ["*"]})
}

pub fn config_maps() -> Value {
    rule("", "configmaps")
}

/// A policy and, in Kubernetes' format, its binding. Merging into it changes the policy's spec.
#[derive(Clone)]
pub struct Policy {
    pub policy: Value,
    pub binding: Option<Value>,
}

/// A ValidatingAdmissionPolicy that denies. It matches the ConfigMaps labelled `for: <name>`.
pub fn vap(name: &str, expressions: &[&str]) -> Policy {
    Policy::kubernetes("v1", "ValidatingAdmissionPolicy", name)
        .on(config_maps())
        .merge(validations(expressions))
        .bind("validationActions: [Deny]")
}

/// A MutatingAdmissionPolicy. It matches the Pods labelled `for: <name>`.
pub fn map(name: &str, mutations: &[Value]) -> Policy {
    Policy::kubernetes("v1beta1", "MutatingAdmissionPolicy", name)
        .on(rule("", "pods").with("operations: [CREATE, UPDATE]"))
        .merge(json!({"reinvocationPolicy": "Never", "mutations": mutations}))
}

/// Kyverno's ValidatingPolicy, for all Pods and their controllers.
pub fn validating(name: &str, expressions: &[&str]) -> Policy {
    Policy::kyverno("ValidatingPolicy", name).merge(validations(expressions))
}

/// Kyverno's MutatingPolicy, for all Pods and their controllers.
pub fn mutating(name: &str, mutations: &[Value]) -> Policy {
    Policy::kyverno("MutatingPolicy", name).merge(json!({"mutations": mutations}))
}

fn validations(expressions: &[&str]) -> Value {
    let validations: Value = expressions
        .iter()
        .map(|it| json!({"expression": it}))
        .collect();
    json!({"validations": validations})
}

/// An enforcing ClusterPolicy. `rule` is merged into a rule for Pods.
pub fn classic(rule: &str) -> Value {
    let rule = yaml("{name: r, match: {resources: {kinds: [Pod]}}}").with(rule);
    let spec = json!({"validationFailureAction": "Enforce", "rules": [rule]});
    object("kyverno.io/v1", "ClusterPolicy", "p").merge(json!({"spec": spec}))
}

pub fn apply(expression: &str) -> Value {
    json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}})
}

pub fn json_patch(operation: &str) -> Value {
    json!({"patchType": "JSONPatch", "jsonPatch": {"expression": format!("[JSONPatch{{{operation}}}]")}})
}

/// A mutation that sets an annotation to the value of an expression.
pub fn annotate(key: &str, value: &str) -> Value {
    apply(&format!(
        "Object{{metadata: Object.metadata{{annotations: {{'{key}': {value}}}}}}}"
    ))
}

impl Policy {
    fn kubernetes(version: &str, kind: &str, name: &str) -> Self {
        let api_version = format!("admissionregistration.k8s.io/{version}");
        let binding = object(&api_version, &format!("{kind}Binding"), name);
        let policy = Self {
            policy: object(&api_version, kind, name),
            binding: Some(binding.merge(json!({"spec": {"policyName": name}}))),
        };
        policy
            .merge(json!({"matchConstraints": {"objectSelector": {"matchLabels": {"for": name}}}}))
    }

    fn kyverno(kind: &str, name: &str) -> Self {
        let policy = Self {
            policy: object(KYVERNO, kind, name),
            binding: None,
        };
        policy.on(rule("", "pods").with("{apiVersions: [v1], operations: [CREATE, UPDATE]}"))
    }

    /// Replaces its match rule.
    pub fn on(self, rule: Value) -> Self {
        self.merge(json!({"matchConstraints": {"resourceRules": [rule]}}))
    }

    pub fn for_any_label(self) -> Self {
        self.with("matchConstraints: {objectSelector: {matchLabels: null}}")
    }

    /// Merges YAML into the binding's spec.
    pub fn bind(mut self, spec: &str) -> Self {
        self.binding = Some(self.binding.unwrap().merge(json!({"spec": yaml(spec)})));
        self
    }

    /// Sets a key of its last validation.
    pub fn validation(mut self, key: &str, value: &str) -> Self {
        let validations = self.policy["spec"]["validations"].as_array_mut().unwrap();
        validations.last_mut().unwrap()[key] = json!(value);
        self
    }

    pub fn variable(self, name: &str, expression: &str) -> Self {
        self.merge(json!({"variables": [{"name": name, "expression": expression}]}))
    }

    pub fn condition(self, expression: &str) -> Self {
        self.merge(json!({"matchConditions": [{"name": "c", "expression": expression}]}))
    }
}

impl Merge for Policy {
    fn merge(mut self, spec: Value) -> Self {
        self.policy = self.policy.merge(json!({"spec": spec}));
        self
    }
}

impl Documents for Policy {
    fn text(&self) -> String {
        match &self.binding {
            Some(binding) => documents![self.policy, binding],
            None => self.policy.text(),
        }
    }
}
