//! A ValidatingAdmissionPolicy or a ValidatingPolicy, as the one model.

use admission::FailurePolicy;
use admission::internal::{SHORT_NAME, is_label_key};
use admission_cel::Expression;
use admission_policy::{Format, Policy, Reason, Validation};
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use crate::expressions::Names;
use crate::formats::{self, KUBERNETES_KEYS, KYVERNO_KEYS, Named};
use crate::{Document, Documents, Loader};

impl Loader {
    pub(crate) fn policy(
        &mut self,
        document: &Document,
        documents: &Documents<'_>,
    ) -> Option<Policy> {
        let spec: formats::Policy = self.spec(document)?;
        let is_kyverno = document.kind() == Format::Kyverno.kind();
        let format = if is_kyverno {
            Format::Kyverno
        } else {
            Format::Kubernetes
        };
        self.check_keys(document, &spec, format);
        self.check_match(document, "spec.matchConstraints", &spec.match_constraints);

        let mut constraints = spec.match_constraints.clone();
        let mut names = Names {
            has_params: spec.param_kind.is_some(),
            ..Names::default()
        };
        let bindings = if is_kyverno {
            let chosen = spec.autogen.pod_controllers.controllers.as_deref();
            let controllers = self.controller_rules(document, &constraints, chosen);
            names.is_autogen = !controllers.is_empty();
            constraints.resource_rules.extend(controllers);
            vec![crate::bindings::implied(&spec.validation_actions)]
        } else {
            self.bindings(document, spec.param_kind.as_ref(), documents)
        };
        let conditions = self.conditions(document, &spec.match_conditions, names);
        let variables = self.variables(document, &spec.variables, names)?;
        names.variables = Some(&variables);
        let validations = spec.validations.iter().enumerate();
        let validations = validations
            .filter_map(|(index, it)| self.validation(document, index, it, format, names));
        Some(Policy {
            name: document.name().to_owned(),
            format,
            origin: document.origin("metadata.name"),
            validations: validations.collect(),
            annotations: self.annotations(document, &spec.audit_annotations, names),
            failure_policy: spec.failure_policy.unwrap_or(FailurePolicy::Fail),
            exceptions: Vec::new(),
            reads_namespace: false,
            lookups: Default::default(),
            judges_writes: spec.evaluation.admission.enabled != Some(false),
            judges_stored: spec.evaluation.background.enabled != Some(false),
            constraints,
            conditions,
            variables,
            bindings,
        })
    }

    fn check_keys(&mut self, document: &Document, spec: &formats::Policy, format: Format) {
        let (others, owner) = match format {
            Format::Kubernetes => (KYVERNO_KEYS, Format::Kyverno),
            Format::Kyverno => (KUBERNETES_KEYS, Format::Kubernetes),
        };
        for key in others
            .iter()
            .filter(|key| !document.value["spec"][**key].is_null())
        {
            self.refuse(
                document,
                &format!("spec.{key}"),
                format!("unknown field: only a {} has it", owner.kind()),
            );
        }
        if spec
            .evaluation
            .mode
            .as_ref()
            .is_some_and(|mode| mode != "Kubernetes")
        {
            let problem = "only Kubernetes is supported: move it out of the policy files";
            self.refuse(document, "spec.evaluation.mode", problem);
        }
        if spec.match_constraints.resource_rules.is_empty() {
            self.refuse(
                document,
                "spec.matchConstraints.resourceRules",
                "at least one rule is required",
            );
        }
        if spec.validations.is_empty() && spec.audit_annotations.is_empty() {
            self.refuse(
                document,
                "spec.validations",
                "a validation or an audit annotation is required",
            );
        }
    }

    pub(crate) fn conditions(
        &mut self,
        document: &Document,
        conditions: &[Named],
        names: Names<'_>,
    ) -> Vec<Expression> {
        let compiled = conditions
            .iter()
            .enumerate()
            .filter_map(|(index, condition)| {
                let path = format!("spec.matchConditions[{index}].expression");
                self.compile(document, &path, &condition.expression, names)
            });
        compiled.collect()
    }

    /// It stops at the first that is refused, or each later use of that one would be refused too.
    fn variables(
        &mut self,
        document: &Document,
        written: &[Named],
        names: Names<'_>,
    ) -> Option<Vec<(String, Expression)>> {
        let mut variables = Vec::<(String, Expression)>::new();
        for (index, Named { name, expression }) in written.iter().enumerate() {
            let path = format!("spec.variables[{index}]");
            if variables.iter().any(|(earlier, _)| earlier == name) {
                self.refuse(
                    document,
                    &format!("{path}.name"),
                    format!("duplicate name {name:?}: rename one"),
                );
            }
            let names = Names {
                variables: Some(&variables),
                ..names
            };
            let expression =
                self.compile(document, &format!("{path}.expression"), expression, names)?;
            variables.push((name.clone(), expression));
        }
        Some(variables)
    }

    fn validation(
        &mut self,
        document: &Document,
        index: usize,
        written: &formats::Validation,
        format: Format,
        names: Names<'_>,
    ) -> Option<Validation> {
        let path = |key| format!("spec.validations[{index}].{key}");
        let message_expression = Some(&written.message_expression).filter(|text| !text.is_empty());
        // Kyverno takes any reason, and uses none.
        let reason = written
            .reason
            .as_deref()
            .filter(|_| format == Format::Kubernetes);
        let reason = reason
            .map(|it| Reason::deserialize(StrDeserializer::<Error>::new(it)))
            .transpose();
        Some(Validation {
            origin: document.origin(&path("expression")),
            message: written.message.clone(),
            message_expression: message_expression
                .and_then(|text| self.compile(document, &path("messageExpression"), text, names)),
            expression: self.compile(document, &path("expression"), &written.expression, names)?,
            reason: self
                .accept(reason.map_err(|error| document.remark(&path("reason"), error)))?
                .unwrap_or_default(),
        })
    }

    fn annotations(
        &mut self,
        document: &Document,
        written: &[formats::Annotation],
        names: Names<'_>,
    ) -> Vec<(String, Expression)> {
        let compiled = written
            .iter()
            .enumerate()
            .filter_map(|(index, annotation)| {
                let path = |key| format!("spec.auditAnnotations[{index}].{key}");
                if !is_label_key(&annotation.key) {
                    self.refuse(document, &path("key"), SHORT_NAME);
                }
                let expression = self.compile(
                    document,
                    &path("valueExpression"),
                    &annotation.value_expression,
                    names,
                );
                Some((annotation.key.clone(), expression?))
            });
        compiled.collect()
    }
}
