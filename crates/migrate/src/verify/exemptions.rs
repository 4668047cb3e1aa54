//! Whether the files let through anything that an engine denies.

use admission::unstructured::{items, texts};
use admission::{KindParts, Mode, RuleName, SYSTEM_NAMESPACES};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Phase};
use admission_install::doctor::Check;
use admission_manifest::apiserver::kinds::Kind;
use admission_policy::{Document, Rule};
use serde_json::Value;
use wildmatch::WildMatch;

use super::files::TOPIC;
use crate::engines::Engines;
use crate::object::{CONSTRAINTS, Engine};

/// An exemption is for any one of these.
const SUBJECTS: [&str; 3] = ["groups", "serviceAccounts", "users"];
const TAKE_IT_OUT: &str = "take it out, and add it again once the engine is gone";

pub fn check(engines: &Engines, settings: &SettingsFile, files: &[&Document]) -> Vec<Check> {
    let mut checks = further_exceptions(engines, settings, files);
    checks.extend(further_config(engines, files));
    checks.extend(further_exemptions(engines, settings));
    checks.extend(exclusions_from_constraints(engines, settings));
    checks
}

/// A Config that excludes namespaces, where Gatekeeper has none.
fn further_config(engines: &Engines, files: &[&Document]) -> Option<Check> {
    engines.configurations.get(&Engine::Gatekeeper)?;
    let config = files.iter().find(|it| {
        it.kind() == "Config"
            && !items(&it.value()["spec"]["match"]).is_empty()
            && !engines.supported.iter().any(|its| its.is_described_by(it))
    })?;
    let place = config.origin("spec.match");
    let text =
        format!("the Config at {place} excludes namespaces, and Gatekeeper has none that does");
    Some(TOPIC.fail(text, TAKE_IT_OUT))
}

/// Kyverno's filters become `excludeResources`, which Gatekeeper's constraints obey too.
fn exclusions_from_constraints(engines: &Engines, settings: &SettingsFile) -> Vec<Check> {
    let slice = settings.slice(webhooks::for_policies(Phase::Validate));
    let constraints = engines
        .supported
        .iter()
        .filter(|it| it.group() == CONSTRAINTS);
    let rules = Vec::from_iter(
        constraints
            .flat_map(|it| engines.rules_of(it))
            .filter(is_strict),
    );
    let from_kyverno = engines.setting(|it| &it.excluded_resources);
    let check = |(index, entry): (usize, &Value)| {
        from_kyverno.iter().find(|it| covers(it, entry))?;
        let mut kinds = engines.kinds.iter().filter(|it| excludes(entry, it));
        let text = kinds.find_map(|kind| {
            let rule = rules
                .iter()
                .find(|it| it.may_match(&kind.group, &kind.resource))?;
            Some(format!(
                "excludeResources[{index}] of the settings keeps a {} from the constraint {}",
                kind.name, rule.name
            ))
        })?;
        Some(TOPIC.fail(text, TAKE_IT_OUT))
    };
    let entries = items(&slice["excludeResources"]).iter();
    entries.enumerate().filter_map(check).collect()
}

/// Whether an entry of `excludeResources` is for some objects of `kind` that are otherwise checked.
fn excludes(entry: &Value, kind: &Kind) -> bool {
    let matches = |glob: &str, text: &str| WildMatch::new(glob).matches(text);
    let is_the_kind = |it: KindParts<'_>| {
        matches(it.group, &kind.group)
            && matches(it.kind, &kind.name)
            && matches(it.subresource, "")
    };
    let is_checked = |namespace| !SYSTEM_NAMESPACES.contains(&namespace);
    (entry["kinds"].is_null()
        || texts(&entry["kinds"])
            .filter_map(KindParts::parse)
            .any(is_the_kind))
        && (entry["namespaces"].is_null() || texts(&entry["namespaces"]).any(is_checked))
}

fn is_strict(rule: &&Rule) -> bool {
    rule.bindings.iter().any(|it| it.mode == Mode::Deny)
}

