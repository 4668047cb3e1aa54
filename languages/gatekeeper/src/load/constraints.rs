//! Each constraint, with its template, as a policy.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::OnceLock;

use admission::{FailurePolicy, Mode};
use admission_policy::{
    Binding, Document, Needs, Phase, Purpose, Reinvocation, ResourceRule, Rule,
};
use admission_rego::Location;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use super::matching::{of_rules, selector_by_name};
use super::resources::rule;
use super::templates::{self, Code, KIND_POINTER, RegoSource};
use super::{CONSTRAINTS, Loader, TEMPLATES, Unknown, expansions, name_of};
use crate::constraint::{Constraint, Rego, Template};
use crate::expansion::Expansions;
use crate::matching::{WRITES, namespace_lookup};
use crate::program::{NAME, Program};
use crate::review::Source;

const WEBHOOK: &str = "validation.gatekeeper.sh";
const NATIVE: &str = "vap.k8s.io";
const AUDIT: &str = "audit.gatekeeper.sh";
const GATOR: &str = "gator.gatekeeper.sh";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    enforcement_action: Action,
    scoped_enforcement_actions: Vec<ScopedAction>,
    #[serde(rename = "match")]
    _match: IgnoredAny,
    #[serde(rename = "parameters")]
    _parameters: IgnoredAny,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    #[default]
    #[serde(rename = "")]
    Unset,
    Deny,
    Warn,
    Dryrun,
    Scoped,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScopedAction {
    action: Action,
    enforcement_points: Vec<EnforcementPoint>,
}

#[derive(Deserialize)]
struct EnforcementPoint {
    name: String,
}

impl Action {
    pub fn mode(self) -> Option<Mode> {
        match self {
            Self::Unset | Self::Deny => Some(Mode::Deny),
            Self::Warn => Some(Mode::Warn),
            Self::Dryrun => Some(Mode::Audit),
            Self::Scoped => None,
        }
    }
}

impl Spec {
    /// The strictest action at any of these enforcement points, if it is enforced at one.
    fn mode_at(&self, points: &[&str]) -> Option<Mode> {
        let is_there =
            |point: &EnforcementPoint| point.name == "*" || points.contains(&&*point.name);
        let scoped = self.scoped_enforcement_actions.iter();
        let modes = scoped.filter(|it| it.enforcement_points.iter().any(is_there));
        let strictest = modes
            .filter_map(|it| it.action.mode())
            .max_by_key(|it| it.strictness());
        self.enforcement_action.mode().or(strictest)
    }
}

