//! `--settings` and `--policies`

use std::path::{Path, PathBuf};

use admission_compiler::settings::SettingsFile;
use anyhow::Result;

#[derive(Clone, clap::Args)]
pub struct SettingsArgs {
    /// The settings, in YAML or JSON. Repeatable: a later file wins, and exemptions and policies add up
    #[arg(long, value_name = "FILE")]
    settings: Vec<PathBuf>,

    /// Your own policies: a file, or a folder of them. Repeatable
    #[arg(long, value_name = "PATH")]
    policies: Vec<PathBuf>,
}

impl SettingsArgs {
    pub fn load(&self) -> Result<SettingsFile> {
        SettingsFile::read(&self.settings, &self.policies)
    }

    /// With `other` in place of `--settings` or, if it is a folder, of `--policies`.
    pub fn load_with(&self, other: &Path) -> Result<SettingsFile> {
        match other.is_dir() {
            true => SettingsFile::read(&self.settings, &[other.to_owned()]),
            false => SettingsFile::read(&[other.to_owned()], &self.policies),
        }
    }

    pub fn has_file(&self) -> bool {
        !self.settings.is_empty()
    }

    /// What [`Self::load`] would read now. It is nothing if a pipe, which can be read only once, is given.
    pub fn files(&self) -> Vec<PathBuf> {
        let is_pipe =
            |it: &PathBuf| it == Path::new("-") || it.exists() && !it.is_file() && !it.is_dir();
        match self.settings.iter().chain(&self.policies).any(is_pipe) {
            true => Vec::new(),
            false => SettingsFile::files(&self.settings, &self.policies),
        }
    }

    /// A file that a failed write has left.
    pub fn empty_file(&self) -> Option<&PathBuf> {
        self.settings
            .iter()
            .find(|it| it.metadata().is_ok_and(|it| it.len() == 0))
    }
}
