//! The bundle: one function's settings and policies, in a file that is deployed with it.
//!
//! It is one JSON object, laid out so that a function reads little of it. The first line has the
//! settings, a summary of the policies and the lengths of the other lines. Each policy has a line
//! of its own, and the last line has the sources, which only admitctl reads. A bundle that has been
//! formatted in another way still works, but is read whole.

use std::fmt;
use std::io;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Exemption, Settings, SettingsError};
use crate::{WebhookSpec, quote};

/// The version that is written. Version 1 has its policies inside `compiled`, and is still read.
const VERSION: u32 = 2;
const END_OF_FIRST_LINE: &str = ",\"policies\":[\n";

/// One function's settings, with its policies and their sources.
///
/// The exemptions stand apart from the other settings, so that thousands of them are read in one
/// pass, with no tree in between.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Bundle<'a> {
    bundle_version: u32,
    webhook: String,
    settings: Value,
    exemptions: Vec<Exemption>,
    #[serde(borrow, default, skip_serializing_if = "Option::is_none")]
    compiled: Option<&'a RawValue>,
    /// The bytes of each line after the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    line_lengths: Vec<usize>,
    #[serde(default, skip_serializing)]
    policies: Vec<Box<RawValue>>,
    /// The policies' documents, from which any later admitctl can compile them again.
    #[serde(borrow, default, skip_serializing)]
    pub sources: Option<&'a RawValue>,
}

/// All that a bundle of any version is sure to have.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    bundle_version: u32,
}

/// The policies for a new bundle, in a form that only their function understands.
pub struct Compiled {
    /// What the function reads when it starts.
    pub summary: Box<RawValue>,
    /// What it reads when a request needs it.
    pub policies: Vec<Box<RawValue>>,
}

/// Reads one of a bundle's policies by its number, counted from 0.
#[derive(Clone)]
pub struct PolicyReader(Arc<dyn Fn(usize) -> Option<io::Result<String>> + Send + Sync>);

impl PolicyReader {
    /// Fails if the bundle has no such policy, or cannot be read, or the policy is no `T`.
    pub fn read<T: DeserializeOwned>(&self, number: usize) -> io::Result<T> {
        let line = self.0(number).ok_or(io::ErrorKind::NotFound)??;
        Ok(serde_json::from_str(line.trim_end_matches([',', '\n']))?)
    }
}

impl fmt::Debug for PolicyReader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("PolicyReader")
    }
}

impl<'a> Bundle<'a> {
    /// The text of the bundle of `webhook`. It has policies if it is given them with their sources.
    pub fn write(
        settings: &Settings,
        webhook: &WebhookSpec,
        policies: Option<(Compiled, Box<RawValue>)>,
    ) -> serde_json::Result<String> {
        let exemptions = settings
            .exemptions
            .iter()
            .filter(|each| each.can_relax(webhook));
        let others = Settings {
            exemptions: Default::default(),
            ..settings.clone()
        };
        let lines = policies
            .as_ref()
            .map_or_else(Vec::new, |(compiled, sources)| {
                let separator = |number| {
                    if number < compiled.policies.len() {
                        ","
                    } else {
                        ""
                    }
                };
                let numbered = compiled.policies.iter().zip(1..);
                let lines =
                    numbered.map(|(policy, number)| format!("{policy}{}\n", separator(number)));
                lines
                    .chain([format!("],\"sources\":{sources}}}\n")])
                    .collect()
            });
        let mut text = serde_json::to_string(&Bundle {
            bundle_version: VERSION,
            webhook: webhook.function.to_owned(),
            settings: others.slice(webhook),
            exemptions: exemptions.map(|each| each.narrowed_to(webhook)).collect(),
            compiled: policies.as_ref().map(|(compiled, _)| &*compiled.summary),
            line_lengths: lines.iter().map(String::len).collect(),
            policies: Vec::new(),
            sources: None,
        })?;
        if lines.is_empty() {
            return Ok(text + "\n");
        }
        // The object goes on, so its closing brace is on the last line.
        text.pop();
        Ok(text + END_OF_FIRST_LINE + &lines.concat())
    }

    /// Reads a bundle that must be `function`'s.
    pub fn parse(text: &'a str, function: &str) -> Result<Self, SettingsError> {
        let parsed = serde_json::from_str::<Self>(text);
        let version = match &parsed {
            Ok(bundle) => bundle.bundle_version,
            Err(_) => serde_json::from_str(text).map_or(VERSION, |head: Head| head.bundle_version),
        };
        if !(1..=VERSION).contains(&version) {
            let problem = format!("found {version}, and this release reads only 1 to {VERSION}");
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

    /// The settings of a bundle of `length` bytes, from its first line alone. `read_at` fills a
    /// buffer from an offset in the bundle, when a policy is needed.
    ///
    /// It is `None` unless the bundle is laid out as it was written. The caller then has to
    /// [parse](Self::parse) all of it, which also tells what is wrong.
    pub fn settings_from_first_line(
        line: &str,
        length: u64,
        function: &str,
        read_at: impl Fn(&mut [u8], u64) -> io::Result<()> + Send + Sync + 'static,
    ) -> Option<Settings> {
        let object = format!("{}}}", line.strip_suffix(END_OF_FIRST_LINE)?);
        let bundle = Bundle::parse(&object, function).ok()?;
        let mut end = line.len() as u64;
        let mut lines = Vec::with_capacity(bundle.line_lengths.len());
        for &line_length in &bundle.line_lengths {
            lines.push((end, line_length));
            end = end.checked_add(line_length as u64)?;
        }
        let read = move |number: usize| {
            let &(start, length) = lines.get(number)?;
            let mut bytes = vec![0; length];
            let filled = read_at(&mut bytes, start);
            Some(filled.and_then(|()| String::from_utf8(bytes).map_err(io::Error::other)))
        };
        (end == length).then(|| bundle.settings_with(PolicyReader(Arc::new(read))).ok())?
    }

    /// The settings that its function runs with.
    pub fn into_settings(mut self) -> Result<Settings, SettingsError> {
        let policies = std::mem::take(&mut self.policies);
        let read = move |number: usize| Some(Ok(policies.get(number)?.get().to_owned()));
        self.settings_with(PolicyReader(Arc::new(read)))
    }

    fn settings_with(self, reader: PolicyReader) -> Result<Settings, SettingsError> {
        let functions = [self.webhook.as_str()];
        let settings = Settings::from_value(self.settings, &functions)?;
        if !settings.exemptions.is_empty() {
            return Err(SettingsError::new(
                "settings.exemptions",
                "they belong beside settings",
            ));
        }
        Settings {
            compiled: self.compiled.map(|raw| raw.to_owned().into()),
            policy_reader: (self.bundle_version > 1).then_some(reader),
            ..settings
        }
        .with_exemptions(self.exemptions, &functions)
    }
}
