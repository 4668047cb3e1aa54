//! Writes a policy as a Validating- or MutatingAdmissionPolicy, with its bindings and its parameters.

use admission::{FailurePolicy, Mode};
use admission_policy::{
    Binding, Format, Match, Mutation, NEVER_SENT_GROUP, Operator, Phase, Policy, Requirement, Rule,
};
use serde_json::{Value, json};

use crate::exemptions::Relief;
use crate::spelling::{self, enclosed, joined};
use crate::{Brief, Server};

pub const VERSION: &str = "admissionregistration.k8s.io/v1";
/// What marks an object as ours to change.
pub const LABELS: [(&str, &str); 2] = [
    ("app.kubernetes.io/name", "lambda-admission"),
    ("app.kubernetes.io/component", "policy"),
];
/// The name of the policy that an object was made from.
pub const POLICY_ANNOTATION: &str = "lambda-admission/policy";

pub fn objects(policy: &Policy, brief: &Brief<'_>, relief: &Relief, server: &Server) -> Vec<Value> {
    let writer = Writer {
        version: server
            .mutating_version
            .filter(|_| policy.phase() == Phase::Mutate)
            .unwrap_or(VERSION),
        policy,
        brief,
        relief,
    };
    let unless =
        |conditions: &[String]| Vec::from_iter(conditions.iter().map(|it| format!("!({it})")));
    let in_force = unless(&[&relief.lifted[..], relief.expiring.as_slice()].concat());
    let mut objects = writer.parameters();
    if relief.warned.is_empty() || brief.ceiling != Mode::Deny || !policy.denies() {
        objects.extend(writer.copy("", brief.ceiling, &in_force));
    } else {
        // Only a policy can have conditions, and only a binding an action.
        objects.extend(writer.copy(
            "",
            Mode::Deny,
            &[in_force.clone(), unless(&relief.warned)].concat(),
        ));
        objects.extend(writer.copy(
            ".warn",
            Mode::Warn,
            &[&in_force[..], &relief.warned].concat(),
        ));
    }
    objects
}

struct Writer<'a> {
    version: &'static str,
    policy: &'a Policy,
    brief: &'a Brief<'a>,
    relief: &'a Relief,
}

