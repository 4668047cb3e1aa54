//! The rules that run in the background: `generate`, `mutate.targets`, and the cleanup policies.

mod formats;
mod objects;

use std::collections::BTreeSet;

use admission::{FailurePolicy, RuleName};
use admission_manifest::apiserver::kinds::Kind;
use admission_policy::{
    Action as BackgroundAction, Background, Document, Match, NEEDS_REQUESTER, Policy, Purpose,
    Reinvocation, ResourceRule, Rule, Scope,
};
use serde_json::Value;

use self::formats::{CleanupPolicy, Generation};
use super::formats::{self as common, is_blank};
use super::kinds::literal_or_any;
use super::matching::share_namespace_selector;
use super::parser::Parser;
use super::policy::{exceptions, own_namespace};
use super::{Loader, Output, namespace_of};
use crate::lazy::Lazy;
use crate::matching::{Filter, Filters, KindSelector};
use crate::program::background::{TARGET, Work};
use crate::program::{Action, Autogen, Body, NAME, Program, Variant};

impl Loader<'_> {
    /// A CleanupPolicy or a ClusterCleanupPolicy.
    pub(super) fn cleanup_policy(
        &self,
        document: &Document,
        output: &mut Output,
    ) -> Option<Policy> {
        let spec: CleanupPolicy = output.spec(document)?;
        let name = RuleName::of_policy(document.kind(), namespace_of(document), document.name());
        let mut parser = Parser::new(self, document, output);
        parser.namespace = namespace_of(document);
        // `helm template` leaves it out, whatever the release's namespace.
        parser.require(
            document.kind() != "CleanupPolicy"
                || !document.namespace().is_empty()
                || self.purpose == Purpose::Test,
            "metadata.namespace",
            "it names none, and so would delete in the namespace default: name its own",
        );
        parser.names.push(TARGET.to_owned());
        let excludes = parser.filters("spec.exclude", &spec.exclude);
        let context = parser.context("spec.context", &spec.context);
        let conditions = parser.optional_conditions("spec.conditions", spec.conditions.as_ref());
        let body = Body {
            // A cleanup is no request, so Kyverno passes over an exclusion's operations.
            excludes: excludes?.map(|it| {
                it.ignoring_selector_for_namespaces()
                    .edited(|it| it.operations.clear())
            }),
            match_conditions: None,
            context: context?,
            preconditions: None,
            exceptions: Vec::new(),
            action: Action::Background(Work::Delete(conditions?).into()),
            reads_roles: parser.reads_roles,
        };
        let action = BackgroundAction::Delete {
            schedule: spec.schedule,
            propagation: spec.deletion_propagation_policy,
        };
        parser.background = Some(Background::new(action, document.value()["spec"].clone()));
        let rule = parser.background_rule(name.clone(), "spec", &spec.matches, body, false)?;
        Some(Policy {
            name,
            origin: document.origin("metadata.name"),
            rules: vec![rule],
        })
    }
}

