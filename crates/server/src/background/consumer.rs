//! Handles the messages of the queue, and tries again those that fail, as SQS does for the function.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use admission_background::{
    Event, MOST_DELIVERIES, MemoryQueue, Message, Queue, Service, TIME_PER_MESSAGE,
};
use admission_compiler::webhooks::{self, Phase};
use futures_util::FutureExt;
use futures_util::future::join_all;

use crate::hosted::Hosted;
use crate::metrics::Metrics;

/// Several, so that a scan or a sweep holds up no hint.
const MESSAGES_AT_A_TIME: usize = 4;
/// A message that has failed waits this long, times the number of its failures.
const RETRY_DELAY: Duration = Duration::from_secs(5);

pub(super) struct Consumer {
    hosted: Arc<Hosted>,
    metrics: Arc<Metrics>,
    queue: Arc<MemoryQueue>,
    /// How often each waiting message has failed, by its JSON.
    failures: Mutex<HashMap<String, u32>>,
    dead_letters: AtomicU64,
}

impl Consumer {
    pub fn new(hosted: Arc<Hosted>, metrics: Arc<Metrics>, queue: Arc<MemoryQueue>) -> Self {
        Self {
            hosted,
            metrics,
            queue,
            failures: Mutex::default(),
            dead_letters: AtomicU64::new(0),
        }
    }

    /// It never returns. Dropping it stops the work that is under way.
    pub async fn run(&self) {
        join_all((0..MESSAGES_AT_A_TIME).map(|_| self.consume())).await;
    }

    /// How many messages have been given up since the last call.
    pub fn take_dead_letters(&self) -> u64 {
        self.dead_letters.swap(0, Ordering::Relaxed)
    }

    async fn consume(&self) {
        loop {
            let message = self.queue.receive().await;
            let Some(service) = self.hosted.service() else {
                continue;
            };
            let is_done = self.handle(&service, &message).await;
            if let Some(delay) = self.retry_delay(&message, is_done) {
                // Only a hint can be refused, and a sweep makes that good.
                let _ = self.queue.send(message, delay).await;
            }
        }
    }

    /// Says whether its work is done. A panic is one more failure.
    async fn handle(&self, service: &Service, message: &Message) -> bool {
        let function = webhooks::for_policies(Phase::Background).function();
        let count = |Event { rule, outcome, .. }: &Event| {
            self.metrics
                .policy_results(function, &rule.policy(), outcome.name(), outcome.count());
        };
        let handling = service.handle(message, Instant::now() + TIME_PER_MESSAGE, &count);
        matches!(AssertUnwindSafe(handling).catch_unwind().await, Ok(Ok(())))
    }

    /// There is none for a message that is done, or that is given up.
    fn retry_delay(&self, message: &Message, is_done: bool) -> Option<Duration> {
        let key = serde_json::json!(message).to_string();
        let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
        let count = failures.remove(&key).unwrap_or_default() + 1;
        if is_done {
            return None;
        }
        if count < MOST_DELIVERIES {
            failures.insert(key, count);
            return Some(RETRY_DELAY * count);
        }
        self.dead_letters.fetch_add(1, Ordering::Relaxed);
        self.metrics.dead_letter();
        None
    }
}
