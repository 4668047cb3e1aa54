//! Works out the writes that one rule needs for one trigger. It only reads.

mod deletions;
mod generate;

use std::collections::BTreeSet;

use admission_engine::{Evaluated, LookupCache};
use admission_policy::{Action, Change, Effect};
use serde_json::Value as Json;

pub(crate) use self::deletions::shared_objects;
use crate::error::{Error, Result};
use crate::event::Outcome;
use crate::object::{Reference, is_terminating};
use crate::record::{Cause, Entry, Generated, Operation, Progress, Status};
use crate::rules::LoadedRule;
use crate::task::Task;
use crate::trigger::Trigger;

/// Which generated objects may be deleted now. The others are recorded as obsolete.
#[derive(Clone, Copy)]
pub(crate) enum Deletions<'a> {
    /// None, since a sweep counts them first.
    Deferred,
    /// The obsolete ones of these rules, which a sweep has counted.
    Counted {
        rules: &'a BTreeSet<String>,
        shared: &'a [SharedObject],
    },
    /// Those of one trigger, unless a sweep has already set them aside.
    Immediate,
}

/// An object that a rule wants for a trigger, and takes over once its owner no longer does.
#[derive(Clone)]
pub(crate) struct SharedObject {
    object: Reference,
    trigger: Reference,
    rule: String,
}

/// One write.
pub(crate) enum Step {
    /// Creates a generated object, or restores it.
    Generate {
        wanted: Json,
        live: Option<Json>,
        /// All but the uid and the digest of what is stored.
        record: Generated,
    },
    /// Changes a target.
    Update {
        at: Reference,
        before: Json,
        after: Json,
    },
    /// Deletes a generated object.
    Delete { at: Reference, live: Json },
}

/// What one rule is to do for one trigger.
pub(crate) struct Plan<'a> {
    pub rule: &'a LoadedRule,
    pub steps: Vec<Step>,
    /// What to record before the steps. It lists what they will create.
    pub progress: Progress,
    /// Whether the first pending change is dealt with, once every step has succeeded.
    pub completes: bool,
    /// Whether the trigger then has no objects to synchronise any more.
    ends_the_match: bool,
    /// What to report, beside the steps.
    pub notes: Vec<(Option<Reference>, Outcome)>,
}

/// The making of one [`Plan`].
struct Planner<'p, 'a> {
    task: &'p Task<'a>,
    trigger: &'p Trigger<'p>,
    trigger_digest: &'p str,
    cache: &'p LookupCache,
    deletions: Deletions<'p>,
    plan: Plan<'a>,
}

/// The plans of all the trigger's rules. One that cannot be made has no steps, and a note of why.
pub(crate) async fn plan_all<'a>(
    task: &Task<'a>,
    trigger: &Trigger<'_>,
    entry: &Entry,
    deletions: Deletions<'_>,
    cache: &LookupCache,
) -> Vec<Plan<'a>> {
    let mut plans = Vec::new();
    if trigger.live.as_ref().is_some_and(is_terminating) {
        return plans;
    }
    for &rule in task.rules_of(trigger.resource) {
        let Some(progress) = entry
            .rules
            .get(&rule.key)
            .filter(|_| !task.is_disabled(rule))
        else {
            continue;
        };
        let mut planner = Planner {
            task,
            trigger,
            trigger_digest: &entry.digest,
            cache,
            deletions,
            plan: Plan::new(rule, progress.clone()),
        };
        let planned = match rule.background.action {
            Action::Generate { .. } => planner.generate().await,
            Action::Mutate { .. } | Action::Delete { .. } => planner.mutate().await,
        };
        let mut plan = planner.plan;
        if let Err(error) = planned {
            plan = Plan::new(rule, progress.clone());
            let cause = progress
                .pending
                .first()
                .filter(|_| matches!(error, Error::Rule(_)));
            // What the rule cannot make of an older trigger, no engine has made for it.
            if !cause.is_some_and(|it| it.only_adopts) {
                plan.fail(None, &error);
                // A trigger that is gone will never change so as to suit the rule.
                plan.completes = cause.is_some_and(|it| it.operation == Operation::Delete);
            }
        }
        plans.push(plan);
    }
    plans
}

impl<'a> Plan<'a> {
    fn new(rule: &'a LoadedRule, progress: Progress) -> Self {
        Self {
            rule,
            steps: Vec::new(),
            progress,
            completes: true,
            ends_the_match: false,
            notes: Vec::new(),
        }
    }

