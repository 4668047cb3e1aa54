//! Finds the mutations that change an object again on a second run. While the engine has one too,
//! both would apply it.

use std::collections::{BTreeMap, BTreeSet};

use admission::unstructured::items;
use admission::{Decision, Outcome, RuleName};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::Phase;
use admission_install::cluster::Cluster;
use admission_install::doctor::{Check, Topic};
use anyhow::Result;
use serde_json::{Value, json};

use super::stored::Evaluator;
use crate::engines::Engines;
use crate::json::descendants;
use crate::object::Object;

const TOPIC: Topic = Topic("mutations");
const FIX: &str = "take it out of the engine as you switch to `deny`, or both would apply it";

pub async fn check(
    cluster: &Cluster,
    engines: &Engines,
    settings: &SettingsFile,
) -> Result<Vec<Check>> {
    let in_engine = |rule: &RuleName| {
        let has_it = |it: &&Object| {
            engines.rules_of(it).any(|its| {
                it.has_rule(rule) && its.phase == Phase::Mutate && its.name.rule() == rule.rule()
            })
        };
        engines.supported.iter().find(has_it)
    };
    let rules = settings.policies().set(Phase::Mutate).rules();
    let shared = Vec::from_iter(rules.filter_map(|it| Some((&it.name, in_engine(&it.name)?))));
    let mut checks = appending_to_existing_objects(engines);
    if shared.is_empty() {
        return Ok(checks);
    }

    // The rules that changed an object, and for those that did so again, which object.
    let (mut changing, mut repeating) = (BTreeSet::new(), BTreeMap::new());
    let evaluator = Evaluator::new(cluster, engines, settings, Phase::Mutate)?;
    evaluator
        .for_each(async |kind, mut object| {
            let (first, _) = evaluator.evaluate(kind, &object, &[]).await?;
            if !first.patch.is_empty() {
                changing.extend(patching_rules(&first));
                json_patch::patch(
                    &mut object,
                    &serde_json::from_value::<json_patch::Patch>(json!(first.patch))?,
                )?;
                let (second, _) = evaluator.evaluate(kind, &object, &[]).await?;
                let object = Object(object).to_string();
                repeating.extend(patching_rules(&second).map(|rule| (rule, object.clone())));
            }
            Ok(())
        })
        .await?;

    for (rule, policy) in &shared {
        let name = rule.to_string();
        if let Some(object) = repeating.get(&name) {
            checks.push(TOPIC.fail(
                format!("{rule} changes {object} again on a second run"),
                FIX,
            ));
        } else if !changing.contains(&name) {
            let why = "changes no stored object, so a second run could not be tried";
            checks.extend(appending(policy, rule, why));
        }
    }
    if checks.is_empty() {
        checks.push(TOPIC.ok(format!(
            "none changes a stored object again on a second run (rules: {})",
            shared.len()
        )));
    }
    Ok(checks)
}

/// These run in the background, so they cannot be tried without writing.
fn appending_to_existing_objects(engines: &Engines) -> Vec<Check> {
    let why = "would do so again for what the engine has changed already";
    let mut checks = Vec::new();
    for policy in &engines.supported {
        let rules = engines
            .rules_of(policy)
            .filter(|it| it.phase == Phase::Background);
        checks.extend(rules.filter_map(|it| appending(policy, &it.name, why)));
    }
    checks
}

/// `why` is the reason that it matters.
fn appending(policy: &Object, rule: &RuleName, why: &str) -> Option<Check> {
    let written = Some(written_rule(policy, rule)).filter(|it| appends(it))?;
    let targets = items(&written["mutate"]["targets"]).iter();
    let has_conditions = targets.chain([written]).any(|part| {
        ["preconditions", "matchConditions"]
            .iter()
            .any(|key| !part[key].is_null())
    });
    let text = format!("{rule} appends to a list, and {why}");
    Some(match has_conditions {
        true => TOPIC.warn(
            text,
            format!("unless its conditions prevent a second run, {FIX}"),
        ),
        false => TOPIC.fail(text, FIX),
    })
}

fn patching_rules(decision: &Decision) -> impl Iterator<Item = String> {
    let patches = decision
        .results
        .iter()
        .filter(|it| matches!(it.outcome, Outcome::Patch));
    patches.map(|it| it.rule.to_string())
}

fn written_rule<'p>(policy: &'p Object, rule: &RuleName) -> &'p Value {
    let mut rules = items(&policy.spec()["rules"]).iter();
    rules
        .find(|it| it["name"] == rule.rule())
        .unwrap_or(policy.spec())
}

/// Whether it has a JSON Patch with a path that ends in `/-`.
fn appends(rule: &Value) -> bool {
    let patches = descendants(rule)
        .into_iter()
        .flat_map(|it| [&it["patchesJson6902"], &it["jsonPatch"]["expression"]]);
    let mut words = patches
        .filter_map(Value::as_str)
        .flat_map(|it| it.split(|it: char| it.is_whitespace() || "\"',}".contains(it)));
    words.any(|it| it.ends_with("/-"))
}

#[cfg(test)]
mod tests {
    use admission_install::doctor::Level;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_rules_own_conditions_may_prevent_a_second_run() {
        let level = |rule: Value| {
            let name = RuleName::of_policy("ClusterPolicy", "", "p").with_rule("r");
            let policy = Object(json!({"spec": {"rules": [rule]}}));
            appending(&policy, &name, "").unwrap().level
        };
        let (patch, conditions) = ("[{op: add, path: /a/-, value: 1}]", json!({"all": []}));
        let mutate = json!({"patchesJson6902": patch});
        let own = json!({"name": "r", "preconditions": conditions, "mutate": mutate});
        assert!(level(own) == Level::Warn);
        let each = json!({"preconditions": conditions, "patchesJson6902": patch});
        let in_a_loop = json!({"name": "r", "mutate": {"foreach": [each]}});
        assert!(level(in_a_loop) == Level::Fail);
    }
}
