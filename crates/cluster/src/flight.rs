//! One fetch at a time, for lookups that run side by side.

use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::Error;

/// A cache's state, behind a lock that passes a failure on to those who waited for it, and to
/// no one who comes later. Otherwise each waiter would sit through the same outage in turn.
#[derive(Default)]
pub(crate) struct SingleFlight<T>(Mutex<Inner<T>>);

#[derive(Default)]
struct Inner<T> {
    state: T,
    failure: Option<(Instant, Error)>,
}

impl<T> SingleFlight<T> {
    /// Runs `fetch` when no other is running. `awaited` names it in a waiter's timeout.
    pub(crate) async fn run<R>(
        &self,
        deadline: Instant,
        awaited: &'static str,
        fetch: impl AsyncFnOnce(&mut T) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let arrived = Instant::now();
        let mut inner = timeout_at(deadline, self.0.lock())
            .await
            .map_err(|_| Error::TimedOut(awaited))?;
        match &inner.failure {
            // A timeout was the other review's: this one may have longer.
            Some((_, Error::TimedOut(_))) if Instant::now() < deadline => {}
            Some((at, error)) if *at > arrived => return Err(error.clone()),
            _ => {}
        }
        let result = fetch(&mut inner.state).await;
        let error = result.as_ref().err();
        inner.failure = error.map(|error| (Instant::now(), error.clone()));
        result
    }
}

/// Ends `work` at the deadline, with an error that names what it was waiting for.
pub(crate) async fn within<T>(
    deadline: Instant,
    awaited: &'static str,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    timeout_at(deadline, work)
        .await
        .map_err(|_| Error::TimedOut(awaited))?
}
