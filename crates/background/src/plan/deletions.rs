//! Which generated objects are deleted. Every doubt is settled in favour of keeping one.

use serde_json::Value as Json;

use super::{Deletions, Planner, Step};
use crate::error::Result;
use crate::generated::{is_labelled_for, trigger_of};
use crate::object::{Reference, is_terminating, metadata};
use crate::record::{Generated, Status};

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
        let is_few_and_new = unwanted.len() <= self.task.engine.max_deletions()
            && !unwanted.iter().any(|(known, _)| is_set_aside(known));
        for (mut known, live) in unwanted {
            let is_deleted_now = match self.deletions {
                Deletions::Deferred => false,
                Deletions::Counted(rules) => {
                    is_set_aside(&known) && rules.contains(&self.plan.rule.key)
                }
                Deletions::Immediate => is_few_and_new,
            };
            if is_deleted_now {
                let at = known.object;
                self.plan.steps.push(Step::Delete { at, live });
            } else {
                known.status = Status::Obsolete;
                self.plan.progress.set_object(known);
                self.plan.completes = false;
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
