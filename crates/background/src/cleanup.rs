//! Runs each cleanup policy when its schedule has come round.

use std::time::{Duration, Instant};

use admission_engine::LookupCache;
use admission_policy::{Action, Change, Effect, Propagation};
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value as Json;

use crate::client::Resource;
use crate::error::{Error, Result};
use crate::event::Outcome;
use crate::message::{Cursor, Message};
use crate::object::is_terminating;
use crate::record::{Cause, LastRun, Operation, State};
use crate::rules::LoadedRule;
use crate::store::Location;
use crate::task::{CONCURRENCY, Task};
use crate::trigger::Trigger;

impl Task<'_> {
    /// A run is recorded before it starts, so that a worker that stops misses one, and never adds one.
    pub async fn start_cleanups(&self) -> Result<()> {
        let now = Timestamp::now();
        let take_due = |state: &mut State| {
            let (mut last_runs, mut due) = (std::mem::take(&mut state.schedules), Vec::new());
            for rule in self.rules.iter().filter(|it| !self.is_disabled(it)) {
                let Action::Delete { schedule, .. } = &rule.background.action else {
                    continue;
                };
                let last = last_runs
                    .remove(&rule.key)
                    .filter(|it| it.digest == rule.digest);
                let is_due = last
                    .as_ref()
                    .is_some_and(|it| schedule.is_due(it.time, now));
                let time = last.filter(|_| !is_due).map_or(now, |it| it.time);
                let digest = rule.digest.clone();
                state
                    .schedules
                    .insert(rule.key.clone(), LastRun { digest, time });
                due.extend(is_due.then_some(rule));
            }
            state
                .held_deletions
                .retain(|key, _| self.rules.iter().any(|it| it.key == *key));
            due
        };
        for rule in self.store.update(&Location::of_state(), take_due).await? {
            self.queue_cleanup(rule, Cursor::default()).await?;
        }
        Ok(())
    }

    async fn queue_cleanup(&self, rule: &LoadedRule, cursor: Cursor) -> Result<()> {
        let message = Message::Cleanup {
            rule: rule.key.clone(),
            digest: rule.digest.clone(),
            cursor,
        };
        self.context.queue.send(message, Duration::ZERO).await
    }

    /// Goes on from `cursor`, and hands what it has no time for to the queue.
    pub async fn clean_up(&self, key: &str, digest: &str, mut cursor: Cursor) -> Result<()> {
        let is_meant = |it: &&LoadedRule| it.key == key && it.digest == digest;
        let Some(rule) = self
            .rules
            .iter()
            .find(is_meant)
            .filter(|it| !self.is_disabled(it))
        else {
            return Ok(());
        };
        let Action::Delete { propagation, .. } = rule.background.action else {
            return Ok(());
        };
        let resources = self.discovery.matching(&rule.match_rules);
        let listings = Vec::from_iter(resources.into_iter().flat_map(|it| self.listings(it)));
        while let Some(listing) = listings.get(cursor.list) {
            let page = listing.page(self.client, cursor.token.take()).await?;
            let (cache, mut deletions) = (LookupCache::default(), Vec::new());
            for object in page.objects.into_iter().filter(|it| !is_terminating(it)) {
                deletions.push(self.clean_up_one(
                    rule,
                    listing.resource,
                    object,
                    propagation,
                    &cache,
                ));
            }
            let results: Vec<_> = stream::iter(deletions)
                .buffered(CONCURRENCY)
                .collect()
                .await;
            cursor.is_incomplete |= results.iter().any(Result::is_err);
            cursor.list += usize::from(page.next.is_none());
            cursor.token = page.next;
            if cursor.list < listings.len() && Instant::now() >= self.hand_over_at {
                return self.queue_cleanup(rule, cursor).await;
            }
        }
        match cursor.is_incomplete {
            true => Err(Error::Other(format!(
                "{} failed for some objects",
                rule.rule.name
            ))),
            false => Ok(()),
        }
    }

    async fn clean_up_one(
        &self,
        rule: &LoadedRule,
        resource: &Resource,
        object: Json,
        propagation: Option<Propagation>,
        cache: &LookupCache,
    ) -> Result<()> {
        let reference = resource.reference(&object)?;
        if self.must_leave_alone(rule, &reference) {
            return Ok(());
        }
        let live = Some(object.clone());
        let trigger = Trigger {
            resource,
            reference,
            live,
        };
        let at = &trigger.reference;
        let cause = Cause::new(Operation::Create, None);
        let deleted = match self.evaluate(rule, &trigger, &cause, cache).await?.effect {
            Effect::Changes(changes) if changes.contains(&Change::Delete) => {
                match self.check_write(rule, at, None) {
                    Ok(()) if !self.is_dry_run => {
                        self.client.delete(at, &object, propagation).await
                    }
                    checked => checked,
                }
            }
            Effect::NotChecked(why) | Effect::LookupFailed(why) | Effect::Failed(why) => {
                Err(Error::Other(why))
            }
            Effect::Changes(_) | Effect::NoMatch | Effect::Exempt => return Ok(()),
        };
        let (outcome, result) = match deleted {
            Ok(()) => (Outcome::Deleted, Ok(())),
            Err(Error::Conflict(_)) => (
                Outcome::Skipped("it has changed since it was evaluated".into()),
                Ok(()),
            ),
            Err(error) => (Outcome::Failed(error.to_string()), Err(error)),
        };
        self.report(rule, None, Some(at), outcome);
        result
    }
}
