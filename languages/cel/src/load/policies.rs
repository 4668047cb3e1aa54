//! A policy of any of the four kinds, as a rule.

use admission::FailurePolicy;
use admission::{SHORT_NAME, is_label_key};
use admission_cel_expressions::Expression;
use admission_policy::{Document, Needs, Phase, Purpose, Reinvocation, Rule};
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::expressions::Names;
use super::formats::{self, Named, PatchType};
use super::reads::reads_finalizers_or_owners;
use super::{Documents, Loader};
use crate::program::{Format, NAME, Program, Reason, Validation};

impl Loader {
    /// Its program is still open to exceptions, and so comes beside it.
    pub(crate) fn policy(
        &mut self,
        document: &Document,
        documents: &Documents<'_>,
    ) -> Option<(Rule, Program)> {
        let spec: formats::Policy = self.spec(document)?;
        let is_kyverno = document.kind() == Format::Kyverno.kind(self.phase);
        let format = if is_kyverno {
            Format::Kyverno
        } else {
            Format::Kubernetes
        };
        self.check_keys(document, &spec, format);
        self.check_match(document, "spec.matchConstraints", &spec.match_constraints);

        let mut constraints = spec.match_constraints.clone();
        let mutates = self.phase == Phase::Mutate;
        if mutates {
            self.spare_deletions(document, format, &mut constraints);
        }
        let mut names = Names {
            mutates,
            has_params: spec.param_kind.is_some(),
            ..Names::default()
        };
        let bindings = if is_kyverno {
            let chosen = spec.autogen.pod_controllers.controllers.as_deref();
            // A JSONPatch has a Pod's paths, and cannot be moved to a template.
            let is_movable = !mutates
                || spec
                    .mutations
                    .iter()
                    .any(|it| it.patch_type == PatchType::ApplyConfiguration);
            let controllers = self.controller_rules(document, &constraints, chosen);
            let controllers = if is_movable { controllers } else { Vec::new() };
            names.is_autogen = !controllers.is_empty();
            constraints.resource_rules.extend(controllers);
            vec![super::bindings::implied(&spec.validation_actions)]
        } else {
            self.bindings(document, spec.param_kind.as_ref(), documents)
        };
        let variables = self.variables(document, &spec.variables, names);
        names.variables = variables.as_deref();
        // Only a MutatingPolicy's conditions see its variables.
        let for_conditions = Names {
            variables: names.variables.filter(|_| is_kyverno && mutates),
            lacks_namespace_object: !is_kyverno && self.purpose != Purpose::Stored,
            ..names
        };
        let mut conditions = self.conditions(document, &spec.match_conditions, for_conditions);
        let mutates_templates = mutates && names.is_autogen;
        if mutates_templates {
            conditions.extend(self.compile(
                document,
                "spec.autogen",
                super::autogen::MAY_CHANGE,
                Names::default(),
            ));
        }
        names.variables?;
        let runs_on_writes = spec.evaluation.admission.enabled != Some(false);
        let mut annotations = self.annotations(document, &spec.audit_annotations, names);
        if mutates && !annotations.is_empty() {
            let problem = "they have no effect: Kyverno puts them in its reports of mutations, \
                           and no such reports are written";
            self.warn(document, "spec.auditAnnotations", problem);
            annotations.clear();
        }
        let validations = spec.validations.iter().enumerate();
        let validations = validations
            .filter_map(|(index, it)| self.validation(document, index, it, format, names));
        let mut program = Program {
            format,
            origin: document.origin("metadata.name"),
            validations: validations.collect(),
            mutations: self.mutations(document, &spec, names),
            mutates_templates,
            replaces_atomics: spec.evaluation.use_server_side_apply,
            annotations,
            exceptions: Vec::new(),
            conditions,
            variables: variables.clone()?,
        };
        let rule = Rule {
            name: admission::RuleName::of_policy(document.kind(), "", document.name()),
            phase: self.phase,
            matches: constraints,
            bindings,
            exceptions: Vec::new(),
            failure_policy: spec.failure_policy.unwrap_or(FailurePolicy::Fail),
            runs_on_writes,
            // An audit shows what the next write would change.
            runs_on_stored_objects: match mutates {
                true => runs_on_writes,
                false => spec.evaluation.background.enabled != Some(false),
            },
            reinvocation: match (spec.reinvocation_policy, format) {
                (formats::Reinvocation::Never, _) => Reinvocation::Never,
                (_, Format::Kubernetes) => Reinvocation::AfterAnyChange,
                (_, Format::Kyverno) => Reinvocation::AfterLaterChange,
            },
            // The API server matches all its policies before it runs one, and Kyverno each in its turn.
            matches_mutated_labels: is_kyverno,
            needs: Needs {
                finalizers_or_owners: reads_finalizers_or_owners(&program, self.phase),
                ..Needs::default()
            },
            program: admission_policy::Program::new(NAME, program.clone()),
        };
        self.guard_secret_values(document, &rule, &mut program, names);
        self.warn_of_replica_sets_alone(document, &rule);
        Some((rule, program))
    }

    fn warn_of_replica_sets_alone(&mut self, document: &Document, rule: &Rule) {
        if self.phase == Phase::Validate
            && rule.may_match("apps", "replicasets")
            && !rule.may_match("apps", "deployments")
        {
            let problem = "it does not see the ReplicaSets that Deployments make, since denying \
                           those would keep rollouts from finishing: match deployments too";
            self.warn(document, "spec.matchConstraints", problem);
        }
    }

    fn check_keys(&mut self, document: &Document, spec: &formats::Policy, format: Format) {
        for key in formats::lacks(format, self.phase) {
            if !key
                .split('.')
                .fold(&document.value()["spec"], |it, step| &it[step])
                .is_null()
            {
                let problem = format!("unknown field: a {} has none", document.kind());
                self.refuse(document, &format!("spec.{key}"), problem);
            }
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
        if self.phase == Phase::Validate
            && spec.validations.is_empty()
            && spec.audit_annotations.is_empty()
        {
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
            message_quotes_no_secret: false,
            message_expression: message_expression
                .and_then(|text| self.compile(document, &path("messageExpression"), text, names)),
            expression: self.compile(document, &path("expression"), &written.expression, names)?,
            reason: self
                .accept(reason.map_err(|error| document.diagnostic(&path("reason"), error)))?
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
