//! Carries hints from the replica of `admitctl serve` that got their reviews to the leader.
//!
//! They go through a ConfigMap, since replicas do not know each other's addresses.

use crate::client::Client;
use crate::error::Result;
use crate::message::Hint;
use crate::store::{Location, Store};

/// This many of the longest hints fit into a ConfigMap.
const MOST_WAITING: usize = 500;

/// Leaves hints for the leader. Those for which there is no room are made good by the next sweep.
pub async fn forward_hints(client: Client<'_>, hints: &[Hint]) -> Result<()> {
    let append = |waiting: &mut Vec<Hint>| {
        waiting.extend_from_slice(hints);
        waiting.truncate(MOST_WAITING);
    };
    let store = Store::new(client, None);
    store.update(&Location::of_hints(), append).await
}

/// Takes the hints that other replicas have left.
pub async fn take_forwarded_hints(client: Client<'_>) -> Result<Vec<Hint>> {
    let store = Store::new(client, None);
    store.update(&Location::of_hints(), std::mem::take).await
}
