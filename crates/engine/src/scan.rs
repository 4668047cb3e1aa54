//! The validating policies that `policy-background` scans with, for its reports.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use admission::{Bundle, Lookups, Reviewer, SettingsError};
use serde::{Deserialize, Serialize};

/// For each policy, its `severity`, `category` and `scored`, as far as its annotations give them.
pub type ReportedAnnotations = BTreeMap<String, BTreeMap<String, String>>;

/// What a scan evaluates. It is the last line of the policies in `policy-background`'s bundle.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ScanRules {
    /// The whole bundle of `policy-validate`, so that both have the same exemptions.
    pub bundle: String,
    /// What reports say about each policy.
    pub annotations: ReportedAnnotations,
    /// The kinds that the match rules for `*` stand for, or `*` itself.
    pub wildcard_kinds: BTreeSet<String>,
}

/// Reads the [`ScanRules`] when a scan needs them, since a hint does not.
pub(crate) type ReadRules = Box<dyn Fn() -> Result<ScanRules, SettingsError> + Send + Sync>;
/// Builds `policy-validate` from its settings.
pub(crate) type Build = fn(&admission::Settings, Lookups<'_>) -> Result<Reviewer, SettingsError>;

/// Gives each scan a reviewer of its own, which remembers no earlier scan's lookups.
pub struct ScanSource {
    read: ReadRules,
    build: Build,
    cluster: Cluster,
}

/// A [`Lookups`] that borrows nothing.
enum Cluster {
    None,
    Environment,
    Kubeconfig(Option<PathBuf>, Option<String>),
}

impl ScanSource {
    pub(crate) fn new(read: ReadRules, build: Build, lookups: Lookups<'_>) -> Self {
        let cluster = match lookups {
            Lookups::Environment => Cluster::Environment,
            Lookups::Kubeconfig(file, context) => {
                Cluster::Kubeconfig(file.map(Into::into), context.map(Into::into))
            }
            Lookups::None | Lookups::Snapshot(_) => Cluster::None,
        };
        Self {
            read,
            build,
            cluster,
        }
    }

    /// The rules, as they are stored.
    pub fn rules(&self) -> Result<ScanRules, SettingsError> {
        (self.read)()
    }

    /// The rules, and `policy-validate` with them.
    pub fn open(&self) -> Result<(ScanRules, Reviewer), SettingsError> {
        let rules = self.rules()?;
        let settings = Bundle::parse(&rules.bundle, "policy-validate")?.into_settings()?;
        let lookups = match &self.cluster {
            Cluster::None => Lookups::None,
            Cluster::Environment => Lookups::Environment,
            Cluster::Kubeconfig(file, context) => {
                Lookups::Kubeconfig(file.as_deref(), context.as_deref())
            }
        };
        Ok((rules, (self.build)(&settings, lookups)?))
    }
}
