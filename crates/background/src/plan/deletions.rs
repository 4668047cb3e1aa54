//! Which generated objects are deleted. Every doubt is settled in favour of keeping one.

use std::borrow::Cow;

use futures_util::TryStreamExt;
use serde_json::Value as Json;

use super::{Deletions, Planner, SharedObject, Step};
use crate::error::Result;
use crate::generated::{is_labelled_for, trigger_of};
use crate::object::{Reference, is_terminating, metadata};
use crate::record::{Generated, Status};
use crate::task::Task;

impl Planner<'_, '_> {
    /// Deletes the recorded objects that the rule no longer wants, or sets them aside.
    pub(super) async fn delete_all_but(&mut self, wanted: &[Reference]) -> Result<()> {
        let mut unwanted = Vec::new();
        for mut known in self.plan.progress.objects.clone() {
            if known.status == Status::Orphaned || wanted.iter().any(|it| it.is(&known.object)) {
                continue;
            }
            if !self.may_delete(&known) {
                known.status = Status::Orphaned;
                self.plan.progress.set_object(known);
                continue;
            }
            let live = self.task.client.get(&known.object).await?;
            match live.filter(|it| self.is_recorded(&known, it) && !is_terminating(it)) {
                Some(live) if self.other_owner(&known.object, &live).await?.is_none() => {
                    unwanted.push((known, live));
                }
                _ => self.plan.progress.forget(&known.object),
            }
        }
        let is_set_aside = |known: &Generated| known.status == Status::Obsolete;
        let is_few_and_new = (1..=self.task.engine.max_deletions()).contains(&unwanted.len())
            && !unwanted.iter().any(|(known, _)| is_set_aside(known));
        // It is `None` if nothing is deleted now.
        let shared = match self.deletions {
            Deletions::Counted { rules, shared } if rules.contains(&self.plan.rule.key) => {
                Some(Cow::Borrowed(shared))
            }
            Deletions::Immediate if is_few_and_new => {
                Some(Cow::Owned(shared_objects(self.task).await?))
            }
            _ => None,
        };
        let is_immediate = matches!(self.deletions, Deletions::Immediate);
        for (mut known, live) in unwanted {
            let own = (&self.trigger.reference, &self.plan.rule.key);
            let wants_it_too =
                |it: &SharedObject| it.object.is(&known.object) && (&it.trigger, &it.rule) != own;
            match shared
                .as_ref()
                .filter(|_| is_immediate || is_set_aside(&known))
            {
                Some(shared) if shared.iter().any(wants_it_too) => {
                    self.plan.progress.forget(&known.object)
                }
                Some(_) => self.plan.steps.push(Step::Delete {
                    at: known.object,
                    live,
                }),
                None => {
                    known.status = Status::Obsolete;
                    self.plan.progress.set_object(known);
                    self.plan.completes = false;
                }
            }
        }
        Ok(())
    }

    /// Otherwise the entry of a trigger that is gone would stay for ever, with nothing to prune.
    pub(super) async fn forget_missing_orphans(&mut self) -> Result<()> {
        for known in self.plan.progress.objects.clone() {
            if known.status == Status::Orphaned && self.may_delete(&known) {
                let live = self.task.client.get(&known.object).await?;
                if live.is_none_or(|it| !self.is_recorded(&known, &it)) {
                    self.plan.progress.forget(&known.object);
                }
            }
        }
        Ok(())
    }

    /// Editing a rule deletes nothing, just as removing it does not.
    fn may_delete(&self, known: &Generated) -> bool {
        let (rule, at) = (self.plan.rule, &known.object);
        (known.rule == rule.digest || self.trigger.live.is_none())
            && self.task.check_write(rule, at, None).is_ok()
            && !self.task.must_leave_alone(rule, at)
    }

    /// A worker that stopped just after it created the object has not recorded the uid.
    fn is_recorded(&self, known: &Generated, live: &Json) -> bool {
        match known.uid.as_str() {
            "" => {
                trigger_of(live).as_ref() == Some(&self.trigger.reference)
                    && is_labelled_for(live, &self.plan.rule.rule.name)
            }
            uid => uid == metadata(live, "uid"),
        }
    }
}

/// All of them, of every resource.
pub(crate) async fn shared_objects(task: &Task<'_>) -> Result<Vec<SharedObject>> {
    let mut shared = Vec::new();
    for (resource, rules) in &task.triggers {
        let rules = Vec::from_iter(rules.iter().filter(|it| it.background.synchronizes()));
        if rules.is_empty() {
            continue;
        }
        let mut shards = task.store.shards(resource);
        while let Some(shard) = shards.try_next().await? {
            for rule in &rules {
                for (key, known) in shard.objects(&rule.key, Status::Shared) {
                    if !shard.triggers[key].uid.is_empty() {
                        shared.push(SharedObject {
                            object: known.object.clone(),
                            trigger: resource.with_key(key)?,
                            rule: rule.key.clone(),
                        });
                    }
                }
            }
        }
    }
    Ok(shared)
}
