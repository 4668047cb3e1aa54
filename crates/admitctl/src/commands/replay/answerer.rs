//! Where an answer comes from.

use std::collections::BTreeMap;

use admission::{Request, Reviewer, WebhookEntry};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Lookups};
use admission_compiler::{event, review};
use admission_install::cluster::Cluster;
use admission_install::configuration::url_of;
use admission_install::endpoint::Endpoints;
use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::case::Case;
use crate::args::ClusterArgs;
use crate::namespaces::Namespaces;
use crate::terminal::{self, count};

pub enum Answerer<'a> {
    Local(Box<Local>),
    Remote {
        endpoints: Box<Endpoints>,
        base: &'a str,
        secret: Option<String>,
    },
}

pub struct Local {
    settings: SettingsFile,
    reviewers: BTreeMap<&'static str, Reviewer>,
    has_lookups: bool,
    /// For the labels of Namespaces.
    cluster: Option<Cluster>,
    namespaces: Namespaces,
    /// How many reviews each policy could not evaluate, and why.
    unchecked: BTreeMap<(String, String), usize>,
}

impl Answerer<'_> {
    pub async fn local(settings: SettingsFile, cluster: &ClusterArgs) -> Result<Self> {
        let lookups = cluster.lookups().unwrap_or(Lookups::None);
        let mut reviewers = BTreeMap::new();
        for hook in webhooks::ALL.iter() {
            reviewers.insert(hook.function(), settings.reviewer_with(hook, lookups)?);
        }
        Ok(Self::Local(Box::new(Local {
            reviewers,
            has_lookups: cluster.lookups().is_some(),
            cluster: match settings.policies().is_empty() {
                true => None,
                false => cluster.connect_if_asked().await?,
            },
            namespaces: Namespaces::default(),
            unchecked: BTreeMap::new(),
            settings,
        })))
    }

    pub async fn answer(&mut self, case: &Case) -> Result<Value> {
        // The verdict is the same, and a replay must take no claims in a live cluster.
        let mut review = case.review.clone();
        if case.hook.needs_cluster() {
            review["request"]["dryRun"] = true.into();
        }
        match self {
            Self::Local(local) => local.answer(case, &review).await,
            Self::Remote {
                endpoints,
                base,
                secret,
            } => {
                let entry_path = case.entry_path.as_deref().unwrap_or_default();
                let url = url_of(base, &case.hook.spec, entry_path, secret.as_deref());
                endpoints.post(&url, &review).await
            }
        }
    }

    pub fn warn_of_unchecked(&self) {
        if let Self::Local(local) = self {
            for ((policy, why), &reviews) in &local.unchecked {
                let reviews = count(reviews, "review");
                terminal::warn(format_args!("{policy} was not checked in {reviews}: {why}"));
            }
        }
    }
}

impl Local {
    async fn answer(&mut self, case: &Case, review: &Value) -> Result<Value> {
        let (hook, asked) = (case.hook, &review["request"]);
        if !self.settings.is_enabled(hook) {
            return Ok(json!({"response": {"uid": asked["uid"], "allowed": true}}));
        }
        ensure!(
            case.entry_path.is_none() || self.settings.why_not_installed(hook).is_none(),
            "it is for {}: pass --policies",
            hook.function()
        );
        ensure!(
            case.snapshot.is_some()
                || self.has_lookups
                || !hook.needs_cluster()
                || asked["operation"] != "CREATE",
            "its rules need a cluster: put a .{} file beside it, or pass --kubeconfig or --context",
            event::CLUSTER
        );
        let reviewer = match case.snapshot.as_deref().filter(|_| hook.needs_cluster()) {
            Some(list) => &self.settings.reviewer_with(hook, Lookups::Snapshot(list))?,
            None => &self.reviewers[hook.function()],
        };
        let body = review.to_string();
        let mut request = Request::parse(&body)?;
        let entry_path = case.entry_path.as_deref().map(WebhookEntry::split_path);
        if let Some((id, disabled_policies, _)) = &entry_path {
            request.host.entry_id = Some(id);
            request.host.disabled_policies = disabled_policies;
        }
        let namespace = asked["namespace"].as_str();
        self.namespaces
            .fetch(namespace, self.cluster.as_ref())
            .await;
        request.host.namespace_labels = self.namespaces.labels(namespace);
        let decision = review::decide(reviewer, &request, jiff::Timestamp::now()).await;
        for (policy, why) in decision.unchecked() {
            let key = (policy.to_owned(), why.to_owned());
            *self.unchecked.entry(key).or_default() += 1;
        }
        Ok(serde_json::from_str(&decision.to_review(request.uid()))?)
    }
}
