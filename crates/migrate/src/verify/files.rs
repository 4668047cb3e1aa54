//! Whether the files have all that the engines run, and let no more through.

use std::collections::BTreeSet;

use admission::unstructured::texts;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::Phase;
use admission_install::doctor::{Check, Level, Topic};
use admission_policy::Document;
use serde_json::{Value, json};

use super::exemptions;
use crate::engines::Engines;
use crate::object::Object;
use crate::secrets::{self, ANY, Secret};
use crate::system_namespaces;

pub(super) const TOPIC: Topic = Topic("files");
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
const AUTOGEN: &str = "pod-policies.kyverno.io/autogen-controllers";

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
    let (mut checks, chosen) = (Vec::new(), chosen_secrets(engines, settings));
    for object in engines.supported.iter().filter(is_in_use) {
        checks.extend(compare(
            object,
            files.iter().copied().find(|it| object.is_described_by(it)),
        ));
        checks.extend(missing_secrets(object, &chosen, engines, settings));
    }
    for (object, reasons) in &engines.unsupported {
        let text = format!("{object} is not supported: {}", reasons.join("; "));
        checks.push(TOPIC.fail(
            text,
            "rewrite it, in the files and in the cluster, or delete it if you can do without it",
        ));
    }
    checks.extend(exemptions::check(engines, settings, &files));
    checks.extend(reach_of_system_namespaces(engines));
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

fn reach_of_system_namespaces(engines: &Engines) -> Option<Check> {
    let policies = engines.supported.iter();
    let count = policies
        .flat_map(|it| system_namespaces::notes(it, engines))
        .count();
    (count > 0).then(|| {
        TOPIC.warn(
            format!(
                "some reach a system namespace, where nothing is checked here (rules: {count})"
            ),
            "make sure that you can do without that: `admitctl migrate export` names them",
        )
    })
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
    // Without the annotation, a policy is for every controller.
    let [theirs, ours] =
        [&object.0, file.value()].map(|it| &it["metadata"]["annotations"][AUTOGEN]);
    let path = match ours.is_null() || ours == theirs {
        true => first_difference(
            object.spec(),
            &file.value()["spec"],
            "spec",
            ignores_actions(object),
        )?,
        false => format!("metadata.annotations.{AUTOGEN}"),
    };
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

/// Whoever has listed some Secrets in place of a wildcard has chosen those that are meant. An entry
/// that some policy spells out is no such choice.
fn chosen_secrets(engines: &Engines, settings: &SettingsFile) -> Vec<Secret> {
    let spelt_out = (engines.supported.iter()).flat_map(|it| secrets::needed_by(it, engines));
    let spelt_out = BTreeSet::from_iter(spelt_out);
    let entries = settings.allowed_secrets().entries();
    let entries = entries.map(|(namespace, name)| [namespace, name].map(str::to_owned));
    entries.filter(|it| !spelt_out.contains(it)).collect()
}

fn missing_secrets(
    policy: &Object,
    chosen: &[Secret],
    engines: &Engines,
    settings: &SettingsFile,
) -> Option<Check> {
    let (needed, allowed) = (
        secrets::needed_by(policy, engines),
        settings.allowed_secrets(),
    );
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
}