impl Loader<'_> {
    pub(super) fn add_constraints(&mut self) {
        let (expansions, constraints) = (self.expansions(), self.documents_of(CONSTRAINTS));
        let mut templates = BTreeMap::new();
        for document in self.documents_of(TEMPLATES) {
            let (kind, template) = (document.text(KIND_POINTER), self.template(document));
            if !constraints.iter().any(|it| it.kind() == kind) {
                if let Some(Code::Cel(path)) = template.as_ref().map(|it| &it.code) {
                    self.cel_rule(document, path, "dyn(null)", &any_write());
                }
                let problem = format!("it has no constraint, so it does nothing: add a {kind}");
                self.warn(document, "metadata.name", problem);
            }
            if templates.insert(kind, template).is_some() {
                let problem = format!("another template has the kind {kind} too: remove one");
                self.refuse(document, "spec.crd.spec.names.kind", problem);
            }
        }
        for document in constraints {
            match templates.get(document.kind()) {
                Some(Some(template)) => {
                    if let Some(rule) = self.constraint(document, template, &expansions) {
                        self.add_policy(document, rule);
                    }
                }
                // Its template has been refused.
                Some(None) => {}
                None => {
                    let problem = "no ConstraintTemplate among the policy files has this kind: add \
                                   it, or remove the constraint";
                    self.refuse(document, "kind", problem);
                }
            }
        }
    }

    fn constraint(
        &mut self,
        document: &Document,
        template: &templates::Template<'_>,
        all_expansions: &Expansions,
    ) -> Option<Rule> {
        let parameters = self.parameters(document, template);
        let (spec, criteria) = (self.read::<Spec>(document, "spec"), self.criteria(document));
        let (spec, mut criteria) = (spec?, criteria?);
        self.warn_of_unknown(document, "spec", spec.unknown.keys());
        let on_writes = match template.code {
            _ if self.purpose == Purpose::Test => spec.mode_at(&[GATOR]),
            Code::Cel(_) => spec.mode_at(&[WEBHOOK, NATIVE]),
            Code::Rego(..) => spec.mode_at(&[WEBHOOK]),
        };
        let in_audits = spec
            .mode_at(&[AUDIT])
            .filter(|_| self.purpose != Purpose::Test);
        if spec.mode_at(&[WEBHOOK, NATIVE, AUDIT, GATOR]).is_none() {
            let problem =
                format!("`scoped` needs an action for {WEBHOOK}, {NATIVE}, {AUDIT} or {GATOR}");
            self.refuse(document, "spec.scopedEnforcementActions", problem);
        }

        let expansions = expansions::for_constraint(all_expansions, &criteria);
        let mut rules = self.rules_for_kinds(document, &criteria.kinds);
        rules.retain(|_| criteria.has_source(Source::Original));
        for expansion in &expansions.templates {
            rules.extend(self.rules_for_apply_to(&expansion.apply_to));
        }
        let exclusions = self.config.for_constraints.clone();
        let by_name = selector_by_name(
            &criteria.namespaces,
            &criteria.excluded_namespaces,
            &exclusions,
        );
        let mut matches = of_rules(rules, take(&mut criteria.namespace_selector).and(&by_name));
        // A generated object has labels of its own.
        if expansions.templates.is_empty() {
            matches.object_selector = take(&mut criteria.label_selector);
        }

        let (code, mut needs, failure_policy) = match &template.code {
            Code::Rego(source, program) => {
                let (rego, needs) = self.rego_of(template.document, source, program, parameters);
                (Template::Rego(rego.into()), needs, FailurePolicy::Fail)
            }
            Code::Cel(path) => {
                let Some(constant) = admission_cel::literal(&parameters) else {
                    self.refuse(
                        document,
                        "spec.parameters",
                        "they are too large or too deep for CEL",
                    );
                    return None;
                };
                let rules = [&matches.resource_rules[..], &any_write()].concat();
                let rule = self.cel_rule(template.document, path, &constant, &rules)?;
                (Template::Cel(rule.program), rule.needs, rule.failure_policy)
            }
        };
        needs.function |= !expansions.templates.is_empty();
        if expansions
            .mutators
            .iter()
            .any(|it| !it.criteria.namespace_selector.is_empty())
        {
            needs.lookups.insert(namespace_lookup("").rbac_rule);
        }
        let mode = on_writes.or(in_audits);
        let constraint = Constraint {
            origin: document.origin("metadata.name"),
            criteria,
            exclusions,
            mode: mode.unwrap_or(Mode::Audit),
            template: code,
            expansions,
        };
        // With no rules, a match would be for everything.
        let is_bound = mode.is_some() && !matches.resource_rules.is_empty();
        Some(Rule {
            name: name_of(document),
            phase: Phase::Validate,
            matches,
            bindings: Vec::from_iter(is_bound.then(|| Binding {
                mode: constraint.strictest_mode(),
                ..Binding::default()
            })),
            exceptions: Vec::new(),
            failure_policy,
            runs_on_writes: on_writes.is_some(),
            runs_on_stored_objects: in_audits.is_some(),
            reinvocation: Reinvocation::Never,
            matches_mutated_labels: false,
            background: None,
            needs,
            program: admission_policy::Program::new(NAME, Program::Constraint(constraint.into())),
        })
    }

    fn rego_of(
        &mut self,
        template: &Document,
        source: &RegoSource,
        program: &admission_rego::Program,
        parameters: Value,
    ) -> (Rego, Needs) {
        let (inventory, lookups) = self.inventory(template, source, program);
        let tested = ["DELETE", "CONNECT"].into_iter().filter_map(|operation| {
            let location = program
                .mention_of("operation")
                .and(program.mention_of(operation))?;
            Some((operation, source.origin(template, location)))
        });
        let parameters = if parameters.is_null() {
            json!({})
        } else {
            parameters
        };
        let first_line = Location { module: 0, line: 1 };
        let rego = Rego {
            origin: source.origin(template, first_line),
            modules: source.modules().into_iter().map(str::to_owned).collect(),
            version: source.version,
            parameters: to_raw_value(&parameters).expect("a Value is always JSON"),
            inventory,
            tested_operations: tested.collect(),
            compiled: OnceLock::new(),
        };
        let needs = Needs {
            lookups,
            function: true,
            namespace: ["namespaceObject", "_unstable"]
                .iter()
                .any(|it| program.mention_of(it).is_some()),
            // Rego can read any field by a computed name.
            finalizers_or_owners: true,
        };
        (rego, needs)
    }
}

/// A ValidatingAdmissionPolicy needs a rule, and a template's CEL may be for any kind.
fn any_write() -> [ResourceRule; 1] {
    [rule("*", "*", &WRITES)]
}
