//! Looks at every trigger, so that no lost hint is lost for good.
//!
//! A listed object is only a reason to look: whatever needs a write is read again, by `reconcile`.
//! Deletions wait until every list is complete, and are counted first.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use admission_engine::LookupCache;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde_json::Value as Json;

use crate::client::Resource;
use crate::error::{Error, Result};
use crate::event::Outcome;
use crate::message::{Cursor, Message};
use crate::object::Reference;
use crate::plan::{Deletions, shared_objects};
use crate::reconcile::{CLAIM, Reason, Unfinished};
use crate::record::{Entry, Shard, State, Status};
use crate::store::{Location, SHARDS, shard_of};
use crate::task::{CONCURRENCY, Listing, Task};
use crate::trigger::Trigger;

const SWEEPING: Reason<'_> = Reason {
    deletions: Deletions::Deferred,
    hinted_at: None,
};
/// One dead letter raises the alarm, and the record keeps the rest for the next sweep.
const MOST_RETRIES: usize = 10;
const RETRY_DELAY: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(500);

/// The part of one list that one message gets through.
struct Pass<'r> {
    resource: &'r Resource,
    /// As they were at the start.
    shards: Vec<Shard>,
    listed: BTreeSet<String>,
    /// The entries that change with no write for their triggers, by shard. Each has its key, and
    /// the entry that it replaces.
    entries: BTreeMap<usize, Vec<(String, Entry, Entry)>>,
    unfinished: Unfinished,
}

