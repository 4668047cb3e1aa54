//! Acts on a hint, once the write that it tells of shows in the cluster.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::message::{Hint, Message};
use crate::object::Reference;
use crate::plan::Deletions;
use crate::reconcile::{Reason, Unfinished};
use crate::rules::LoadedRule;
use crate::task::Task;

/// The seconds before each further look. A write that has not shown by then was denied or forged,
/// or is a slow deletion, which a sweep will find.
const DELAYS: [u64; 7] = [1, 1, 2, 4, 8, 16, 32];

impl Task<'_> {
    pub async fn follow(&self, hint: &Hint) -> Result<()> {
        let object = &hint.object;
        let cloning = Vec::from_iter(self.rules.iter().filter(|it| clones(it, object)));
        let is_generated =
            |it: &LoadedRule| it.background.writes_to(&object.group, &object.resource);
        let generated_for = hint
            .generated_for
            .as_ref()
            .filter(|_| self.rules.iter().any(is_generated));
        let mut triggers = Vec::new();
        for (reference, hinted_at) in [(Some(object), Some(hint.time)), (generated_for, None)] {
            let Some(reference) = reference.filter(|it| self.is_allowed(it)) else {
                continue;
            };
            let resources = self.triggers.keys().filter(|it| {
                it.is(&reference.group, &reference.resource)
                    && it.is_namespaced != reference.namespace.is_empty()
            });
            triggers.extend(resources.map(|it| (it, reference.key(), hinted_at)));
        }
        if triggers.is_empty() && cloning.is_empty() || !self.is_allowed(object) {
            return Ok(());
        }
        if !hint.is_stored(self.client.get(object).await?.as_ref()) {
            return self.look_again(hint).await;
        }
        if !cloning.is_empty() {
            self.start_sweeps(|key| cloning.iter().any(|it| it.key == key))
                .await?;
        }
        let mut left = Unfinished::default();
        for (resource, key, hinted_at) in triggers {
            let deletions = Deletions::Immediate;
            left.add(
                self.reconcile(
                    resource,
                    vec![key],
                    Reason {
                        deletions,
                        hinted_at,
                    },
                )
                .await?,
            );
        }
        match (left.failed.is_empty(), left.busy.is_empty()) {
            (false, _) => Err(Error::Other(format!("the work for {object} failed"))),
            (true, false) => self.look_again(hint).await,
            (true, true) => Ok(()),
        }
    }

    async fn look_again(&self, hint: &Hint) -> Result<()> {
        let Some(seconds) = DELAYS.get(hint.attempts as usize) else {
            return Ok(());
        };
        let again = Hint {
            attempts: hint.attempts + 1,
            ..hint.clone()
        };
        self.context
            .queue
            .send(Message::Hint(again), Duration::from_secs(*seconds))
            .await
    }
}

fn clones(rule: &LoadedRule, object: &Reference) -> bool {
    rule.background.sources.iter().any(|source| {
        (&source.rbac_rule.group, &source.rbac_rule.resource) == (&object.group, &object.resource)
            && source.namespace == object.namespace
            && source.name.as_ref().is_none_or(|it| *it == object.name)
    })
}
