//! The reports that are in the cluster. One is written only if it differs from the stored one.

use std::collections::HashMap;

use admission_manifest::apiserver::kinds::Kind;
use serde_json::Value as Json;

use super::crd;
use crate::error::Result;
use crate::event::Outcome;
use crate::object::{Reference, metadata};
use crate::report::{
    KIND_LABEL, MANAGED_BY, NAME_PREFIX, ReportApi, SOURCE, content_digest, kind_label, name_for,
};
use crate::scan::Identity;
use crate::task::Task;

pub(super) struct StoredReports<'a> {
    task: &'a Task<'a>,
    api: ReportApi,
    /// It is false only in a dry run, which installs no CRD.
    is_served: bool,
    /// Selects the reports on the kinds that are being scanned.
    selector: String,
    /// The namespace that `digests` is for. It is empty for cluster-scoped objects.
    namespace: Option<String>,
    /// By the name of each report.
    digests: HashMap<String, String>,
}

impl<'a> StoredReports<'a> {
    /// Chooses the API, and installs the CRDs if the cluster has neither.
    pub async fn new(task: &'a Task<'a>) -> Result<Self> {
        let served = ReportApi::ALL
            .into_iter()
            .find(|it| crd::is_served(*it, &task.discovery));
        if served.is_none() && !task.is_dry_run {
            crd::install(task.client).await?;
        }
        Ok(Self {
            task,
            api: served.unwrap_or(ReportApi::POLICY_REPORTS),
            is_served: served.is_some() || !task.is_dry_run,
            selector: String::new(),
            namespace: None,
            digests: HashMap::new(),
        })
    }

    /// Turns to the reports on these kinds.
    pub fn begin(&mut self, kinds: &[Kind]) {
        (self.selector, self.namespace) = (selector("in", kinds.iter()), None);
    }

    pub fn reference_for(&self, object: &Identity) -> Result<Reference> {
        let name = if object.uid.is_empty() {
            String::new()
        } else {
            name_for(object)
        };
        let resource = self.api.resource(object.namespace.is_some());
        resource.named(object.namespace.as_deref().unwrap_or_default(), &name)
    }

    /// Reads the reports in a namespace, unless it has just done so.
    pub async fn read_namespace(&mut self, namespace: &str) -> Result<()> {
        if !self.is_served || self.namespace.as_deref() == Some(namespace) {
            return Ok(());
        }
        let (resource, mut digests) = (self.api.resource(!namespace.is_empty()), HashMap::new());
        let note = |report: &Json| {
            digests.insert(metadata(report, "name").to_owned(), content_digest(report));
            Ok(())
        };
        let client = self.task.client;
        client
            .for_each(&resource, namespace, &self.selector, note)
            .await?;
        (self.namespace, self.digests) = (Some(namespace.to_owned()), digests);
        Ok(())
    }

    /// Has the report on `object` hold these results. With none, there is no report.
    pub async fn keep(
        &mut self,
        at: &Reference,
        object: &Identity,
        results: Vec<Json>,
    ) -> Result<Option<Outcome>> {
        if results.is_empty() {
            return match self.digests.remove(&at.name) {
                Some(_) => self.delete(at).await,
                None => Ok(None),
            };
        }
        let report = self.api.report(object, results);
        let digest = content_digest(&report);
        let outcome = match self.digests.insert(at.name.clone(), digest.clone()) {
            Some(stored) if stored == digest => return Ok(None),
            Some(_) => Outcome::Updated,
            None => Outcome::Created,
        };
        if !self.task.is_dry_run {
            self.task.client.apply(at, &report, true).await?;
        }
        Ok(Some(outcome))
    }

    pub async fn delete(&self, at: &Reference) -> Result<Option<Outcome>> {
        let Some(report) = self.task.client.get(at).await? else {
            return Ok(None);
        };
        if !self.task.is_dry_run {
            self.task.client.delete(at, &report, None).await?;
        }
        Ok(Some(Outcome::Deleted))
    }

    /// Our reports that a scan of these kinds never comes across, and all of those in the other API.
    /// The garbage collector takes a report whose object is gone.
    pub async fn obsolete(&self, scanned: &[Kind]) -> Result<Vec<Reference>> {
        let is_secret = |it: &Kind| it.group.is_empty() && it.name == "Secret";
        let is_scanned_secret = |report: &Json| {
            let name = report["scope"]["name"].as_str().unwrap_or_default();
            report["metadata"]["labels"][KIND_LABEL] == "Secret"
                && scanned.iter().any(is_secret)
                && (self.task.engine.allowed_secrets()).allows(metadata(report, "namespace"), name)
        };
        let mut obsolete = Vec::new();
        for api in ReportApi::ALL
            .into_iter()
            .filter(|it| crd::is_served(*it, &self.task.discovery))
        {
            let wholly_scanned = scanned
                .iter()
                .filter(|it| api == self.api && !is_secret(it));
            let selector = selector("notin", wholly_scanned);
            for resource in api.resources() {
                let note = |report: &Json| {
                    let is_ours = metadata(report, "name").starts_with(NAME_PREFIX);
                    if is_ours && !(api == self.api && is_scanned_secret(report)) {
                        obsolete.push(resource.reference(report)?);
                    }
                    Ok(())
                };
                let client = self.task.client;
                client.for_each(&resource, "", &selector, note).await?;
            }
        }
        Ok(obsolete)
    }
}

/// Our reports whose kind is `in` these, or `notin` them.
fn selector<'k>(operator: &str, kinds: impl Iterator<Item = &'k Kind>) -> String {
    let labels = Vec::from_iter(kinds.map(|it| kind_label(&it.api_version(), &it.name)));
    format!(
        "{MANAGED_BY}={SOURCE},{KIND_LABEL} {operator} ({})",
        labels.join(",")
    )
}
