//! One limit on the memory of all the values of a review, whichever policy made or parsed them.
//!
//! A value cannot leave its thread, and a review keeps no value while it waits for a lookup. So
//! the values that are alive on a thread are those of one review, and each thread counts its own.

use std::cell::Cell;
use std::marker::PhantomData;
use std::rc::Rc;

use crate::error::{Error, ErrorKind, Result};

/// Half of a function's default memory. The rest is for the program, the request's body, the JSON
/// of the lookups and the reply.
const LIMIT: usize = 128 << 20;
/// About what the allocator and a reference count add to each allocation.
pub(crate) const OVERHEAD: usize = 32;

thread_local! {
    static BYTES_HELD: Cell<usize> = const { Cell::new(0) };
    static STATE: Cell<State> = const { Cell::new(State::Unlimited) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Outside [`limited`], where nobody would learn that a collection was left unparsed.
    Unlimited,
    Limited,
    /// A collection was left unparsed, so the work in progress has seen a wrong value.
    Exceeded,
}

/// Runs `work` under the limit. Calls may be nested, and the innermost one reports the error.
///
/// Reading a list or a map cannot fail, so one that is too large to parse reads as empty, and the
/// result of `work` is then replaced by the error. The collection itself is not changed. `work`
/// must therefore store nothing that outlives an error.
pub fn limited<T, E: From<Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    /// Restores the state of the caller, after a panic too.
    struct Restore(State);

    impl Drop for Restore {
        fn drop(&mut self) {
            STATE.set(self.0);
        }
    }

    let _restore = Restore(STATE.replace(State::Limited));
    let result = work();
    match STATE.get() {
        State::Exceeded => Err(exceeded().into()),
        State::Limited | State::Unlimited => result,
    }
}

/// Fails unless this many more bytes fit under the limit.
pub fn ensure_room(bytes: usize) -> Result<()> {
    let fits = BYTES_HELD.get().saturating_add(bytes) <= LIMIT;
    fits.then_some(()).ok_or_else(exceeded)
}

/// Whether parsing a collection may take this many more bytes. A refusal fails [`limited`].
pub(crate) fn may_parse(bytes: usize) -> bool {
    if STATE.get() == State::Limited && ensure_room(bytes).is_err() {
        STATE.set(State::Exceeded);
    }
    STATE.get() != State::Exceeded
}

fn exceeded() -> Error {
    let message = format!(
        "the review needs more than {} MiB of memory for the values that its policies read and make",
        LIMIT >> 20
    );
    Error::new(ErrorKind::OverBudget, message)
}

/// Bytes that count against the limit until this is dropped.
#[derive(Debug, Default)]
pub struct Reservation {
    bytes: Cell<usize>,
    stays_on_its_thread: PhantomData<Rc<()>>,
}

impl Reservation {
    /// Counts bytes that are about to be allocated, or fails if they do not fit.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        ensure_room(bytes).map(|()| self.record(bytes))
    }

    /// Counts bytes that have been allocated already.
    pub fn record(&self, bytes: usize) {
        self.bytes.update(|own| own + bytes);
        hold(bytes);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        release(self.bytes.get());
    }
}

pub(crate) fn hold(bytes: usize) {
    BYTES_HELD.set(BYTES_HELD.get() + bytes);
}

pub(crate) fn release(bytes: usize) {
    BYTES_HELD.set(BYTES_HELD.get() - bytes);
}

#[cfg(test)]
mod tests {
    use admission::Raw;

    use super::*;
    use crate::Value;

    const JSON: &str = r#"{"few": [1], "many": [{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, "a\n"]}"#;

    fn object() -> Value<'static> {
        serde_json::from_str::<Raw<'_>>(JSON).unwrap().into()
    }

    fn length(object: &Value<'_>, key: &str) -> Result<usize> {
        match object.member(key) {
            Some(Value::List(list)) => Ok(list.len()),
            _ => Ok(0),
        }
    }

    fn leave_room_for(bytes: usize) -> Reservation {
        let rest = Reservation::default();
        rest.reserve(LIMIT - BYTES_HELD.get() - bytes).unwrap();
        rest
    }

    #[test]
    fn a_list_too_large_to_parse_is_an_error_and_stays_whole() {
        let object = object();
        let rest = leave_room_for(1000);
        let error = limited(|| length(&object, "many")).unwrap_err();
        assert_eq!(error.kind, ErrorKind::OverBudget);
        assert!(error.to_string().contains("more than 128 MiB"), "{error}");
        assert_eq!(limited(|| length(&object, "few")).unwrap(), 1);
        drop(rest);
        assert_eq!(limited(|| length(&object, "many")).unwrap(), 11);
    }

    #[test]
    fn a_list_is_never_cut_short_where_no_error_can_be_reported() {
        let _rest = leave_room_for(0);
        assert_eq!(length(&object(), "many").unwrap(), 11);
    }

    #[test]
    fn an_inner_error_is_not_repeated_and_an_outer_one_is_not_forgotten() {
        let (object, _rest) = (object(), leave_room_for(1000));
        let inner_fails = limited(|| Ok::<_, Error>(limited(|| length(&object, "many")).is_err()));
        assert!(inner_fails.unwrap());
        let outer = limited(|| length(&object, "many").and(limited(|| length(&object, "few"))));
        assert!(outer.is_err());
    }

    #[test]
    fn values_count_until_their_last_copy_is_dropped() {
        let (object, text) = (object(), Value::from("x".repeat(10_000)));
        assert_eq!(length(&object, "many").unwrap(), 11);
        let changed = object.with_member(&"text".into(), Some(text.clone()));
        drop((object, text));
        assert!(BYTES_HELD.get() > 10_000);
        drop(changed);
        assert_eq!(BYTES_HELD.get(), 0);
    }
}
