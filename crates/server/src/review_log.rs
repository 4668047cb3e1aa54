//! The log lines on their way to standard output. Each is either written or counted.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::diagnostics;
use crate::outlet::Outlet;

const QUEUE_BYTES: u32 = 4 << 20;

pub struct ReviewLog {
    outlet: Outlet<Vec<u8>>,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    /// Every line that has not been written: dropped, or still in the queue.
    unwritten: AtomicU64,
    /// The dropped lines that the log itself has yet to mention.
    unmentioned: AtomicU64,
    /// Standard error gets one warning, since the log has the numbers.
    has_warned: AtomicBool,
}

impl ReviewLog {
    pub fn new() -> io::Result<Self> {
        let counts = Arc::<Counts>::default();
        let write = {
            let counts = counts.clone();
            move |line: Vec<u8>| match io::stdout().write_all(&line) {
                Ok(()) => counts.written(),
                Err(error) => counts.dropped(&error.to_string()),
            }
        };
        Ok(Self {
            outlet: Outlet::new(QUEUE_BYTES, write)?,
            counts,
        })
    }

    /// Gives the queue a moment to empty, and says how many lines never left.
    pub async fn finish(&self) {
        self.outlet.flush().await;
        let lost = self.counts.unwritten.load(Relaxed);
        if lost > 0 {
            diagnostics::warn(format!("{lost} log lines were dropped"));
        }
    }
}

impl Counts {
    fn written(&self) {
        self.unwritten.fetch_sub(1, Relaxed);
        let dropped = self.unmentioned.swap(0, Relaxed);
        if dropped > 0 {
            let mention = format!("{{\"level\":\"WARN\",\"droppedLines\":{dropped}}}\n");
            if io::stdout().write_all(mention.as_bytes()).is_err() {
                self.unmentioned.fetch_add(dropped, Relaxed);
            }
        }
    }

    fn dropped(&self, cause: &str) {
        self.unmentioned.fetch_add(1, Relaxed);
        if !self.has_warned.swap(true, Relaxed) {
            diagnostics::warn(format!("dropping log lines: {cause}"));
        }
    }
}

/// The runtime writes one whole line at a time.
impl Write for &ReviewLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.counts.unwritten.fetch_add(1, Relaxed);
        if !self.outlet.offer(line.to_vec(), line.len()) {
            let cause = "standard output is not read fast enough";
            self.counts.dropped(cause);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