impl Parser<'_> {
    /// A rule that has `generate` or `mutate.targets`.
    pub(super) fn triggered_rule(
        mut self,
        policy: &RuleName,
        (path, json): (&str, &Value),
        rule: &common::Rule,
        spec: &common::Policy,
    ) -> Option<Rule> {
        let action = match is_blank(&rule.generate) {
            true => BackgroundAction::Mutate {
                existing: (rule.mutate.mutate_existing_on_policy_update)
                    .unwrap_or(spec.mutate_existing_on_policy_update),
            },
            false => BackgroundAction::Generate {
                synchronize: rule.generate["synchronize"] == true,
                existing: (rule.generate["generateExisting"].as_bool())
                    .unwrap_or(spec.generate_existing || spec.generate_existing_on_policy_update),
                server_side_apply: spec.use_server_side_apply,
            },
        };
        // Kyverno's own sweeps run a rule for existing triggers on the new ones too.
        let runs_on_writes = spec.admission != Some(false)
            || matches!(
                action,
                BackgroundAction::Generate { existing: true, .. }
                    | BackgroundAction::Mutate { existing: true }
            );
        self.background = Some(Background::new(action, json.clone()));
        if rule.skip_background_requests == Some(false) {
            let problem =
                "what another rule writes never triggers it here: give it that rule's trigger";
            self.warn(&format!("{path}.skipBackgroundRequests"), problem);
        }
        let conditions = Value::from(spec.webhook_configuration.match_conditions.clone());
        self.note_reads_in(
            &conditions
                .to_string()
                .replace("oldObject", "request.oldObject"),
        );
        let body = self.body(path, rule, Autogen::None, spec)?;
        self.background_rule(
            policy.with_rule(&rule.name),
            path,
            &rule.matches,
            body,
            runs_on_writes,
        )
    }

    /// What the rule at `path` does.
    pub(super) fn work(&mut self, path: &str, rule: &common::Rule) -> Option<Work> {
        if is_blank(&rule.generate) {
            return self.mutation_of_targets(&format!("{path}.mutate"), rule);
        }
        let path = format!("{path}.generate");
        let written: Generation = self.read(&path, &rule.generate)?;
        self.generation(&path, &written)
    }

    fn background_rule(
        mut self,
        name: RuleName,
        path: &str,
        written: &common::MatchResources,
        body: Body,
        runs_on_writes: bool,
    ) -> Option<Rule> {
        let match_path = format!("{path}.match");
        let filters = self.filters(&match_path, written)?;
        let mut filters =
            filters.or_else(|| self.refuse(&match_path, "say which resources the rule is for"))?;
        let mut background = self.background.take()?;
        let matches = Match {
            namespace_selector: share_namespace_selector(&mut filters)
                .and(&own_namespace(self.namespace)),
            resource_rules: self.trigger_rules(&filters, background.is_cleanup()),
            ..Match::default()
        };
        self.require(
            !matches.resource_rules.is_empty(),
            &match_path,
            "name a kind under resources.kinds",
        )?;
        let mut triggers = filters.filters().iter().flat_map(|it| &it.kinds);
        if triggers.any(|it| {
            it.kind == "ClusterPolicy" && it.group.as_ref().is_none_or(|it| it == "kyverno.io")
        }) {
            let problem = "no ClusterPolicy is left to trigger it once Kyverno is uninstalled: \
                           match another kind";
            self.warn(&match_path, problem);
        }
        let of_exceptions = body.exceptions.iter().map(|it| &it.matches);
        let all = Vec::from_iter(
            [&filters]
                .into_iter()
                .chain(&body.excludes)
                .chain(of_exceptions),
        );
        self.allow_namespace_lookup(all.iter().copied());
        let all = Vec::from_iter(all.into_iter().flat_map(Filters::filters));
        if self.reads_the_requester(&all) && self.loader.purpose != Purpose::Test {
            return self.refuse(path, NEEDS_REQUESTER);
        }
        background.old_fields = self.old_fields(&all, &matches);
        background
            .named_namespaces
            .extend(filters.filters().iter().flat_map(named_namespaces));
        if background.is_cleanup()
            && let Err(problem) = background.allow_writes_to_all(&matches.resource_rules)
            && self.loader.purpose != Purpose::Test
        {
            return self.refuse(&match_path, problem);
        }
        let body = Lazy::new(body)
            .ok()
            .or_else(|| self.refuse(path, "it is nested too deeply"))?;
        let program = Program {
            image_needs: std::mem::take(&mut self.image_needs),
            origin: self.document.origin(path),
            sources: self
                .sources
                .iter()
                .map(|it| it.identity().map(str::to_owned))
                .collect(),
            variants: vec![Variant {
                autogen: Autogen::None,
                matches: filters,
                body,
            }],
            applies_one_rule: false,
        };
        self.output.sources.append(&mut self.sources);
        let mut rule = Rule {
            name,
            phase: self.loader.phase,
            matches,
            bindings: Vec::new(),
            exceptions: exceptions(&program),
            failure_policy: FailurePolicy::Fail,
            runs_on_writes,
            runs_on_stored_objects: false,
            reinvocation: Reinvocation::Never,
            matches_mutated_labels: false,
            needs: std::mem::take(&mut self.needs),
            background: None,
            program: admission_policy::Program::new(NAME, program),
        };
        match rule.move_to_background(background, self.loader.purpose) {
            Ok(()) => Some(rule),
            Err(problem) => self.refuse(&match_path, problem),
        }
    }

    /// A rule runs for a DELETE only if it says so.
    fn trigger_rules(&mut self, filters: &Filters, is_cleanup: bool) -> Vec<ResourceRule> {
        let mut rules = BTreeSet::new();
        for filter in filters.filters() {
            let narrowing = match filters {
                Filters::Any(_) => std::slice::from_ref(filter),
                Filters::All(all) => all,
            };
            let written = narrowing
                .iter()
                .map(|it| &it.operations)
                .find(|it| !it.is_empty());
            let operations = match (written, is_cleanup) {
                (_, true) => vec!["*".to_owned()],
                (Some(written), false) => written.clone(),
                (None, false) => vec!["CREATE".to_owned(), "UPDATE".to_owned()],
            };
            for kind in &filter.kinds {
                for (group, resource) in self.resources_of(kind) {
                    rules.insert(ResourceRule {
                        api_groups: vec![group],
                        api_versions: vec![literal_or_any(kind.version.as_deref()).to_owned()],
                        resources: vec![resource],
                        operations: operations.clone(),
                        scope: if self.namespace.is_empty() {
                            Scope::Any
                        } else {
                            Scope::Namespaced
                        },
                        resource_names: Vec::new(),
                    });
                }
            }
        }
        Vec::from_iter(rules)
    }

    /// Each with its group. RBAC is made from them, so a kind that is known stands for no other.
    fn resources_of(&mut self, kind: &KindSelector) -> Vec<(String, String)> {
        let known = self.loader.kinds.named_by(kind);
        self.sources.extend(
            known
                .iter()
                .filter_map(|(_, definition)| definition.cloned()),
        );
        let mut resources = Vec::from_iter(
            known
                .iter()
                .map(|(it, _)| (it.group.clone(), it.resource.clone())),
        );
        if resources.is_empty() {
            let plural = match kind.has_wildcard_kind() {
                true => "*".to_owned(),
                false => Kind::guess("", &kind.kind).resource,
            };
            resources.push((literal_or_any(kind.group.as_deref()).to_owned(), plural));
        }
        for (_, resource) in resources
            .iter_mut()
            .filter(|_| !kind.subresource.is_empty())
        {
            *resource = format!("{resource}/{}", kind.subresource);
        }
        resources
    }

    fn reads_the_requester(&self, filters: &[&Filter]) -> bool {
        let selects_by_it = |it: &&Filter| {
            !(it.subjects.is_empty() && it.roles.is_empty() && it.cluster_roles.is_empty())
        };
        let is_about_it = |path: &Vec<String>| match &path[..] {
            [request, field, ..] if request == "request" => field == "userInfo",
            [name, ..] => name.starts_with("serviceAccountName") && !self.names.contains(name),
            [] => false,
        };
        self.reads_roles
            || filters.iter().any(selects_by_it)
            || self.paths_read.iter().any(is_about_it)
    }

    /// In a DELETE, `request.object`, `images` and the filters read the old object too.
    fn old_fields(&self, filters: &[&Filter], matches: &Match) -> BTreeSet<Vec<String>> {
        let is_for_deletions = matches
            .resource_rules
            .iter()
            .any(|it| it.operations.iter().any(|it| it == "DELETE"));
        let mut fields = BTreeSet::new();
        for path in &self.paths_read {
            let path = Vec::from_iter(path.iter().map(String::as_str));
            fields.extend(match path[..] {
                ["request"] => Some(Vec::new()),
                ["request", "oldObject", ..] => Some(path[2..].to_vec()),
                ["request", "object", ..] if is_for_deletions => Some(path[2..].to_vec()),
                ["images", ..] if is_for_deletions => Some(vec!["spec"]),
                _ => None,
            });
        }
        if is_for_deletions && filters.iter().any(|it| !it.annotations.is_empty()) {
            fields.insert(vec!["metadata", "annotations"]);
        }
        fields
            .into_iter()
            .map(|it| it.into_iter().map(str::to_owned).collect())
            .collect()
    }
}

fn named_namespaces(filter: &Filter) -> impl Iterator<Item = String> {
    let is_for_namespaces = filter.kinds.iter().any(|it| it.kind == "Namespace");
    let names = filter.names.iter().filter(move |_| is_for_namespaces);
    filter.namespaces.iter().chain(names).cloned()
}
