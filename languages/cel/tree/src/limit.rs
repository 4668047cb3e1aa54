//! A limit on the work of one translation.
//!
//! Cases multiply, so a short rule can take exponential time. Steps are counted, and not seconds,
//! so that a rule is placed alike on every machine. Once they are used up, each operation returns
//! at once with a meaningless tree, which [`within_step_limit`] then discards.

use std::cell::Cell;

/// A step is one node that is made or visited.
const MOST_STEPS: usize = 5_000_000;

thread_local! {
    static STEPS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// The result of `translate`, or `None` if it needs too many steps.
pub fn within_step_limit<T>(translate: impl FnOnce() -> T) -> Option<T> {
    STEPS_LEFT.set(MOST_STEPS);
    let result = translate();
    (STEPS_LEFT.replace(usize::MAX) > 0).then_some(result)
}

/// Counts a step, and tells whether the translation may go on.
pub fn take_step() -> bool {
    STEPS_LEFT.set(STEPS_LEFT.get().saturating_sub(1));
    STEPS_LEFT.get() > 0
}
