//! The user's policies, on their way from files or from a bundle.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use admission_policy::{Phase, Policy, PolicySet};
use admission_policy_load::{Document, Loaded, Purpose, load, read};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// The default has none.
#[derive(Clone, Default)]
pub struct Policies(Arc<[Loaded; 2]>);

impl Policies {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let loaded = read(paths).and_then(|documents| load(&documents, Purpose::Enforce));
        let loaded = loaded
            .map_err(|refusals| anyhow::anyhow!("the policies cannot be loaded:\n{refusals}"))?;
        BTreeSet::from_iter(loaded.iter().flat_map(|it| &it.warnings))
            .iter()
            .for_each(|warning| log::warn!("{warning}"));
        // A wrong folder must not look like one whose policies all pass.
        let named = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
        ensure!(
            paths.is_empty() || loaded.iter().any(|it| !it.set.policies.is_empty()),
            "found no validating or mutating policy in {}",
            named.join(", ")
        );
        Ok(Self(loaded.into()))
    }

    /// Compiles a bundle's [`Self::sources`] again.
    pub fn from_sources(sources: &RawValue) -> Result<Self> {
        let values: Vec<Value> =
            serde_json::from_str(sources.get()).context("its sources are no list")?;
        Self::from_values(values, "the bundle")
    }

    pub(crate) fn from_values(values: Vec<Value>, origin: &str) -> Result<Self> {
        let documents = Vec::from_iter(
            values
                .into_iter()
                .map(|it| Document::new(origin, it, |_| 0)),
        );
        Ok(Self(load(&documents, Purpose::Enforce)?.into()))
    }

    pub fn set(&self, phase: Phase) -> &PolicySet {
        &self.0[phase as usize].set
    }

    pub fn documents(&self, phase: Phase) -> &[Document] {
        &self.0[phase as usize].sources
    }

    /// The documents that make one policy what it is, by kind and name.
    pub fn documents_of(&self, policy: &Policy) -> Value {
        let all = self.documents(policy.phase());
        let own = all
            .iter()
            .find(|it| it.kind() == policy.kind() && it.name() == policy.name);
        let param_kind = own.map_or(&Value::Null, |it| &it.value()["spec"]["paramKind"]["kind"]);
        let belongs = |it: &&Document| {
            let spec = &it.value()["spec"];
            match it.kind() {
                "PolicyException" => policy
                    .exceptions
                    .iter()
                    .any(|its| its.name.rsplit('/').next() == Some(it.name())),
                "CustomResourceDefinition" => {
                    spec["names"]["kind"] == *param_kind || policy.phase() == Phase::Mutate
                }
                kind if kind == policy.phase().binding_kind() => spec["policyName"] == policy.name,
                kind if kind == policy.kind() => it.name() == policy.name,
                kind => param_kind == kind,
            }
        };
        let entry = |it: &Document| {
            let name = [it.namespace(), it.name()].join("/");
            (
                format!("{} {}", it.kind(), name.trim_start_matches('/')),
                it.value().clone(),
            )
        };
        all.iter().filter(belongs).map(entry).collect()
    }

    /// These, but for `phase`, whose policies are `other`'s.
    pub fn with_phase_of(&self, other: &Self, phase: Phase) -> Self {
        Self(
            Phase::ALL
                .map(|it| if it == phase { other } else { self }.0[it as usize].clone())
                .into(),
        )
    }

    pub fn has(&self, phase: Phase) -> bool {
        !self.set(phase).policies.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !Phase::ALL.into_iter().any(|it| self.has(it))
    }

    pub(crate) fn sources(&self, phase: Phase) -> serde_json::Result<Box<RawValue>> {
        to_raw_value(&Vec::from_iter(
            self.documents(phase).iter().map(Document::value),
        ))
    }
}
