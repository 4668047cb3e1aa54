//! One costly read for all the reviews that were waiting before it began.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Instant;

use crate::Error;
use crate::flight::within;

/// Reads of one key run one at a time. Nothing is kept once no caller waits.
pub struct SharedReads<Key, Value>(Mutex<BTreeMap<Key, Weak<Queue<Value>>>>);

/// The last result that may be shared, and when its read began. Callers get the lock in turn.
type Queue<Value> = tokio::sync::Mutex<Option<(Instant, Value)>>;

impl<Key, Value> Default for SharedReads<Key, Value> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: Ord, Value: Clone> SharedReads<Key, Value> {
    /// The result of a read of `key` that began after `arrived`, and so has every write that was
    /// stored by then. If no other caller makes one, it is that of `read`. Errors are not shared.
    pub async fn read(
        &self,
        key: Key,
        arrived: Instant,
        deadline: Instant,
        read: impl Future<Output = Result<Value, Error>>,
    ) -> Result<Value, Error> {
        let queue = self.queue_for(key);
        let turn = async { Ok(queue.lock().await) };
        let mut last = within(deadline.into(), "the API server", turn).await?;
        if let Some((_, value)) = last.as_ref().filter(|(began, _)| *began > arrived) {
            return Ok(value.clone());
        }
        *last = None;
        let began = Instant::now();
        let value = read.await?;
        *last = Some((began, value.clone()));
        Ok(value)
    }

    fn queue_for(&self, key: Key) -> Arc<Queue<Value>> {
        let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        queues.retain(|_, queue| queue.strong_count() > 0);
        let known = queues.entry(key).or_default();
        known.upgrade().unwrap_or_else(|| {
            let queue = Arc::default();
            *known = Arc::downgrade(&queue);
            queue
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::Duration;

    use futures_util::future::{join, join_all};

    use super::*;

    const LONG: Duration = Duration::from_secs(60);

    /// Its reads are numbered from 1.
    #[derive(Default)]
    struct Reader {
        shared: SharedReads<&'static str, usize>,
        reads: Cell<usize>,
        failing: Option<usize>,
    }

    impl Reader {
        async fn read(&self, key: &'static str) -> Result<usize, Error> {
            let read = async {
                self.reads.set(self.reads.get() + 1);
                let number = self.reads.get();
                tokio::time::sleep(Duration::from_millis(5)).await;
                let has_failed = self.failing == Some(number);
                (!has_failed).then_some(number).ok_or(Error::Disconnected)
            };
            let now = Instant::now();
            self.shared.read(key, now, now + LONG, read).await
        }
    }

    #[tokio::test]
    async fn those_who_arrive_during_a_read_share_the_next_one() {
        let reader = Reader::default();
        let results = join_all(["a"; 4].map(|key| reader.read(key))).await;
        assert_eq!(results, [1, 2, 2, 2].map(Ok));
        assert_eq!(reader.read("a").await, Ok(3));
    }

    #[tokio::test]
    async fn another_key_has_its_own_read() {
        let reader = Reader::default();
        let results = join_all(["a", "a", "b", "b"].map(|key| reader.read(key))).await;
        assert_eq!(results.iter().flatten().sum::<usize>(), 1 + 2 + 3 + 4);
    }

    #[tokio::test]
    async fn a_failure_is_only_that_of_the_caller_who_read() {
        let reader = Reader {
            failing: Some(2),
            ..Reader::default()
        };
        let results = join_all(["a"; 4].map(|key| reader.read(key))).await;
        assert_eq!(results, [Ok(1), Err(Error::Disconnected), Ok(3), Ok(3)]);
    }

    #[tokio::test]
    async fn a_caller_waits_only_until_its_own_deadline() {
        let (shared, now) = (SharedReads::default(), Instant::now());
        let (finish, finished) = tokio::sync::oneshot::channel();
        let slow = shared.read("a", now, now + LONG, async { Ok(finished.await.is_ok()) });
        let hurried = async {
            let result = shared.read("a", now, now, async { Ok(false) }).await;
            finish.send(()).unwrap();
            result
        };
        let timed_out = Err(Error::TimedOut("the API server"));
        assert_eq!(join(slow, hurried).await, (Ok(true), timed_out));
    }
}
