//! The settings document, as `admitctl --settings`, `ADMISSION_SETTINGS` and a bundle hold it.

pub(crate) mod bundle;
pub(crate) mod exclusion;
pub(crate) mod exemption;
mod globs;
mod mode;
mod schema;
mod secrets;

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

pub use self::exclusion::ExcludedResource;
pub(crate) use self::exemption::{Exemption, Subject};
pub use self::mode::Mode;
pub use self::schema::SectionSchema;
pub use self::secrets::AllowedSecrets;
use crate::{Guard, WebhookSpec};

/// A settings document whose shared keys are valid. A [`Reviewer`](crate::Reviewer) checks the
/// section of its own webhook.
///
/// ```
/// use admission::Settings;
///
/// let functions = ["deployment-validate"];
/// assert!(Settings::from_json(r#"{"deployment-validate": {"mode": "warn"}}"#, &functions).is_ok());
///
/// let error = Settings::from_json(r#"{"mode": "block"}"#, &functions).unwrap_err();
/// assert!(error.to_string().starts_with("mode: unknown variant `block`"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub(crate) general: General,
    pub(crate) exemptions: Arc<Vec<Exemption>>,
    sections: BTreeMap<String, Map<String, Value>>,
    /// What a bundle says of its policies, in a form that only their function reads. In version 1,
    /// it includes the policies themselves.
    pub compiled: Option<Arc<Box<RawValue>>>,
    /// Reads the policies of a later version's bundle, one at a time.
    pub policy_reader: Option<bundle::PolicyReader>,
}

/// A setting that is unknown or has a bad value.
#[derive(Debug, thiserror::Error)]
#[error("{key}: {problem}")]
pub struct SettingsError {
    /// Its path, such as `exemptions[2].mode`.
    pub key: String,
    problem: String,
}

/// Settings of the lambda-admission webhooks.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct General {
    /// What a violation leads to. This never relaxes the NodeMaintenance rules, the immutability
    /// rules or NeoSet's defaults: only the mode in that webhook's own section does.
    pub mode: Mode,
    /// Requests that the webhooks leave alone.
    exemptions: Option<Vec<Exemption>>,
    /// The objects that none of your own policies sees. Unlike an exemption, an entry never covers
    /// what the object owns.
    #[schemars(with = "Option<Vec<exclusion::Written>>")]
    exclude_resources: Option<Vec<ExcludedResource>>,
    /// Files and folders of your own policies, relative to this file.
    policies: Option<Vec<String>>,
    /// With `false`, admitctl leaves out each built-in webhook whose own section does not say
    /// `enabled: true`. Your own policies are not affected.
    #[schemars(with = "bool", default = "is_on_by_default")]
    builtins: Option<bool>,
    /// The language of NeoSet's messages.
    pub language: Language,
    /// What to do when an update keeps a violation that the stored object already has.
    pub existing_violations: ExistingViolations,
    /// Where your own policies run.
    placement: Placement,
    /// The Secrets that your policies may use, each as `NAMESPACE/NAME`. Either part may be `*`.
    allow_secrets: AllowedSecrets,
    /// Registries that may be reached at a private address, beside those that a policy spells out.
    /// Each is `HOST:PORT`, or `HOST` for every port.
    registries: Option<Vec<String>>,
    /// A Sigstore trusted root to verify images against, in place of the public instance's: a file
    /// relative to this one, or its content.
    #[schemars(extend("type" = ["string", "object", "null"]))]
    trusted_root: Option<Value>,
    /// Whether policy-background scans the stored objects with your validating policies, and keeps
    /// a PolicyReport for each.
    reports: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Placement {
    /// In the API server, where that gives the same verdict.
    #[default]
    Auto,
    /// In policy-validate and policy-mutate, so that every verdict is in one log.
    Function,
}

/// The keys that every webhook's section takes.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Overrides {
    /// With `false`, admitctl leaves this webhook out of every command. The default is `true`,
    /// or for a built-in webhook the value of `builtins`.
    #[schemars(with = "bool", default = "is_on_by_default")]
    pub enabled: Option<bool>,
    /// This webhook's mode, for all of its rules.
    pub mode: Option<Mode>,
    /// What the API server does when the call fails. The default is `Fail`, or `Ignore` where the
    /// settings leave nothing to deny or patch.
    pub failure_policy: Option<FailurePolicy>,
}

