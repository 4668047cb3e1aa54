//! Whether each of the engines' rules is in force in the cluster, and as strict.

use std::collections::BTreeMap;

use admission::{FailurePolicy, Mode};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Phase};
use admission_install::cluster::Cluster;
use admission_install::doctor::{Check, Topic};
use admission_install::status::{self, Row, Wanted};
use admission_policy::Rule;
use anyhow::Result;

use crate::engines::Engines;
use crate::object::Engine;

const TOPIC: Topic = Topic("rules");
const DEPLOY: &str = "deploy these settings and policies";

/// What is wrong with a rule, and what to do.
type Fault = (String, &'static str);

pub async fn check(
    cluster: &Cluster,
    engines: &Engines,
    settings: &SettingsFile,
) -> Result<Vec<Check>> {
    let hooks = Phase::ALL.map(webhooks::for_policies);
    let wanted = Wanted {
        settings: settings.clone(),
        has_settings_file: true,
    };
    let mut rows = status::read(cluster, &hooks).await?;
    status::compare(cluster, &hooks, &wanted, &mut rows).await?;

    // Before the first deploy every rule has the same fault, which is then said once.
    let mut faults = BTreeMap::<Fault, Vec<String>>::new();
    for policy in &engines.supported {
        for theirs in engines.rules_of(policy) {
            let is_the_same =
                |it: &&Rule| policy.has_rule(&it.name) && it.name.rule() == theirs.name.rule();
            let fault = match settings
                .policies_in_effect(theirs.phase)
                .rules()
                .find(is_the_same)
            {
                None => Some((
                    "not among the files".to_owned(),
                    "copy its policy from a new export",
                )),
                Some(ours) => leniency(theirs, ours, policy.engine(), settings)
                    .or_else(|| absence(ours, &rows, settings)),
            };
            if let Some(fault) = fault {
                faults
                    .entry(fault)
                    .or_default()
                    .push(theirs.name.to_string());
            }
        }
    }
    // A mutation that has left the engine before the switch must be here all the same.
    let all = Phase::ALL
        .into_iter()
        .flat_map(|it| settings.policies_in_effect(it).rules());
    for ours in all.filter(|rule| !engines.supported.iter().any(|it| it.has_rule(&rule.name))) {
        if let Some(fault) = absence(ours, &rows, settings) {
            faults.entry(fault).or_default().push(ours.name.to_string());
        }
    }
    let failure = |((what, fix), rules): (Fault, Vec<String>)| {
        TOPIC.fail(format!("{what}: {}", rules.join(", ")), fix)
    };
    Ok(match faults.is_empty() {
        true => vec![TOPIC.ok(format!(
            "each is deployed, with an action as strict as the engine's (rules: {})",
            engines.rules().count()
        ))],
        false => faults.into_iter().map(failure).collect(),
    })
}

/// How the files make a rule less strict, apart from the general mode.
fn leniency(
    theirs: &Rule,
    ours: &Rule,
    engine: Option<Engine>,
    settings: &SettingsFile,
) -> Option<Fault> {
    let [their_mode, our_mode] = [theirs, ours].map(strictest_mode);
    if our_mode.strictness() < their_mode.strictness() {
        let what = format!(
            "`{}` in the engine, and `{}` here",
            their_mode.name(),
            our_mode.name()
        );
        return Some((
            what,
            "correct the policy's action, or its entry under `modes`",
        ));
    }
    // Gatekeeper's chart fails open, whatever the constraint.
    let fails_closed = engine == Some(Engine::Kyverno)
        && theirs.phase != Phase::Background
        && (their_mode, theirs.failure_policy) == (Mode::Deny, FailurePolicy::Fail);
    let fails_open =
        settings.failure_policy(webhooks::for_policies(ours.phase)) == Some(FailurePolicy::Ignore);
    (fails_closed && fails_open).then(|| {
        (
            "`Fail` in the engine, and `Ignore` here".to_owned(),
            "take failurePolicy out of the settings",
        )
    })
}

fn strictest_mode(rule: &Rule) -> Mode {
    let modes = rule.bindings.iter().map(|it| it.mode);
    modes
        .max_by_key(|it| it.strictness())
        .unwrap_or(Mode::Audit)
}

/// How the cluster lacks a rule that the files have.
fn absence(rule: &Rule, rows: &[Row], settings: &SettingsFile) -> Option<Fault> {
    let is_for_scans_alone = rule.admitting().next().is_none() && rule.background.is_none();
    let (phase, name) = match is_for_scans_alone {
        true if !rule.runs_on_stored_objects => return None,
        true if !settings.reports() => {
            return Some((
                "for scans alone, which are off".to_owned(),
                "set `reports: true`",
            ));
        }
        // The function that scans has a row of its own.
        true => (Phase::Background, None),
        false => (rule.phase, Some(rule.name.to_string())),
    };
    let function = webhooks::for_policies(phase).function();
    let row = rows
        .iter()
        .find(|it| it.webhook == function && it.policy == name);
    let (what, fix) = match row.map_or(&["missing"][..], |it| &it.differences) {
        [] => return None,
        ["missing"] => ("not deployed", DEPLOY),
        differences if differences.contains(&"disabled") => ("disabled", "run `admitctl enable`"),
        _ => ("not deployed as the files have it", DEPLOY),
    };
    Some((what.to_owned(), fix))
}
