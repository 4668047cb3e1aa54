//! Where messages wait.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::{BoxFuture, ready};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::error::Error;
use crate::message::{Hint, Message};

/// With this many messages waiting, hints are dropped. The next sweep makes them good.
const MOST_WAITING: usize = 10_000;

/// Takes messages for a worker. It may lose hints, repeat any message, and change their order.
pub trait Queue: Send + Sync {
    /// Has `message` delivered, no sooner than `delay` from now.
    fn send(&self, message: Message, delay: Duration) -> BoxFuture<'_, Result<(), Error>>;
}

/// A queue within one process. A message that is waiting already is not added again.
#[derive(Default)]
pub struct MemoryQueue {
    /// In the order of the times at which they are due.
    waiting: Mutex<Vec<(Instant, Message)>>,
    arrival: Notify,
}

impl MemoryQueue {
    /// Waits for the next message that is due.
    pub async fn receive(&self) -> Message {
        loop {
            let next_due = {
                let mut waiting = self.waiting();
                match waiting.first() {
                    Some((due, _)) if *due <= Instant::now() => return waiting.remove(0).1,
                    first => first.map(|(due, _)| *due),
                }
            };
            tokio::select! {
                () = self.arrival.notified() => {}
                () = sleep_until(next_due.unwrap_or_else(Instant::now)), if next_due.is_some() => {}
            }
        }
    }

    /// Empties the queue, and returns the hints that were in it.
    pub fn take_hints(&self) -> Vec<Hint> {
        let waiting = std::mem::take(&mut *self.waiting());
        Vec::from_iter(
            waiting
                .into_iter()
                .filter_map(|(_, message)| match message {
                    Message::Hint(hint) => Some(hint),
                    _ => None,
                }),
        )
    }

    /// Whether no message is waiting, due or not.
    pub fn is_empty(&self) -> bool {
        self.waiting().is_empty()
    }

    fn waiting(&self) -> MutexGuard<'_, Vec<(Instant, Message)>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Queue for MemoryQueue {
    fn send(&self, message: Message, delay: Duration) -> BoxFuture<'_, Result<(), Error>> {
        let mut waiting = self.waiting();
        if waiting.len() >= MOST_WAITING && matches!(message, Message::Hint(_)) {
            return Box::pin(ready(Err(Error::Other("the queue is full".to_owned()))));
        }
        if !waiting.iter().any(|(_, other)| *other == message) {
            let due = Instant::now() + delay;
            let place = waiting.partition_point(|(other, _)| *other <= due);
            waiting.insert(place, (due, message));
            self.arrival.notify_one();
        }
        Box::pin(ready(Ok(())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn delivers_each_waiting_message_once_in_the_order_in_which_they_are_due()
    -> Result<(), Error> {
        let queue = MemoryQueue::default();
        queue
            .send(Message::Schedules, Duration::from_millis(20))
            .await?;
        queue.send(Message::Sweep, Duration::ZERO).await?;
        queue.send(Message::Sweep, Duration::ZERO).await?;
        assert_eq!(queue.receive().await, Message::Sweep);
        assert_eq!(queue.receive().await, Message::Schedules);
        assert!(queue.is_empty());
        Ok(())
    }
}
