//! Writes a policy as a Validating- or MutatingAdmissionPolicy, with its bindings and its parameters.

mod constants;
mod validations;
mod variants;

use admission::Mode;
use admission_policy::{
    Binding, Match, Mutation, NEVER_SENT_GROUP, Operator, Phase, Policy, Requirement, Rule,
};
use serde_json::{Value, json};

use self::validations::Validations;
use self::variants::{Bound, Variant};
use crate::exemptions::Relief;
use crate::{Brief, Server, conditions, spelling};

pub const VERSION: &str = "admissionregistration.k8s.io/v1";
/// What marks an object as ours to change.
pub const LABELS: [(&str, &str); 2] = [
    ("app.kubernetes.io/name", "lambda-admission"),
    ("app.kubernetes.io/component", "policy"),
];
/// The name of the policy that an object was made from.
pub const POLICY_ANNOTATION: &str = "lambda-admission/policy";

pub fn objects(policy: &Policy, brief: &Brief<'_>, relief: &Relief, server: &Server) -> Vec<Value> {
    let mut objects = Vec::new();
    for ((policy, constant), number) in constants::split(policy, brief.set).iter().zip(1..) {
        let writer = Writer {
            version: server
                .mutating_version
                .filter(|_| policy.phase() == Phase::Mutate)
                .unwrap_or(VERSION),
            policy,
            constant: constant.as_deref(),
            brief,
            relief,
        };
        let mut variants = variants::of(
            policy,
            relief,
            brief.ceiling,
            !writer.param_kind().is_null(),
            |it| writer.has_audit_action(it),
        );
        for variant in variants.iter_mut().filter(|_| number > 1) {
            variant
                .policy_suffix
                .insert_str(0, &format!(".parameter-{number}"));
        }
        if constant.is_none() {
            objects.extend(writer.parameters());
        }
        objects.extend(variants.iter().flat_map(|it| writer.with_bindings(it)));
    }
    objects
}

struct Writer<'a> {
    version: &'static str,
    policy: &'a Policy,
    /// The parameter of all of its bindings, if that is written into the policy.
    constant: Option<&'a str>,
    brief: &'a Brief<'a>,
    relief: &'a Relief,
}

