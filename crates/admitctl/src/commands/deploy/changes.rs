//! The policies' part of the plan, as a diff.

use std::fmt;

use admission_aws::write_step;
use admission_compiler::difference;
use admission_compiler::install::{self, PolicySummary};
use admission_compiler::provenance::{self, Provenance};
use admission_compiler::settings::SettingsFile;
use admission_install::deploy::PolicyPlan;
use admission_install::native::{is_disabled, record};
use admission_install::objects::describe;
use serde_json::Value;

/// Shows the steps of a plan.
pub struct Changes<'a>(pub &'a PolicyPlan<'a>);

impl fmt::Display for Changes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plan = self.0;
        let (hook, function) = (plan.hook(), plan.hook().function());
        let deployed = plan.deployed.as_ref();
        let settings = difference::lines(
            &deployed.map(|it| it.slice(hook)).unwrap_or_default(),
            &plan.settings.slice(hook),
        );
        if !settings.is_empty() {
            write_step(f, &format!("change the settings of {function}"), &settings)?;
        }
        let provenances = [
            deployed
                .map(|it| install::provenance(it, hook))
                .unwrap_or_default(),
            install::provenance(&plan.settings, hook),
        ];
        for policy in &plan.install.policies {
            write_policy(f, plan, policy, &provenances)?;
        }

        let mut steps = Vec::new();
        let gone = provenances[0]
            .policies
            .keys()
            .filter(|it| !provenances[1].policies.contains_key(*it));
        steps.extend(gone.map(|name| format!("stop running {name}")));
        for policy in plan
            .install
            .policies
            .iter()
            .filter(|it| !it.sends.is_empty())
        {
            steps.push(format!(
                "send {} to {function}, since the policy {} names them",
                policy.sends.join(" and "),
                policy.name
            ));
        }
        let [before, after] = [&plan.granted, &plan.roles()].map(|it| it.permissions());
        let added = after.iter().filter(|(it, _)| !before.contains_key(*it));
        steps.extend(added.map(|(it, role)| format!("let {function} {it}, by the {role}")));
        let removed = before.keys().filter(|it| !after.contains_key(*it));
        steps.extend(removed.map(|it| format!("no longer let {function} {it}")));
        // The record changes with everything else, so it is named only when it is new.
        let is_known_record =
            |it: &Value| record::is_of(it, plan.phase) && plan.before.find(it).is_some();
        let written = plan
            .after
            .0
            .iter()
            .filter(|it| plan.before.lacks(it) && !is_known_record(it));
        steps.extend(written.map(|it| match is_disabled(it) {
            true => format!("apply {}, which stays disabled", describe(it)),
            false => format!("apply {}", describe(it)),
        }));
        steps.extend(
            plan.stale
                .0
                .iter()
                .map(|it| format!("delete {}", describe(it))),
        );
        if plan.drops_function {
            steps.push(format!("remove {function}, which no policy needs"));
        }
        steps.iter().try_for_each(|it| write_step(f, it, &[]))
    }
}

/// A line for each exception and parameter, even an unchanged one, so that a test's is noticed.
pub fn exceptions_and_parameters(plan: &PolicyPlan<'_>) -> impl Iterator<Item = String> {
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
        format!("use {role}{} {name}, from {file}", it.kind())
    })
}

/// Writes nothing for a policy that stays as it is.
fn write_policy(
    f: &mut fmt::Formatter<'_>,
    plan: &PolicyPlan<'_>,
    policy: &PolicySummary,
    provenances: &[Provenance; 2],
) -> fmt::Result {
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
        return write_step(f, &step, &[]);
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
    if details.is_empty() {
        Ok(())
    } else {
        write_step(f, &step, &details)
    }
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
