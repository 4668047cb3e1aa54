//! Brings some triggers up to date: reads each, plans, claims it in its record, writes, and records.
//!
//! The claim is written only if the trigger's entry is still the one that the plan was made from.
//! So two workers never write for one trigger at a time, and none acts on an outdated record.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use admission_engine::LookupCache;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;

use crate::apply::{Applied, OwnWrite};
use crate::client::{Client, Resource};
use crate::error::{Error, Result};
use crate::event::Outcome;
use crate::object::is_terminating;
use crate::observe::{add_rules, lacks_rules, note_own_write, observe};
use crate::plan::{Deletions, Plan, plan_all};
use crate::record::{Entry, Shard, State};
use crate::store::{Location, is_record, shard_of};
use crate::task::{CONCURRENCY, Task};
use crate::trigger::Trigger;

/// How long a claim lasts, and so how long a trigger waits for a worker that has stopped.
pub(crate) const CLAIM: Duration = Duration::from_secs(20);
/// Writes end this long before the claim does, for clocks that differ and for recording them.
const MARGIN: Duration = Duration::from_secs(3);
/// How many triggers share the two writes of their shard.
const BATCH: usize = 16;
/// One for each change that a trigger can have pending, and one for the objects that it leaves.
const MOST_ROUNDS: usize = 5;

/// Why triggers are reconciled.
#[derive(Clone, Copy)]
pub(crate) struct Reason<'a> {
    pub deletions: Deletions<'a>,
    pub hinted_at: Option<Timestamp>,
}

/// The keys of the triggers that are not up to date.
#[derive(Default)]
pub(crate) struct Unfinished {
    /// Another worker was at them, or they have more to do. Another try soon will get further.
    pub busy: Vec<String>,
    pub failed: Vec<String>,
    /// Whether some of those that failed have no entry, because their shard is full.
    pub has_unrecorded: bool,
}

/// One trigger, and what is to be done for it.
pub(crate) struct Work<'r, 'a> {
    pub trigger: Trigger<'r>,
    /// The entry that the plans were made from.
    pub last: Entry,
    /// What to record before any write.
    pub entry: Entry,
    pub plans: Vec<Plan<'a>>,
    /// Whether a pending change has been dealt with.
    has_advanced: bool,
}

impl Unfinished {
    pub fn add(&mut self, more: Self) {
        self.busy.extend(more.busy);
        self.failed.extend(more.failed);
        self.has_unrecorded |= more.has_unrecorded;
    }
}

impl Work<'_, '_> {
    pub fn key(&self) -> String {
        self.trigger.reference.key()
    }

    pub fn has_steps(&self) -> bool {
        self.plans.iter().any(|it| !it.steps.is_empty())
    }

    /// Whether a new plan would do more.
    pub fn has_more(&self) -> bool {
        let is_gone = self.trigger.live.is_none();
        let mut rules = self.entry.rules.values();
        self.has_advanced && rules.any(|it| is_gone || !it.pending.is_empty())
    }
}

impl<'a> Task<'a> {
    /// A shard, with a baseline for each of its resource's rules.
    pub async fn open_shard(&self, resource: &Resource, number: usize) -> Result<Shard> {
        let (at, rules) = (
            Location::of_shard(resource, number),
            self.rules_of(resource),
        );
        let shard = self.store.read(&at).await?;
        if !lacks_rules(&shard, rules) {
            return Ok(shard);
        }
        let state: State = self.store.read(&Location::of_state()).await?;
        let now = Timestamp::now();
        let add = |shard: &mut Shard| {
            add_rules(
                shard,
                rules,
                |it| self.engine.new_triggers_since(&it.rule.name),
                |it| state.has_swept(&it.key, resource),
                now,
            );
            shard.clone()
        };
        self.store.update(&at, add).await
    }

