//! Chooses where each policy runs: in the API server where that gives the same verdict.

mod conditions;
mod order;

use std::collections::BTreeMap;

use admission::{Exemptions, FailurePolicy, Mode, Settings, WebhookSpec};
use admission_engine::shares_an_entry;
use admission_policy::{
    Binding, Document, EntryFilter, NativeTarget, Phase, Policy, PolicySet, Rule, Server,
};
use anyhow::{Result, bail};
use serde_json::Value;

/// The policies of one phase, with what the settings say about them.
pub(crate) struct Input<'a> {
    pub set: &'a PolicySet,
    pub sources: &'a [Document],
    pub settings: &'a Settings,
    /// That of the phase's function.
    pub spec: &'a WebhookSpec,
    /// The strictest mode that the settings allow.
    pub ceiling: Mode,
    /// The one that the settings give the function's entries, in place of each policy's own.
    pub failure_policy: Option<FailurePolicy>,
}

/// Where the policies of one phase run.
pub struct Placement {
    /// In the order of the policies.
    pub places: Vec<Place>,
    /// What the function is to be called for.
    pub function: PolicySet,
}

/// Where one policy runs.
pub struct Place {
    /// Its name.
    pub policy: String,
    /// Why it runs there.
    pub reason: String,
    /// What the API server runs it by. With none, it is the function's.
    pub objects: Vec<Value>,
}

impl Place {
    /// Whether the API server runs it.
    pub fn is_native(&self) -> bool {
        !self.objects.is_empty()
    }
}

impl Placement {
    /// Each once, in the order in which none refers to what is not there yet.
    pub fn objects(&self) -> Vec<Value> {
        let mut objects = Vec::new();
        for object in self.places.iter().flat_map(|place| &place.objects) {
            if !objects.contains(object) {
                objects.push(object.clone());
            }
        }
        objects.sort_by_key(rank);
        objects
    }

    /// Whether any request can be sent to the function.
    pub fn needs_function(&self) -> bool {
        let mut admitting = self.function.policies.iter().flat_map(Policy::admitting);
        admitting.any(|(rule, binding)| !rule.match_rules(binding).is_empty())
    }
}

/// A missing parameter or CRD denies every write that its policy matches, so they come first.
pub fn rank(object: &Value) -> u8 {
    match object["kind"].as_str() {
        Some("CustomResourceDefinition") => 0,
        Some("MutatingAdmissionPolicy" | "ValidatingAdmissionPolicy") => 2,
        Some("MutatingAdmissionPolicyBinding" | "ValidatingAdmissionPolicyBinding") => 3,
        _ => 1,
    }
}

pub(crate) fn place(input: &Input<'_>, server: &Server) -> Result<Placement> {
    let admitting = Vec::from_iter(
        input
            .set
            .policies
            .iter()
            .filter(|it| why_idle(it).is_none()),
    );
    let mut exemptions = BTreeMap::new();
    let mut lowered = BTreeMap::new();
    for &policy in &admitting {
        let may_match = |group: &str, resource: &str| {
            policy.rules.iter().any(|it| it.may_match(group, resource))
        };
        let its = input.settings.exemptions_from(
            input.spec,
            &policy.name,
            may_match,
            server.now,
            server.is_openshift,
        );
        lowered.insert(policy.name.as_str(), lower(policy, input, &its, server));
        exemptions.insert(&policy.name, its);
    }
    order::keep(&admitting, &mut lowered);

    let mut function = input.set.clone();
    function.policies.clear();
    let mut places = Vec::new();
    for policy in &input.set.policies {
        let (reason, objects) = match lowered.remove(policy.name.as_str()) {
            None => (why_idle(policy).unwrap_or_default().to_owned(), Vec::new()),
            Some(Ok(objects)) => {
                let mut reason = "it needs only the request".to_owned();
                if let Some(expiring) = &exemptions[&policy.name].expiring {
                    reason += ". The function takes the requests whose exemption expires";
                    function
                        .policies
                        .push(on_narrow_entries(policy, true, |_, _| {
                            Some(expiring.clone())
                        }));
                }
                (reason, objects)
            }
            Some(Err(reason)) => {
                let mut rules = policy.rules.iter();
                if let Some(obstacle) =
                    rules.find_map(|it| it.program.loaded().needs_api_server(it))
                {
                    let Policy { origin, name, .. } = policy;
                    bail!(
                        "{origin}: the policy {name:?} can run nowhere: {obstacle}, but {reason}"
                    );
                }
                function
                    .policies
                    .push(match input.settings.places_all_in_functions() {
                        true => policy.clone(),
                        false => on_narrow_entries(policy, false, |rule, binding| {
                            conditions::before_the_call(
                                rule,
                                binding,
                                input,
                                &exemptions[&policy.name],
                                server,
                            )
                        }),
                    });
                (reason, Vec::new())
            }
        };
        let policy = policy.name.clone();
        places.push(Place {
            policy,
            reason,
            objects,
        });
    }
    Ok(Placement { places, function })
}

/// Why it evaluates no write at all.
fn why_idle(policy: &Policy) -> Option<&'static str> {
    Some(
        match policy.rules.iter().find(|it| !it.bindings.is_empty()) {
            _ if policy.admitting().next().is_some() => return None,
            None => "it has no binding, so it evaluates nothing",
            Some(rule) if rule.phase == Phase::Mutate => {
                "its evaluation.admission is off, so it changes nothing"
            }
            Some(_) => "its evaluation.admission is off, so only `audit` runs it",
        },
    )
}

/// Its native objects, or why it must run in the function.
fn lower(
    policy: &Policy,
    input: &Input<'_>,
    exemptions: &Exemptions,
    server: &Server,
) -> Result<Vec<Value>, String> {
    if input.settings.places_all_in_functions() {
        return Err("the settings say `placement: function`".to_owned());
    }
    let target = NativeTarget {
        server,
        ceiling: input.ceiling,
        exemptions,
        parameters: &input.set.parameters,
        sources: input.sources,
    };
    let rules = policy
        .rules
        .iter()
        .map(|it| it.program.loaded().lower(it, &target));
    let objects = rules.collect::<Result<Vec<_>, _>>()?.concat();
    let mut conditions = objects
        .iter()
        .flat_map(|it| it["spec"]["matchConditions"].as_array());
    let do_fit = conditions.all(|it| exemptions.fit_among(it.len()));
    match server.refused.get(&policy.name) {
        Some(reason) => Err(reason.clone()),
        None if do_fit => Ok(objects),
        None => Err("its exemptions do not fit in its match conditions".to_owned()),
    }
}

/// On the entries that leave the other policies of the bundle out.
fn on_narrow_entries(
    policy: &Policy,
    is_for_exempt_requests: bool,
    condition: impl Fn(&Rule, &Binding) -> Option<String>,
) -> Policy {
    let mut placed = policy.clone();
    for (rule, placed) in policy.rules.iter().zip(&mut placed.rules) {
        for binding in &mut placed.bindings {
            let selectors = [
                &rule.matches.object_selector,
                &binding.resources.object_selector,
            ];
            let has_a_filter = rule.phase == Phase::Mutate || !shares_an_entry(rule, binding);
            binding.filter = has_a_filter.then(|| EntryFilter {
                condition: condition(rule, binding),
                object_selector: selectors
                    .into_iter()
                    .find(|it| !it.is_empty())
                    .cloned()
                    .unwrap_or_default(),
                is_for_exempt_requests,
            });
            if rule.phase == Phase::Validate {
                binding.entry.clone_from(&binding.narrow_entry);
            }
        }
    }
    placed
}
