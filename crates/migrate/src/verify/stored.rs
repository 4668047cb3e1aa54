//! Evaluates stored objects one by one, as the engines' own scans do.

use admission::is_system_namespace;
use admission::{Decision, HostContext, Request, Reviewer, RuleName};
use admission_background::scan::{MatchRules, groups};
use admission_compiler::review::{Subject, User, decide};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Phase};
use admission_install::cluster::Cluster;
use admission_manifest::apiserver::kinds::Kind;
use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use crate::engines::Engines;
use crate::json::text_at;
use crate::listing::Pages;

/// One phase's policies, with the cluster that they are tried in.
pub struct Evaluator<'a> {
    cluster: &'a Cluster,
    engines: &'a Engines,
    reviewer: Reviewer,
    is_audit: bool,
    /// The same for every object, so that a mutation that writes the time seems to change nothing again.
    now: Timestamp,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        cluster: &'a Cluster,
        engines: &'a Engines,
        settings: &SettingsFile,
        phase: Phase,
    ) -> Result<Self> {
        Ok(Self {
            cluster,
            engines,
            reviewer: settings.reviewer_with(webhooks::for_policies(phase), cluster.lookups())?,
            is_audit: phase == Phase::Validate,
            now: Timestamp::now(),
        })
    }

    /// Visits each object that a rule may be for, outside the system namespaces.
    pub async fn for_each(
        &self,
        mut visit: impl AsyncFnMut(&Kind, Value) -> Result<()>,
    ) -> Result<()> {
        let match_rules = MatchRules::new(vec![self.reviewer.description()]);
        let kinds = groups(self.engines.kinds.clone(), &match_rules).concat();
        for kind in kinds.iter().filter(|it| match_rules.covers(it)) {
            let mut pages = Pages::new(self.cluster, kind);
            while let Some(page) = pages.next().await? {
                for object in page {
                    let key = if kind.name == "Namespace" {
                        "/metadata/name"
                    } else {
                        "/metadata/namespace"
                    };
                    if !is_system_namespace(text_at(&object, key), self.engines.is_openshift) {
                        visit(kind, object).await?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Evaluates `object` as if it were new. It also gives those of `rules` that it is not exempt from.
    pub async fn evaluate<'r>(
        &self,
        kind: &Kind,
        object: &Value,
        rules: &[&'r RuleName],
    ) -> Result<(Decision, Vec<&'r RuleName>)> {
        let body = review_of(kind, object)?;
        let request = self.request(&body)?;
        let applies = |rule: &&RuleName| self.applies(rule, &request);
        let in_force = rules.iter().copied().filter(applies).collect();
        Ok((decide(&self.reviewer, &request, self.now).await, in_force))
    }

    /// Whether the settings keep `object` from `rule`.
    pub fn is_exempt(&self, kind: &Kind, object: &Value, rule: &RuleName) -> Result<bool> {
        let body = review_of(kind, object)?;
        Ok(!self.applies(rule, &self.request(&body)?))
    }

    fn applies(&self, rule: &RuleName, request: &Request<'_>) -> bool {
        self.reviewer
            .mode_of(rule, request, None, self.now)
            .is_some()
    }

    fn request<'b>(&'b self, body: &'b str) -> Result<Request<'b>> {
        let mut request = Request::parse(body)?;
        request.host = HostContext {
            is_audit: self.is_audit,
            namespace_labels: self.engines.namespaces.get(&*request.namespace()),
            ..HostContext::default()
        };
        Ok(request)
    }
}

fn review_of(kind: &Kind, object: &Value) -> Result<String> {
    let subject = Subject {
        kind,
        object: object.clone(),
        old: None,
        namespace: object["metadata"]["namespace"].as_str(),
    };
    Ok(serde_json::to_string(
        &subject.review(&User::default(), false),
    )?)
}
