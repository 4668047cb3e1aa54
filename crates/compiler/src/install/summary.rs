//! What the reports say about each policy of an [`Install`](super::Install).

use std::collections::BTreeSet;

use admission::Mode;
use admission_policy::{Phase, Policy, ResourceRule, Rule};
use serde_json::Value;

use crate::placement::{Place, Placement};
use crate::settings::SettingsFile;

/// One policy: what it matches, what it does and where it runs.
#[derive(Clone)]
pub struct PolicySummary {
    /// Its `metadata.name`.
    pub name: String,
    /// The `kind` of its document.
    pub kind: String,
    /// The file that it was read from.
    pub file: String,
    /// The line of that file at which it starts.
    pub line: usize,
    /// Its match rules, each as `CREATE,UPDATE pods in core/v1`.
    pub matches: BTreeSet<String>,
    /// The resources of those rules, in the policy's order.
    pub resources: Vec<String>,
    /// What its bindings do: `deny`, `mutate`, `warn` or `audit`.
    pub actions: BTreeSet<&'static str>,
    /// The objects by which the API server runs it. With none, it runs in the function.
    pub native: Vec<Value>,
    /// Why it runs where it does.
    pub reason: String,
    /// Whole sentences about what else its author should know.
    pub notes: Vec<String>,
    /// The resources, such as Secrets, that the function is sent only because this policy names them.
    pub sends: Vec<String>,
}

impl PolicySummary {
    pub(super) fn of_each(
        settings: &SettingsFile,
        phase: Phase,
        placement: &Placement,
    ) -> Vec<Self> {
        let set = settings.policies_in_effect(phase);
        let summarize = |(policy, place): (&Policy, &Place)| {
            let bindings = policy.rules.iter().flat_map(|it| &it.bindings);
            let rules = Vec::from_iter(policy.rules.iter().flat_map(Rule::all_match_rules));
            let [named, _] = policy.sensitive_resources();
            let mut in_function = placement.function.policies.iter();
            let is_sent = in_function.any(|it| it.name == policy.name);
            Self {
                name: policy.name.clone(),
                kind: policy.kind.clone(),
                file: policy.origin.file.to_string(),
                line: policy.origin.line,
                matches: rules.iter().map(describe).collect(),
                resources: rules.into_iter().flat_map(|it| it.resources).collect(),
                actions: bindings.map(|it| action(phase, it.mode)).collect(),
                native: place.objects.clone(),
                reason: place.reason.clone(),
                notes: notes(settings, policy, place),
                sends: Vec::from_iter(named.iter().filter(|_| is_sent).map(ToString::to_string)),
            }
        };
        let placed = set.policies.iter().zip(&placement.places);
        placed.map(summarize).collect()
    }

    /// Whether the API server runs it.
    pub fn is_native(&self) -> bool {
        !self.native.is_empty()
    }
}

fn action(phase: Phase, mode: Mode) -> &'static str {
    match (phase, mode) {
        (Phase::Mutate, Mode::Deny) => "mutate",
        _ => mode.name(),
    }
}

fn describe(rule: &ResourceRule) -> String {
    let groups = rule.api_groups.iter();
    let groups = Vec::from_iter(groups.map(|it| if it.is_empty() { "core" } else { it }));
    let [operations, resources, versions] =
        [&rule.operations, &rule.resources, &rule.api_versions].map(|it| it.join(","));
    format!(
        "{operations} {resources} in {}/{versions}",
        groups.join(",")
    )
}

fn notes(settings: &SettingsFile, policy: &Policy, place: &Place) -> Vec<String> {
    let mut notes = Vec::new();
    let without_schema = |it: &Rule| {
        it.program
            .loaded()
            .resources_without_schema(it, settings.policies().documents(it.phase))
    };
    let unknown = Vec::from_iter(policy.rules.iter().flat_map(without_schema));
    if !unknown.is_empty() {
        notes.push(format!(
            "The files have no schema for {}, so a merge into a list needs the cluster's CRD",
            unknown.join(", ")
        ));
    }
    let [named, left_out] = policy.sensitive_resources();
    if !named.is_empty() && !place.is_native() {
        notes.push(format!(
            "It names {}, which are therefore sent there",
            named.join(", ")
        ));
    }
    if !left_out.is_empty() {
        notes.push(format!(
            "Its wildcard leaves out {}, which a policy must name",
            left_out.join(", ")
        ));
    }
    notes
}
