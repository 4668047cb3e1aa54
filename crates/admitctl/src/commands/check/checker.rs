//! Takes one manifest through the API server's steps.

use std::collections::HashMap;

use admission::internal::{Circumstances, KnownObjects};
use admission_catalog::review::Subject;
use admission_catalog::rivals::Rivals;
use admission_manifest::apiserver::schema::Schemas;
use admission_manifest::apiserver::update;
use admission_registration::cluster::{Cluster, cause};
use anyhow::Result;
use serde_json::Value;

use super::objects::{Key, Manifest};
use crate::namespaces::Namespaces;
use crate::pipeline::{Pipeline, Reach, View};
use crate::report::{Entry, Flaw, Problem, Report};
use crate::terminal;

pub struct Checker {
    pub pipeline: Pipeline,
    pub schemas: Option<Schemas>,
    /// Each as JSON, which takes a fraction of a tree's memory.
    pub old: Option<HashMap<Key, String>>,
    pub cluster: Option<Cluster>,
    pub namespaces: Namespaces,
    pub rivals: Rivals,
    pub known: KnownObjects,
    pub reach: Reach,
    pub print_mutated: bool,
}

impl Checker {
    pub async fn check(&mut self, manifest: &Manifest, report: &mut Report) -> Result<()> {
        let mut entry = manifest.entry();
        match self.judge(manifest, &mut entry).await {
            Ok(object) => {
                if let (Some(referent), Some(true)) =
                    (self.pipeline.referent(&manifest.kind), entry.allowed)
                {
                    self.rivals.add(&object, referent);
                }
                if entry.allowed != Some(false) && self.reach.looks_up(&manifest.kind) {
                    manifest.add_to(&mut self.known, &object);
                }
                if self.print_mutated {
                    terminal::print_yaml(&object)?;
                }
            }
            Err(error) => {
                entry.allowed = None;
                entry.messages = vec![format!("{error:#}")];
                let message = format!("cannot check {entry}: {error:#}");
                report.problem(Problem {
                    file: entry.file.clone(),
                    line: entry.line,
                    message,
                });
            }
        }
        for finding in &mut entry.findings {
            finding.line = Some(manifest.node.line_of(&finding.field));
        }
        report.add(&entry)
    }

    /// Returns the object that the API server would store.
    async fn judge(&mut self, manifest: &Manifest, entry: &mut Entry) -> Result<Value> {
        let (kind, schemas) = (&manifest.kind, self.schemas.as_ref());
        let prune = |object: &mut Value| schemas.map(|schemas| schemas.prune(kind, object));
        let mut subject = Subject {
            kind,
            object: manifest.object(),
            old: self.old_object(manifest).await?,
            namespace: manifest.namespace.as_deref(),
        };
        if let Some(old) = &mut subject.old {
            update::prepare(old, &mut subject.object);
            prune(old);
        } else if self.old.is_some() {
            entry
                .warnings
                .push("it is not in --old, so it is checked as a new object".to_owned());
        }
        let mut faults = prune(&mut subject.object).unwrap_or_default();

        let view = self.view_for(&subject);
        let cluster = self
            .cluster
            .as_ref()
            .filter(|_| self.pipeline.has_policies());
        let namespace_labels = self.namespaces.labels(subject.namespace, cluster).await;
        let known = Circumstances {
            namespace_labels,
            objects: Some(&self.known),
            ..Circumstances::default()
        };
        self.pipeline
            .admit(&mut subject, known, &view, entry)
            .await?;

        faults.extend(
            schemas
                .into_iter()
                .flat_map(|schemas| schemas.validate(kind, &subject.object)),
        );
        for fault in faults {
            // A rule's account of a field is the more helpful one.
            if !entry
                .findings
                .iter()
                .any(|finding| finding.denies && finding.field == fault.field)
            {
                entry.deny(fault.message.clone());
                let (field, message, fix) = (fault.field, fault.message, fault.fix);
                entry.findings.push(Flaw {
                    webhook: None,
                    rule: "schema".to_owned(),
                    denies: true,
                    line: None,
                    field,
                    message,
                    fix,
                    policy: None,
                });
            }
        }
        Ok(subject.object)
    }

    /// An earlier object of the input is not in the cluster yet, but will be.
    fn view_for(&self, subject: &Subject<'_>) -> View {
        match self
            .pipeline
            .referent(subject.kind)
            .filter(|_| subject.old.is_none())
        {
            Some(_) if self.cluster.is_none() => View::Missing,
            Some(referent) if self.rivals.of(&subject.object, referent).is_some() => {
                View::Snapshot(self.rivals.snapshot(&subject.object, referent))
            }
            _ => View::Usual,
        }
    }

    /// Applying an object that exists updates it: a lookup must not find it a rival of itself.
    async fn old_object(&self, manifest: &Manifest) -> Result<Option<Value>> {
        let given = self.old.as_ref().and_then(|old| old.get(&manifest.key()));
        match (given, &self.cluster, manifest.name()) {
            (Some(json), ..) => Ok(Some(serde_json::from_str(json)?)),
            (None, Some(cluster), Some(name))
                if self.pipeline.referent(&manifest.kind).is_some() =>
            {
                cluster.get(&manifest.kind, name).await.map_err(cause)
            }
            _ => Ok(None),
        }
    }
}
