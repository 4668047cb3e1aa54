//! Takes one manifest through the API server's steps.

use std::collections::{HashMap, HashSet};

use admission::{HostContext, KnownObjects};
use admission_compiler::duplicates::Duplicates;
use admission_compiler::review::Subject;
use admission_install::cluster::{Cluster, cause, is_forbidden};
use admission_manifest::apiserver::custom::Definition;
use admission_manifest::apiserver::kinds::Kind;
use admission_manifest::apiserver::schema::Schemas;
use admission_manifest::apiserver::update;
use anyhow::Result;
use serde_json::Value;

use super::objects::{Key, Manifest};
use crate::namespaces::Namespaces;
use crate::pipeline::{MatchRules, Pipeline, View};
use crate::report::{Entry, Finding, Problem, Report};
use crate::terminal;

pub struct Checker {
    pub pipeline: Pipeline,
    pub schemas: Option<Schemas>,
    /// Each as JSON, which takes a fraction of a tree's memory.
    pub old: Option<HashMap<Key, String>>,
    pub cluster: Option<Cluster>,
    pub namespaces: Namespaces,
    pub duplicates: Duplicates,
    /// The names of the CRDs that the cluster has been asked for.
    pub asked_for_crds: HashSet<String>,
    pub known: KnownObjects,
    pub match_rules: MatchRules,
    pub print_mutated: bool,
}

/// What a manifest would replace.
enum Old {
    Absent,
    Given(Value),
    InCluster(Value),
    /// The cluster's reason for not showing it.
    Forbidden(anyhow::Error),
}

/// The object that the API server would store, and that object as it is to be printed.
struct Stored {
    object: Value,
    /// Without what it only has from the cluster, if it has anything from there.
    own_part: Option<Value>,
}

impl Checker {
    pub async fn check(&mut self, manifest: &Manifest, report: &mut Report) -> Result<()> {
        let mut entry = manifest.entry();
        match self.evaluate(manifest, &mut entry).await {
            Ok(Stored { object, own_part }) => {
                if let (Some(referent), Some(true)) =
                    (self.pipeline.referent(&manifest.kind), entry.allowed)
                {
                    self.duplicates.add(&object, referent);
                }
                if entry.allowed != Some(false) && self.match_rules.looks_up(&manifest.kind) {
                    manifest.add_to(&mut self.known, &object, &self.pipeline);
                }
                if self.print_mutated {
                    terminal::print_yaml(&own_part.unwrap_or(object))?;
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

    async fn evaluate(&mut self, manifest: &Manifest, entry: &mut Entry) -> Result<Stored> {
        self.learn_crd(&manifest.kind, entry).await?;
        let (kind, schemas) = (&manifest.kind, self.schemas.as_ref());
        let prune = |object: &mut Value| schemas.map(|schemas| schemas.prune(kind, object));
        let mut doubts = Vec::from_iter(manifest.doubt.clone());
        let (old, is_in_cluster) = match self.old_object(manifest).await? {
            Old::Absent => (None, false),
            Old::Given(old) => (Some(old), false),
            Old::InCluster(old) => (Some(old), true),
            Old::Forbidden(why) => {
                doubts.push(format!(
                    "it was taken for a new object, but may exist: {why}"
                ));
                (None, false)
            }
        };
        let mut subject = Subject {
            kind,
            object: manifest.object(),
            old,
            namespace: manifest.namespace.as_deref(),
        };
        if let Some(old) = &mut subject.old {
            update::prepare(kind, old, &mut subject.object);
            prune(old);
        } else if self.old.is_some() {
            entry
                .warnings
                .push("it is not in --old, so it is checked as a new object".to_owned());
        }
        let mut faults = prune(&mut subject.object).unwrap_or_default();
        let merged = (is_in_cluster && self.print_mutated).then(|| subject.object.clone());

        let view = self.view_for(&subject);
        let cluster = self
            .cluster
            .as_ref()
            .filter(|_| self.pipeline.has_policies());
        let namespace_labels = self.namespaces.labels(subject.namespace, cluster).await;
        let known = HostContext {
            namespace_labels,
            objects: Some(&self.known),
            ..HostContext::default()
        };
        self.pipeline
            .admit(&mut subject, known, &view, entry)
            .await?;
        if entry.exemption.is_none() {
            doubts.into_iter().for_each(|it| entry.leave_unchecked(it));
        }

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
                entry.findings.push(Finding {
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
        Ok(Stored {
            own_part: merged
                .map(|it| update::without_inherited(&manifest.object(), &it, &subject.object)),
            object: subject.object,
        })
    }

    /// An earlier object of the input is not in the cluster yet, but will be.
    fn view_for(&self, subject: &Subject<'_>) -> View {
        match self
            .pipeline
            .referent(subject.kind)
            .filter(|_| subject.old.is_none())
        {
            Some(_) if self.cluster.is_none() => View::Missing,
            Some(referent) if self.duplicates.of(&subject.object, referent).is_some() => {
                View::Snapshot(self.duplicates.snapshot(&subject.object, referent))
            }
            _ => View::Usual,
        }
    }

    /// Applying an object that exists updates it.
    async fn old_object(&self, manifest: &Manifest) -> Result<Old> {
        if let Some(json) = self.old.as_ref().and_then(|old| old.get(&manifest.key())) {
            return Ok(Old::Given(serde_json::from_str(json)?));
        }
        let (Some(cluster), Some(name)) = (&self.cluster, manifest.name()) else {
            return Ok(Old::Absent);
        };
        let namespace = manifest.namespace.as_deref();
        match cluster.get_in(&manifest.kind, namespace, name).await {
            Ok(found) => Ok(found.map_or(Old::Absent, Old::InCluster)),
            Err(error) if is_forbidden(&error) => Ok(Old::Forbidden(cause(error))),
            Err(error) => Err(cause(error)),
        }
    }

    /// Asks the cluster, once, for the CRD of a kind that the files do not define.
    async fn learn_crd(&mut self, kind: &Kind, entry: &mut Entry) -> Result<()> {
        let name = format!("{}.{}", kind.resource, kind.group);
        let is_needed = self.pipeline.has_policies()
            && !kind.is_built_in()
            && self.pipeline.definition_of(kind).is_none();
        let Some(cluster) = self
            .cluster
            .as_ref()
            .filter(|_| is_needed && !self.asked_for_crds.contains(&name))
        else {
            return Ok(());
        };
        let crds = Kind::guess("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        match cluster.get_in(&crds, None, &name).await {
            Ok(crd) => self
                .pipeline
                .definitions
                .extend(crd.iter().flat_map(Definition::all_in)),
            Err(error) if is_forbidden(&error) => entry.warnings.push(format!(
                "policies see each {} without its CRD's defaults: {}",
                kind.name,
                cause(error)
            )),
            Err(error) => return Err(cause(error)),
        }
        self.asked_for_crds.insert(name);
        Ok(())
    }
}
