//! A worker as the function and `admitctl serve` run it: it obeys the off switch, and it logs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use admission_engine::BACKGROUND;
use admission_runtime::{LOG_TARGET, count_held_deletions, count_policy_results};
use jiff::Timestamp;

use crate::client::Client;
use crate::error::{Error, Result};
use crate::event::{Event, Outcome};
use crate::lease::Heartbeat;
use crate::message::Message;
use crate::queue::Queue;
use crate::switch::Switch;
use crate::task::Context;
use crate::worker::Worker;

/// How often a message is tried before it becomes a dead letter.
pub const MOST_DELIVERIES: u32 = 5;
/// How long one message may take.
pub const TIME_PER_MESSAGE: Duration = Duration::from_secs(300);
/// Work that is under way stops this soon after `admitctl disable`.
const SWITCH_INTERVAL: Duration = Duration::from_secs(2);
const FUNCTION: &str = BACKGROUND.spec.function;

/// A worker with its queue.
pub struct Service {
    /// The worker.
    pub worker: Worker,
    /// Where hints and further work go.
    pub queue: Arc<dyn Queue>,
    /// Whether it works only while it is registered. A deploy that deletes a disabled webhook
    /// configuration then starts nothing.
    pub needs_registration: bool,
}

impl Service {
    /// Does the work of a message, unless that is disabled, and logs it. `tell` hears each event too.
    ///
    /// # Errors
    ///
    /// As for [`Worker::handle`].
    pub async fn handle(
        &self,
        message: &Message,
        deadline: Instant,
        tell: &(dyn Fn(&Event) + Sync),
    ) -> Result<()> {
        let report = |event: Event| {
            log(&event);
            tell(&event);
        };
        let client = self.worker.client(deadline);
        let result = async {
            let mut switch = Switch::read(client).await?;
            while self.is_on(&switch) {
                let context = Context {
                    queue: &*self.queue,
                    report: &report,
                    disabled: &switch.disabled_rules,
                    deadline,
                };
                // A worker may stop between any two requests, and any message may be repeated.
                switch = tokio::select! {
                    result = self.worker.handle(message, context) => return result,
                    changed = next_change(client, &switch) => changed?,
                };
            }
            Ok(())
        };
        let log_failure = |error: &Error| tracing::error!(target: LOG_TARGET, webhook = FUNCTION, cause = error.to_string());
        result.await.inspect_err(log_failure)
    }

    /// Notes on the Lease that a sweep has just begun, unless background work is disabled.
    pub async fn record_sweep(&self, mut heartbeat: Heartbeat, deadline: Instant) -> Result<()> {
        let client = self.worker.client(deadline);
        if !self.is_on(&Switch::read(client).await?) {
            return Ok(());
        }
        heartbeat.last_sweep = Timestamp::from_second(Timestamp::now().as_second()).ok();
        heartbeat.write(client).await
    }

    fn is_on(&self, switch: &Switch) -> bool {
        !switch.is_off && (switch.is_registered || !self.needs_registration)
    }
}

async fn next_change(client: Client<'_>, known: &Switch) -> Result<Switch> {
    loop {
        tokio::time::sleep(SWITCH_INTERVAL).await;
        let switch = Switch::read(client).await?;
        if switch != *known {
            return Ok(switch);
        }
    }
}

fn log(event: &Event) {
    let Event {
        rule,
        trigger,
        object,
        outcome,
    } = event;
    if !matches!(outcome, Outcome::Counted(..)) {
        let [trigger, object] = [trigger, object].map(|it| it.as_ref().map(ToString::to_string));
        tracing::info!(
            target: LOG_TARGET,
            webhook = FUNCTION,
            rule = rule.to_string(),
            trigger,
            object,
            outcome = outcome.name(),
            cause = outcome.message(),
        );
    }
    if let Outcome::DeletionsHeld(count) = outcome {
        count_held_deletions(FUNCTION, *count);
    }
    count_policy_results(FUNCTION, &rule.policy(), outcome.name(), outcome.count());
}
