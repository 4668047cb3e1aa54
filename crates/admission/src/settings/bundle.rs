//! The bundle: one function's settings and policies, in a file that is deployed with it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Exemption, Settings, SettingsError};
use crate::{Registration, quote};

const VERSION: u32 = 1;

/// The exemptions stand apart from the other settings, so that thousands of them are read in one
/// pass, with no tree in between.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Bundle<'a> {
    bundle_version: u32,
    webhook: String,
    settings: Value,
    exemptions: Vec<Exemption>,
    /// The policies' documents, from which any later admitctl can compile them again.
    #[serde(borrow, default, skip_serializing_if = "Option::is_none")]
    pub sources: Option<&'a RawValue>,
    #[serde(borrow, default, skip_serializing_if = "Option::is_none")]
    compiled: Option<&'a RawValue>,
}

/// All that a bundle of any version is sure to have.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    bundle_version: u32,
}

impl<'a> Bundle<'a> {
    /// The bundle of `webhook`. It holds the compiled policies if it is given their `sources`.
    pub fn new(
        settings: &'a Settings,
        webhook: &Registration,
        sources: Option<&'a RawValue>,
    ) -> Self {
        let exemptions = settings
            .exemptions
            .iter()
            .filter(|each| each.can_relax(webhook));
        let others = Settings {
            exemptions: Default::default(),
            ..settings.clone()
        };
        Self {
            bundle_version: VERSION,
            webhook: webhook.function.to_owned(),
            settings: others.slice(webhook),
            exemptions: exemptions.map(|each| each.narrowed_to(webhook)).collect(),
            compiled: sources.and(settings.compiled.as_deref().map(Box::as_ref)),
            sources,
        }
    }

    /// Reads a bundle that must be `function`'s.
    pub fn parse(text: &'a str, function: &str) -> Result<Self, SettingsError> {
        let parsed = serde_json::from_str::<Self>(text);
        let version = match &parsed {
            Ok(bundle) => bundle.bundle_version,
            Err(_) => serde_json::from_str(text).map_or(VERSION, |head: Head| head.bundle_version),
        };
        if version != VERSION {
            let problem = format!("found {version}, and this release reads only {VERSION}");
            return Err(SettingsError::new("bundleVersion", problem));
        }
        let bundle = parsed.map_err(|error| {
            SettingsError::new("not a bundle of `admitctl bundle`", error.to_string())
        })?;
        if bundle.webhook != function {
            let problem = format!("it is for {}, not for {function}", quote(&bundle.webhook));
            return Err(SettingsError::new("webhook", problem));
        }
        Ok(bundle)
    }

    /// The settings that its function runs with.
    pub fn into_settings(self) -> Result<Settings, SettingsError> {
        let functions = [self.webhook.as_str()];
        let settings = Settings::from_value(self.settings, &functions)?;
        if !settings.exemptions.is_empty() {
            return Err(SettingsError::new(
                "settings.exemptions",
                "they belong beside settings",
            ));
        }
        let compiled = self.compiled.map(|raw| raw.to_owned().into());
        Settings {
            compiled,
            ..settings
        }
        .with_exemptions(self.exemptions, &functions)
    }
}
