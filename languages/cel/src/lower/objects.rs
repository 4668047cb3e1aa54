//! Writes a policy as a Validating- or MutatingAdmissionPolicy, with its bindings and its parameters.

use admission::Mode;
use serde_json::{Value, json};

use admission_policy::{
    Binding, LABELS, Match, NEVER_SENT_GROUP, NativeTarget, Operator, POLICY_ANNOTATION, Phase,
    Reinvocation, Requirement, ResourceRule, Rule, VERSION, conditions,
};

use super::constants;
use super::spelling::{self, pruned};
use super::validations::Validations;
use super::variants::{self, Bound, Variant};
use crate::program::{Mutation, Program};

pub fn of(
    rule: &Rule,
    program: &Program,
    name_suffix: &str,
    target: &NativeTarget<'_>,
) -> Vec<Value> {
    let mut objects = Vec::new();
    for ((rule, constant), number) in constants::split(rule, program, target.parameters)
        .iter()
        .zip(1..)
    {
        let writer = Writer {
            version: (target.server.mutating_version)
                .filter(|_| rule.phase == Phase::Mutate)
                .unwrap_or(VERSION),
            rule,
            name: rule.name.object_name() + name_suffix,
            program,
            constant: constant.as_deref(),
            target,
        };
        let has_parameters = !writer.param_kind().is_null();
        let mut variants = variants::of(rule, program, target, has_parameters, |it| {
            writer.has_audit_action(it)
        });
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
    rule: &'a Rule,
    /// That of its first policy, and of a binding that has no name of its own.
    name: String,
    program: &'a Program,
    /// The parameter of all of its bindings, if that is written into the policy.
    constant: Option<&'a str>,
    target: &'a NativeTarget<'a>,
}

impl Writer<'_> {
    fn with_bindings(&self, variant: &Variant<'_>) -> Vec<Value> {
        let (rule, program) = (self.rule, self.program);
        let name = format!("{}{}", self.name, variant.policy_suffix);
        let own = program.conditions.iter().zip(1..);
        let own = own.map(|(it, n)| (format!("condition-{n}"), spelling::as_bool(it, program)));
        let left_out = conditions::always_left_out(rule).into_iter();
        let exemptions = variant.conditions.iter().zip(1..);
        let conditions = own
            .chain(left_out.map(|(name, it)| (name.to_owned(), it)))
            .chain(exemptions.map(|(it, n)| (format!("exemptions-{n}"), it.clone())));
        let variables = program
            .variables
            .iter()
            .map(|(name, it)| (name.clone(), spelling::of(it, program)));
        let validating = match rule.phase {
            Phase::Validate | Phase::Background => {
                Validations::of(rule, program, variant, self.target)
            }
            Phase::Mutate => Validations::default(),
        };
        let reinvocation = match rule.reinvocation {
            Reinvocation::Never => "Never",
            _ => "IfNeeded",
        };
        let mut spec = json!({
            "failurePolicy": variant.failure_policy,
            "paramKind": self.param_kind(),
            "matchConstraints": self.constraints(),
            "matchConditions": named(conditions),
            "variables": named(variables.chain(validating.variables)),
            "validations": validating.validations,
            "auditAnnotations": validating.annotations,
            "mutations": Vec::from_iter(program.mutations.iter().map(|it| self.mutation(it))),
            "reinvocationPolicy": (rule.phase == Phase::Mutate).then_some(reinvocation),
        });
        if let Some(constant) = self.constant {
            constants::write_into(&mut spec, constant);
        }
        let bindings = variant.bindings.iter();
        [self.object(self.rule.phase.policy_kind(), &name, spec)]
            .into_iter()
            .chain(bindings.map(|it| self.binding(it, &name, &variant.binding_suffix)))
            .collect()
    }

    fn param_kind(&self) -> &Value {
        match self.constant {
            Some(_) => &Value::Null,
            None => &self.own_source()["paramKind"],
        }
    }

    /// Whether its author listed `Audit`, perhaps beside another action.
    fn has_audit_action(&self, binding: &Binding) -> bool {
        let written = match binding.name.as_str() {
            "" => self.own_source(),
            name => self.source(self.rule.phase.binding_kind(), name),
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
        json!({"patchType": name, key: {"expression": spelling::of_mutation(&mutation.expression, self.program)}})
    }

    fn constraints(&self) -> Match {
        let mut constraints = self.rule.matches.clone();
        constraints
            .namespace_selector
            .match_expressions
            .push(Requirement {
                key: "kubernetes.io/metadata.name".to_owned(),
                operator: Operator::NotIn,
                values: self.target.exemptions.namespaces.clone(),
            });
        // No webhook is called for these, and no policy may keep one from being disabled.
        if constraints
            .resource_rules
            .iter()
            .any(|rule| rule.api_groups.iter().any(|it| it == "*"))
        {
            let all = || vec!["*".to_owned()];
            let api_groups = vec![NEVER_SENT_GROUP.to_owned()];
            constraints.exclude_resource_rules.push(ResourceRule {
                api_groups,
                api_versions: all(),
                resources: all(),
                operations: all(),
                ..ResourceRule::default()
            });
        }
        constraints
    }

    fn binding(&self, bound: &Bound<'_>, policy_name: &str, suffix: &str) -> Value {
        let Bound { binding, mode, .. } = *bound;
        let written = self.source(self.rule.phase.binding_kind(), &binding.name);
        let mut actions = vec![format!("{mode:?}")];
        // The action logs the text of a message or an error, which may quote a Secret.
        if mode != Mode::Audit && bound.is_audited && !self.rule.may_see_secrets() {
            actions.push("Audit".into());
        }
        actions.retain(|_| self.rule.phase == Phase::Validate);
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
            &self.name
        } else {
            &binding.name
        };
        self.object(
            self.rule.phase.binding_kind(),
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
            .target
            .sources
            .iter()
            .map(|it| it.value())
            .filter(defines)
            .cloned();
        let places = self
            .rule
            .bindings
            .iter()
            .flat_map(|it| &it.parameters)
            .flat_map(|it| &it.selected);
        let objects = places
            .flat_map(|&place| serde_json::from_str(self.target.parameters[place].object.get()));
        crds.chain(objects).map(labelled).collect()
    }

    fn own_source(&self) -> &Value {
        self.source(self.rule.name.kind(), self.rule.name.name())
    }

    /// The `spec` that was written, or null.
    fn source(&self, kind: &str, name: &str) -> &Value {
        let found = self
            .target
            .sources
            .iter()
            .find(|it| it.kind() == kind && it.name() == name);
        found.map_or(&Value::Null, |it| &it.value()["spec"])
    }

    fn object(&self, kind: &str, name: &str, spec: Value) -> Value {
        let metadata =
            json!({"name": name, "annotations": {POLICY_ANNOTATION: self.rule.name.to_string()}});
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

/// The starts of annotations' keys. With these, Argo CD would apply a parameter after its binding.
const OF_ITS_FORMER_OWNER: [&str; 3] = [
    "argocd.argoproj.io/hook",
    "argocd.argoproj.io/tracking-id",
    "helm.sh/hook",
];

/// And with nothing of the cluster that it may have been exported from.
fn labelled(mut object: Value) -> Value {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|key, value| {
            ["name", "namespace"].contains(&key.as_str())
                || ["labels", "annotations"].contains(&key.as_str()) && value.is_object()
        });
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.retain(|key, _| !OF_ITS_FORMER_OWNER.iter().any(|it| key.starts_with(it)));
        }
    }
    for (key, value) in LABELS {
        object["metadata"]["labels"][key] = value.into();
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_installed_object_is_no_hook_of_the_chart_that_it_came_from() {
        let annotations =
            json!({"helm.sh/hook": "post-install", "helm.sh/hook-weight": "1", "note": "a"});
        let installed = labelled(json!({"metadata": {"annotations": annotations}}));
        assert_eq!(installed["metadata"]["annotations"], json!({"note": "a"}));
    }
}
