//! One review's limits, and what it has fetched.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use http::HeaderValue;
use serde::Serialize;
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use crate::cache::{Key, key_of};
use crate::client::Reply;
use crate::repository::Session;
use crate::{Result, unreadable};

const MOST_REQUESTS: usize = 1024;
const MOST_REQUESTS_AT_ONCE: usize = 64;
const MOST_BYTES: usize = 32 << 20;

/// The state of one review. Its lookups share their requests, so that ten attestors cost no more
/// round trips than one.
pub struct Review {
    requests: AtomicUsize,
    bytes: AtomicUsize,
    turns: Semaphore,
    pub(crate) replies: Once<Reply>,
    pub(crate) sessions: Once<Session>,
    pub(crate) ecr_logins: Once<HeaderValue>,
    pub(crate) kms_keys: Once<Vec<u8>>,
}

impl Default for Review {
    fn default() -> Self {
        Self {
            requests: AtomicUsize::new(0),
            bytes: AtomicUsize::new(0),
            turns: Semaphore::new(MOST_REQUESTS_AT_ONCE),
            replies: Once(Mutex::default()),
            sessions: Once(Mutex::default()),
            ecr_logins: Once(Mutex::default()),
            kms_keys: Once(Mutex::default()),
        }
    }
}

impl Review {
    pub(crate) async fn start_request(&self) -> Result<SemaphorePermit<'_>> {
        if self.requests.fetch_add(1, Relaxed) >= MOST_REQUESTS {
            let reason = format!("a review may make only {MOST_REQUESTS} requests to registries");
            return Err(unreadable(reason));
        }
        self.turns.acquire().await.map_err(unreadable)
    }

    pub(crate) fn count_bytes(&self, bytes: usize) -> Result<()> {
        if self.bytes.fetch_add(bytes, Relaxed) + bytes > MOST_BYTES {
            let limit = MOST_BYTES >> 20;
            let reason = format!("a review may read only {limit} MiB from registries");
            return Err(unreadable(reason));
        }
        Ok(())
    }
}

/// Results that are fetched once, however many lookups wait for them.
pub(crate) struct Once<V>(Mutex<HashMap<Key, Arc<OnceCell<Result<V>>>>>);

impl<V: Clone> Once<V> {
    pub async fn get(
        &self,
        key: &impl Serialize,
        fetch: impl Future<Output = Result<V>>,
    ) -> Result<V> {
        let cell = {
            let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            cells.entry(key_of(key)).or_default().clone()
        };
        cell.get_or_init(|| fetch).await.clone()
    }
}
