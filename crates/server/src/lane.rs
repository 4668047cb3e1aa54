//! Where reviews are held and evaluated, away from the threads that answer probes.
//!
//! A lane has a fixed number of buffers and threads, which is what bounds the server's memory.

use std::io;
use std::mem::{self, ManuallyDrop};
use std::sync::{Arc, Mutex, PoisonError};

use tokio::runtime::{Builder, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;

type Spares = Arc<Mutex<Vec<Vec<u8>>>>;

pub struct Lane {
    pub largest_body: usize,
    buffers: Arc<Semaphore>,
    /// Buffers are used again, because the allocator would keep freed ones for each thread.
    spares: Spares,
    /// Dropping it would wait for the reviews that the drain has given up on.
    runtime: ManuallyDrop<Runtime>,
}

/// Room for one body, until it is dropped.
pub struct Buffer {
    pub body: Vec<u8>,
    spares: Spares,
    _permit: OwnedSemaphorePermit,
}

impl Lane {
    pub fn new(largest_body: usize, buffers: usize, threads: usize) -> io::Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(threads)
            .enable_all()
            .build()?;
        Ok(Self {
            largest_body,
            buffers: Arc::new(Semaphore::new(buffers)),
            spares: Spares::default(),
            runtime: ManuallyDrop::new(runtime),
        })
    }

    /// Waits its turn for a buffer.
    pub async fn enter(&self) -> Buffer {
        let permit = self.buffers.clone().acquire_owned().await;
        let mut spares = self.spares.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || Vec::with_capacity(self.largest_body);
        Buffer {
            body: spares.pop().unwrap_or_else(new),
            spares: self.spares.clone(),
            _permit: permit.expect("the semaphore is never closed"),
        }
    }

    /// Runs `work` on this lane's threads, and cancels it if the caller goes away. `None` is a panic.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let mut task = JoinSet::new();
        task.spawn_on(work, self.runtime.handle());
        task.join_next().await?.ok()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.body.clear();
        let mut spares = self.spares.lock().unwrap_or_else(PoisonError::into_inner);
        spares.push(mem::take(&mut self.body));
    }
}