impl Writer<'_> {
    /// The policy and its bindings, with `suffix` after their names.
    fn copy(&self, suffix: &str, ceiling: Mode, more_conditions: &[String]) -> Vec<Value> {
        let policy = self.policy;
        let name = format!("{}{suffix}", policy.name);
        let own = policy
            .conditions
            .iter()
            .map(|it| spelling::of(it, policy))
            .zip(1..)
            .map(|(it, n)| (format!("condition-{n}"), it));
        let conditions = own.chain(
            more_conditions
                .iter()
                .zip(1..)
                .map(|(it, n)| (format!("exemptions-{n}"), it.clone())),
        );
        let variables = policy
            .variables
            .iter()
            .map(|(name, it)| (name.clone(), spelling::of(it, policy)));
        let reports_each = policy
            .bindings
            .iter()
            .any(|it| it.mode.at_most(ceiling) != Mode::Deny);
        let (validations, more_variables) = self.validations(reports_each);
        let annotations = policy
            .annotations
            .iter()
            .map(|(key, it)| json!({"key": key, "valueExpression": self.annotation(it)}));
        let param_kind = &self.source(self.policy.phase().policy_kind(), &policy.name)["paramKind"];
        // A missing parameter denies whatever the action, and `mode: warn` must deny nothing.
        let is_lenient = ceiling != Mode::Deny && !param_kind.is_null();
        let spec = json!({
            "failurePolicy": if is_lenient { FailurePolicy::Ignore } else { policy.failure_policy },
            "paramKind": param_kind,
            "matchConstraints": self.constraints(),
            "matchConditions": named(conditions),
            "variables": named(variables.chain(more_variables)),
            "validations": validations,
            "auditAnnotations": Vec::from_iter(annotations),
            "mutations": Vec::from_iter(policy.mutations.iter().map(|it| self.mutation(it))),
            "reinvocationPolicy": (policy.phase() == Phase::Mutate).then_some(if policy.reinvokes { "IfNeeded" } else { "Never" }),
        });
        let bindings = policy
            .bindings
            .iter()
            .map(|it| self.binding(it, &name, suffix, ceiling));
        [self.object(self.policy.phase().policy_kind(), &name, spec)]
            .into_iter()
            .chain(bindings)
            .collect()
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

    /// Kyverno stops at the first that fails. Where the API server `reports_each`, variables do that.
    fn validations(&self, reports_each: bool) -> (Vec<Value>, Vec<(String, String)>) {
        let (policy, mut variables) = (self.policy, Vec::<(String, String)>::new());
        let is_kyverno = policy.format == Format::Kyverno;
        let validations = policy.validations.iter().enumerate().map(|(index, it)| {
            let mut test = spelling::of(&it.expression, policy);
            let mut computed = it.message_expression.as_ref().map(|it| spelling::of(it, policy));
            let mut message = it.message.trim().to_owned();
            if is_kyverno {
                if it.expression.may_be_untyped() {
                    test = format!("{} ? true : false", enclosed(&test));
                }
                if it.message_expression.as_ref().is_some_and(|it| it.may_be_untyped()) {
                    computed = computed.map(|it| format!("string{}", enclosed(&it)));
                }
                if message.is_empty() {
                    message = format!("CEL expression validation failed at index {index}");
                }
                test = self.unless_excepted(test);
            }
            if is_kyverno && reports_each && policy.validations.len() > 1 {
                variables.push((format!("lambdaAdmissionValidation{index}"), test));
                let terms = variables.iter().enumerate().map(|(place, (name, _))| format!("{}variables.{name}", if place < index { "!" } else { "" }));
                test = Vec::from_iter(terms).join(" || ");
            }
            pruned(json!({"expression": test, "message": message, "messageExpression": computed, "reason": it.reason}))
        });
        (validations.collect(), variables)
    }

    /// Not a match condition, whose error would deny even an object that complies.
    fn unless_excepted(&self, test: String) -> String {
        let lasting = self
            .policy
            .exceptions
            .iter()
            .filter(|it| it.expires_at.is_none());
        let texts = |it: &admission_policy::Exception| {
            Vec::from_iter(it.conditions.iter().map(|it| it.text().to_owned()))
        };
        let exceptions = Vec::from_iter(lasting.map(|it| joined(&texts(it), "&&")));
        if exceptions.is_empty() {
            test
        } else {
            joined(&[vec![test], exceptions].concat(), "||")
        }
    }

    /// Kyverno evaluates one only for a violation, and takes no error in it for a denial.
    fn annotation(&self, expression: &admission_cel::Expression) -> String {
        let text = spelling::of(expression, self.policy);
        if self.policy.format == Format::Kubernetes {
            return text;
        }
        let tests = Vec::from_iter(
            self.policy
                .validations
                .iter()
                .map(|it| self.unless_excepted(spelling::of(&it.expression, self.policy))),
        );
        format!("{} ? '' : string{}", joined(&tests, "&&"), enclosed(&text))
    }

    fn binding(&self, binding: &Binding, policy_name: &str, suffix: &str, ceiling: Mode) -> Value {
        let written = self.source(self.policy.phase().binding_kind(), &binding.name);
        let mut actions = vec![json!(format!("{:?}", binding.mode.at_most(ceiling)))];
        let mut others = written["validationActions"]
            .as_array()
            .into_iter()
            .flatten();
        if actions[0] != "Audit" && others.any(|it| it == "Audit") {
            actions.push("Audit".into());
        }
        actions.retain(|_| self.policy.phase() == Phase::Validate);
        let reference = binding.parameters.as_ref().map(|parameters| {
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

    /// Those that are among the files, and their CRD.
    fn parameters(&self) -> Vec<Value> {
        let kind = &self.source(self.policy.phase().policy_kind(), &self.policy.name)["paramKind"];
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

    /// The `spec` that was written. A Kyverno policy has no such source.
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
