//! The wall clock. Monotonic clocks may stall while Lambda freezes the process, so whatever
//! expires is timed by this one.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

#[derive(Clone)]
pub(crate) struct Clock(Arc<dyn Fn() -> SystemTime + Send + Sync>);

impl Clock {
    pub(crate) fn new(now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self(Arc::new(now))
    }

    pub(crate) fn system() -> Self {
        Self::new(SystemTime::now)
    }

    pub(crate) fn now(&self) -> SystemTime {
        (self.0)()
    }

    /// Whether less than `life` has passed since `start`. A clock that was set back vouches
    /// for nothing.
    pub(crate) fn is_within(&self, life: Duration, start: SystemTime) -> bool {
        self.now().duration_since(start).is_ok_and(|age| age < life)
    }
}
