//! The policies that run in the background: GeneratingPolicy, DeletingPolicy, and a MutatingPolicy
//! that changes stored objects.

use admission::{FailurePolicy, RbacRule, RuleName};
use admission_cel_expressions::Expression;
use admission_manifest::apiserver::kinds::Kind;
use admission_policy::{
    Action, Background, Match, NEEDS_REQUESTER, Policy, Propagation, Purpose, Reinvocation, Rule,
    Schedule,
};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::expressions::Names;
use super::formats::{self, Body, Named, Switch};
use super::namespaced::cluster_wide;
use super::policies::needs;
use super::{Loader, writes};
use crate::inputs::Input;
use crate::lookups::External;
use crate::program::{Format, NAME, Program, Targets, Work};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct GeneratingPolicy {
    match_constraints: Match,
    match_conditions: Vec<Named>,
    variables: Vec<Named>,
    generate: Vec<Body>,
    evaluation: GeneratingEvaluation,
    use_server_side_apply: bool,
    /// No write waits for it.
    webhook_configuration: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct GeneratingEvaluation {
    admission: Switch,
    generate_existing: Switch,
    synchronize: Switch,
    /// Removing a policy never deletes its objects.
    orphan_downstream_on_policy_delete: Switch,
    /// The worker's own writes never trigger a rule.
    skip_background_requests: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct DeletingPolicy {
    #[serde(default)]
    match_constraints: Match,
    #[serde(default)]
    conditions: Vec<Named>,
    #[serde(default)]
    variables: Vec<Named>,
    schedule: Schedule,
    deletion_propagation_policy: Option<Propagation>,
}

/// What each of the kinds is made into.
struct Parts {
    matches: Match,
    program: Program,
    action: Action,
    runs_on_writes: bool,
}

impl Loader<'_> {
    pub fn background_policy(&mut self) -> Option<Policy> {
        let document = self.document;
        let kind = cluster_wide(document.kind());
        let mut parts = match kind {
            "GeneratingPolicy" => self.generating_policy()?,
            "DeletingPolicy" => self.deleting_policy()?,
            _ => self.mutation_of_stored_objects()?,
        };
        self.check_match("spec.matchConstraints", &parts.matches);
        if parts.matches.resource_rules.is_empty() {
            self.refuse(
                "spec.matchConstraints.resourceRules",
                "at least one rule is required",
            );
        }
        let name = RuleName::of_policy(document.kind(), self.namespace(), document.name());
        self.confine(&mut parts.matches);
        let exceptions = self.take_exceptions(&mut parts.program);
        let background = self.needs_of(&parts);
        let origin = parts.program.origin.clone();
        let mut rule = Rule {
            name: name.clone(),
            phase: self.phase,
            matches: parts.matches,
            bindings: Vec::new(),
            exceptions,
            failure_policy: FailurePolicy::Fail,
            runs_on_writes: parts.runs_on_writes,
            runs_on_stored_objects: false,
            reinvocation: Reinvocation::Never,
            matches_mutated_labels: false,
            needs: needs(&parts.program, true),
            background: None,
            program: admission_policy::Program::new(NAME, parts.program.clone()),
        };
        if let Some(Work::Mutate(targets)) = &parts.program.work {
            let matches = targets.as_ref().map_or(&rule.matches, |it| &it.matches);
            self.output
                .merging_rules
                .extend(matches.resource_rules.clone());
            rule.needs
                .lookups
                .extend(targets.as_deref().into_iter().flat_map(lookups_of));
        }
        if let Err(problem) = rule.move_to_background(background, self.purpose) {
            self.refuse("spec.matchConstraints", problem);
        }
        let rules = vec![rule];
        Some(Policy {
            name,
            origin,
            rules,
        })
    }

    fn generating_policy(&mut self) -> Option<Parts> {
        let spec: GeneratingPolicy = self.spec()?;
        let mut names = Names {
            generates: true,
            ..Names::default()
        };
        let conditions = self.conditions(&spec.match_conditions, Names::default());
        let variables = self.variables(&spec.variables, names)?;
        names.variables = Some(&variables);
        if spec.generate.is_empty() {
            self.refuse("spec.generate", "an expression is required");
        }
        let texts = spec.generate.iter().map(|it| &it.expression);
        let work = Work::Generate(self.compile_each("spec.generate", texts, names));
        let is_on = |switch: &Switch| switch.enabled == Some(true);
        let existing = is_on(&spec.evaluation.generate_existing);
        Some(Parts {
            matches: spec.match_constraints,
            program: self.program(conditions, variables, work),
            action: Action::Generate {
                synchronize: is_on(&spec.evaluation.synchronize),
                existing,
                server_side_apply: spec.use_server_side_apply,
            },
            // Kyverno's own sweeps give a new trigger its objects, if they are for existing ones.
            runs_on_writes: existing || spec.evaluation.admission.enabled != Some(false),
        })
    }

    fn deleting_policy(&mut self) -> Option<Parts> {
        let mut spec: DeletingPolicy = self.spec()?;
        for_any_operation(&mut spec.match_constraints);
        let variables = self.variables(&spec.variables, Names::default())?;
        let names = Names {
            variables: Some(&variables),
            ..Names::default()
        };
        let texts = spec.conditions.iter().map(|it| &it.expression);
        let work = Work::Delete(self.compile_each("spec.conditions", texts, names));
        Some(Parts {
            matches: spec.match_constraints,
            program: self.program(Vec::new(), variables, work),
            action: Action::Delete {
                schedule: spec.schedule,
                propagation: spec.deletion_propagation_policy,
            },
            runs_on_writes: false,
        })
    }

    /// With no targets, it changes its triggers. Admission then sees to those that are written.
    fn mutation_of_stored_objects(&mut self) -> Option<Parts> {
        let spec: formats::Policy = self.spec()?;
        self.check_keys(&spec, Format::Kyverno);
        let mut names = Names {
            mutates: true,
            ..Names::default()
        };
        let variables = self.variables(&spec.variables, names)?;
        names.variables = Some(&variables);
        let conditions = self.conditions(&spec.match_conditions, names);
        let targets = self.targets(&spec, names);
        let mutations = self.mutations(&spec, names);
        Some(Parts {
            matches: spec.match_constraints,
            runs_on_writes: targets.is_some() || spec.evaluation.admission.enabled == Some(false),
            program: Program {
                mutations,
                replaces_atomics: spec.evaluation.use_server_side_apply,
                ..self.program(conditions, variables, Work::Mutate(targets.map(Box::new)))
            },
            action: Action::Mutate {
                existing: spec.evaluation.mutate_existing.enabled == Some(true),
            },
        })
    }

    fn targets(&mut self, spec: &formats::Policy, names: Names<'_>) -> Option<Targets> {
        const PATH: &str = "spec.targetMatchConstraints";
        let Some(mut written) = spec.target_match_constraints.clone() else {
            if !spec.target_match_conditions.is_empty() {
                self.refuse(
                    "spec.targetMatchConditions",
                    "they need targetMatchConstraints",
                );
            }
            return None;
        };
        let text = written.remove("expression").unwrap_or_default();
        let text = text.as_str().filter(|it| !it.is_empty());
        let expression = text.and_then(|it| self.compile(&format!("{PATH}.expression"), it, names));
        let matches = Match::deserialize(written).map_err(|error| self.refuse(PATH, error));
        let mut matches = matches.unwrap_or_default();
        for_any_operation(&mut matches);
        self.check_match(PATH, &matches);
        if matches.resource_rules.is_empty() && text.is_none() {
            self.refuse(PATH, "resourceRules or an expression is required");
        }
        let texts = spec.target_match_conditions.iter().map(|it| &it.expression);
        let kinds = writes::kinds_among(self.documents);
        let is_listed = |it: &&Kind| {
            matches
                .resource_rules
                .iter()
                .any(|rule| rule.is_for(&it.group, &it.resource))
        };
        let cluster_scoped = kinds
            .iter()
            .filter(is_listed)
            .filter(|it| !it.is_namespaced);
        let cluster_scoped = Vec::from_iter(cluster_scoped.map(|it| it.resource.clone()));
        if !cluster_scoped.is_empty() && !self.namespace().is_empty() {
            self.refuse(
                PATH,
                "a namespaced policy changes only what is in its own namespace",
            );
        }
        Some(Targets {
            cluster_scoped,
            matches,
            expression,
            conditions: self.compile_each("spec.targetMatchConditions", texts, names),
        })
    }

    fn compile_each<'t>(
        &mut self,
        path: &str,
        texts: impl Iterator<Item = &'t String>,
        names: Names<'_>,
    ) -> Vec<Expression> {
        let compile = |(index, text): (usize, &String)| {
            self.compile(&format!("{path}[{index}].expression"), text, names)
        };
        texts.enumerate().filter_map(compile).collect()
    }

    fn program(
        &self,
        conditions: Vec<Expression>,
        variables: Vec<(String, Expression)>,
        work: Work,
    ) -> Program {
        Program {
            format: Format::Kyverno,
            origin: self.document.origin("metadata.name"),
            conditions,
            variables,
            validations: Vec::new(),
            mutations: Vec::new(),
            mutates_templates: false,
            replaces_atomics: false,
            annotations: Vec::new(),
            exceptions: Vec::new(),
            namespace: self.namespace().to_owned(),
            global_references: Vec::new(),
            credentials: Default::default(),
            image_needs: Default::default(),
            images: None,
            is_generated: false,
            work: Some(work),
        }
    }

    fn needs_of(&mut self, parts: &Parts) -> Background {
        let mut background =
            Background::new(parts.action.clone(), self.document.value()["spec"].clone());
        let paths = |input: Input| {
            let expressions = parts.program.expressions();
            Vec::from_iter(expressions.flat_map(|it| it.paths_read(|it| it == input as usize)))
        };
        let owned = |path: Vec<&str>| path.into_iter().map(str::to_owned).collect();
        background.old_fields = paths(Input::OldObject).into_iter().map(owned).collect();
        let reads_the_user = paths(Input::Request)
            .iter()
            .any(|it| it.first().is_none_or(|it| *it == "userInfo"));
        let mut problems = Vec::new();
        if reads_the_user || !paths(Input::Authorizer).is_empty() {
            problems.push(NEEDS_REQUESTER.to_owned());
        }
        let mut calls = parts.program.expressions().flat_map(Expression::externals);
        if calls.any(|(function, _)| function == External::ImageMetadata as usize) {
            problems.push("a background rule asks no registry: have a mutation put what it needs in an annotation".to_owned());
        }
        problems.extend(writes::allow(
            &mut background,
            &parts.program,
            &parts.matches,
            self.documents,
        ));
        if self.purpose != Purpose::Test {
            problems.into_iter().for_each(|it| self.refuse("spec", it));
        }
        background
    }
}

/// For rules that choose stored objects, and no requests.
fn for_any_operation(matches: &mut Match) {
    let rules = matches
        .resource_rules
        .iter_mut()
        .chain(&mut matches.exclude_resource_rules);
    rules.for_each(|it| it.operations = vec!["*".to_owned()]);
}

/// What it takes to find the targets.
fn lookups_of(targets: &Targets) -> Vec<RbacRule> {
    let mut lookups = Vec::new();
    if targets.expression.is_none() {
        lookups.extend(
            targets
                .resources()
                .map(|(version, resource)| RbacRule::new("list", &version, resource)),
        );
    }
    if !targets.matches.namespace_selector.is_empty() {
        lookups.push(RbacRule::new("list", "v1", "namespaces"));
    }
    lookups
}
