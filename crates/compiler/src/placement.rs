//! Chooses where each rule runs: in the API server where that gives the same verdict.

mod conditions;
mod order;
mod sharing;

use std::collections::BTreeMap;

use admission::{Exemptions, FailurePolicy, Mode, RuleName, Settings, WebhookSpec};
use admission_engine::shares_an_entry;
use admission_policy::{
    Binding, Document, EntryFilter, NativeTarget, Phase, PolicySet, Rule, Server, Share,
};
use anyhow::{Result, bail};
use serde_json::Value;

pub use self::sharing::{NativeRules, annotated_rules};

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
    /// In the order of the rules.
    pub places: Vec<Place>,
    /// What the API server runs, where rules may share a policy.
    pub native: Vec<NativeRules>,
    /// What the function is to be called for.
    pub function: PolicySet,
}

/// Where one rule runs.
pub struct Place {
    /// Its name.
    pub rule: RuleName,
    /// Why it runs there.
    pub reason: String,
    /// The native objects that would run it alone. With none, it is the function's.
    pub objects: Vec<Value>,
}

impl Place {
    /// Whether the API server runs it.
    pub fn is_native(&self) -> bool {
        !self.objects.is_empty()
    }
}

impl Placement {
    /// Whether any request can be sent to the function.
    pub fn needs_function(&self) -> bool {
        let is_sent = |rule: &Rule| rule.admitting().any(|it| !rule.match_rules(it).is_empty());
        self.function.rules().any(is_sent)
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
    let admitting = Vec::from_iter(input.set.rules().filter(|it| why_idle(it).is_none()));
    let (mut exemptions, mut lowered) = (BTreeMap::new(), BTreeMap::new());
    for &rule in &admitting {
        let its = input.settings.exemptions_from(
            input.spec,
            &rule.name,
            |group, resource| rule.may_match(group, resource),
            server.now,
            server.is_openshift,
        );
        lowered.insert(&rule.name, lower(rule, input, &its, server, None));
        exemptions.insert(&rule.name, its);
    }
    order::keep(&admitting, &mut lowered);

    let (mut function, mut places) = (input.set.clone(), Vec::new());
    for policy in &mut function.policies {
        for mut rule in std::mem::take(&mut policy.rules) {
            let name = rule.name.clone();
            let (reason, objects) = match lowered.remove(&name) {
                None => (why_idle(&rule).unwrap_or_default().to_owned(), Vec::new()),
                Some(Ok(objects)) => {
                    let mut reason = "it needs only the request".to_owned();
                    if let Some(expiring) = &exemptions[&name].expiring {
                        reason += ". The function takes the requests whose exemption expires";
                        let condition = |_: &Binding| Some(expiring.clone());
                        policy.rules.push(on_narrow_entries(&rule, true, condition));
                    }
                    (reason, objects)
                }
                Some(Err(reason)) => {
                    if let Some(obstacle) = rule.program.loaded().needs_api_server(&rule) {
                        let (origin, name) = (&policy.origin, name.to_string());
                        bail!(
                            "{origin}: the policy {name:?} can run nowhere: {obstacle}, but {reason}"
                        );
                    }
                    // Without its condition, a rule that is registered for `*` would be sent every write.
                    let has_kinds_to_test = rule.program.loaded().match_condition(&rule).is_some();
                    if has_kinds_to_test || !input.settings.places_all_in_functions() {
                        rule = on_narrow_entries(&rule, false, |it| {
                            conditions::before_the_call(
                                &rule,
                                it,
                                input,
                                &exemptions[&name],
                                server,
                            )
                        });
                    }
                    policy.rules.push(rule);
                    (reason, Vec::new())
                }
            };
            places.push(Place {
                rule: name,
                reason,
                objects,
            });
        }
    }
    let separate = places
        .iter()
        .filter(|it| it.is_native())
        .map(|it| NativeRules {
            rules: vec![it.rule.clone()],
            objects: it.objects.clone(),
        });
    let native = sharing::share(separate.collect(), |name, share| {
        let rule = admitting.iter().find(|it| it.name == *name)?;
        lower(rule, input, &exemptions[name], server, Some(share)).ok()
    });
    Ok(Placement {
        places,
        native,
        function,
    })
}

/// Why it evaluates no write at all.
fn why_idle(rule: &Rule) -> Option<&'static str> {
    Some(match rule.phase {
        _ if rule.bindings.is_empty() => "it has no binding, so it evaluates nothing",
        _ if rule.runs_on_writes => return None,
        Phase::Mutate => "its evaluation.admission is off, so it changes nothing",
        Phase::Validate | Phase::Background => {
            "its evaluation.admission is off, so only `audit` runs it"
        }
    })
}

/// Its native objects, or why it must run in the function.
fn lower(
    rule: &Rule,
    input: &Input<'_>,
    exemptions: &Exemptions,
    server: &Server,
    share: Option<Share>,
) -> Result<Vec<Value>, String> {
    if input.settings.places_all_in_functions() {
        return Err("the settings say `placement: function`".to_owned());
    }
    if exemptions.needs_namespace_lookup {
        return Err(
            "an exemption has a namespaceSelector with more to test than one label".to_owned(),
        );
    }
    let mut rule = rule.clone();
    let selector = &mut rule.matches.namespace_selector;
    (selector.match_expressions).extend(exemptions.namespace_requirements.iter().cloned());
    let target = NativeTarget {
        server,
        ceiling: input.ceiling,
        exemptions,
        parameters: &input.set.parameters,
        sources: input.sources,
        share,
    };
    let objects = rule.program.loaded().lower(&rule, &target)?;
    let mut conditions = objects
        .iter()
        .flat_map(|it| it["spec"]["matchConditions"].as_array());
    let do_fit = conditions.all(|it| exemptions.fit_among(it.len()));
    match server.refused.get(&rule.name.to_string()) {
        Some(reason) => Err(reason.clone()),
        None if do_fit => Ok(objects),
        None => Err("its exemptions do not fit in its match conditions".to_owned()),
    }
}

/// The rule, on the entries that leave the other rules of the bundle out.
fn on_narrow_entries(
    rule: &Rule,
    is_for_exempt_requests: bool,
    condition: impl Fn(&Binding) -> Option<String>,
) -> Rule {
    let mut placed = rule.clone();
    for binding in &mut placed.bindings {
        let selectors = [&rule.matches, &binding.resources].map(|it| &it.object_selector);
        let object_selector = selectors.into_iter().find(|it| !it.is_empty());
        let has_a_filter = rule.phase == Phase::Mutate || !shares_an_entry(rule, binding);
        binding.filter = has_a_filter.then(|| EntryFilter {
            condition: condition(binding),
            object_selector: object_selector.cloned().unwrap_or_default(),
            is_for_exempt_requests,
        });
        if rule.phase == Phase::Validate {
            binding.entry.clone_from(&binding.narrow_entry);
        }
    }
    placed
}
