//! What the URL of a webhook entry tells the function.
//!
//! The function and the webhook configuration are never replaced at the same moment, so a URL may
//! be from an older or a newer `Install` than the bundle. Its id says enough to evaluate every
//! policy that both have:
//!
//! - A validating entry's id has a digest of its bindings. If the bundle's differs, a binding may
//!   have moved to an entry that is not there yet, so every rule is evaluated.
//! - A mutating entry's id has a range of names. The ranges of one `Install` cover every name once,
//!   so each mutation runs on exactly one entry, and in its order.

use std::collections::BTreeMap;

use admission::WebhookEntry;

use crate::phase::Phase;

/// The key of the entry that has no selector is empty, and is spelt like this in a longer id.
const PLAIN_KEY: &str = "000000000000";
/// The API server takes 253 characters in a segment of a Service's path.
const BYTES_IN_A_SEGMENT: usize = 100;

/// The webhook entry that the function was called by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// A digest of what the entry selects by. It does not depend on other policies.
    pub key: String,
    /// Which bindings are evaluated on it.
    pub scope: EntryScope,
}

/// Which bindings are evaluated on an [`Entry`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EntryScope {
    /// Those that have its key.
    Key,
    /// All of them, since the entry is from another `Install`.
    All,
    /// Those whose [position](crate::Rule::position) is from the first, up to but without the second.
    /// An empty end is no limit.
    Range(String, String),
}

impl Entry {
    /// The id of a validating entry, given the digest of its bindings.
    pub fn validating_id(key: &str, bindings: &str) -> String {
        format!("{}{bindings}", if key.is_empty() { PLAIN_KEY } else { key })
    }

    /// The id of a mutating entry, given the ends of its range.
    pub fn mutating_id(key: &str, from: &str, to: &str) -> String {
        let ends = format!("{from}\0{to}");
        let segments = ends.as_bytes().chunks(BYTES_IN_A_SEGMENT).map(hex::encode);
        Self::validating_id(key, &Vec::from_iter(segments).join(WebhookEntry::PREFIX))
    }

    /// Reads an id, given the bundle's [entries](crate::PolicySet::entries). Version 0.1.0 wrote
    /// ids that are a key alone.
    pub fn parse(id: &str, phase: Phase, entries: &BTreeMap<String, String>) -> Self {
        let (key, rest) = id.split_at_checked(PLAIN_KEY.len()).unwrap_or((id, ""));
        let key = if key == PLAIN_KEY { "" } else { key };
        let range = || {
            let ends = String::from_utf8(hex::decode(rest.replace(WebhookEntry::PREFIX, "")).ok()?)
                .ok()?;
            let (from, to) = ends.split_once('\0')?;
            Some(EntryScope::Range(from.to_owned(), to.to_owned()))
        };
        let scope = match (entries.get(key), phase) {
            (Some(_), _) if rest.is_empty() => EntryScope::Key,
            (Some(bindings), Phase::Validate) if bindings == rest => EntryScope::Key,
            (_, Phase::Validate | Phase::Background) => EntryScope::All,
            (_, Phase::Mutate) => range().unwrap_or(EntryScope::All),
        };
        let key = key.to_owned();
        Self { key, scope }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(id: &str, phase: Phase) -> EntryScope {
        let entries = [("", "aa"), ("0123456789ab", "bb")].map(|(k, v)| (k.into(), v.into()));
        Entry::parse(id, phase, &entries.into()).scope
    }

    #[test]
    fn a_validating_entry_with_other_bindings_takes_all() {
        for (key, bindings, expected) in [
            ("", "aa", EntryScope::Key),
            ("", "bb", EntryScope::All),
            ("0123456789ab", "bb", EntryScope::Key),
            ("ffffffffffff", "bb", EntryScope::All),
        ] {
            let id = Entry::validating_id(key, bindings);
            assert_eq!(scope(&id, Phase::Validate), expected, "{id}");
        }
    }

    #[test]
    fn a_mutating_entry_keeps_its_range_whatever_the_bundle_has() {
        let id = Entry::mutating_id("ffffffffffff", "a.b", "");
        let range = EntryScope::Range("a.b".into(), String::new());
        assert_eq!(scope(&id, Phase::Mutate), range);
    }

    #[test]
    fn a_long_range_fits_in_a_services_path() {
        let [from, to] = ["a", "b"].map(|it| it.repeat(300));
        let path = WebhookEntry::path_of(&Entry::mutating_id("", &from, &to)) + "/s3cret";
        assert!(path.split('/').all(|segment| segment.len() <= 253));
        let (id, _, rest) = WebhookEntry::split_path(&path);
        assert_eq!(
            (scope(id, Phase::Mutate), rest),
            (EntryScope::Range(from, to), "/s3cret")
        );
    }

    #[test]
    fn a_key_alone_is_read_as_version_0_1_0_meant_it() {
        for phase in Phase::ADMISSION {
            assert_eq!(scope("", phase), EntryScope::Key);
            assert_eq!(scope("0123456789ab", phase), EntryScope::Key);
            assert_eq!(scope("a11", phase), EntryScope::All);
        }
    }
}
