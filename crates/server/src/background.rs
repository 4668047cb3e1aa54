//! Runs `policy-background`'s work, with a timer for its schedule and a queue in memory.
//!
//! Only the replica that holds the Lease runs the schedule. A hint is followed by the replica that
//! got its review, and the trigger's record keeps any other from working on it at the same time.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use admission_background::{
    Error, Event, Heartbeat, LEASE_DURATION, MOST_DELIVERIES, MemoryQueue, Message, Queue, Service,
    TIME_PER_MESSAGE, hold_lease,
};
use admission_compiler::webhooks::{self, Phase};
use anyhow::Result;
use futures_util::future::{join, join_all};

use crate::diagnostics;
use crate::hosted::Hosted;
use crate::metrics::Metrics;

/// Several, so that a scan or a sweep holds up no hint.
const CONSUMERS: usize = 4;
const TICK: Duration = Duration::from_secs(1);
/// A message that has failed waits this long, times the number of its failures.
const RETRY_DELAY: Duration = Duration::from_secs(5);

struct Background {
    hosted: Arc<Hosted>,
    metrics: Arc<Metrics>,
    queue: Arc<MemoryQueue>,
    /// How often each waiting message has failed, by its JSON.
    failures: Mutex<HashMap<String, u32>>,
    /// How many messages have been given up since the last sweep.
    dead_letters: AtomicU64,
}

/// What the holder of the Lease has started.
#[derive(Default)]
struct Schedule {
    /// The rules of the last sweep, and when it began.
    swept: Option<(Weak<Service>, Instant)>,
    /// The last error, which is not repeated.
    error: Option<Error>,
}

/// It has a thread of its own, since evaluating would hold up the probes.
pub fn start(
    hosted: Arc<Hosted>,
    metrics: Arc<Metrics>,
    queue: Arc<MemoryQueue>,
    sweep_interval: Duration,
) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let background = Background {
        hosted,
        metrics,
        queue,
        failures: Mutex::default(),
        dead_letters: AtomicU64::new(0),
    };
    std::thread::Builder::new().spawn(move || {
        let consumers = join_all((0..CONSUMERS).map(|_| background.consume()));
        runtime.block_on(join(background.run_schedule(sweep_interval), consumers))
    })?;
    Ok(())
}

impl Background {
    async fn consume(&self) {
        loop {
            let message = self.queue.receive().await;
            let Some(service) = self.hosted.service() else {
                continue;
            };
            let (metrics, copy) = (self.metrics.clone(), message.clone());
            // In a task of its own, so that a panic is one more failure.
            let handled = tokio::spawn(async move {
                let function = webhooks::for_policies(Phase::Background).function();
                let count = |Event { rule, outcome, .. }: &Event| {
                    metrics.policy_results(
                        function,
                        &rule.policy(),
                        outcome.name(),
                        outcome.count(),
                    );
                };
                service
                    .handle(&copy, Instant::now() + TIME_PER_MESSAGE, &count)
                    .await
            });
            let has_failed = !matches!(handled.await, Ok(Ok(())));
            if let Some(delay) = self.retry_delay(&message, has_failed) {
                // Only a hint can be refused, and a sweep makes that good.
                let _ = self.queue.send(message, delay).await;
            }
        }
    }

    /// There is none for a message that is done, or that is given up.
    fn retry_delay(&self, message: &Message, has_failed: bool) -> Option<Duration> {
        let key = serde_json::json!(message).to_string();
        let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
        let count = failures.remove(&key).unwrap_or_default() + 1;
        if has_failed && count < MOST_DELIVERIES {
            failures.insert(key, count);
            return Some(RETRY_DELAY * count);
        }
        if has_failed {
            self.dead_letters.fetch_add(1, Ordering::Relaxed);
            self.metrics.dead_letter();
        }
        None
    }

    async fn run_schedule(&self, sweep_interval: Duration) {
        let host = std::env::var("HOSTNAME").unwrap_or_default();
        let holder = format!("{host}_{}", jiff::Timestamp::now().as_nanosecond());
        let (mut schedule, mut renew_at) = (Schedule::default(), Instant::now());
        loop {
            let is_due = |service: &Arc<Service>| {
                let swept = schedule.swept.as_ref();
                Instant::now() >= renew_at
                    || swept.is_some() && schedule.needs_sweep(service, sweep_interval)
            };
            if let Some(service) = self.hosted.service().filter(is_due) {
                renew_at = Instant::now() + LEASE_DURATION / 3;
                let error = self
                    .take_turn(&service, &holder, &mut schedule, sweep_interval)
                    .await
                    .err();
                if let Some(error) = error
                    .as_ref()
                    .filter(|it| schedule.error.as_ref() != Some(it))
                {
                    diagnostics::warn(format!("background work is not scheduled: {error}"));
                }
                schedule.error = error;
            }
            tokio::time::sleep(TICK).await;
        }
    }

    async fn take_turn(
        &self,
        service: &Arc<Service>,
        holder: &str,
        schedule: &mut Schedule,
        sweep_interval: Duration,
    ) -> Result<(), Error> {
        let deadline = Instant::now() + LEASE_DURATION;
        if !hold_lease(service.worker.client(deadline), holder).await? {
            schedule.swept = None;
            return Ok(());
        }
        if !schedule.needs_sweep(service, sweep_interval) {
            return self.queue.send(Message::Schedules, Duration::ZERO).await;
        }
        let heartbeat = Heartbeat {
            dead_letters: self.dead_letters.swap(0, Ordering::Relaxed),
            ..Heartbeat::default()
        };
        service.record_sweep(heartbeat, deadline).await?;
        schedule.swept = Some((Arc::downgrade(service), Instant::now()));
        self.queue.send(Message::Sweep, Duration::ZERO).await
    }
}

impl Schedule {
    /// New rules are swept at once.
    fn needs_sweep(&self, service: &Arc<Service>, interval: Duration) -> bool {
        (self.swept.as_ref()).is_none_or(|(rules, began)| {
            rules.as_ptr() != Arc::as_ptr(service) || began.elapsed() >= interval
        })
    }
}
