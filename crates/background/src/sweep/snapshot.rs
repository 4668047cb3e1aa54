//! The record of one resource, as it was when a sweep began to read a list.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use crate::client::Resource;
use crate::error::Result;
use crate::record::{Entry, Shard};
use crate::store::{SHARDS, shard_of};
use crate::task::{CONCURRENCY, Task};

#[derive(Default)]
pub(super) struct Snapshot {
    /// Without their entries.
    shards: Vec<Shard>,
    /// As JSON, by their triggers' keys. Parsed, they would take several times the memory.
    entries: BTreeMap<String, Box<str>>,
}

impl Snapshot {
    /// Every shard has a baseline for each of the resource's rules by the time this returns.
    pub async fn take(task: &Task<'_>, resource: &Resource) -> Result<Self> {
        let opening = Vec::from_iter((0..SHARDS).map(|it| task.open_shard(resource, it)));
        let mut opened = stream::iter(opening).buffered(CONCURRENCY);
        let mut snapshot = Self::default();
        while let Some(mut shard) = opened.try_next().await? {
            for (key, entry) in std::mem::take(&mut shard.triggers) {
                snapshot
                    .entries
                    .insert(key, json!(entry).to_string().into());
            }
            snapshot.shards.push(shard);
        }
        Ok(snapshot)
    }

    /// The keys of the triggers that have an entry.
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.entries.keys()
    }

    /// A trigger's shard, with no entry but its own.
    pub fn shard_of(&self, key: &str) -> Shard {
        let mut shard = self.shards[shard_of(key)].clone();
        let entry = self
            .entries
            .get(key)
            .and_then(|it| serde_json::from_str::<Entry>(it).ok());
        shard.set(key, entry.unwrap_or_default());
        shard
    }
}
