//! How much one review may ask of registries.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Result, unreadable};

const MOST_REQUESTS: usize = 1024;
const MOST_REQUESTS_AT_ONCE: usize = 64;
const MOST_BYTES: usize = 32 << 20;
/// Many images can share one large blob, which is fetched once and copied into each answer.
const MOST_ANSWER_BYTES: usize = 64 << 20;
/// A manifest with a hundred signatures has about a tenth of this.
const MOST_JSON_VALUES: usize = 32 << 10;

pub(crate) struct Limits {
    requests: AtomicUsize,
    bytes: AtomicUsize,
    answer_bytes: AtomicUsize,
    requests_in_flight: Semaphore,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            requests: AtomicUsize::new(0),
            bytes: AtomicUsize::new(0),
            answer_bytes: AtomicUsize::new(0),
            requests_in_flight: Semaphore::new(MOST_REQUESTS_AT_ONCE),
        }
    }
}

impl Limits {
    pub(crate) async fn start_request(&self) -> Result<SemaphorePermit<'_>> {
        if self.requests.fetch_add(1, Relaxed) >= MOST_REQUESTS {
            let reason = format!("a review may make only {MOST_REQUESTS} requests to registries");
            return Err(unreadable(reason));
        }
        self.requests_in_flight.acquire().await.map_err(unreadable)
    }

    pub(crate) fn count_bytes(&self, bytes: usize) -> Result<()> {
        count(&self.bytes, bytes, MOST_BYTES)
    }

    pub(crate) fn count_answer_bytes(&self, bytes: usize) -> Result<()> {
        count(&self.answer_bytes, bytes, MOST_ANSWER_BYTES)
    }
}

fn count(total: &AtomicUsize, bytes: usize, most: usize) -> Result<()> {
    if total.fetch_add(bytes, Relaxed) + bytes > most {
        let limit = most >> 20;
        let reason = format!("a review may read only {limit} MiB from registries");
        return Err(unreadable(reason));
    }
    Ok(())
}

/// Whether JSON has few enough values to be parsed. Once parsed, `[{},{},…]` takes up to a hundred
/// times its size, so a limit on bytes is not enough for text that nobody has been shown to sign.
pub(crate) fn has_few_values(json: &[u8]) -> bool {
    let mut starts_of_values = json.iter().filter(|it| b",[{".contains(it));
    starts_of_values.nth(MOST_JSON_VALUES).is_none()
}
