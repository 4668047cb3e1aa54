//! What an evaluation may spend.
//!
//! The API server stops an expression at a cost of 1,000,000 and a binding at ten times that. Its
//! unit is coarser than our step, and it counts no constants, so these leave room for whatever it
//! would finish.

use std::time::Instant;

use crate::error::Result;
use crate::{Error, ErrorKind, Value};

const STEPS_PER_EXPRESSION: usize = 20_000_000;
const STEPS_PER_EVALUATION: usize = 100_000_000;
/// All that is ever made counts, whether or not it is still held.
const BYTES_PER_EVALUATION: usize = 64 << 20;
const BYTES_PER_STEP: usize = 16;
const STEPS_PER_LOOK_AT_THE_CLOCK: usize = 4096;

pub(crate) struct Meter {
    steps: usize,
    bytes: usize,
    /// The step at which the current expression is stopped.
    limit: usize,
    next_check: usize,
    deadline: Instant,
}

impl Meter {
    pub fn new(deadline: Instant) -> Self {
        Self {
            steps: 0,
            bytes: 0,
            limit: 0,
            next_check: 0,
            deadline,
        }
    }

    pub fn start_expression(&mut self) {
        self.limit = STEPS_PER_EVALUATION.min(self.steps.saturating_add(STEPS_PER_EXPRESSION));
    }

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
        let fits = self.bytes.saturating_add(bytes) <= BYTES_PER_EVALUATION;
        fits.then_some(()).ok_or_else(over_budget)
    }

    /// Pays for making this many bytes.
    pub fn allocate(&mut self, bytes: usize) -> Result<()> {
        self.has_room_for(bytes)?;
        self.bytes += bytes;
        self.scan(bytes)
    }

    /// Pays for this many items of a list or a map, before they are made.
    pub fn allocate_values(&mut self, count: usize) -> Result<()> {
        self.allocate(count.saturating_mul(size_of::<Value<'_>>()))
    }

    #[cold]
    fn check(&mut self) -> Result<()> {
        if self.steps > self.limit {
            return Err(over_budget());
        }
        if Instant::now() >= self.deadline {
            let message = "operation interrupted: the review's deadline has passed";
            return Err(Error::new(ErrorKind::OutOfTime, message));
        }
        self.next_check = self.steps + STEPS_PER_LOOK_AT_THE_CLOCK;
        Ok(())
    }
}

fn over_budget() -> Error {
    Error::new(
        ErrorKind::OverBudget,
        "operation cancelled: actual cost limit exceeded",
    )
}
