//! Looks at every trigger, so that no lost hint is lost for good.
//!
//! A listed object is only a reason to look: whatever needs a write is read again, by `reconcile`.
//! Deletions wait until every list is complete, and are counted first.

mod finish;
mod snapshot;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use admission_engine::LookupCache;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value as Json;

use self::snapshot::Snapshot;
use crate::client::Resource;
use crate::error::{Error, Result};
use crate::event::Outcome;
use crate::message::{Cursor, Message};
use crate::object::Reference;
use crate::plan::Deletions;
use crate::reconcile::{CLAIM, Reason, Unfinished};
use crate::record::{Entry, Shard};
use crate::store::{Location, shard_of};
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
    recorded: Snapshot,
    listed: BTreeSet<String>,
    /// The entries that change with no write for their triggers, by shard.
    entries: BTreeMap<usize, Vec<ChangedEntry>>,
    unfinished: Unfinished,
}

struct ChangedEntry {
    key: String,
    last: Entry,
    entry: Entry,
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
            // Only the baselines that are older than the sweep are completed by it.
            for resource in resources {
                Snapshot::take(self, resource).await?;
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
        // Otherwise an older trigger with no entry would pass for a new one.
        if !cursor.is_incomplete {
            self.complete_baselines(resources, began_at).await?;
        }
        self.delete_obsolete(resources).await
    }

    async fn sweep_list(&self, listing: &Listing<'_>, cursor: &mut Cursor) -> Result<()> {
        let resource = listing.resource;
        let mut pass = Pass {
            resource,
            recorded: Snapshot::take(self, resource).await?,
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
        self.record_entries(&mut pass).await?;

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
        let missing = Vec::from_iter(pass.recorded.keys().filter(is_missing).cloned());
        pass.unfinished
            .add(self.reconcile(resource, missing, SWEEPING).await?);
        cursor.is_incomplete |= pass.unfinished.has_unrecorded;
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
            let (shard, cache) = (pass.recorded.shard_of(&reference.key()), &cache);
            let live = Some(object);
            let trigger = Trigger {
                resource,
                reference,
                live,
            };
            planning.push(async move { self.work_for(&shard, trigger, SWEEPING, cache).await });
        }
        let works: Vec<_> = stream::iter(planning).buffered(CONCURRENCY).collect().await;
        let mut due = Vec::new();
        for work in works {
            let (key, last) = (work.key(), &work.last);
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
                let (last, entry) = (work.last, work.entry);
                entries.push(ChangedEntry { key, last, entry });
            }
        }
        pass.unfinished
            .add(self.reconcile(resource, due, SWEEPING).await?);
        Ok(())
    }

    async fn record_entries(&self, pass: &mut Pass<'_>) -> Result<()> {
        for (number, entries) in std::mem::take(&mut pass.entries) {
            let record = |shard: &mut Shard| {
                for ChangedEntry { key, last, entry } in &entries {
                    shard.replace(key, last, entry);
                }
            };
            let at = Location::of_shard(pass.resource, number);
            if let Err(error) = self.store.update(&at, record).await {
                let keys = entries.into_iter().map(|it| it.key).collect();
                pass.unfinished
                    .add(self.fail_if_full(pass.resource, keys, error)?);
            }
        }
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
}
