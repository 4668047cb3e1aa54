//! What an evaluation may spend.
//!
//! These limits keep a function answering, whatever the policy. They leave room for what the API
//! server's cost limits would let finish, and for Kyverno's policies on large objects.

use std::time::Instant;

use crate::error::{Error, ErrorKind, Result};
use crate::memory;
use crate::value::Value;

const STEPS_PER_EXPRESSION: usize = 20_000_000;
const STEPS_PER_EVALUATION: usize = 100_000_000;
/// All that is made counts as held, until the loop's condition that made it has its answer.
const BYTES_PER_EVALUATION: usize = 64 << 20;
const BYTES_PER_STEP: usize = 64;
const STEPS_PER_LOOK_AT_THE_CLOCK: usize = 4096;

/// The steps, the bytes and the time that one policy may spend on one request.
pub struct Budget {
    steps: usize,
    bytes: usize,
    /// Those of `bytes` that are held until the evaluation ends.
    kept: usize,
    /// The step at which the current expression is stopped.
    limit: usize,
    next_check: usize,
    deadline: Instant,
}

impl Budget {
    /// A full budget, which ends at `deadline`.
    pub fn new(deadline: Instant) -> Self {
        Self {
            steps: 0,
            bytes: 0,
            kept: 0,
            limit: 0,
            next_check: 0,
            deadline,
        }
    }

    /// Gives the next expression its own share of the steps.
    pub fn start_expression(&mut self) {
        self.limit = STEPS_PER_EVALUATION.min(self.steps.saturating_add(STEPS_PER_EXPRESSION));
    }

    /// Pays for this many steps, and now and then looks at the clock.
    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps < self.next_check {
            Ok(())
        } else {
            self.check()
        }
    }

    /// Pays for reading this many bytes.
    pub fn scan(&mut self, bytes: usize) -> Result<()> {
        self.spend(bytes / BYTES_PER_STEP)
    }

    /// Asks for room before making text that may be far longer than what it is made from.
    pub fn has_room_for(&self, bytes: usize) -> Result<()> {
        let total = self.bytes.saturating_add(bytes);
        if total > BYTES_PER_EVALUATION {
            return Err(Error::over_budget());
        }
        // A list that is still being filled is no value yet, so only this budget knows of it.
        memory::ensure_room(total)
    }

    /// Pays for making this many bytes.
    pub fn allocate(&mut self, bytes: usize) -> Result<()> {
        self.has_room_for(bytes)?;
        self.bytes += bytes;
        self.scan(bytes)
    }

    /// Pays for bytes that are held until the evaluation ends.
    pub fn keep(&mut self, bytes: usize) -> Result<()> {
        self.allocate(bytes).inspect(|()| self.kept += bytes)
    }

    /// The bytes that are held for now, and not to the end.
    pub fn temporary_bytes(&self) -> usize {
        self.bytes - self.kept
    }

    /// Notes that what was made since there were `temporary_bytes` has been dropped.
    pub fn release_to(&mut self, temporary_bytes: usize) {
        self.bytes = self.kept + temporary_bytes;
    }

    /// Notes that what was made since there were `temporary_bytes` is held to the end.
    pub fn keep_since(&mut self, temporary_bytes: usize) {
        self.kept = self.bytes - temporary_bytes;
    }

    /// Pays for this many items of a list or a map, before they are made.
    pub fn allocate_values(&mut self, count: usize) -> Result<()> {
        self.allocate(count.saturating_mul(size_of::<Value<'_>>()))
    }

    #[cold]
    fn check(&mut self) -> Result<()> {
        if self.steps > self.limit {
            return Err(Error::over_budget());
        }
        if Instant::now() >= self.deadline {
            let message = "operation interrupted: the review's deadline has passed";
            return Err(Error::new(ErrorKind::OutOfTime, message));
        }
        self.next_check = self.steps + STEPS_PER_LOOK_AT_THE_CLOCK;
        Ok(())
    }
}
