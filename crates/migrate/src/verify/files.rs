//! Whether the files have all that the engines run, and let no more through.

use admission::unstructured::{items, texts};
use admission::{Mode, RuleName};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Phase};
use admission_install::doctor::{Check, Level, Topic};
use admission_policy::{Document, Rule};
use serde_json::{Value, json};

use crate::engines::Engines;
use crate::object::Object;
use crate::secrets::{self, ANY, Secret};

const TOPIC: Topic = Topic("files");
/// The modes are compared rule by rule, since a file may be stricter than the engine.
const ACTIONS: [&str; 4] = [
    "enforcementAction",
    "failureAction",
    "validationActions",
    "validationFailureAction",
];
/// What the engines' CRDs fill in. A file from Git lacks it.
const DEFAULTS: [(&str, &str); 14] = [
    ("admission", "true"),
    ("allowExistingViolations", "true"),
    ("background", "true"),
    ("emitWarning", "false"),
    ("legacySchema", "false"),
    ("matchPolicy", "\"Equivalent\""),
    ("method", "\"GET\""),
    ("mutateDigest", "true"),
    ("refreshInterval", "\"10m\""),
    ("required", "true"),
    ("signatureAlgorithm", "\"sha256\""),
    ("skipBackgroundRequests", "true"),
    ("useCache", "true"),
    ("verifyDigest", "true"),
];
/// An exemption is for any one of these.
const SUBJECTS: [&str; 3] = ["groups", "serviceAccounts", "users"];

pub fn check(engines: &Engines, settings: &SettingsFile) -> Vec<Check> {
    let files = Vec::from_iter(
        Phase::ALL
            .into_iter()
            .flat_map(|it| settings.policies().documents(it)),
    );
    let is_in_use = |it: &&Object| {
        engines
            .loaded
            .iter()
            .flat_map(|it| &it.sources)
            .any(|source| it.is_described_by(source))
    };
    let mut checks = Vec::new();
    for object in engines.supported.iter().filter(is_in_use) {
        checks.extend(compare(
            object,
            files.iter().copied().find(|it| object.is_described_by(it)),
        ));
        checks.extend(missing_secrets(object, engines, settings));
    }
    for (object, reasons) in &engines.unsupported {
        let text = format!("{object} is not supported: {}", reasons.join("; "));
        checks.push(TOPIC.fail(
            text,
            "rewrite it, in the files and in the cluster, or delete it if you can do without it",
        ));
    }
    checks.extend(further_exceptions(engines, settings, &files));
    checks.extend(further_exemptions(engines, settings));
    for operation in engines.setting(|it| &it.extra_operations) {
        if !texts(&settings.document()["policy-validate"]["extraOperations"])
            .any(|it| it == operation)
        {
            let text =
                format!("Gatekeeper is sent each {operation}, and its constraints here are not");
            checks.push(TOPIC.fail(text, "add it to policy-validate's extraOperations"));
        }
    }
    for problem in engines.setting(|it| &it.problems) {
        checks.push(TOPIC.warn(problem, "make sure of that yourself: it is not compared"));
    }
    if engines.configurations.is_empty() {
        let text = "the cluster has no policy of Kyverno's or of Gatekeeper's to compare them with";
        checks.push(TOPIC.warn(text, "if it should have, check --context"));
    } else if checks.iter().all(|it| it.level != Level::Fail) {
        let count = engines.supported.len();
        checks.insert(
            0,
            TOPIC.ok(format!(
                "they have what the engine runs, and exempt no more (objects: {count})"
            )),
        );
    }
    checks
}

fn compare(object: &Object, file: Option<&Document>) -> Option<Check> {
    let Some(file) = file else {
        let (text, fix) = (
            format!("{object} is not among the files"),
            "copy it from a new export, or delete it from the cluster",
        );
        // Without an exception, the rule is stricter.
        return Some(if object.is_exception() {
            TOPIC.warn(text, fix)
        } else {
            TOPIC.fail(text, fix)
        });
    };
    let path = first_difference(
        object.spec(),
        &file.value()["spec"],
        "spec",
        ignores_actions(object),
    )?;
    let text = format!("{object} differs from {} in {path}", file.origin(&path));
    Some(TOPIC.fail(
        text,
        "copy it from a new export, or apply the file to the cluster",
    ))
}

