//! The settings file, checked as a whole.

use std::path::Path;

use admission::Settings;
use admission_manifest::{self as input, Dialect, Source};
use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::webhooks::{self, Hook};

/// Settings that every webhook accepts.
pub struct SettingsFile {
    document: Value,
    parsed: Settings,
}

impl SettingsFile {
    pub fn read(path: &Path) -> Result<Self> {
        let mut document = Source(path.to_owned()).document(Dialect::Settings)?;
        if document.is_null() {
            // A failed export, or a shell's `>` onto the same file, leaves one like this.
            log::warn!("{} is empty, so the defaults apply", path.display());
        }
        read_switches(&mut document, &schema());
        Self::from_value(document).with_context(|| format!("bad settings in {}", path.display()))
    }

    pub fn from_value(document: Value) -> Result<Self> {
        let document = if document.is_null() {
            json!({})
        } else {
            document
        };
        let parsed = Settings::from_value(document.clone(), &webhooks::functions())?;
        let file = Self { document, parsed };
        for hook in webhooks::ALL {
            hook.reviewer(&file)?;
        }
        Ok(file)
    }

    pub fn document(&self) -> &Value {
        &self.document
    }

    pub fn parsed(&self) -> &Settings {
        &self.parsed
    }

    /// One function's `ADMISSION_SETTINGS`.
    pub fn slice(&self, hook: &Hook) -> String {
        self.parsed.slice(&hook.registration).to_string()
    }

    /// The same settings with every mode at `deny`.
    pub fn enforcing(&self) -> Result<Self> {
        let mut document = self.document.clone();
        for function in webhooks::functions() {
            if let Some(section) = document.get_mut(function).and_then(Value::as_object_mut) {
                section.remove("mode");
            }
        }
        document["mode"] = "deny".into();
        Self::from_value(document)
    }
}

/// `off` is a word in `scaleDown: off` and a boolean in `claims: off`. The schema knows which.
fn read_switches(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => {
            for (key, value) in fields {
                read_switches(value, &schema["properties"][key]);
            }
        }
        Value::String(word) if schema["type"] == "boolean" => {
            if let Some(switch) = input::boolean(word) {
                *value = switch.into();
            }
        }
        _ => {}
    }
}

pub fn schema() -> Value {
    Settings::schema(webhooks::ALL.iter().map(|hook| (hook.schema)()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Value> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, text)?;
        Ok(SettingsFile::read(file.path())?.document)
    }

    #[test]
    fn the_committed_schema_is_current() {
        let committed = std::fs::read_to_string("../../settings.schema.json").unwrap();
        assert!(
            committed == format!("{:#}\n", schema()),
            "run: cargo run -- schema > settings.schema.json"
        );
    }

    #[test]
    fn reads_off_as_what_its_key_takes() {
        let text = "neoset-validate: {scaleDown: off}\nnodemaintenance-validate: {claims: off}";
        assert_eq!(
            read(text).unwrap(),
            json!({
                "neoset-validate": {"scaleDown": "off"},
                "nodemaintenance-validate": {"claims": false},
            })
        );
    }

    #[test]
    fn rejects_a_key_that_would_hide_an_earlier_one() {
        let error = read("exemptions: []\nmode: warn\nexemptions: []").unwrap_err();
        assert_eq!(
            error.root_cause().to_string(),
            "line 3: the key \"exemptions\" is given twice"
        );
    }

    #[test]
    fn rejects_a_mistake_in_any_section() {
        let error = read("neoset-validate: {maxReplica: 1}").unwrap_err();
        assert!(
            error
                .root_cause()
                .to_string()
                .starts_with("neoset-validate.maxReplica: unknown field")
        );
    }
}
