//! A rule: when it runs, what it matches, what it needs, and its program.

pub(crate) mod compile;
pub(crate) mod program;

use std::collections::BTreeSet;

use admission::{FailurePolicy, Mode, RbacRule, RuleName};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::program::Program;
use crate::background::Background;
use crate::excluded_resources;
use crate::matching::{Match, ResourceRule, Selector};
use crate::parameters::Parameters;
use crate::phase::Phase;

/// One rule of a policy.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    /// Its policy's name, and its own in a language that names rules.
    pub name: RuleName,
    /// When it runs.
    pub phase: Phase,
    /// What it is for, with the resources that autogen added.
    pub matches: Match,
    /// It does nothing without one. A language that has no bindings makes one for each rule.
    pub bindings: Vec<Binding>,
    /// The PolicyExceptions that name it. Its program tests whether one applies.
    pub exceptions: Vec<Exception>,
    /// What an error leads to.
    pub failure_policy: FailurePolicy,
    /// Whether it is evaluated at admission or, in the background, after a write to a trigger.
    pub runs_on_writes: bool,
    /// Whether an audit evaluates it.
    pub runs_on_stored_objects: bool,
    /// When a mutation runs a second time.
    pub reinvocation: Reinvocation,
    /// Whether its selectors see the labels that earlier mutations have set.
    pub matches_mutated_labels: bool,
    /// What it reads, as far as the engine must know.
    pub needs: Needs,
    /// What a rule of [`Phase::Background`] writes, and when.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub background: Option<Box<Background>>,
    /// What it does.
    pub program: Program,
}

/// When a mutation runs a second time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Reinvocation {
    /// It runs once.
    Never,
    /// After a change by a later mutation.
    AfterLaterChange,
    /// After such a change, or after its own.
    AfterAnyChange,
    /// With all others like it, in one call, again and again until nothing changes. They run after
    /// the other mutations, by kind and then by name, and must have one namespace selector.
    UntilNothingChanges,
}

/// What a rule reads, as far as the engine must know.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Needs {
    /// What it looks up in the cluster.
    pub lookups: BTreeSet<RbacRule>,
    /// Whether no API server can run it, whatever its version.
    #[serde(default)]
    pub function: bool,
    /// Whether it reads the request's Namespace.
    pub namespace: bool,
    /// Whether its result can depend on the object's finalizers or owners.
    pub finalizers_or_owners: bool,
}

/// One use of a rule.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Binding {
    /// Its name. One that a language made has none.
    pub name: String,
    /// The strictest of its actions.
    pub mode: Mode,
    /// Whether the setting `modes` gave it that mode.
    #[serde(skip)]
    pub is_mode_from_settings: bool,
    /// What it narrows the rule to.
    pub resources: Match,
    /// The rule is evaluated once with each of these. With none, its parameter is null.
    pub parameters: Option<Parameters>,
    /// The [key](crate::Entry::key) of its webhook entry when all policies run in the function.
    #[serde(rename = "route")]
    pub entry: String,
    /// The key of its webhook entry when other policies run in the API server, so that one bundle
    /// serves every placement. For a mutation, it is the key of its namespace selector.
    #[serde(default, rename = "routeApart", alias = "route_apart")]
    pub narrow_entry: String,
    /// What the API server can test before it calls. Only the compiler sets this.
    #[serde(skip)]
    pub filter: Option<EntryFilter>,
}

impl Binding {
    /// What becomes of one of several actions, such as an override for some namespaces. The setting
    /// `modes` replaces the rule's `own` and its `strictest`, and is a ceiling for the others.
    pub fn mode_for(&self, written: Mode, own: Mode, strictest: Mode) -> Mode {
        match written == strictest || written == own && self.is_mode_from_settings {
            true => self.mode,
            false => written.at_most(self.mode),
        }
    }
}

/// What a webhook entry tests for one binding, beside its rules and its namespace selector.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EntryFilter {
    /// A match condition.
    pub condition: Option<String>,
    /// The object's labels.
    pub object_selector: Selector,
    /// Whether it is sent only requests that are exempt for now, which an outage must not block.
    pub is_for_exempt_requests: bool,
}

/// A PolicyException.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Exception {
    /// Its namespace and name.
    pub name: String,
    /// When it stops applying.
    pub expires_at: Option<Timestamp>,
    /// Whether a test counts it as `pass`, and not as `skip`.
    pub is_pass: bool,
}