    /// Plans for a trigger as it is given, and writes nothing.
    pub async fn work_for<'r>(
        &self,
        shard: &Shard,
        mut trigger: Trigger<'r>,
        reason: Reason<'_>,
        cache: &LookupCache,
    ) -> Work<'r, 'a> {
        // An entry for a record would change that record, and so be out of date at once.
        if is_record(&trigger.reference) {
            trigger.live = None;
        }
        let last = shard.entry(&trigger.reference.key());
        // Its deletion has begun, which is no UPDATE. The rules run when it is gone.
        let mut entry = match trigger.live.as_ref().is_some_and(is_terminating) {
            true => last.clone(),
            false => observe(
                shard,
                self.rules_of(trigger.resource),
                &trigger,
                reason.hinted_at,
            ),
        };
        let plans = plan_all(self, &trigger, &entry, reason.deletions, cache).await;
        let advanced = plans.iter().filter(|it| it.record_in(&mut entry)).count();
        Work {
            trigger,
            last,
            entry,
            plans,
            has_advanced: advanced > 0,
        }
    }

    /// Reports what came of `work`, and says whether any of it failed.
    pub fn report_work(&self, work: &Work<'_, '_>) -> bool {
        for plan in &work.plans {
            for (object, outcome) in &plan.notes {
                self.report(
                    plan.rule,
                    Some(&work.trigger.reference),
                    object.as_ref(),
                    outcome.clone(),
                );
            }
        }
        work.plans.iter().any(Plan::has_failed)
    }

    /// Brings the triggers with these keys up to date.
    pub async fn reconcile(
        &self,
        resource: &Resource,
        keys: Vec<String>,
        reason: Reason<'_>,
    ) -> Result<Unfinished> {
        let mut by_shard = BTreeMap::<usize, Vec<String>>::new();
        for key in keys {
            by_shard.entry(shard_of(&key)).or_default().push(key);
        }
        let mut shards = Vec::new();
        for (number, keys) in by_shard {
            shards.push(self.reconcile_shard(resource, number, keys, reason));
        }
        let results: Vec<_> = stream::iter(shards)
            .buffer_unordered(CONCURRENCY)
            .collect()
            .await;
        let mut unfinished = Unfinished::default();
        // Only now, or a failure would stop the others between a write and its record.
        for result in results {
            unfinished.add(result?);
        }
        Ok(unfinished)
    }

    async fn reconcile_shard(
        &self,
        resource: &Resource,
        number: usize,
        keys: Vec<String>,
        reason: Reason<'_>,
    ) -> Result<Unfinished> {
        let mut unfinished = Unfinished::default();
        for batch in keys.chunks(BATCH) {
            let mut batch = batch.to_vec();
            for _ in 0..MOST_ROUNDS {
                if batch.is_empty() {
                    break;
                }
                let more = self
                    .round(resource, number, &batch, reason, &mut unfinished)
                    .await;
                batch = match more {
                    Ok(more) => more,
                    Err(error) => {
                        unfinished.add(self.fail_if_full(resource, batch, error)?);
                        Vec::new()
                    }
                };
            }
            unfinished.busy.extend(batch);
        }
        Ok(unfinished)
    }

    /// A full shard fails only the triggers that it has no room for, so that the other shards go
    /// on, and so do the deletions that make room. Any other error is returned.
    pub fn fail_if_full(
        &self,
        resource: &Resource,
        keys: Vec<String>,
        error: Error,
    ) -> Result<Unfinished> {
        let Error::RecordFull(_) = error else {
            return Err(error);
        };
        for rule in self.rules_of(resource) {
            self.report(rule, None, None, Outcome::Failed(error.to_string()));
        }
        Ok(Unfinished {
            failed: keys,
            has_unrecorded: true,
            ..Unfinished::default()
        })
    }

    /// Runs each rule for the first change that it has pending. Returns the triggers that have more.
    async fn round(
        &self,
        resource: &Resource,
        number: usize,
        keys: &[String],
        reason: Reason<'_>,
        unfinished: &mut Unfinished,
    ) -> Result<Vec<String>> {
        let (at, cache) = (Location::of_shard(resource, number), LookupCache::default());
        // The record is read first, so that no trigger is older than its entry.
        let shard = self.open_shard(resource, number).await?;
        let mut works = Vec::new();
        for key in keys {
            if shard.entry(key).is_claimed(Timestamp::now()) {
                unfinished.busy.push(key.clone());
                continue;
            }
            let reference = resource.with_key(key)?;
            let live = self.client.get(&reference).await?;
            let trigger = Trigger {
                resource,
                reference,
                live,
            };
            works.push(self.work_for(&shard, trigger, reason, &cache).await);
        }

        let deadline = Instant::now() + CLAIM;
        let mut works = self.claim(&at, works, &mut unfinished.busy).await?;
        let client = Client {
            deadline: deadline.min(self.client.deadline) - MARGIN,
            ..self.client
        };
        let (mut writes, mut more) = (Vec::new(), Vec::new());
        for work in &mut works {
            let mut applied = Applied::default();
            for plan in work.plans.iter_mut().filter(|it| !it.steps.is_empty()) {
                plan.apply((!self.is_dry_run).then_some(client), &mut applied)
                    .await;
                work.has_advanced |= plan.record_in(&mut work.entry);
            }
            writes.extend(applied.writes);
            let key = work.key();
            match self.report_work(work) {
                _ if applied.is_unfinished => unfinished.busy.push(key),
                true => unfinished.failed.push(key),
                false => more.extend(work.has_more().then_some(key)),
            }
        }
        let noted = self.note_own_writes(&writes).await;
        if works.iter().any(|it| it.entry.claimed_until.is_some()) {
            self.store
                .update(&at, |shard| release(shard, &works))
                .await?;
        }
        noted.map(|()| more)
    }

    /// Records what is planned, with a claim where there is something to write. Returns the works
    /// that may go ahead. The others are `busy`: another worker has changed their entries since.
    async fn claim<'r>(
        &self,
        at: &Location,
        mut works: Vec<Work<'r, 'a>>,
        busy: &mut Vec<String>,
    ) -> Result<Vec<Work<'r, 'a>>> {
        let claimed_until = Timestamp::now() + CLAIM;
        for work in &mut works {
            work.entry.claimed_until = work.has_steps().then_some(claimed_until);
        }
        let record = |shard: &mut Shard| {
            let outdated = works
                .iter()
                .filter(|it| !shard.replace(&it.key(), &it.last, &it.entry));
            Vec::from_iter(outdated.map(Work::key))
        };
        let outdated = self.store.update(at, record).await?;
        works.retain(|it| !outdated.contains(&it.key()));
        busy.extend(outdated);
        Ok(works)
    }

    /// Keeps the worker's writes to objects that are triggers from setting off any rule.
    async fn note_own_writes(&self, writes: &[OwnWrite]) -> Result<()> {
        let mut by_shard = BTreeMap::<_, Vec<&OwnWrite>>::new();
        for write in writes {
            if let Some(resource) = self.trigger_resource(&write.at) {
                by_shard
                    .entry((resource, shard_of(&write.at.key())))
                    .or_default()
                    .push(write);
            }
        }
        for ((resource, number), writes) in by_shard {
            let note = |shard: &mut Shard| {
                for OwnWrite { at, before, after } in &writes {
                    let rules = self.rules_of(resource);
                    note_own_write(shard, rules, (resource, &at.key()), before.as_ref(), after);
                }
            };
            self.store
                .update(&Location::of_shard(resource, number), note)
                .await?;
        }
        Ok(())
    }
}

/// A claim that has run out may be another worker's by now, and then the entry is too.
fn release(shard: &mut Shard, works: &[Work<'_, '_>]) {
    for work in works.iter().filter(|it| it.entry.claimed_until.is_some()) {
        let key = work.key();
        let mut entry = shard.entry(&key);
        if entry.claimed_until == work.entry.claimed_until {
            (entry.claimed_until, entry.rules) = (None, work.entry.rules.clone());
            shard.set(&key, entry);
        }
    }
}