/// The PolicyExceptions in the files that let through what an engine denies.
fn further_exceptions(
    engines: &Engines,
    settings: &SettingsFile,
    files: &[&Document],
) -> Vec<Check> {
    let rules = Phase::ALL
        .into_iter()
        .flat_map(|it| settings.policies().set(it).rules());
    let shared = rules.filter(|rule| engines.supported.iter().any(|it| it.has_rule(&rule.name)));
    let names = Vec::from_iter(
        shared
            .flat_map(|it| &it.exceptions)
            .filter_map(|it| it.name.rsplit('/').next()),
    );
    let is_further = |it: &&&Document| {
        it.kind() == "PolicyException"
            && names.contains(&it.name())
            && !engines.supported.iter().any(|its| its.is_described_by(it))
    };
    let mut texts = Vec::from_iter(files.iter().filter(is_further).map(|it| {
        format!(
            "PolicyException {}, at {}, has no effect in Kyverno",
            it.name(),
            it.origin("metadata.name")
        )
    }));
    texts.sort();
    texts.dedup();
    let fix = "take it out of the files, and add it again once Kyverno is gone";
    Vec::from_iter(texts.into_iter().map(|it| TOPIC.fail(it, fix)))
}

/// The entries of the settings that let through what an engine denies.
fn further_exemptions(engines: &Engines, settings: &SettingsFile) -> Vec<Check> {
    // There, an entry that was written as one of Kyverno's filters has keys too.
    let slice = settings.slice(webhooks::for_policies(Phase::Validate));
    let strict = Vec::from_iter(engines.rules().filter(is_strict).map(|it| &it.name));
    let mut checks = Vec::new();
    for (key, ours, theirs) in [
        (
            "excludeResources",
            &slice,
            engines.setting(|it| &it.excluded_resources),
        ),
        (
            "exemptions",
            settings.document(),
            engines.setting(|it| &it.exemptions),
        ),
    ] {
        for (index, ours) in items(&ours[key]).iter().enumerate() {
            if relaxes(ours, &strict) && !theirs.iter().any(|it| covers(it, ours)) {
                let text = format!(
                    "{key}[{index}] of the settings lets through more than the engine does"
                );
                checks.push(TOPIC.fail(text, TAKE_IT_OUT));
            }
        }
    }
    checks
}

fn relaxes(entry: &Value, rules: &[&RuleName]) -> bool {
    let is_for = |rule: &&RuleName| {
        entry["rules"].is_null() || texts(&entry["rules"]).any(|it| rule.is_selected_by(it))
    };
    let is_for_policies = entry["webhooks"].is_null()
        || texts(&entry["webhooks"]).any(|it| it.starts_with("policy-"));
    is_for_policies && rules.iter().any(is_for)
}

/// Whether `ours` asks for all that `theirs` does, so that it matches no more.
fn covers(theirs: &Value, ours: &Value) -> bool {
    let has_subjects = SUBJECTS.iter().any(|key| !theirs[key].is_null());
    let is_within = |(key, theirs): (&String, &Value)| match (&ours[key], theirs) {
        (Value::Array(ours), Value::Array(theirs)) => ours.iter().all(|it| theirs.contains(it)),
        (ours, theirs) => ours == theirs || key == "reason",
    };
    theirs.as_object().into_iter().flatten().all(is_within)
        && !(has_subjects
            && SUBJECTS
                .iter()
                .any(|key| theirs[key].is_null() && !ours[key].is_null()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_exemption_may_be_narrower_than_the_engines_and_not_wider() {
        let theirs = json!({"reason": "theirs", "groups": ["a", "b"]});
        assert!(covers(
            &theirs,
            &json!({"reason": "ours", "groups": ["a"], "namespaces": ["shop"]})
        ));
        assert!(!covers(&theirs, &json!({"groups": ["a", "c"]})));
        assert!(!covers(
            &theirs,
            &json!({"groups": ["a"], "users": ["ann"]})
        ));
        assert!(!covers(&theirs, &json!({"namespaces": ["shop"]})));
    }
}