fn is_on_by_default() -> bool {
    true
}

/// The language of messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    /// English.
    #[default]
    En,
    /// Chinese.
    Zh,
}

/// What the API server does when it cannot get an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum FailurePolicy {
    /// Refuse the write.
    Fail,
    /// Let the write through.
    Ignore,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ExistingViolations {
    /// Allow it with a warning.
    #[default]
    Warn,
    /// Treat it as new.
    Deny,
}

impl Settings {
    /// Reads a JSON document that may have a section for each of `functions`. A blank one means
    /// the defaults.
    pub fn from_json(text: &str, functions: &[&str]) -> Result<Self, SettingsError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let document = serde_json::from_str(text)
            .map_err(|error| SettingsError::new("settings", format!("invalid JSON: {error}")))?;
        Self::from_value(document, functions)
    }

    /// As [`Self::from_json`], for a document that is already parsed.
    pub fn from_value(document: Value, functions: &[&str]) -> Result<Self, SettingsError> {
        let mut document = into_object("settings", document)?;
        let mut sections = BTreeMap::new();
        for &function in functions {
            if let Some(section) = document.remove(function) {
                sections.insert(function.to_owned(), into_object(function, section)?);
            }
        }
        let excluded = document
            .get_mut("excludeResources")
            .and_then(Value::as_array_mut);
        for (index, entry) in excluded.into_iter().flatten().enumerate() {
            if let Some(filter) = entry.as_str() {
                *entry = exclusion::keys_of(filter).map_err(error_in("excludeResources", index))?;
            }
        }
        let mut general: General = read("", document).map_err(|mut error| {
            if error.problem.starts_with("unknown field") && !error.key.contains('[') {
                error.problem += &format!(", or a function's name: {}", functions.join(", "));
            }
            error
        })?;
        for (index, entry) in general.exclude_resources.iter().flatten().enumerate() {
            entry.check().map_err(error_in("excludeResources", index))?;
        }
        let exemptions = general.exemptions.take().unwrap_or_default();
        Self {
            general,
            sections,
            ..Self::default()
        }
        .with_exemptions(exemptions, functions)
    }

    fn with_exemptions(
        self,
        exemptions: Vec<Exemption>,
        functions: &[&str],
    ) -> Result<Self, SettingsError> {
        for (index, exemption) in exemptions.iter().enumerate() {
            exemption
                .check(functions)
                .map_err(error_in("exemptions", index))?;
        }
        Ok(Self {
            exemptions: Arc::new(exemptions),
            ..self
        })
    }

    /// The paths under `policies`.
    pub fn policy_paths(&self) -> &[String] {
        self.general.policies.as_deref().unwrap_or_default()
    }

    /// Whether the built-in webhooks are installed, where their own sections do not say.
    pub fn builtins(&self) -> bool {
        self.general.builtins.unwrap_or_else(is_on_by_default)
    }

    /// Whether the settings say `reports: true`.
    pub fn reports(&self) -> bool {
        self.general.reports
    }

    /// The Secrets under `allowSecrets`.
    pub fn allowed_secrets(&self) -> &AllowedSecrets {
        &self.general.allow_secrets
    }

    /// The entries of `excludeResources`, unless `webhook` is a built-in one.
    pub(crate) fn excluded_resources(&self, webhook: &WebhookSpec) -> &[ExcludedResource] {
        let entries = self.general.exclude_resources.as_deref();
        entries
            .filter(|_| !webhook.has_one_kind())
            .unwrap_or_default()
    }

    /// The hosts under `registries`.
    pub fn registries(&self) -> &[String] {
        self.general.registries.as_deref().unwrap_or_default()
    }

    /// The `trustedRoot`. admitctl replaces a file's name by its content.
    pub fn trusted_root(&self) -> Option<&Value> {
        self.general.trusted_root.as_ref()
    }

    /// Whether the settings say `placement: function`.
    pub fn places_all_in_functions(&self) -> bool {
        self.general.placement == Placement::Function
    }

    /// The `enabled` and the `failurePolicy` of a function's section, which only admitctl reads.
    pub fn installation(&self, function: &str) -> (Option<bool>, Option<FailurePolicy>) {
        let (overrides, _) = self.section::<Value>(function).unwrap_or_default();
        (overrides.enabled, overrides.failure_policy)
    }

    /// The part of the document that one function reads, without its defaults. It changes only
    /// when that function's behaviour may.
    pub fn slice(&self, webhook: &WebhookSpec) -> Value {
        let General {
            mode,
            language,
            existing_violations,
            placement,
            ..
        } = self.general;
        let mut slice = Map::new();
        let mut keep = |key: &str, value: Value, matters: bool| {
            if matters {
                slice.insert(key.to_owned(), value);
            }
        };
        keep(
            "mode",
            json!(mode),
            mode != Mode::default() && webhook.guard != Guard::Everything,
        );
        keep("language", json!(language), language != Language::default());
        let is_strict = existing_violations != ExistingViolations::default();
        keep("existingViolations", json!(existing_violations), is_strict);

        keep(
            "placement",
            json!(placement),
            placement != Placement::default() && !webhook.has_one_kind(),
        );
        let secrets = self.allowed_secrets();
        let has_secrets = !secrets.is_empty() && !webhook.has_one_kind();
        keep("allowSecrets", json!(secrets), has_secrets);
        let (hosts, root) = (self.registries(), self.trusted_root());
        keep(
            "registries",
            json!(hosts),
            !hosts.is_empty() && !webhook.has_one_kind(),
        );
        keep(
            "trustedRoot",
            json!(root),
            root.is_some() && !webhook.has_one_kind(),
        );
        let excluded = self.excluded_resources(webhook);
        keep("excludeResources", json!(excluded), !excluded.is_empty());
        let scans = self.reports() && webhook.function == "policy-background";
        keep("reports", json!(true), scans);

        let exemptions = self
            .exemptions
            .iter()
            .filter(|each| each.can_relax(webhook));
        let exemptions: Vec<_> = exemptions.map(|each| each.narrowed_to(webhook)).collect();
        keep("exemptions", json!(exemptions), !exemptions.is_empty());

        let mut section = self
            .sections
            .get(webhook.function)
            .cloned()
            .unwrap_or_default();
        section.remove("enabled");
        section.remove("failurePolicy");
        keep(webhook.function, json!(section), !section.is_empty());
        slice.into()
    }

    /// The places of the exemptions that can relax any of `webhook`.
    pub(crate) fn exemptions_for(
        &self,
        webhook: &WebhookSpec,
    ) -> Result<Vec<usize>, SettingsError> {
        let mut found = Vec::new();
        for (index, exemption) in self.exemptions.iter().enumerate() {
            if exemption.can_relax(webhook) {
                exemption
                    .check_scope(webhook)
                    .map_err(error_in("exemptions", index))?;
                found.push(index);
            }
        }
        Ok(found)
    }

    pub(crate) fn section<Own: DeserializeOwned>(
        &self,
        function: &str,
    ) -> Result<(Overrides, Own), SettingsError> {
        let section = self.sections.get(function).cloned().unwrap_or_default();
        let is_shared =
            |(key, _): &(String, Value)| matches!(&**key, "enabled" | "failurePolicy" | "mode");
        let (shared, own) = section.into_iter().partition(is_shared);
        Ok((read(function, shared)?, read(function, own)?))
    }
}

impl SettingsError {
    /// The setting at `key` cannot be used, because of `problem`.
    pub fn new(key: impl Into<String>, problem: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            problem: problem.into(),
        }
    }
}

fn error_in<P: Into<String>>(list: &str, index: usize) -> impl Fn(P) -> SettingsError {
    move |problem| SettingsError::new(format!("{list}[{index}]"), problem)
}

/// Null is what YAML makes of a section that holds only comments.
fn into_object(key: &str, value: Value) -> Result<Map<String, Value>, SettingsError> {
    match value {
        Value::Null => Ok(Map::new()),
        Value::Object(members) => Ok(members),
        _ => Err(SettingsError::new(
            key,
            "expected an object of keys and values",
        )),
    }
}

fn read<T: DeserializeOwned>(section: &str, keys: Map<String, Value>) -> Result<T, SettingsError> {
    serde_path_to_error::deserialize(Value::Object(keys)).map_err(|error| {
        let key = format!("{section}.{}", error.path());
        SettingsError::new(key.trim_matches('.'), error.inner().to_string())
    })
}
