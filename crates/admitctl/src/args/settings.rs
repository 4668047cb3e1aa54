//! `--settings`

use std::path::PathBuf;

use admission_catalog::settings::SettingsFile;
use anyhow::Result;
use serde_json::Value;

#[derive(clap::Args)]
pub struct SettingsArgs {
    /// The settings, in YAML or JSON. Without it, the defaults
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

impl SettingsArgs {
    pub fn load(&self) -> Result<SettingsFile> {
        self.load_or(|| SettingsFile::from_value(Value::Null))
    }

    pub fn is_given(&self) -> bool {
        self.settings.is_some()
    }

    pub fn load_or(&self, fallback: impl FnOnce() -> Result<SettingsFile>) -> Result<SettingsFile> {
        self.settings
            .as_deref()
            .map_or_else(fallback, SettingsFile::read)
    }
}
