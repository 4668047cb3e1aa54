//! Takes one manifest through the API server's steps.

use std::collections::{HashMap, HashSet};

use admission::{HostContext, KnownObjects};
use admission_compiler::duplicates::Duplicates;
use admission_compiler::review::Subject;
use admission_install::cluster::{Cluster, cause, is_forbidden};
use admission_manifest::apiserver::custom::Definition;
use admission_manifest::apiserver::kinds::Kind;
use admission_manifest::apiserver::schema::Schemas;
use admission_manifest::apiserver::{creation, defaults, update};
use anyhow::Result;
use serde_json::Value;

use super::objects::{Key, Manifest};
use crate::pipeline::{Pipeline, View};
use crate::report::{Entry, Finding, Problem, Report};
use crate::terminal;

pub struct Checker {
    pub pipeline: Pipeline,
    pub schemas: Option<Schemas>,
    /// Each as JSON, which takes a fraction of a tree's memory.
    pub old: Option<HashMap<Key, String>>,
    pub cluster: Option<Cluster>,
    pub duplicates: Duplicates,
    /// The names of the CRDs that the cluster has been asked for.
    pub asked_for_crds: HashSet<String>,
    pub doubts_shown: HashSet<String>,
    pub known: KnownObjects,
    pub print_mutated: bool,
}

impl Checker {
    pub async fn check(&mut self, manifest: &Manifest, report: &mut Report) -> Result<()> {
        let mut entry = manifest.entry();
        match self.evaluate(manifest, &mut entry).await {
            Ok(mutated) if self.print_mutated => terminal::print_yaml(&mutated)?,
            Ok(_) => {}
            Err(error) => {
                entry.allowed = None;
                entry.messages = vec![format!("{error:#}")];
                let message = format!("cannot check {entry}: {error:#}");
                report.problem(Problem::new(entry.file.as_deref(), entry.line, message));
            }
        }
        for finding in &mut entry.findings {
            finding.line = Some(manifest.node.line_of(&finding.field));
            finding
                .policy
                .iter_mut()
                .for_each(|it| self.pipeline.titles.add_to(it));
        }
        report.add(&entry)
    }

    /// Makes a manifest that is not checked known to later lookups.
    pub fn remember_unchecked(&mut self, manifest: &Manifest) {
        let doubt = manifest.doubt_for_lookups();
        if let Some(doubt) = doubt.filter(|it| self.doubts_shown.insert(it.clone())) {
            terminal::warn(doubt);
        }
        self.remember(manifest, &manifest.object());
    }

    /// Makes `object`, which is the manifest as it would be stored, known to later lookups.
    fn remember(&mut self, manifest: &Manifest, object: &Value) {
        let (kind, namespace) = (&manifest.kind, manifest.namespace.as_deref());
        let definition = self.pipeline.definition_of(kind);
        let mut object = defaults::decoded(kind, definition, namespace, object);
        if !creation::is_stored(&object) {
            creation::add_system_fields(kind, &mut object, self.pipeline.now());
        }
        self.known.insert(&kind.group, &kind.resource, &object);
    }

    /// Gives the mutated object, without what it only has from the cluster.
    async fn evaluate(&mut self, manifest: &Manifest, entry: &mut Entry) -> Result<Value> {
        self.learn_crd(&manifest.kind, entry).await?;
        let (kind, schemas) = (&manifest.kind, self.schemas.as_ref());
        let prune = |object: &mut Value| schemas.map(|schemas| schemas.prune(kind, object));
        let mut doubts = Vec::from_iter(manifest.doubt.clone());

        // Applying an object that exists updates it.
        let given = self.old.as_ref().and_then(|old| old.get(&manifest.key()));
        let old = match given {
            Some(json) => Some(serde_json::from_str(json)?),
            None => self.in_cluster(manifest, &mut doubts).await?,
        };
        let is_in_cluster = given.is_none() && old.is_some();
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
            entry.warn("it is not in --old, so it is checked as a new object");
        }
        let mut faults = prune(&mut subject.object).unwrap_or_default();
        let merged = (is_in_cluster && self.print_mutated).then(|| subject.object.clone());

        let view = self.view_for(&subject);
        let host = HostContext {
            objects: Some(&self.known),
            ..HostContext::default()
        };
        self.pipeline
            .admit(&mut subject, self.cluster.as_ref(), host, &view, entry)
            .await?;
        if entry.exemption.is_none() {
            doubts.into_iter().for_each(|it| entry.leave_unchecked(it));
        }

        let object = subject.object;
        faults.extend(schemas.iter().flat_map(|it| it.validate(kind, &object)));
        for fault in faults {
            // A rule's account of a field is the more helpful one.
            if !entry.denials().any(|finding| finding.field == fault.field) {
                entry.deny(&fault.message);
                entry.findings.push(Finding {
                    rule: "schema".to_owned(),
                    denies: true,
                    field: fault.field,
                    message: fault.message,
                    fix: fault.fix,
                    ..Finding::default()
                });
            }
        }

        if let (Some(referent), Some(true)) = (self.pipeline.referent(kind), entry.allowed) {
            self.duplicates.add(&object, referent);
        }
        if entry.allowed != Some(false) && self.pipeline.match_rules.looks_up(kind) {
            self.remember(manifest, &object);
        }
        Ok(match merged {
            Some(merged) => update::without_inherited(&manifest.object(), &merged, &object),
            None => object,
        })
    }

    /// An earlier object of the input is not in the cluster yet, but will be.
    fn view_for(&self, subject: &Subject<'_>) -> View {
        let referent = self.pipeline.referent(subject.kind);
        match referent.filter(|_| subject.old.is_none()) {
            Some(_) if self.cluster.is_none() => View::Missing,
            Some(referent) if self.duplicates.of(&subject.object, referent).is_some() => {
                View::Snapshot(self.duplicates.snapshot(&subject.object, referent))
            }
            _ => View::Usual,
        }
    }

    /// The stored object. If the cluster refuses to show it, that is added to `doubts`.
    async fn in_cluster(
        &self,
        manifest: &Manifest,
        doubts: &mut Vec<String>,
    ) -> Result<Option<Value>> {
        let (Some(cluster), Some(name)) = (&self.cluster, manifest.name()) else {
            return Ok(None);
        };
        let namespace = manifest.namespace.as_deref();
        match cluster.get_in(&manifest.kind, namespace, name).await {
            Err(error) if is_forbidden(&error) => {
                let why = cause(error);
                doubts.push(format!(
                    "it was taken for a new object, but may exist: {why}"
                ));
                Ok(None)
            }
            found => found.map_err(cause),
        }
    }

    /// Asks the cluster, once, for the CRD of a kind that the files do not define.
    async fn learn_crd(&mut self, kind: &Kind, entry: &mut Entry) -> Result<()> {
        let name = format!("{}.{}", kind.resource, kind.group);
        let is_needed = self.pipeline.has_policies()
            && !kind.is_built_in()
            && self.pipeline.definition_of(kind).is_none()
            && !self.asked_for_crds.contains(&name);
        let Some(cluster) = self.cluster.as_ref().filter(|_| is_needed) else {
            return Ok(());
        };
        let crds = Kind::guess("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        match cluster.get_in(&crds, None, &name).await {
            Ok(crd) => self
                .pipeline
                .definitions
                .extend(crd.iter().flat_map(Definition::all_in)),
            Err(error) if is_forbidden(&error) => entry.warn(format!(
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
