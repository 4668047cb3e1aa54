//! The user's policies, on their way from files or from a bundle.

use std::path::PathBuf;
use std::sync::Arc;

use admission_policy_load::{Document, Loaded, Purpose, load, read};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// The default has none.
#[derive(Clone, Default)]
pub struct Policies(Arc<Loaded>);

impl Policies {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let loaded = read(paths).and_then(|documents| load(&documents, Purpose::Enforce));
        let loaded = loaded
            .map_err(|refusals| anyhow::anyhow!("the policies cannot be loaded:\n{refusals}"))?;
        loaded
            .warnings
            .iter()
            .for_each(|warning| log::warn!("{warning}"));
        // A wrong folder must not look like one whose policies all pass.
        let named = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
        ensure!(
            paths.is_empty() || !loaded.set.policies.is_empty(),
            "found no ValidatingAdmissionPolicy or ValidatingPolicy in {}",
            named.join(", ")
        );
        Ok(Self(loaded.into()))
    }

    /// Compiles a bundle's [`Self::sources`] again.
    pub fn from_sources(sources: &RawValue) -> Result<Self> {
        let values: Vec<Value> =
            serde_json::from_str(sources.get()).context("its sources are no list")?;
        let documents = Vec::from_iter(
            values
                .into_iter()
                .map(|it| Document::new("the bundle", it, |_| 0)),
        );
        Ok(Self(load(&documents, Purpose::Enforce)?.into()))
    }

    pub fn set(&self) -> &admission_policy::PolicySet {
        &self.0.set
    }

    pub fn documents(&self) -> &[Document] {
        &self.0.sources
    }

    pub(crate) fn of(set: admission_policy::PolicySet) -> Self {
        Self(
            Loaded {
                set,
                ..Loaded::default()
            }
            .into(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.set().policies.is_empty()
    }

    pub(crate) fn sources(&self) -> serde_json::Result<Box<RawValue>> {
        to_raw_value(&Vec::from_iter(self.0.sources.iter().map(Document::value)))
    }
}