    pub fn fail(&mut self, object: Option<&Reference>, error: &Error) {
        self.completes = false;
        self.notes
            .push((object.cloned(), Outcome::Failed(error.to_string())));
    }

    pub fn skip(&mut self, object: Option<&Reference>, why: impl Into<String>) {
        self.notes
            .push((object.cloned(), Outcome::Skipped(why.into())));
    }

    pub fn has_failed(&self) -> bool {
        (self.notes.iter()).any(|(_, outcome)| matches!(outcome, Outcome::Failed(_)))
    }

    /// What to record now. Says whether a pending change has been dealt with.
    pub fn record_in(&self, entry: &mut Entry) -> bool {
        let mut progress = self.progress.clone();
        let is_done = self.completes && self.steps.is_empty() && !progress.pending.is_empty();
        if is_done {
            progress.pending.remove(0);
            progress.written.clear();
            progress.generated_for.take_if(|_| self.ends_the_match);
        }
        match progress == Progress::default() {
            true => entry.rules.remove(&self.rule.key),
            false => entry.rules.insert(self.rule.key.clone(), progress),
        };
        is_done
    }
}

impl Planner<'_, '_> {
    /// What cannot be evaluated is an error, so that nothing is taken for unwanted.
    async fn evaluate(&mut self, cause: &Cause) -> Result<Evaluated> {
        let (task, rule) = (self.task, self.plan.rule);
        if task.must_leave_alone(rule, &self.trigger.reference) {
            return Ok(Effect::Exempt.into());
        }
        let evaluated = task.evaluate(rule, self.trigger, cause, self.cache).await?;
        match evaluated.effect {
            // What it needs, such as its Namespace, has gone with the trigger and will not return.
            Effect::NotChecked(why) if cause.operation == Operation::Delete => {
                self.plan.skip(None, why);
                Ok(Effect::Exempt.into())
            }
            Effect::NotChecked(why) | Effect::LookupFailed(why) => Err(Error::Other(why)),
            Effect::Failed(why) => Err(Error::Rule(why)),
            Effect::Exempt => {
                let objects = self.plan.progress.objects.iter_mut();
                (objects.filter(|it| it.status == Status::Obsolete))
                    .for_each(|it| it.status = Status::Current);
                Ok(evaluated)
            }
            Effect::NoMatch | Effect::Changes(_) => Ok(evaluated),
        }
    }

    /// Where `object` belongs, if the rule may write it there. Otherwise the plan says why not.
    fn locate(&mut self, object: &Json) -> Result<Option<Reference>> {
        let [api_version, kind] =
            ["apiVersion", "kind"].map(|it| object[it].as_str().unwrap_or_default());
        let resource = self.task.discovery.find(api_version, kind).ok_or_else(|| {
            Error::Other(format!(
                "the cluster serves no kind {kind:?} in {api_version:?}"
            ))
        })?;
        let at = resource
            .reference(object)
            .map_err(|it| Error::Rule(it.to_string()))?;
        if self.task.must_leave_alone(self.plan.rule, &at) {
            let why = "it is in a system namespace that the rule does not spell out";
            self.plan.skip(Some(&at), why);
            return Ok(None);
        }
        let checked = self.task.check_write(self.plan.rule, &at, Some(object));
        checked.map_err(|it| Error::Rule(it.to_string()))?;
        Ok(Some(at))
    }

    async fn mutate(&mut self) -> Result<()> {
        let Some(cause) = self.plan.progress.pending.first().cloned() else {
            return Ok(());
        };
        let Effect::Changes(changes) = self.evaluate(&cause).await?.effect else {
            return Ok(());
        };
        for change in changes {
            let Change::Update { before, after } = change else {
                continue;
            };
            let Some(at) = self.locate(&before)? else {
                continue;
            };
            let identity = [
                "/apiVersion",
                "/kind",
                "/metadata/namespace",
                "/metadata/name",
            ];
            if identity
                .iter()
                .any(|it| before.pointer(it) != after.pointer(it))
            {
                return Err(Error::Rule(format!(
                    "the rule changes the kind or the name of {at}"
                )));
            }
            let is_planned = |step: &Step| matches!(step, Step::Update { at: it, .. } if *it == at);
            if !self.plan.progress.written.contains(&at) && !self.plan.steps.iter().any(is_planned)
            {
                self.plan.steps.push(Step::Update { at, before, after });
            }
        }
        Ok(())
    }
}
