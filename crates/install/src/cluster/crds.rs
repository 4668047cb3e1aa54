//! Takes from a cluster the schemas of the custom kinds that mutations merge into.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use admission_cluster::{ApiServer, Collection, Error};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::Lookups;
use anyhow::Context;
use serde_json::{Value, json};
use wildmatch::WildMatch;

const CRDS: Collection<'_> = Collection {
    group: "apiextensions.k8s.io",
    version: "v1",
    resource: "customresourcedefinitions",
    namespace: None,
};
const TIMEOUT: Duration = Duration::from_secs(20);
/// How soon to ask again for a CRD that was not there, and how soon for a change to one that was.
const WHILE_ABSENT: Duration = Duration::from_secs(5);
const WHILE_PRESENT: Duration = Duration::from_secs(60);

/// The CRDs that policies need and their files lack, as a cluster last gave them.
#[derive(Default)]
pub struct Crds {
    /// Names, which may have wildcards.
    wanted: BTreeSet<String>,
    /// Each has only its `spec`.
    found: Vec<Value>,
    next_read: Option<Instant>,
}

/// `settings`, with the schemas that the cluster of `lookups` has for it.
pub async fn complete(settings: SettingsFile, lookups: Lookups<'_>) -> SettingsFile {
    Crds::default().complete(settings, lookups).await
}

/// The same for a deploy, which must not ship a function that has lost a schema by accident.
pub async fn complete_or_fail(
    settings: SettingsFile,
    lookups: Lookups<'_>,
) -> anyhow::Result<SettingsFile> {
    let mut crds = Crds::default();
    crds.wanted.extend(settings.policies().missing_crds());
    crds.read(lookups).await.with_context(|| crds.failure())?;
    Ok(crds.added_to(settings))
}

impl Crds {
    /// `settings`, with the schemas that the cluster has for it. If they cannot be read, it warns and
    /// takes those that it had. With none, a mutation fails wherever it could lose a list's items.
    pub async fn complete(&mut self, settings: SettingsFile, lookups: Lookups<'_>) -> SettingsFile {
        self.wanted = settings.policies().missing_crds();
        if let Err(error) = self.read(lookups).await {
            log::warn!("{}: {error}", self.failure());
        }
        self.added_to(settings)
    }

    fn added_to(&self, settings: SettingsFile) -> SettingsFile {
        let policies = settings.policies().with_crds(&self.found);
        settings.with_policies(policies)
    }

    fn failure(&self) -> String {
        let names = Vec::from_iter(self.wanted.iter().map(String::as_str)).join(", ");
        format!("cannot read the CRD of {names}, which a mutation needs to merge into its lists")
    }

    /// Reads them again if that is due. After a failure, which `complete` reports, they stay as they were.
    pub async fn have_changed(&mut self, lookups: Lookups<'_>) -> bool {
        self.next_read.is_some_and(|due| due <= Instant::now())
            && self.read(lookups).await.unwrap_or(false)
    }

    /// Says whether they have changed.
    async fn read(&mut self, lookups: Lookups<'_>) -> Result<bool, Error> {
        self.next_read = None;
        let api = match lookups {
            _ if self.wanted.is_empty() => return Ok(false),
            Lookups::None | Lookups::Snapshot(_) => return Ok(false),
            Lookups::Environment => ApiServer::from_env(),
            Lookups::Kubeconfig(file, context) => ApiServer::from_kubeconfig(file, context),
        };
        self.next_read = Some(Instant::now() + WHILE_PRESENT);
        let (mut crds, deadline) = (Vec::new(), Instant::now() + TIMEOUT);
        if self.wanted.iter().any(|it| it.contains('*')) {
            let is_wanted = |crd: &Value| {
                let name = crd["metadata"]["name"].as_str().unwrap_or_default();
                (self.wanted.iter()).any(|it| WildMatch::new(it).matches(name))
            };
            crds = api.list(CRDS, None, is_wanted, deadline).await?;
        } else {
            for name in self.wanted.iter().filter(|it| super::is_object_name(it)) {
                crds.extend(api.get::<Value>(CRDS, name, deadline).await?);
            }
            if crds.len() < self.wanted.len() {
                self.next_read = Some(Instant::now() + WHILE_ABSENT);
            }
        }
        let found = Vec::from_iter(crds.iter().map(|it| json!({"spec": it["spec"]})));
        Ok(std::mem::replace(&mut self.found, found) != self.found)
    }
}
