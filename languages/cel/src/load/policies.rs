//! A policy of any of the kinds, as a rule.

use admission::{FailurePolicy, RbacRule, RuleName, SHORT_NAME, is_label_key};
use admission_cel_expressions::Expression;
use admission_policy::{Needs, Phase, Policy, Purpose, Reinvocation, Rule, lists};
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use serde_json::value::RawValue;

use super::expressions::Names;
use super::formats::{self, Named, PatchType};
use super::kinds::IMAGE_POLICY;
use super::misspellings::InputSchemas;
use super::namespaced::cluster_wide;
use super::reads::reads_finalizers_or_owners;
use super::{Loader, Output, autogen, bindings, images, lookups, schemas};
use crate::images::SignerSource;
use crate::inputs::Input;
use crate::program::{Format, NAME, Program, Reason, Validation};

impl Loader<'_> {
    pub fn policy(&mut self, format: Format, input_schemas: &InputSchemas<'_>) -> Option<Policy> {
        let (rule, program) = self.rule(format, input_schemas)?;
        Some(policy_of(rule, program))
    }

    /// It is read as a ValidatingPolicy is. Its mutating rule is what remains of that one when only
    /// the choice of requests and images is kept.
    pub fn image_policy(&mut self, input_schemas: &InputSchemas<'_>) -> Option<Policy> {
        match self.phase {
            Phase::Validate => return self.policy(Format::Kyverno, input_schemas),
            Phase::Background => return None,
            Phase::Mutate => {}
        }
        // The validating phase reports what is wrong with it.
        let mut output = Output {
            exceptions: self.output.exceptions.clone(),
            ..Output::default()
        };
        let mut validating = Loader {
            phase: Phase::Validate,
            output: &mut output,
            ..*self
        };
        let (mut rule, mut program) = validating.rule(Format::Kyverno, input_schemas)?;
        let images = program.images.as_mut().filter(|it| it.mutate_digest)?;
        images.attestors.clear();
        images.extractors.clear();
        program.variables.clear();
        program.validations.clear();
        program.annotations.clear();
        program.image_needs.kms_keys.clear();
        for it in &mut rule.matches.resource_rules {
            let writes = ["CREATE", "UPDATE"].into_iter();
            it.operations = (writes.filter(|write| lists(&it.operations, write)))
                .map(str::to_owned)
                .collect();
        }
        rule.matches
            .resource_rules
            .retain(|it| !it.operations.is_empty());
        self.output.sources.extend(output.sources);
        let rule = Rule {
            phase: Phase::Mutate,
            // Whatever keeps an image from being pinned is for the validating rule to deny.
            failure_policy: FailurePolicy::Ignore,
            // A later mutation may add a container.
            reinvocation: Reinvocation::AfterLaterChange,
            needs: needs(&program, false),
            ..rule
        };
        Some(policy_of(rule, program))
    }

    /// The rule has no program yet.
    fn rule(
        &mut self,
        format: Format,
        input_schemas: &InputSchemas<'_>,
    ) -> Option<(Rule, Program)> {
        let has_images = cluster_wide(self.document.kind()) == IMAGE_POLICY;
        let spec: formats::Policy = self.spec()?;
        let (name, is_kyverno) = (self.document.name(), format == Format::Kyverno);
        self.check_keys(&spec, format);
        self.check_match("spec.matchConstraints", &spec.match_constraints);
        let mut constraints = spec.match_constraints.clone();
        let mutates = self.phase == Phase::Mutate;
        if mutates {
            self.spare_deletions(format, &mut constraints);
        }
        let mut names = Names {
            mutates,
            has_images,
            has_params: spec.param_kind.is_some(),
            ..Names::default()
        };
        let bindings = if is_kyverno {
            let chosen = spec.autogen.pod_controllers.controllers.as_deref();
            // A JSONPatch has a Pod's paths, and cannot be moved to a template.
            let mut patch_types = spec.mutations.iter().map(|it| &it.patch_type);
            let is_movable = !mutates || patch_types.any(|it| *it == PatchType::ApplyConfiguration);
            let mut controllers = self.controller_rules(&constraints, chosen);
            controllers.retain(|_| is_movable);
            names.is_autogen = !controllers.is_empty();
            constraints.resource_rules.extend(controllers);
            vec![bindings::implied(&spec.validation_actions)]
        } else {
            self.bindings(spec.param_kind.as_ref())
        };
        if has_images {
            images::add_ephemeral_containers(&mut constraints);
        }
        self.confine(&mut constraints);

        let variables = self.variables(&spec.variables, names);
        names.variables = variables.as_deref();
        // Only a MutatingPolicy's conditions see its variables.
        let for_conditions = Names {
            variables: names.variables.filter(|_| is_kyverno && mutates),
            has_images: false,
            lacks_namespace_object: !is_kyverno && self.purpose != Purpose::Stored,
            ..names
        };
        let mut conditions = self.conditions(&spec.match_conditions, for_conditions);
        let mutates_templates = mutates && names.is_autogen;
        if mutates_templates {
            conditions.extend(self.compile("spec.autogen", autogen::MAY_CHANGE, Names::default()));
        }
        names.variables?;
        let runs_on_writes = spec.evaluation.admission.enabled != Some(false);
        let mut annotations = self.annotations(&spec.audit_annotations, names);
        if mutates && !annotations.is_empty() {
            let problem = "they have no effect: Kyverno puts them in its reports of mutations, \
                           and no such reports are written";
            self.warn("spec.auditAnnotations", problem);
            annotations.clear();
        }
        let (mut credentials, mut image_needs) = Default::default();
        let images = has_images
            .then(|| Box::new(self.images(&spec, names, &mut credentials, &mut image_needs)));
        let validations = spec.validations.iter().enumerate();
        let validations =
            validations.filter_map(|(index, it)| self.validation(index, it, format, names));
        let mut program = Program {
            format,
            validations: validations.collect(),
            origin: self.document.origin("metadata.name"),
            mutations: self.mutations(&spec, names),
            mutates_templates,
            is_generated: false,
            replaces_atomics: spec.evaluation.use_server_side_apply,
            annotations,
            exceptions: Vec::new(),
            namespace: self.namespace().to_owned(),
            global_references: Vec::new(),
            work: None,
            credentials,
            image_needs,
            images,
            conditions,
            variables: variables.clone()?,
        };
        let finalizers_or_owners = reads_finalizers_or_owners(&program, self.phase);
        let exceptions = self.take_exceptions(&mut program);
        images::allow_metadata(&mut program);
        let rule = Rule {
            name: RuleName::of_policy(self.document.kind(), self.namespace(), name),
            phase: self.phase,
            matches: constraints,
            bindings,
            exceptions,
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
            background: None,
            needs: needs(&program, finalizers_or_owners),
            // What the rule matches decides which expressions must hide a Secret's values.
            program: admission_policy::Program::from_compiled(NAME, RawValue::NULL.to_owned()),
        };
        self.guard_secret_values(&rule, &mut program, names);
        self.warn_of_replica_sets_alone(&rule);
        self.check_fields(&rule.matches, &program, input_schemas);
        let merging_rules = schemas::merging_rules(&rule, &program);
        self.output.merging_rules.extend(merging_rules);
        Some((rule, program))
    }

    fn warn_of_replica_sets_alone(&mut self, rule: &Rule) {
        if self.phase == Phase::Validate
            && rule.may_match("apps", "replicasets")
            && !rule.may_match("apps", "deployments")
        {
            let problem = "it does not see the ReplicaSets that Deployments make, since denying \
                           those would keep rollouts from finishing: match deployments too";
            self.warn("spec.matchConstraints", problem);
        }
    }

    pub fn check_keys(&mut self, spec: &formats::Policy, format: Format) {
        let (kind, written) = (self.document.kind(), &self.document.value()["spec"]);
        let for_images = formats::images::KEYS
            .into_iter()
            .filter(|_| cluster_wide(kind) != IMAGE_POLICY);
        for key in formats::lacks(format, self.phase).chain(for_images) {
            if !key.split('.').fold(written, |it, step| &it[step]).is_null() {
                let problem = format!("unknown field: a {kind} has none");
                self.refuse(&format!("spec.{key}"), problem);
            }
        }
        self.check_evaluation_mode("spec.evaluation.mode", spec.evaluation.mode.as_deref());
        if spec.match_constraints.resource_rules.is_empty() {
            let problem = "at least one rule is required";
            self.refuse("spec.matchConstraints.resourceRules", problem);
        }
        let says_nothing = spec.validations.is_empty() && spec.audit_annotations.is_empty();
        if self.phase == Phase::Validate && says_nothing {
            let problem = "a validation or an audit annotation is required";
            self.refuse("spec.validations", problem);
        }
    }

    pub fn check_evaluation_mode(&mut self, path: &str, mode: Option<&str>) {
        if mode.is_some_and(|it| it != "Kubernetes") {
            let problem = "only Kubernetes is supported: move it out of the policy files";
            self.refuse(path, problem);
        }
    }

    pub fn conditions(&mut self, written: &[Named], names: Names<'_>) -> Vec<Expression> {
        let compile = |(index, condition): (usize, &Named)| {
            let path = format!("spec.matchConditions[{index}].expression");
            self.compile(&path, &condition.expression, names)
        };
        written.iter().enumerate().filter_map(compile).collect()
    }

    /// One that is refused is still declared, or each later use of it would be refused too.
    pub fn variables(
        &mut self,
        written: &[Named],
        names: Names<'_>,
    ) -> Option<Vec<(String, Expression)>> {
        let mut variables = Vec::<(String, Expression)>::new();
        for (index, Named { name, expression }) in written.iter().enumerate() {
            let path = format!("spec.variables[{index}]");
            if variables.iter().any(|(earlier, _)| earlier == name) {
                let problem = format!("duplicate name {name:?}: rename one");
                self.refuse(&format!("{path}.name"), problem);
            }
            let names = Names {
                variables: Some(&variables),
                ..names
            };
            let expression = (self.compile(&format!("{path}.expression"), expression, names))
                .or_else(|| self.compile(&path, "dyn(null)", names))?;
            variables.push((name.clone(), expression));
        }
        Some(variables)
    }

    fn validation(
        &mut self,
        index: usize,
        written: &formats::Validation,
        format: Format,
        names: Names<'_>,
    ) -> Option<Validation> {
        let path = |key| format!("spec.validations[{index}].{key}");
        let message_expression = Some(&written.message_expression).filter(|text| !text.is_empty());
        // Kyverno takes any reason, and uses none.
        let reason = match (&written.reason, format) {
            (Some(it), Format::Kubernetes) => {
                Reason::deserialize(StrDeserializer::<Error>::new(it))
            }
            _ => Ok(Reason::default()),
        };
        Some(Validation {
            origin: self.document.origin(&path("expression")),
            message: written.message.clone(),
            message_quotes_no_secret: false,
            message_expression: message_expression
                .and_then(|text| self.compile(&path("messageExpression"), text, names)),
            expression: self.compile(&path("expression"), &written.expression, names)?,
            reason: reason.map_err(|it| self.refuse(&path("reason"), it)).ok()?,
        })
    }

    fn annotations(
        &mut self,
        written: &[formats::Annotation],
        names: Names<'_>,
    ) -> Vec<(String, Expression)> {
        let compile = |(index, it): (usize, &formats::Annotation)| {
            let path = |key| format!("spec.auditAnnotations[{index}].{key}");
            if !is_label_key(&it.key) {
                self.refuse(&path("key"), SHORT_NAME);
            }
            let expression = self.compile(&path("valueExpression"), &it.value_expression, names)?;
            Some((it.key.clone(), expression))
        };
        written.iter().enumerate().filter_map(compile).collect()
    }
}

fn policy_of(mut rule: Rule, program: Program) -> Policy {
    let origin = program.origin.clone();
    rule.program = admission_policy::Program::new(NAME, program);
    Policy {
        name: rule.name.clone(),
        origin,
        rules: vec![rule],
    }
}

pub fn needs(program: &Program, finalizers_or_owners: bool) -> Needs {
    let rbac = program.expressions().flat_map(lookups::rbac);
    let for_entries = program.global_references.iter().map(|it| it.rbac_rule());
    let mut attestors = program.images.iter().flat_map(|it| &it.attestors);
    let reads_a_secret = !program.credentials.secrets.is_empty()
        || attestors.any(|it| matches!(it.source, SignerSource::KeyInSecret(_)));
    let for_secrets = reads_a_secret.then(|| RbacRule::new("get", "v1", "secrets"));
    Needs {
        lookups: rbac
            .flatten()
            .chain(for_entries)
            .chain(for_secrets)
            .collect(),
        function: program.images.is_some()
            || (program.expressions()).any(|it| {
                it.externals().next().is_some() || it.unknown_to(u32::MAX, false).is_some()
            }),
        namespace: lookups::reads(program, Input::NamespaceObject),
        finalizers_or_owners,
    }
}
