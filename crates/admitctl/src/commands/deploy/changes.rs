//! The policies' part of the plan, as a diff.

use admission_compiler::difference;
use admission_compiler::install::{self, PolicySummary};
use admission_compiler::provenance::{self, Provenance};
use admission_compiler::settings::SettingsFile;
use admission_install::deploy::PolicyPlan;
use admission_install::native::{self, record};
use admission_install::objects::describe;
use serde_json::Value;

use super::steps::{Step, StepKind};

/// The steps for one phase.
pub fn steps(plan: &PolicyPlan<'_>) -> Vec<Step> {
    let (hook, function) = (plan.hook(), plan.hook().function());
    let (deployed, mut steps) = (plan.deployed.as_ref(), Vec::new());
    let details = difference::lines(
        &deployed.map(|it| it.slice(hook)).unwrap_or_default(),
        &plan.settings.slice(hook),
    );
    if !details.is_empty() {
        let text = format!("change the settings of {function}");
        steps.push(Step {
            details,
            ..Step::new(StepKind::ChangeSettings, function, text)
        });
    }
    let provenances = [
        deployed
            .map(|it| install::provenance(it, hook))
            .unwrap_or_default(),
        install::provenance(&plan.settings, hook),
    ];
    let policies = &plan.install.policies;
    steps.extend(
        policies
            .iter()
            .filter_map(|it| step_for(plan, it, &provenances)),
    );

    let [before, after] = provenances.each_ref().map(|it| &it.policies);
    for name in before.keys().filter(|it| !after.contains_key(*it)) {
        steps.push(Step::new(
            StepKind::Stop,
            name,
            format!("stop running {name}"),
        ));
    }
    for policy in policies.iter().filter(|it| !it.sends.is_empty()) {
        let (sent, name) = (policy.sends.join(" and "), &policy.name);
        let text = format!("send {sent} to {function}, since the policy {name} names them");
        steps.push(Step::new(StepKind::Send(function), sent, text));
    }
    let [before, after] = [&plan.granted, &plan.roles()].map(|it| it.permissions());
    for (it, role) in after.iter().filter(|(it, _)| !before.contains_key(*it)) {
        steps.push(Step::new(
            StepKind::Grant(function),
            it,
            format!("let {function} {it}, by the {role}"),
        ));
    }
    for it in before.keys().filter(|it| !after.contains_key(*it)) {
        steps.push(Step::new(
            StepKind::Revoke,
            it,
            format!("no longer let {function} {it}"),
        ));
    }

    // The record changes with everything else, so it is named only when it is new.
    let is_known_record =
        |it: &Value| record::is_of(it, plan.phase) && plan.before.find(it).is_some();
    for it in (plan.after.0.iter()).filter(|it| plan.before.lacks(it) && !is_known_record(it)) {
        let disabled = Vec::from_iter(native::disabled_rules(it)).join(", ");
        let state = if native::is_disabled(it) {
            ", which stays disabled".to_owned()
        } else if disabled.is_empty() {
            String::new()
        } else {
            format!(", keeping {disabled} disabled")
        };
        steps.push(Step::new(
            StepKind::Apply,
            describe(it),
            format!("apply {}{state}", describe(it)),
        ));
    }
    for it in plan.stale.0.iter().map(describe) {
        steps.push(Step::new(StepKind::Delete, &it, format!("delete {it}")));
    }
    if plan.drops_function {
        let text = format!("remove {function}, which no policy needs");
        steps.push(Step::new(StepKind::RemoveFunction, function, text));
    }
    steps
}

/// A line for each exception and parameter, even an unchanged one, so that a test's is noticed.
pub fn exceptions_and_parameters(plan: &PolicyPlan<'_>) -> impl Iterator<Item = Step> {
    let documents = plan
        .settings
        .policies()
        .exceptions_and_parameters(plan.phase);
    documents.map(|it| {
        let role = match it.kind() {
            "PolicyException" => "",
            _ => "the parameter ",
        };
        let name = [it.namespace(), it.name()].join("/");
        let (name, file) = (name.trim_start_matches('/'), it.origin("").file);
        Step::new(
            StepKind::Use,
            name,
            format!("use {role}{} {name}, from {file}", it.kind()),
        )
    })
}

/// There is none for a policy that stays as it is.
fn step_for(
    plan: &PolicyPlan<'_>,
    policy: &PolicySummary,
    provenances: &[Provenance; 2],
) -> Option<Step> {
    let name = &policy.name.to_string();
    let place_name = |is_native| {
        if is_native {
            "the API server"
        } else {
            plan.hook().function()
        }
    };
    let step = format!(
        "run {name} in {}: {}",
        place_name(policy.is_native()),
        policy.reason
    );
    let ([Some(before), Some(after)], Some(deployed)) = (
        provenances.each_ref().map(|it| it.policies.get(name)),
        &plan.deployed,
    ) else {
        return Some(Step::new(
            StepKind::Run(place_name(policy.is_native())),
            name,
            step,
        ));
    };
    let was_native = plan.native_now.contains(name);
    let mut details = Vec::new();
    if policy.is_native() && !was_native && !plan.in_function_now.contains(name) {
        details.push("it is missing from the cluster".to_owned());
    } else if was_native != policy.is_native() {
        details.push(format!(
            "place: {} -> {}",
            place_name(was_native),
            place_name(!was_native)
        ));
    }
    if before.mode != after.mode {
        details.push(format!(
            "mode: {} -> {}",
            before.mode.name(),
            after.mode.name()
        ));
    }
    details.extend(difference::lines(
        &documents(plan, deployed, name),
        &documents(plan, &plan.settings, name),
    ));
    (!details.is_empty()).then(|| Step {
        details,
        ..Step::new(StepKind::Change, name, step)
    })
}

/// A parameter that an earlier release deployed may be a Secret, and a plan ends up in CI's log.
fn documents(plan: &PolicyPlan<'_>, settings: &SettingsFile, name: &str) -> Value {
    let mut rules = settings.policies().set(plan.phase).rules();
    let mut documents = (rules.find(|it| it.name == name))
        .map(|it| settings.policies().documents_of(it))
        .unwrap_or_default();
    for secret in documents
        .as_object_mut()
        .into_iter()
        .flat_map(|it| it.values_mut())
        .filter(|it| it["kind"] == "Secret")
    {
        *secret = format!("(hidden, {})", provenance::checksum(secret)).into();
    }
    documents
}
