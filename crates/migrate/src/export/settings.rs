//! The text of the exported `settings.yaml`.

use std::collections::{BTreeMap, BTreeSet};

use admission::printable_json;
use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::engines::Engines;
use crate::json::comment;
use crate::secrets::{ANY, Secret};

/// `secrets` has the policies that need each Secret.
pub fn text(
    engines: &Engines,
    policies: &str,
    secrets: &BTreeMap<Secret, BTreeSet<String>>,
    problems: &[String],
    started: Timestamp,
) -> Result<String> {
    let started = Timestamp::from_second(started.as_second())?;
    // An unsupported policy may come back, rewritten.
    let triggered = engines.rules().filter(|it| it.background.is_some());
    let unsupported = engines.unsupported.iter().map(|(it, _)| it.name());
    let migrated = json!(BTreeSet::from_iter(
        triggered.map(|it| it.name.name()).chain(unsupported)
    ));
    let mut text = format!(
        "\
# Under `warn`, nothing is denied, mutated, generated or deleted, so this can run beside the engine.
# Change it to `deny` when `admitctl migrate verify` has nothing else against that.
mode: warn
builtins: false
reports: true
policies: [{policies}]

policy-background:
  # The time of the export. For these policies, a trigger that is made after it counts as new.
  newTriggersSince: \"{started}\"
  migratedPolicies: {migrated}
"
    );
    let operations = engines.setting(|it| &it.extra_operations);
    if !operations.is_empty() {
        text += &format!(
            "\npolicy-validate:\n  extraOperations: [{}]\n",
            operations.join(", ")
        );
    }
    text += &list(
        "excludeResources",
        &engines.setting(|it| &it.excluded_resources),
    );
    text += &list("exemptions", &engines.setting(|it| &it.exemptions));

    text.extend((!secrets.is_empty()).then_some("\nallowSecrets:\n"));
    for (secret, users) in secrets {
        let sign = if secret.contains(&ANY.to_owned()) {
            "# "
        } else {
            ""
        };
        let users = comment(&Vec::from_iter(users.iter().cloned()).join(", "));
        text += &format!("  {sign}- \"{}\"  {users}", secret.join("/"));
    }
    text.extend((!problems.is_empty()).then_some("\n# Not carried over:\n"));
    text.extend(problems.iter().map(|it| comment(&format!("- {it}"))));
    Ok(text)
}

/// Each value is written as JSON, so an engine's text cannot become a key.
fn list(key: &str, entries: &[Value]) -> String {
    let mut text = String::from_iter((!entries.is_empty()).then(|| format!("\n{key}:\n")));
    for entry in entries.iter().filter_map(Value::as_object) {
        let mut members = Vec::from_iter(entry);
        members.sort_by_key(|(key, _)| *key != "reason");
        for (index, (key, value)) in members.into_iter().enumerate() {
            let sign = if index == 0 { '-' } else { ' ' };
            text += &format!(
                "  {sign} {key}: {}\n",
                printable_json(&json!(value).to_string())
            );
        }
    }
    text
}
