//! Passes an object through the webhooks that are for it, as an API server would.

mod defaulting;
mod patching;
mod record;
mod titles;

use admission::is_system_namespace;
use admission::{Decision, Description, HostContext, Referent, Request, Reviewer, Role};
pub use admission_background::scan::MatchRules;
use admission_background::scan::{Results, covers};
use admission_compiler::review::{self, Subject, User};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{Hook, Lookups};
use admission_install::cluster::Cluster;
use admission_manifest::apiserver::custom::Definition;
use admission_manifest::apiserver::kinds::Kind;
use anyhow::Result;
use jiff::Timestamp;

use self::titles::Titles;
use crate::namespaces::Namespaces;
use crate::report::Entry;

pub struct Pipeline {
    stages: Vec<Stage>,
    settings: SettingsFile,
    /// Who makes each request.
    pub user: User,
    openshift: bool,
    /// The time of each request, if it is not the present.
    pub now: Option<Timestamp>,
    /// The CRDs that are known, for their defaults. Of two for one kind, the later counts.
    pub definitions: Vec<Definition>,
    pub namespaces: Namespaces,
    pub match_rules: MatchRules,
    pub titles: Titles,
}

struct Stage {
    hook: &'static Hook,
    reviewer: Reviewer,
    description: Description,
}

/// What a webhook that reads the cluster is to find there.
pub enum View {
    /// What the pipeline's own lookups do.
    Usual,
    /// These objects alone.
    Snapshot(String),
    /// There is no cluster, so it cannot evaluate.
    Missing,
}

impl Pipeline {
    pub fn new(
        hooks: &[&'static Hook],
        settings: SettingsFile,
        lookups: Lookups<'_>,
        openshift: bool,
    ) -> Result<Self> {
        let stage = |&hook| {
            let reviewer = settings.reviewer_with(hook, lookups)?;
            Ok(Stage {
                hook,
                description: reviewer.description(),
                reviewer,
            })
        };
        let mut stages = hooks.iter().map(stage).collect::<Result<Vec<_>>>()?;
        stages.sort_by_key(|stage| stage.hook.spec.role == Role::Validate);
        Ok(Self {
            match_rules: MatchRules::new(stages.iter().map(|it| it.description.clone()).collect()),
            titles: Titles::new(settings.policies().clone()),
            stages,
            settings,
            user: User::default(),
            openshift,
            now: None,
            definitions: Vec::new(),
            namespaces: Namespaces::default(),
        })
    }

    pub fn now(&self) -> Timestamp {
        self.now.unwrap_or_else(Timestamp::now)
    }

    pub fn has_policies(&self) -> bool {
        self.stages.iter().any(|stage| stage.hook.takes_policies)
    }

    /// Whether a policy or an exemption may select by the labels of a Namespace.
    pub fn needs_namespaces(&self) -> bool {
        let mut entries = self.stages.iter().flat_map(|it| &it.description.entries);
        self.has_policies() || entries.any(|it| !it.namespace_requirements.is_empty())
    }

    pub fn definition_of(&self, kind: &Kind) -> Option<&Definition> {
        self.definitions.iter().rfind(|it| it.kind == *kind)
    }

    /// What objects of this kind are about, if a webhook looks that up.
    pub fn referent(&self, kind: &Kind) -> Option<&'static Referent> {
        self.stages_for(kind)
            .find_map(|stage| Some(&stage.hook.reader.as_ref()?.referent))
    }

    fn stages_for(&self, kind: &Kind) -> impl Iterator<Item = &Stage> {
        self.stages
            .iter()
            .filter(|stage| covers(&stage.description, kind))
    }

    /// Mutates `subject`, and writes what the webhooks say into `entry`. A Namespace whose labels
    /// are not known yet is read from `cluster`.
    pub async fn admit(
        &mut self,
        subject: &mut Subject<'_>,
        cluster: Option<&Cluster>,
        host: HostContext<'_>,
        view: &View,
        entry: &mut Entry,
    ) -> Result<()> {
        entry.allowed = Some(true);
        let namespace = subject.namespace;
        if namespace.is_some_and(|it| is_system_namespace(it, self.openshift)) {
            entry.exemption = Some("the webhook configurations leave out its namespace".to_owned());
            return Ok(());
        }
        let cluster = cluster.filter(|_| self.needs_namespaces());
        self.namespaces.fetch(namespace, cluster).await;
        let host = HostContext {
            namespace_labels: self.namespaces.labels(namespace),
            ..host
        };
        for stage in self.stages_for(subject.kind) {
            let (hook, now) = (stage.hook, self.now());
            let reviewer = match view {
                View::Missing if hook.needs_cluster() => {
                    entry.leave_unchecked(
                        "its rules need a cluster: pass --kubeconfig or --context",
                    );
                    continue;
                }
                View::Snapshot(list) if hook.needs_cluster() => {
                    &self.settings.reviewer_with(hook, Lookups::Snapshot(list))?
                }
                _ => &stage.reviewer,
            };
            let ask = async |subject: &Subject<'_>| -> Result<Decision> {
                let review = subject.review(&self.user, stage.description.has_side_effects);
                let body = serde_json::to_string(&review)?;
                let mut request = Request::parse(&body)?;
                request.host = host;
                Ok(review::decide(reviewer, &request, now).await)
            };

            // The built-in rules know the API server's defaults. A policy expects to find them.
            let defaulted = (hook.takes_policies && !host.is_audit)
                .then(|| self.with_defaults(subject, hook.spec.role, now));
            let sent = defaulted.as_ref().unwrap_or(subject);
            let mut decision = ask(sent).await?;
            let mut changes = decision.patch.clone();
            if host.is_audit && hook.takes_policies && hook.mutates() {
                // The validators evaluate it as if it were made today, but its next write is an update.
                let update = Subject {
                    object: sent.object.clone(),
                    old: Some(sent.object.clone()),
                    ..*sent
                };
                let mut next = ask(&update).await?;
                changes = std::mem::take(&mut next.patch);
                if decision.violations().next().is_none() && decision.unchecked().next().is_none() {
                    next.patch = decision.patch;
                    decision = next;
                }
            }
            let as_sent = |it: &Subject<'_>| self.with_defaults(it, hook.spec.role, now).object;
            match defaulted {
                Some(sent) => patching::apply_to_written(&decision.patch, subject, sent, as_sent)?,
                None => patching::apply(&decision.patch, &mut subject.object)?,
            }
            if host.is_audit {
                record::changes(&changes, hook.function(), entry);
            }
            if host.is_audit && hook.takes_policies && !hook.mutates() {
                entry.results = Results::of(&decision);
            }
            record::verdict(&decision, hook.function(), entry)?;
        }
        Ok(())
    }
}
