//! An engine's configuration, in the terms of our settings.

use std::collections::BTreeSet;

use admission::unstructured::items;
use admission::{Requirement, SYSTEM_NAMESPACES, Selector};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::json::text_at;

/// What an engine's configuration makes of the settings.
#[derive(Default)]
pub struct Configuration {
    /// The entries of `excludeResources`.
    pub excluded_resources: Vec<Value>,
    /// The entries of `exemptions`.
    pub exemptions: Vec<Value>,
    /// The entries of `extraOperations`.
    pub extra_operations: Vec<&'static str>,
    /// The system namespaces that the engine leaves out too.
    pub unchecked_system_namespaces: BTreeSet<&'static str>,
    /// What no setting can express.
    pub problems: Vec<String>,
    /// What else a person should know.
    pub notes: Vec<String>,
}

/// One entry of a webhook configuration.
#[derive(Clone)]
pub struct WebhookEntry {
    /// The configuration's name.
    pub configuration: String,
    pub entry: Value,
}

impl Configuration {
    /// Adds an exemption for these namespaces, and for the `more` keys. The system namespaces need none.
    pub fn exempt_namespaces(&mut self, reason: &str, mut names: BTreeSet<String>, more: Value) {
        let system = SYSTEM_NAMESPACES.into_iter().filter(|it| names.remove(*it));
        self.unchecked_system_namespaces.extend(system);
        if !names.is_empty() {
            let mut exemption = json!({"reason": reason, "namespaces": names});
            json_patch::merge(&mut exemption, &more);
            self.exemptions.push(exemption);
        }
    }

    /// Keeps its exemptions from the other engine's policies, which are of other `kinds`.
    pub fn confine_to(&mut self, kinds: &BTreeSet<&str>) {
        let rules = Vec::from_iter(kinds.iter().map(|kind| format!("{kind}:*")));
        self.exemptions.retain(|_| !rules.is_empty());
        self.exemptions
            .iter_mut()
            .for_each(|it| it["rules"] = json!(rules));
        if !self.excluded_resources.is_empty() {
            let problem = "Kyverno's resourceFilters are now excludeResources, which Gatekeeper's constraints \
                           obey too: take out the entries for what a constraint must see";
            self.problems.push(problem.to_owned());
        }
    }

    /// Reports what narrows a webhook entry, if that is something that the settings do not have.
    pub fn refuse_other_filters(&mut self, owner: &str, entry: &Value) {
        let selects_objects = !requirements(&entry["objectSelector"]).is_empty();
        let has_conditions = !items(&entry["matchConditions"]).is_empty();
        for (key, is_set) in [
            ("an objectSelector", selects_objects),
            ("matchConditions", has_conditions),
        ] {
            let problem = format!(
                "{owner} has {key}, and the settings have nothing like that, so the requests that it \
                 leaves out are checked here: add exemptions for them"
            );
            if is_set && !self.problems.contains(&problem) {
                self.problems.push(problem);
            }
        }
    }
}

impl WebhookEntry {
    pub fn name(&self) -> &str {
        text_at(&self.entry, "/name")
    }

    /// The namespace of the engine. Only an administrator can write it here.
    pub fn service_namespace(&self) -> Option<&str> {
        self.entry["clientConfig"]["service"]["namespace"].as_str()
    }
}

/// Those of a label selector. What is no selector has none.
pub fn requirements(selector: &Value) -> BTreeSet<Requirement> {
    let selector = Selector::deserialize(selector).unwrap_or_default();
    BTreeSet::from_iter(selector.and(&Selector::default()).match_expressions)
}
