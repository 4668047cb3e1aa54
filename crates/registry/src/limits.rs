//! How much one review may ask of registries.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Result, unreadable};

const MOST_REQUESTS: usize = 1024;
const MOST_REQUESTS_AT_ONCE: usize = 64;
const MOST_BYTES: usize = 32 << 20;

pub(crate) struct Limits {
    requests: AtomicUsize,
    bytes: AtomicUsize,
    turns: Semaphore,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            requests: AtomicUsize::new(0),
            bytes: AtomicUsize::new(0),
            turns: Semaphore::new(MOST_REQUESTS_AT_ONCE),
        }
    }
}

impl Limits {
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