impl Writer<'_> {
    fn with_bindings(&self, variant: &Variant<'_>) -> Vec<Value> {
        let policy = self.policy;
        let name = format!("{}{}", policy.name, variant.policy_suffix);
        let own = policy.conditions.iter().zip(1..);
        let own = own.map(|(it, n)| (format!("condition-{n}"), spelling::as_bool(it, policy)));
        let left_out = conditions::always_left_out(policy).into_iter();
        let exemptions = variant.conditions.iter().zip(1..);
        let conditions = own
            .chain(left_out.map(|(name, it)| (name.to_owned(), it)))
            .chain(exemptions.map(|(it, n)| (format!("exemptions-{n}"), it.clone())));
        let variables = policy
            .variables
            .iter()
            .map(|(name, it)| (name.clone(), spelling::of(it, policy)));
        let validating = match policy.phase() {
            Phase::Validate => Validations::of(policy, variant),
            Phase::Mutate => Validations::default(),
        };
        let reinvocation = if policy.reinvokes {
            "IfNeeded"
        } else {
            "Never"
        };
        let mut spec = json!({
            "failurePolicy": variant.failure_policy,
            "paramKind": self.param_kind(),
            "matchConstraints": self.constraints(),
            "matchConditions": named(conditions),
            "variables": named(variables.chain(validating.variables)),
            "validations": validating.validations,
            "auditAnnotations": validating.annotations,
            "mutations": Vec::from_iter(policy.mutations.iter().map(|it| self.mutation(it))),
            "reinvocationPolicy": (policy.phase() == Phase::Mutate).then_some(reinvocation),
        });
        if let Some(constant) = self.constant {
            constants::write_into(&mut spec, constant);
        }
        let bindings = variant.bindings.iter();
        [self.object(self.policy.phase().policy_kind(), &name, spec)]
            .into_iter()
            .chain(bindings.map(|it| self.binding(it, &name, &variant.binding_suffix)))
            .collect()
    }

    fn param_kind(&self) -> &Value {
        match self.constant {
            Some(_) => &Value::Null,
            None => &self.source(self.policy.phase().policy_kind(), &self.policy.name)["paramKind"],
        }
    }

    /// Whether its author listed `Audit`, perhaps beside another action.
    fn has_audit_action(&self, binding: &Binding) -> bool {
        let written = match binding.name.as_str() {
            "" => self.source(self.policy.kind(), &self.policy.name),
            name => self.source(self.policy.phase().binding_kind(), name),
        };
        let actions = written["validationActions"].as_array();
        actions.is_some_and(|it| it.contains(&"Audit".into()))
    }

    fn mutation(&self, mutation: &Mutation) -> Value {
        let (name, key) = if mutation.is_patch {
            ("JSONPatch", "jsonPatch")
        } else {
            ("ApplyConfiguration", "applyConfiguration")
        };
        json!({"patchType": name, key: {"expression": spelling::of_mutation(&mutation.expression, self.policy)}})
    }

    fn constraints(&self) -> Match {
        let mut constraints = self.policy.constraints.clone();
        constraints
            .namespace_selector
            .match_expressions
            .push(Requirement {
                key: "kubernetes.io/metadata.name".to_owned(),
                operator: Operator::NotIn,
                values: self.relief.namespaces.clone(),
            });
        // No webhook is called for these, and no policy may keep one from being disabled.
        if constraints
            .resource_rules
            .iter()
            .any(|rule| rule.api_groups.iter().any(|it| it == "*"))
        {
            let all = || vec!["*".to_owned()];
            let api_groups = vec![NEVER_SENT_GROUP.to_owned()];
            constraints.exclude_resource_rules.push(Rule {
                api_groups,
                api_versions: all(),
                resources: all(),
                operations: all(),
                ..Rule::default()
            });
        }
        constraints
    }

    fn binding(&self, bound: &Bound<'_>, policy_name: &str, suffix: &str) -> Value {
        let Bound { binding, mode, .. } = *bound;
        let written = self.source(self.policy.phase().binding_kind(), &binding.name);
        let mut actions = vec![format!("{mode:?}")];
        // The action logs the text of a message or an error, which may quote a Secret.
        if mode != Mode::Audit && bound.is_audited && !self.policy.may_see_secrets() {
            actions.push("Audit".into());
        }
        actions.retain(|_| self.policy.phase() == Phase::Validate);
        let reference = binding
            .parameters
            .as_ref()
            .filter(|_| self.constant.is_none())
            .map(|parameters| {
                let mut reference = written["paramRef"].clone();
                reference["parameterNotFoundAction"] = if parameters.is_required {
                    "Deny"
                } else {
                    "Allow"
                }
                .into();
                reference
            });
        let spec = json!({"policyName": policy_name, "validationActions": actions, "paramRef": reference, "matchResources": binding.resources});
        let name = if binding.name.is_empty() {
            &self.policy.name
        } else {
            &binding.name
        };
        self.object(
            self.policy.phase().binding_kind(),
            &format!("{name}{suffix}"),
            spec,
        )
    }

    /// Their CRD, if it is among the files, and those of them that are too large for a constant.
    fn parameters(&self) -> Vec<Value> {
        let kind = self.param_kind();
        let group = kind["apiVersion"]
            .as_str()
            .and_then(|it| it.split_once('/'))
            .map(|(group, _)| group);
        let defines = |it: &&Value| {
            it["kind"] == "CustomResourceDefinition"
                && it["spec"]["names"]["kind"] == kind["kind"]
                && it["spec"]["group"].as_str() == group
        };
        let crds = self
            .brief
            .sources
            .iter()
            .map(|it| it.value())
            .filter(defines)
            .cloned();
        let places = self
            .policy
            .bindings
            .iter()
            .flat_map(|it| &it.parameters)
            .flat_map(|it| &it.selected);
        let objects = places
            .flat_map(|&place| serde_json::from_str(self.brief.set.parameters[place].object.get()));
        crds.chain(objects).map(labelled).collect()
    }

    /// The `spec` that was written, or null.
    fn source(&self, kind: &str, name: &str) -> &Value {
        let found = self
            .brief
            .sources
            .iter()
            .find(|it| it.kind() == kind && it.name() == name);
        found.map_or(&Value::Null, |it| &it.value()["spec"])
    }

    fn object(&self, kind: &str, name: &str, spec: Value) -> Value {
        let metadata = json!({"name": name, "annotations": {POLICY_ANNOTATION: self.policy.name}});
        labelled(
            json!({"apiVersion": self.version, "kind": kind, "metadata": metadata, "spec": pruned(spec)}),
        )
    }
}

fn named(expressions: impl Iterator<Item = (String, String)>) -> Value {
    expressions
        .map(|(name, expression)| json!({"name": name, "expression": expression}))
        .collect()
}

fn pruned(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && value != "" && *value != json!([]));
    }
    object
}

/// And with nothing of the cluster that it may have been exported from.
fn labelled(mut object: Value) -> Value {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|key, value| {
            ["name", "namespace"].contains(&key.as_str())
                || ["labels", "annotations"].contains(&key.as_str()) && value.is_object()
        });
    }
    for (key, value) in LABELS {
        object["metadata"]["labels"][key] = value.into();
    }
    object
}
