//! What is kept from one review to the next.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use ring::digest::{SHA256, digest};
use serde::Serialize;

/// What an entry costs beside its value.
const ENTRY_BYTES: usize = 256;

/// A hash, so that the cache keeps no credential that is part of a key.
pub(crate) type Key = [u8; 32];

pub(crate) fn key_of(value: &impl Serialize) -> Key {
    let json = serde_json::to_vec(value).expect("a key has only strings as the keys of its maps");
    (digest(&SHA256, &json).as_ref().try_into()).expect("SHA-256 has 32 bytes")
}

/// Values that expire, within a limit on their size. They are aged by the wall clock, because a
/// monotonic one may stall while Lambda freezes the process.
pub(crate) struct Cache<V> {
    most_bytes: usize,
    entries: Mutex<HashMap<Key, Entry<V>>>,
}

struct Entry<V> {
    value: V,
    bytes: usize,
    stored: SystemTime,
    life: Duration,
}

impl<V: Clone> Cache<V> {
    pub fn new(most_bytes: usize) -> Self {
        Self {
            most_bytes,
            entries: Mutex::default(),
        }
    }

    pub fn get(&self, key: &Key) -> Option<V> {
        let entries = self.entries();
        let entry = entries.get(key)?;
        let is_fresh = entry.stored.elapsed().is_ok_and(|age| age < entry.life);
        is_fresh.then(|| entry.value.clone())
    }

    /// The oldest entries make room. A value that would take over half of it is not kept.
    pub fn insert(&self, key: Key, value: V, bytes: usize, life: Duration) {
        let bytes = bytes + ENTRY_BYTES;
        let mut entries = self.entries();
        entries.remove(&key);
        if bytes > self.most_bytes / 2 {
            return;
        }
        let mut total = bytes + entries.values().map(|it| it.bytes).sum::<usize>();
        if total > self.most_bytes {
            let mut by_age = Vec::from_iter(entries.iter().map(|(key, it)| (it.stored, *key)));
            by_age.sort_unstable();
            // More than is needed goes, so that the next insertions need not sort again.
            for (_, key) in by_age {
                if total <= self.most_bytes / 4 * 3 {
                    break;
                }
                total -= entries.remove(&key).map_or(0, |it| it.bytes);
            }
        }
        let stored = SystemTime::now();
        let entry = Entry {
            value,
            bytes,
            stored,
            life,
        };
        entries.insert(key, entry);
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<Key, Entry<V>>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn a_value_expires_by_the_wall_clock_even_if_that_is_set_back() {
        let cache = Cache::new(10_000);
        let now = SystemTime::now();
        for (stored, expected) in [
            (now - HOUR / 2, Some(7)),
            (now - HOUR, None),
            (now + HOUR, None),
        ] {
            cache.insert([0; 32], 7, 0, HOUR);
            cache.entries().get_mut(&[0; 32]).unwrap().stored = stored;
            assert_eq!(cache.get(&[0; 32]), expected);
        }
    }

    #[test]
    fn the_oldest_values_make_room() {
        let cache = Cache::new(10_000);
        (0..100).for_each(|it| cache.insert([it; 32], it, 1000, HOUR));
        assert!(cache.entries().values().map(|it| it.bytes).sum::<usize>() <= 10_000);
        assert_eq!([0, 99].map(|it| cache.get(&[it; 32])), [None, Some(99)]);
    }

    #[test]
    fn a_value_that_is_too_large_still_replaces_the_old_one() {
        let cache = Cache::new(10_000);
        cache.insert([0; 32], "old", 10, HOUR);
        cache.insert([0; 32], "new", 9000, HOUR);
        assert_eq!(cache.get(&[0; 32]), None);
    }
}
