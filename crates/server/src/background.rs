//! Runs `policy-background`'s work, with a timer for its schedule and a queue in memory.
//!
//! Only the leader works: the replica that holds the Lease. The others forward their hints to it.

mod consumer;

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use admission_background::{
    Error, Heartbeat, LEASE_DURATION, MemoryQueue, Message, Queue, Service, forward_hints,
    hold_lease, release_lease, take_forwarded_hints,
};
use anyhow::Result;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout_at};

use self::consumer::Consumer;
use crate::diagnostics;
use crate::hosted::Hosted;
use crate::metrics::Metrics;

/// How often hints are forwarded, and taken.
const TICK: Duration = Duration::from_secs(1);
/// How often the leader renews the Lease, and looks at the cleanup policies' schedules.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(5);
/// The leader stops this long before the Lease expires, for clocks that differ.
const MARGIN: Duration = Duration::from_secs(5);
/// For a request that may hold up the end of the process.
const TIME_PER_REQUEST: Duration = Duration::from_secs(3);

/// The thread of the background work.
pub struct Background {
    stop: oneshot::Sender<()>,
    stopped: oneshot::Receiver<()>,
}

struct Replica {
    hosted: Arc<Hosted>,
    queue: Arc<MemoryQueue>,
    consumer: Consumer,
    /// Its `holderIdentity`.
    identity: String,
    sweep_interval: Duration,
}

/// The rules of the last sweep, and when it began.
type LastSweep = Option<(Weak<Service>, Instant)>;

/// Warns of an error once, however often it recurs.
#[derive(Default)]
struct Warnings(Option<Error>);

impl Background {
    /// It has a thread of its own, since evaluating would hold up the probes.
    pub fn start(
        hosted: Arc<Hosted>,
        metrics: Arc<Metrics>,
        queue: Arc<MemoryQueue>,
        sweep_interval: Duration,
    ) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let host = std::env::var("HOSTNAME").unwrap_or_default();
        let replica = Replica {
            consumer: Consumer::new(hosted.clone(), metrics, queue.clone()),
            hosted,
            queue,
            identity: format!("{host}_{}", jiff::Timestamp::now().as_nanosecond()),
            sweep_interval,
        };
        let ((stop, asked_to_stop), (has_stopped, stopped)) =
            (oneshot::channel(), oneshot::channel());
        std::thread::Builder::new().spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    () = replica.run() => {}
                    _ = asked_to_stop => {}
                }
                Warnings::default().note(replica.hand_over().await);
                has_stopped.send(())
            })
        })?;
        Ok(Self { stop, stopped })
    }

    /// Stops the work, and leaves the rest to another replica.
    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.stopped.await;
    }
}

impl Replica {
    async fn run(&self) {
        loop {
            let held_until = self.follow().await;
            // A worker may stop between any two requests, and the next leader begins with a sweep.
            tokio::select! {
                biased;
                () = self.keep_lease(held_until) => {}
                () = self.run_schedule() => {}
                () = self.consumer.run() => {}
            }
        }
    }

    /// Forwards its hints until it gets the Lease. Returns the time up to which it may then work.
    async fn follow(&self) -> Instant {
        let mut warnings = Warnings::default();
        loop {
            if let Some(service) = self.hosted.service() {
                let outcome = match self.renew_lease(&service).await {
                    Ok(Some(held_until)) => return held_until,
                    Ok(None) => self.forward_hints(&service).await,
                    Err(error) => Err(error),
                };
                warnings.note(outcome);
            }
            sleep(TICK).await;
        }
    }

    /// Returns once another has the Lease, or may soon have it, or no rule needs it any more.
    async fn keep_lease(&self, mut held_until: Instant) {
        let (mut pause, mut warnings) = (RENEWAL_INTERVAL, Warnings::default());
        loop {
            let renewal = async {
                sleep(pause).await;
                match self.hosted.service() {
                    Some(service) => self.renew_lease(&service).await,
                    None => Ok(None),
                }
            };
            match timeout_at(held_until.into(), renewal).await {
                Ok(Ok(Some(later))) => (held_until, pause) = (later, RENEWAL_INTERVAL),
                Ok(Ok(None)) | Err(_) => return,
                Ok(Err(error)) => {
                    warnings.note(Err(error));
                    pause = TICK;
                }
            }
        }
    }

    /// The time up to which it may work, if it holds the Lease now.
    async fn renew_lease(&self, service: &Service) -> Result<Option<Instant>, Error> {
        let held_until = Instant::now() + LEASE_DURATION - MARGIN;
        let is_held = hold_lease(service.worker.client(held_until), &self.identity).await?;
        Ok(is_held.then_some(held_until))
    }

    async fn forward_hints(&self, service: &Service) -> Result<(), Error> {
        let client = service.worker.client(Instant::now() + TIME_PER_REQUEST);
        match &self.queue.take_hints()[..] {
            [] => Ok(()),
            hints => forward_hints(client, hints).await,
        }
    }

    async fn hand_over(&self) -> Result<(), Error> {
        let Some(service) = self.hosted.service() else {
            return Ok(());
        };
        let client = service.worker.client(Instant::now() + TIME_PER_REQUEST);
        release_lease(client, &self.identity).await?;
        self.forward_hints(&service).await
    }

    async fn run_schedule(&self) {
        let (mut last_sweep, mut cleanups_at) = (None, Instant::now());
        let mut warnings = Warnings::default();
        loop {
            if let Some(service) = self.hosted.service() {
                warnings.note(
                    self.queue_due(&service, &mut last_sweep, &mut cleanups_at)
                        .await,
                );
            }
            sleep(TICK).await;
        }
    }

    /// Queues a sweep or the cleanups if their time has come, and the hints of the other replicas.
    async fn queue_due(
        &self,
        service: &Arc<Service>,
        last_sweep: &mut LastSweep,
        cleanups_at: &mut Instant,
    ) -> Result<(), Error> {
        let (now, send) = (Instant::now(), |message| {
            self.queue.send(message, Duration::ZERO)
        });
        let deadline = now + LEASE_DURATION;
        // New rules are swept at once.
        let needs_sweep = last_sweep.as_ref().is_none_or(|(rules, began)| {
            rules.as_ptr() != Arc::as_ptr(service) || began.elapsed() >= self.sweep_interval
        });
        if needs_sweep {
            let heartbeat = Heartbeat {
                dead_letters: self.consumer.take_dead_letters(),
                ..Heartbeat::default()
            };
            service.record_sweep(heartbeat, deadline).await?;
            *last_sweep = Some((Arc::downgrade(service), now));
            send(Message::Sweep).await?;
        } else if now >= *cleanups_at {
            *cleanups_at = now + RENEWAL_INTERVAL;
            send(Message::Schedules).await?;
        }
        for hint in take_forwarded_hints(service.worker.client(deadline)).await? {
            send(Message::Hint(hint)).await?;
        }
        Ok(())
    }
}

impl Warnings {
    fn note(&mut self, outcome: Result<(), Error>) {
        let error = outcome.err();
        if let Some(error) = error.as_ref().filter(|it| self.0.as_ref() != Some(it)) {
            diagnostics::warn(format!("background work is not scheduled: {error}"));
        }
        self.0 = error;
    }
}