impl Task<'_> {
    /// Sends a message for each group of resources that has one of the chosen rules. A rule's
    /// resources are swept together, so that its deletions can be counted.
    pub async fn start_sweeps(&self, is_chosen: impl Fn(&str) -> bool) -> Result<()> {
        let mut groups = Vec::<BTreeSet<&Resource>>::new();
        for rule in self.rules.iter().filter(|it| !it.background.is_cleanup()) {
            let mut group = BTreeSet::from_iter(self.discovery.matching(&rule.match_rules));
            if group.is_empty() && is_chosen(&rule.key) {
                let why = "the cluster serves none of the resources that it matches";
                self.report(rule, None, None, Outcome::Skipped(why.to_owned()));
            }
            let overlapping = Vec::from_iter(groups.extract_if(.., |it| !it.is_disjoint(&group)));
            group.extend(overlapping.into_iter().flatten());
            groups.push(group);
        }
        groups.retain(|it| {
            it.iter()
                .flat_map(|it| self.rules_of(it))
                .any(|it| is_chosen(&it.key))
        });
        for group in groups {
            let message = Message::SweepResources {
                resources: group.into_iter().cloned().collect(),
                cursor: Cursor::default(),
            };
            self.context.queue.send(message, Duration::ZERO).await?;
        }
        Ok(())
    }

    /// Goes on from `cursor`, and hands what it has no time for to the queue.
    pub async fn sweep(&self, resources: &[Resource], mut cursor: Cursor) -> Result<()> {
        // The rules or the cluster have changed since the sweep began. The next one covers it all.
        if !resources.iter().all(|it| self.triggers.contains_key(it)) {
            return Ok(());
        }
        if cursor.began_at.is_none() {
            for resource in resources {
                self.open_shards(resource).await?;
            }
        }
        let began_at = *cursor.began_at.get_or_insert_with(Timestamp::now);
        let listings = Vec::from_iter(resources.iter().flat_map(|it| self.listings(it)));
        while let Some(listing) = listings.get(cursor.list) {
            self.sweep_list(listing, &mut cursor).await?;
            if cursor.list < listings.len() && Instant::now() >= self.hand_over_at {
                let resources = resources.to_vec();
                let rest = Message::SweepResources { resources, cursor };
                return self.context.queue.send(rest, Duration::ZERO).await;
            }
        }
        self.finish_sweep(resources, began_at).await
    }

    async fn open_shards(&self, resource: &Resource) -> Result<Vec<Shard>> {
        let opening = Vec::from_iter((0..SHARDS).map(|it| self.open_shard(resource, it)));
        stream::iter(opening)
            .buffered(CONCURRENCY)
            .try_collect()
            .await
    }

    async fn sweep_list(&self, listing: &Listing<'_>, cursor: &mut Cursor) -> Result<()> {
        let resource = listing.resource;
        let mut pass = Pass {
            resource,
            shards: self.open_shards(resource).await?,
            listed: BTreeSet::new(),
            entries: BTreeMap::new(),
            unfinished: Unfinished::default(),
        };
        loop {
            let page = listing.page(self.client, cursor.token.take()).await?;
            self.sweep_page(&mut pass, page.objects).await?;
            cursor.token = page.next;
            if cursor.token.is_none() || Instant::now() >= self.hand_over_at {
                break;
            }
        }
        for (number, entries) in &pass.entries {
            let record = |shard: &mut Shard| {
                entries
                    .iter()
                    .for_each(|(key, last, entry)| _ = shard.replace(key, last, entry));
            };
            self.store
                .update(&Location::of_shard(resource, *number), record)
                .await?;
        }

        // A trigger that the list passed over is not gone until the API server says so by its name.
        let end = cursor
            .token
            .as_ref()
            .map(|_| pass.listed.last().unwrap_or(&cursor.after).clone());
        let is_missing = |key: &&String| {
            **key > cursor.after
                && end.as_ref().is_none_or(|end| *key <= end)
                && listing.covers(key)
                && !pass.listed.contains(*key)
        };
        let recorded = pass.shards.iter().flat_map(|it| it.triggers.keys());
        let missing = Vec::from_iter(recorded.filter(is_missing).cloned());
        pass.unfinished
            .add(self.reconcile(resource, missing, SWEEPING).await?);
        self.settle(resource, pass.unfinished, SWEEPING).await?;

        cursor.list += usize::from(end.is_none());
        cursor.after = end.unwrap_or_default();
        Ok(())
    }

    async fn sweep_page(&self, pass: &mut Pass<'_>, objects: Vec<Json>) -> Result<()> {
        let (resource, cache) = (pass.resource, LookupCache::default());
        let mut planning = Vec::new();
        for object in objects {
            let reference = resource.reference(&object)?;
            let shard = &pass.shards[shard_of(&reference.key())];
            let live = Some(object);
            let trigger = Trigger {
                resource,
                reference,
                live,
            };
            planning.push(self.work_for(shard, trigger, SWEEPING, &cache));
        }
        let works: Vec<_> = stream::iter(planning).buffered(CONCURRENCY).collect().await;
        let mut due = Vec::new();
        for work in works {
            let (key, last) = (work.trigger.reference.key(), &work.last);
            pass.listed.insert(key.clone());
            // The list may be older than the record.
            let has_changed = !last.is_empty()
                && (&last.uid, &last.digest) != (&work.entry.uid, &work.entry.digest);
            if has_changed || work.has_steps() || work.has_more() || last.claimed_until.is_some() {
                due.push(key);
                continue;
            }
            if self.report_work(&work) {
                pass.unfinished.failed.push(key.clone());
            }
            if work.entry != work.last {
                let entries = pass.entries.entry(shard_of(&key)).or_default();
                entries.push((key, work.last, work.entry));
            }
        }
        pass.unfinished
            .add(self.reconcile(resource, due, SWEEPING).await?);
        Ok(())
    }

    /// Waits for the busy triggers for as long as a claim can last, and queues those that failed.
    async fn settle(
        &self,
        resource: &Resource,
        mut left: Unfinished,
        reason: Reason<'_>,
    ) -> Result<()> {
        let give_up_at = Instant::now() + CLAIM + 4 * PAUSE;
        while !left.busy.is_empty() && Instant::now() < give_up_at.min(self.client.deadline - CLAIM)
        {
            tokio::time::sleep(PAUSE).await;
            let busy = std::mem::take(&mut left.busy);
            left.add(self.reconcile(resource, busy, reason).await?);
        }
        for key in left.failed.iter().chain(&left.busy).take(MOST_RETRIES) {
            let trigger = resource.with_key(key)?;
            self.context
                .queue
                .send(Message::Retry { trigger }, RETRY_DELAY)
                .await?;
        }
        Ok(())
    }

    /// Tries a trigger again that failed in a sweep.
    pub async fn retry(&self, trigger: &Reference) -> Result<()> {
        let Some(resource) = self.trigger_resource(trigger) else {
            return Ok(());
        };
        let left = self
            .reconcile(resource, vec![trigger.key()], SWEEPING)
            .await?;
        match left.failed.is_empty() && left.busy.is_empty() {
            true => Ok(()),
            false => Err(Error::Other(format!("the work for {trigger} is not done"))),
        }
    }

    /// Completes the baselines, and deletes the obsolete objects of each rule that has few enough.
    async fn finish_sweep(&self, resources: &[Resource], began_at: Timestamp) -> Result<()> {
        let mut counts = BTreeMap::<&str, usize>::new();
        let mut obsolete = Vec::new();
        for resource in resources {
            let rules = self.rules_of(resource);
            for (number, shard) in self.store.shards(resource).await?.into_iter().enumerate() {
                if shard.rules.values().any(|it| !it.is_complete) {
                    self.complete_baselines(resource, number, began_at).await?;
                }
                for (key, entry) in &shard.triggers {
                    for rule in rules.iter().filter(|it| !self.is_disabled(it)) {
                        let objects = entry
                            .rules
                            .get(&rule.key)
                            .into_iter()
                            .flat_map(|it| &it.objects);
                        let count = objects.filter(|it| it.status == Status::Obsolete).count();
                        *counts.entry(&rule.key).or_default() += count;
                        obsolete.extend((count > 0).then(|| (resource, key.clone(), &rule.key)));
                    }
                }
            }
        }
        let held = |rule: &str| {
            counts
                .get(rule)
                .copied()
                .filter(|it| *it > self.engine.max_deletions())
        };
        let note = |state: &mut State| {
            for resource in resources {
                for rule in self.rules_of(resource) {
                    state
                        .swept
                        .entry(rule.key.clone())
                        .or_default()
                        .insert(resource.plural.clone());
                    match held(&rule.key) {
                        Some(count) => state.held_deletions.insert(rule.key.clone(), count),
                        None => state.held_deletions.remove(&rule.key),
                    };
                }
            }
        };
        self.store.update(&Location::of_state(), note).await?;
        for rule in self.rules {
            if let Some(count) = held(&rule.key) {
                self.report(rule, None, None, Outcome::DeletionsHeld(count));
            }
        }

        obsolete.retain(|(.., rule)| held(rule).is_none());
        if obsolete.is_empty() {
            return Ok(());
        }
        let counted = BTreeSet::from_iter(obsolete.iter().map(|(.., rule)| (*rule).clone()));
        let reason = Reason {
            deletions: Deletions::Counted {
                rules: &counted,
                shared: &shared_objects(self).await?,
            },
            hinted_at: None,
        };
        for resource in resources {
            let its = obsolete.iter().filter(|(it, ..)| *it == resource);
            let keys = BTreeSet::from_iter(its.map(|(_, key, _)| key.clone()));
            let left = self
                .reconcile(resource, Vec::from_iter(keys), reason)
                .await?;
            self.settle(resource, left, reason).await?;
        }
        Ok(())
    }

    /// A baseline that was started in the middle of the sweep has not seen every trigger.
    async fn complete_baselines(
        &self,
        resource: &Resource,
        number: usize,
        began_at: Timestamp,
    ) -> Result<()> {
        let complete = |shard: &mut Shard| {
            for rule in self.rules_of(resource) {
                if let Some(baseline) = shard.rules.get_mut(&rule.key) {
                    baseline.is_complete |= baseline.started_at <= began_at;
                }
            }
        };
        self.store
            .update(&Location::of_shard(resource, number), complete)
            .await
    }
}
