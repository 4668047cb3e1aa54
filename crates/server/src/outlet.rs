//! A queue in front of output that may block, so that a stalled reader holds up no review.

use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, thread};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// How long the last lines get to leave when the server ends.
const FLUSH: Duration = Duration::from_secs(2);

/// Hands lines to a thread of its own, and turns them away when too many are waiting.
pub struct Outlet<T> {
    queue: mpsc::Sender<(T, OwnedSemaphorePermit)>,
    free_bytes: Arc<Semaphore>,
    capacity: u32,
}

impl<T: Send + 'static> Outlet<T> {
    pub fn new(capacity: u32, mut write: impl FnMut(T) + Send + 'static) -> io::Result<Self> {
        let (queue, waiting) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            for (line, _space) in waiting {
                write(line);
            }
        })?;
        Ok(Self {
            queue,
            free_bytes: Arc::new(Semaphore::new(capacity as usize)),
            capacity,
        })
    }

    /// Returns whether there was room.
    pub fn offer(&self, line: T, bytes: usize) -> bool {
        let bytes = bytes.try_into().unwrap_or(u32::MAX);
        let space = self.free_bytes.clone().try_acquire_many_owned(bytes);
        space.is_ok_and(|space| self.queue.send((line, space)).is_ok())
    }

    /// Waits until the queue is empty, but not for long.
    pub async fn flush(&self) {
        let _ = timeout(FLUSH, self.free_bytes.acquire_many(self.capacity)).await;
    }
}
