//! What a sweep does once every list is complete.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{TryStreamExt, stream};
use jiff::Timestamp;

use crate::client::Resource;
use crate::error::Result;
use crate::event::Outcome;
use crate::plan::{Deletions, shared_objects};
use crate::reconcile::Reason;
use crate::record::{Shard, State, Status};
use crate::store::{Location, SHARDS};
use crate::task::{CONCURRENCY, Task};

/// The generated objects that one rule no longer wants.
#[derive(Default)]
struct Obsolete<'r> {
    count: usize,
    /// Their triggers, each by its resource and its key.
    triggers: BTreeSet<(&'r Resource, String)>,
}

impl Task<'_> {
    /// A baseline that was started in the middle of the sweep has not seen every trigger.
    pub(super) async fn complete_baselines(
        &self,
        resources: &[Resource],
        began_at: Timestamp,
    ) -> Result<()> {
        for resource in resources {
            let complete = |shard: &mut Shard| {
                for rule in self.rules_of(resource) {
                    if let Some(baseline) = shard.rules.get_mut(&rule.key) {
                        baseline.is_complete |= baseline.started_at <= began_at;
                    }
                }
            };
            let update = |number| async move {
                self.store
                    .update(&Location::of_shard(resource, number), complete)
                    .await
            };
            stream::iter((0..SHARDS).map(Ok))
                .try_for_each_concurrent(CONCURRENCY, update)
                .await?;
        }
        Ok(())
    }

    /// Deletes the obsolete objects of each rule that has few enough, and holds the others'.
    pub(super) async fn delete_obsolete(&self, resources: &[Resource]) -> Result<()> {
        let (held, due): (BTreeMap<_, _>, BTreeMap<_, _>) = (self.obsolete(resources).await?)
            .into_iter()
            .partition(|(_, it)| it.count > self.engine.max_deletions());
        self.note_sweep(resources, &held).await?;
        if due.is_empty() {
            return Ok(());
        }
        let reason = Reason {
            deletions: Deletions::Counted {
                rules: &due.keys().cloned().collect(),
                shared: &shared_objects(self).await?,
            },
            hinted_at: None,
        };
        let triggers = BTreeSet::from_iter(due.into_values().flat_map(|it| it.triggers));
        for resource in resources {
            let its_own = triggers.iter().filter(|(of, _)| *of == resource);
            let keys = Vec::from_iter(its_own.map(|(_, key)| key.clone()));
            let left = self.reconcile(resource, keys, reason).await?;
            self.settle(resource, left, reason).await?;
        }
        Ok(())
    }

    /// By the key of each rule that has any.
    async fn obsolete<'r>(
        &self,
        resources: &'r [Resource],
    ) -> Result<BTreeMap<String, Obsolete<'r>>> {
        let mut found = BTreeMap::<_, Obsolete<'_>>::new();
        for resource in resources {
            let mut shards = self.store.shards(resource);
            while let Some(shard) = shards.try_next().await? {
                for rule in self
                    .rules_of(resource)
                    .iter()
                    .filter(|it| !self.is_disabled(it))
                {
                    for (trigger, _) in shard.objects(&rule.key, Status::Obsolete) {
                        let obsolete = found.entry(rule.key.clone()).or_default();
                        obsolete.count += 1;
                        obsolete.triggers.insert((resource, trigger.to_owned()));
                    }
                }
            }
        }
        Ok(found)
    }

    /// Records that the rules have swept these resources, and whose deletions are `held`.
    async fn note_sweep(
        &self,
        resources: &[Resource],
        held: &BTreeMap<String, Obsolete<'_>>,
    ) -> Result<()> {
        let note = |state: &mut State| {
            for resource in resources {
                for rule in self.rules_of(resource) {
                    let swept = state.swept.entry(rule.key.clone()).or_default();
                    swept.insert(resource.plural.clone());
                    match held.get(&rule.key) {
                        Some(it) => state.held_deletions.insert(rule.key.clone(), it.count),
                        None => state.held_deletions.remove(&rule.key),
                    };
                }
            }
        };
        self.store.update(&Location::of_state(), note).await?;
        for rule in self.rules {
            if let Some(obsolete) = held.get(&rule.key) {
                self.report(rule, None, None, Outcome::DeletionsHeld(obsolete.count));
            }
        }
        Ok(())
    }
}
