//! Evaluates stored objects with policy-validate's own bundle, which has the native rules too.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use admission::workloads::Workload;
use admission::{OPENSHIFT_PREFIX, Request, Reviewer};
use admission_engine::{ReportedAnnotations, ScanSource};
use admission_manifest::apiserver::kinds::Kind;
use admission_manifest::apiserver::review::{Subject, User};
use admission_policy::Labels;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::error::{Error, Result};
use crate::object::{Reference, digest, metadata};
use crate::scan::{Evaluator, MatchRules, Results};
use crate::store::NAMESPACE;
use crate::task::Task;

/// A reviewer remembers the answer to each lookup, so it is replaced after this many objects.
const OBJECTS_PER_REVIEWER: usize = 5000;

pub(super) struct Validator<'a> {
    task: &'a Task<'a>,
    source: &'a ScanSource,
    reviewer: Reviewer,
    evaluated: usize,
    match_rules: MatchRules,
    /// The last namespace, with its labels if it exists.
    namespace: (String, Option<Labels>),
    pub annotations: ReportedAnnotations,
    pub wildcard_kinds: BTreeSet<String>,
    /// It changes with the policies and their settings.
    pub digest: String,
}

impl<'a> Validator<'a> {
    pub fn new(task: &'a Task<'a>, source: &'a ScanSource) -> Result<Self> {
        let (rules, reviewer) = source.open().map_err(unusable)?;
        Ok(Self {
            task,
            source,
            evaluated: 0,
            match_rules: MatchRules::new(vec![reviewer.description()]),
            reviewer,
            namespace: Default::default(),
            digest: digest(&rules),
            annotations: rules.annotations,
            wildcard_kinds: rules.wildcard_kinds,
        })
    }

    async fn read_labels(&mut self, namespace: &str) -> Result<()> {
        if self.namespace.0 == namespace {
            return Ok(());
        }
        let mut labels = None;
        if let Ok(reference) = Reference::new(["", "v1", "namespaces", "", namespace]) {
            let found = self.task.client.get(&reference).await?;
            labels =
                found.map(|it| Labels::deserialize(&it["metadata"]["labels"]).unwrap_or_default());
        }
        self.namespace = (namespace.to_owned(), labels);
        Ok(())
    }
}

impl Evaluator for Validator<'_> {
    type Findings = Results;
    type Error = Error;

    fn match_rules(&self) -> &MatchRules {
        &self.match_rules
    }

    async fn evaluate(
        &mut self,
        kind: &Kind,
        object: Json,
        owner: Option<Workload>,
    ) -> Result<Results> {
        let namespace = metadata(&object, "namespace").to_owned();
        let is_ours = namespace == NAMESPACE && metadata(&object, "name").starts_with(NAMESPACE);
        let is_openshifts =
            namespace.starts_with(OPENSHIFT_PREFIX) && self.task.discovery.is_openshift();
        if is_ours || is_openshifts || !self.match_rules.covers(kind) {
            return Ok(Results::default());
        }
        self.evaluated += 1;
        if self.evaluated.is_multiple_of(OBJECTS_PER_REVIEWER) {
            self.reviewer = self.source.open().map_err(unusable)?.1;
        }
        self.read_labels(&namespace).await?;
        let subject = Subject {
            kind,
            object,
            old: None,
            namespace: kind.is_namespaced.then_some(&*namespace),
        };
        let user = owner.map(User::controller_of).unwrap_or_default();
        let review = serde_json::to_string(&subject.review(&user, false)).map_err(unusable)?;
        let mut request = Request::parse(&review).map_err(unusable)?;
        request.host.is_audit = true;
        request.host.namespace_labels = self.namespace.1.as_ref();
        let timeout = Duration::from_secs(self.reviewer.spec().timeout_seconds.into());
        let decision = self
            .reviewer
            .review(&request, Timestamp::now(), Instant::now() + timeout);
        Ok(Results::of(&decision.await))
    }
}

fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::Other(format!("cannot evaluate the validating policies: {cause}"))
}
