//! What the reports say about each rule of an [`Install`](super::Install).

use std::collections::BTreeSet;

use admission::{Mode, RuleName};
use admission_policy::{Action, Phase, Policy, ResourceRule, Rule};
use serde_json::Value;

use crate::placement::{Place, Placement};
use crate::settings::SettingsFile;

/// One rule of a policy: what it matches, what it does and where it runs.
#[derive(Clone)]
pub struct PolicySummary {
    /// Which rule it is.
    pub name: RuleName,
    /// When it runs.
    pub phase: Phase,
    /// The file that it was read from.
    pub file: String,
    /// The line of that file at which it starts.
    pub line: usize,
    /// Its match rules, each as `CREATE,UPDATE pods in core/v1`.
    pub matches: BTreeSet<String>,
    /// The resources of those rules, in the policy's order.
    pub resources: Vec<String>,
    /// What its bindings do: `deny`, `mutate`, `generate`, `delete`, `warn` or `audit`.
    pub actions: BTreeSet<&'static str>,
    /// The native objects that would run it alone. With none, it runs in the function.
    pub native: Vec<Value>,
    /// Whether the function is sent any request for it. That may be so for a native rule too.
    pub is_sent: bool,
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
        let summarize = |((policy, rule), place): ((&Policy, &Rule), &Place)| {
            let rules = rule.all_match_rules();
            let [named, _] = rule.sensitive_resources();
            let is_sent = placement.function.rules().any(|it| it.name == rule.name);
            Self {
                name: rule.name.clone(),
                phase,
                file: policy.origin.file.to_string(),
                line: policy.origin.line,
                matches: rules.iter().map(describe).collect(),
                resources: rules.into_iter().flat_map(|it| it.resources).collect(),
                actions: rule
                    .bindings
                    .iter()
                    .map(|it| action(rule, it.mode))
                    .collect(),
                native: place.objects.clone(),
                is_sent,
                reason: place.reason.clone(),
                notes: notes(settings, rule, place),
                sends: Vec::from_iter(named.iter().filter(|_| is_sent).map(ToString::to_string)),
            }
        };
        let rules =
            (set.policies.iter()).flat_map(|it| it.rules.iter().map(move |rule| (it, rule)));
        rules.zip(&placement.places).map(summarize).collect()
    }

    pub(super) fn of_background_rules(settings: &SettingsFile) -> Vec<Self> {
        let place = |rule: &Rule| Place {
            rule: rule.name.clone(),
            reason: match rule.background.as_ref().map(|it| &it.action) {
                Some(Action::Delete { schedule, .. }) => {
                    format!("it runs on the schedule {:?}", schedule.as_str())
                }
                _ => "it writes other objects, once its trigger is stored".to_owned(),
            },
            objects: Vec::new(),
        };
        let function = settings.policies_in_effect(Phase::Background).clone();
        let places = function.rules().map(place).collect();
        Self::of_each(
            settings,
            Phase::Background,
            &Placement {
                places,
                native: Vec::new(),
                function,
            },
        )
    }

    /// Whether the API server runs it.
    pub fn is_native(&self) -> bool {
        !self.native.is_empty()
    }
}

fn action(rule: &Rule, mode: Mode) -> &'static str {
    match (&rule.background, mode) {
        (Some(background), Mode::Deny) => background.action.name(),
        (None, Mode::Deny) if rule.phase == Phase::Mutate => "mutate",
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

fn notes(settings: &SettingsFile, rule: &Rule, place: &Place) -> Vec<String> {
    let mut notes = Vec::from_iter(super::background::describe_writes(rule));
    let sources = settings.policies().documents(rule.phase);
    let unknown = Vec::from_iter(
        rule.program
            .loaded()
            .resources_without_schema(rule, sources),
    );
    if !unknown.is_empty() {
        notes.push(format!(
            "The files have no schema for {}, so a merge into a list needs the cluster's CRD",
            unknown.join(", ")
        ));
    }
    let [named, _] = rule.sensitive_resources().map(Vec::from_iter);
    let left_out = Vec::from_iter(rule.left_out_by_its_wildcard());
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