/// A rule's mode is its strictest, which says too little if it has another in some namespaces.
fn ignores_actions(object: &Object) -> bool {
    !object
        .spec()
        .to_string()
        .contains("ailureActionOverrides\"")
}

fn first_difference(
    theirs: &Value,
    ours: &Value,
    path: &str,
    ignores_actions: bool,
) -> Option<String> {
    let is_blank = |it: &Value| it.is_null() || *it == json!({}) || *it == json!([]);
    match (theirs, ours) {
        (Value::Array(theirs), Value::Array(ours)) if theirs.len() == ours.len() => {
            let mut pairs = theirs.iter().zip(ours).enumerate();
            pairs.find_map(|(index, (theirs, ours))| {
                first_difference(theirs, ours, &format!("{path}[{index}]"), ignores_actions)
            })
        }
        (Value::Object(_), Value::Object(_) | Value::Null) | (Value::Null, Value::Object(_)) => {
            let keys = [theirs, ours]
                .into_iter()
                .filter_map(Value::as_object)
                .flat_map(|it| it.keys());
            let mut keys = keys.filter(|key| !(ignores_actions && ACTIONS.contains(&key.as_str())));
            keys.find_map(|key| {
                let is_defaulted = ours[key].is_null() && is_default(key, &theirs[key]);
                first_difference(
                    &theirs[key],
                    &ours[key],
                    &format!("{path}.{key}"),
                    ignores_actions,
                )
                .filter(|_| !is_defaulted)
            })
        }
        _ => (theirs != ours && !(is_blank(theirs) && is_blank(ours))).then(|| path.to_owned()),
    }
}

fn is_default(key: &str, value: &Value) -> bool {
    let is_the_default_action = key == "validationFailureAction" && *value == "Audit";
    is_the_default_action || DEFAULTS.contains(&(key, &value.to_string()))
}

fn missing_secrets(policy: &Object, engines: &Engines, settings: &SettingsFile) -> Option<Check> {
    let (needed, allowed) = (
        secrets::needed_by(policy, engines),
        settings.allowed_secrets(),
    );
    // Whoever has listed some Secrets in place of a wildcard has chosen those that are meant. An
    // entry that the policy spells out is no such choice.
    let entries = allowed
        .entries()
        .map(|(namespace, name)| [namespace, name].map(str::to_owned));
    let chosen = Vec::from_iter(entries.filter(|it| !needed.contains(it)));
    let is_allowed = |secret: &&Secret| {
        let is_among = |entry: &Secret| {
            secret
                .iter()
                .zip(entry)
                .all(|(part, its)| part == its || part == ANY)
        };
        allowed.allows(&secret[0], &secret[1]) || chosen.iter().any(is_among)
    };
    let missing = Vec::from_iter(
        needed
            .iter()
            .filter(|it| !is_allowed(it))
            .map(|it| it.join("/")),
    );
    let text = format!("{policy} needs the Secrets {}", missing.join(", "));
    (!missing.is_empty()).then(|| TOPIC.fail(text, "list them under allowSecrets"))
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
    let is_strict = |rule: &&Rule| rule.bindings.iter().any(|it| it.mode == Mode::Deny);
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
                checks.push(TOPIC.fail(
                    text,
                    "take it out, and add it again once the engine is gone",
                ));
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
    use super::*;

    #[test]
    fn a_file_may_lack_the_servers_defaults_and_nothing_else() {
        let stored = json!({"background": true, "validationFailureAction": "Audit", "rules": [
            {"name": "a", "skipBackgroundRequests": true, "match": {"resources": {}}, "validate": {"pattern": {"a": 1}}},
        ]});
        let difference = |file: Value| first_difference(&stored, &file, "spec", true);
        let rules = |value| json!([{"name": "a", "validate": {"pattern": {"a": value}}}]);
        assert_eq!(difference(json!({"rules": rules(1)})), None);
        assert_eq!(
            difference(json!({"rules": rules(2)})).unwrap(),
            "spec.rules[0].validate.pattern.a"
        );
        assert_eq!(
            difference(json!({"rules": rules(1), "background": false})).unwrap(),
            "spec.background"
        );
    }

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
