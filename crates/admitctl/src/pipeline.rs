//! Passes an object through the webhooks that are for it, as an API server would.

mod defaulting;
mod match_rules;
mod patching;
mod record;

use admission::{Decision, Description, Request, Reviewer, Role};
use admission::{HostContext, Referent};
use admission_compiler::review::{self, Subject, User};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{Hook, Lookups};
use admission_install::configuration::is_left_out;
use admission_manifest::apiserver::custom::Definition;
use admission_manifest::apiserver::kinds::Kind;
use anyhow::Result;
use jiff::Timestamp;

use self::defaulting::Defaulting;
pub use self::match_rules::MatchRules;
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
        user: User,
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
            stages,
            settings,
            user,
            openshift,
            now: None,
            definitions: Vec::new(),
        })
    }

    pub fn match_rules(&self) -> MatchRules {
        MatchRules(
            self.stages
                .iter()
                .map(|stage| stage.description.clone())
                .collect(),
        )
    }

    pub fn has_policies(&self) -> bool {
        self.stages.iter().any(|stage| stage.hook.takes_policies)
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
            .filter(|stage| match_rules::covers(&stage.description, kind))
    }

    /// Mutates `subject`, and writes what the webhooks say into `entry`.
    pub async fn admit(
        &self,
        subject: &mut Subject<'_>,
        known: HostContext<'_>,
        view: &View,
        entry: &mut Entry,
    ) -> Result<()> {
        entry.allowed = Some(true);
        if subject
            .namespace
            .is_some_and(|namespace| is_left_out(namespace, self.openshift))
        {
            entry.exemption = Some("the registrations leave out its namespace".to_owned());
            return Ok(());
        }
        for Stage {
            hook,
            reviewer,
            description,
        } in self.stages_for(subject.kind)
        {
            let reviewer = match view {
                View::Missing if hook.needs_cluster() => {
                    entry.leave_unchecked(
                        "its rules need a cluster: pass --kubeconfig or --context".to_owned(),
                    );
                    continue;
                }
                View::Snapshot(list) if hook.needs_cluster() => {
                    &self.settings.reviewer_with(hook, Lookups::Snapshot(list))?
                }
                _ => reviewer,
            };
            // The built-in rules know the API server's defaults. A policy expects to find them.
            let defaulting = Defaulting {
                role: hook.spec.role,
                definition: self.definition_of(subject.kind),
                user: &self.user,
                now: self.now.unwrap_or_else(Timestamp::now),
            };
            let defaulted =
                (hook.takes_policies && !known.is_audit).then(|| defaulting.apply(subject));
            let sent = defaulted.as_ref().unwrap_or(subject);
            let mut decision = self.ask(reviewer, description, sent, known).await?;
            let mut changes = decision.patch.clone();
            if known.is_audit && hook.takes_policies && hook.mutates() {
                // The validators evaluate it as if it were made today, but its next write is an update.
                let update = Subject {
                    object: sent.object.clone(),
                    old: Some(sent.object.clone()),
                    ..*sent
                };
                let mut next = self.ask(reviewer, description, &update, known).await?;
                changes = std::mem::take(&mut next.patch);
                if decision.violations().next().is_none() && decision.unchecked().next().is_none() {
                    next.patch = decision.patch;
                    decision = next;
                }
            }
            match defaulted {
                Some(sent) => {
                    patching::apply_to_written(&decision.patch, subject, sent, &defaulting)?
                }
                None => patching::apply(&decision.patch, &mut subject.object)?,
            }
            if known.is_audit {
                record::changes(&changes, hook.function(), entry);
            }
            record::verdict(&decision, hook.function(), entry)?;
        }
        Ok(())
    }

    async fn ask(
        &self,
        reviewer: &Reviewer,
        description: &Description,
        subject: &Subject<'_>,
        known: HostContext<'_>,
    ) -> Result<Decision> {
        let body =
            serde_json::to_string(&subject.review(&self.user, description.has_side_effects))?;
        let mut request = Request::parse(&body)?;
        request.host = known;
        Ok(review::decide(reviewer, &request, self.now.unwrap_or_else(Timestamp::now)).await)
    }
}
