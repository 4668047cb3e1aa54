//! `--settings` and `--policies`

use std::path::{Path, PathBuf};

use admission_catalog::settings::SettingsFile;
use anyhow::Result;

#[derive(clap::Args)]
pub struct SettingsArgs {
    /// The settings, in YAML or JSON. Without it, the defaults
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,

    /// Your own policies: a file, or a folder of them. Repeatable
    #[arg(long, value_name = "PATH")]
    policies: Vec<PathBuf>,
}

impl SettingsArgs {
    pub fn load(&self) -> Result<SettingsFile> {
        SettingsFile::read(self.settings.as_deref(), &self.policies)
    }

    /// With `other` in place of `--settings` or, if it is a folder, of `--policies`.
    pub fn load_with(&self, other: &Path) -> Result<SettingsFile> {
        match other.is_dir() {
            true => SettingsFile::read(self.settings.as_deref(), &[other.to_owned()]),
            false => SettingsFile::read(Some(other), &self.policies),
        }
    }

    pub fn has_file(&self) -> bool {
        self.settings.is_some()
    }
}