impl Rule {
    /// Its bindings, if it runs on writes.
    pub fn admitting(&self) -> impl Iterator<Item = &Binding> {
        self.bindings.iter().filter(|_| self.runs_on_writes)
    }

    /// What a function must be able to read in order to run it.
    pub fn rbac(&self) -> impl Iterator<Item = RbacRule> {
        let namespace = (self.needs.namespace).then(|| RbacRule::new("get", "v1", "namespaces"));
        let lookups = self.needs.lookups.iter().cloned();
        lookups.chain(self.parameter_lookups()).chain(namespace)
    }

    fn parameter_lookups(&self) -> impl Iterator<Item = RbacRule> {
        let parameters = self.bindings.iter().flat_map(|it| &it.parameters);
        parameters.filter_map(|it| Some(it.in_cluster.as_ref()?.lookup("").rbac_rule))
    }

    /// The match rules for all that `binding` can match, before its exclusions and selectors.
    pub fn match_rules(&self, binding: &Binding) -> Vec<ResourceRule> {
        let own = &self.matches.resource_rules;
        let narrowing = &binding.resources.resource_rules;
        if narrowing.is_empty() {
            return own.clone();
        }
        let narrowed = |rule: &ResourceRule| {
            Vec::from_iter(narrowing.iter().filter_map(|by| rule.narrowed_to(by)))
        };
        own.iter().flat_map(narrowed).collect()
    }

    /// The [match rules](Self::match_rules) of all its bindings.
    pub fn all_match_rules(&self) -> Vec<ResourceRule> {
        Vec::from_iter(self.bindings.iter().flat_map(|it| self.match_rules(it)))
    }

    /// Whether one of its bindings is for this resource, with any subresource.
    pub fn may_match(&self, group: &str, resource: &str) -> bool {
        (self.all_match_rules().iter()).any(|it| it.is_for(group, resource))
    }

    /// Whether it is a mutation that runs [until nothing changes](Reinvocation::UntilNothingChanges).
    pub fn repeats(&self) -> bool {
        self.reinvocation == Reinvocation::UntilNothingChanges
    }

    /// What orders mutations, given its place in its policy. A space sorts before any character of
    /// a name. Those that [repeat](Self::repeats) share the last position, so no range divides them.
    pub fn position(&self, index: usize, binding: &Binding) -> String {
        let (name, kind, namespace) = (self.name.name(), self.name.kind(), self.name.namespace());
        match self.repeats() {
            true => "~".to_owned(),
            false => format!("{name} {kind} {namespace} {index:04} {}", binding.name),
        }
    }

    /// Whether it is for updates.
    pub fn matches_updates(&self) -> bool {
        let rules = self.matches.resource_rules.iter();
        (rules.flat_map(|it| &it.operations)).any(|it| it == "UPDATE" || it == "*")
    }

    /// Whether its parameter is a Secret.
    pub fn has_secret_parameter(&self) -> bool {
        (self.parameter_lookups()).any(|it| it.is_for_secrets())
    }

    /// Whether its program looks up Secrets.
    pub fn looks_up_secrets(&self) -> bool {
        self.needs.lookups.iter().any(RbacRule::is_for_secrets)
    }

    /// Whether it can be evaluated with a Secret, as its object, as its parameter or from a lookup.
    pub fn may_see_secrets(&self) -> bool {
        let [named, _] = self.sensitive_resources();
        named.contains("secrets") || self.has_secret_parameter() || self.looks_up_secrets()
    }

    /// Whether one request can match both, as far as their match rules show.
    pub fn overlaps(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(Self::all_match_rules);
        (ours.iter()).any(|rule| theirs.iter().any(|by| rule.narrowed_to(by).is_some()))
    }

    /// Of Secrets, Leases, Events, Nodes, and token and access reviews: those that it names, and
    /// those that it would match if a wildcard covered them.
    pub fn sensitive_resources(&self) -> [BTreeSet<&'static str>; 2] {
        excluded_resources::named_and_left_out(&self.all_match_rules())
    }

    /// Those of the [sensitive resources](Self::sensitive_resources) that its author's wildcard
    /// leaves out. A custom kind whose plural is not known is registered as `*`, but is no wildcard.
    pub fn left_out_by_its_wildcard(&self) -> BTreeSet<&'static str> {
        let has_wildcard = self
            .program
            .loaded()
            .kinds()
            .iter()
            .any(|it| it.contains(['*', '?']));
        let [_, mut left_out] = self.sensitive_resources();
        left_out.retain(|_| has_wildcard);
        left_out
    }
}
