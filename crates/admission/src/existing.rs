//! Objects that were there first: a webhook must not trap them.

use std::collections::HashSet;
use std::hash::BuildHasher;

use crate::{Field, Request, Violation};

/// What an evaluation does with each violation as it arrives.
#[derive(Debug, Default)]
pub(crate) enum Memory {
    #[default]
    None,
    Recording(Fingerprints),
    Forgiving(StoredObject),
}

/// Randomly keyed hashes: eight bytes a violation, and no collision that an author could arrange.
#[derive(Debug, Default)]
pub(crate) struct Fingerprints(HashSet<u64>);

#[derive(Debug)]
pub(crate) struct StoredObject {
    pub violations: Fingerprints,
    pub has_same_pod_spec: bool,
}

/// Whether this is an UPDATE of a terminating object that leaves `spec` alone, such as the removal
/// of a finalizer. Denying one would hang the deletion for good.
pub(crate) fn lets_deletion_proceed(request: &Request<'_>) -> bool {
    let Some(old) = request.old_object() else {
        return false;
    };
    let object = request.object();
    (is_terminating(&old) || is_terminating(&object))
        && !object.get("spec").differs_from(&old.get("spec"))
}

fn is_terminating(object: &Field<'_>) -> bool {
    matches!(
        object.get("metadata").get("deletionTimestamp").string(),
        Ok(Some(_))
    )
}

impl Fingerprints {
    fn of(&self, violation: &Violation) -> u64 {
        self.0
            .hasher()
            .hash_one((&violation.rule, &violation.field, &violation.value))
    }

    pub(crate) fn record(&mut self, violation: &Violation) {
        self.0.insert(self.of(violation));
    }

    fn contains(&self, violation: &Violation) -> bool {
        self.0.contains(&self.of(violation))
    }
}

impl StoredObject {
    pub(crate) fn forgives(&self, violation: &Violation) -> bool {
        (violation.is_easing || self.violations.contains(violation))
            && (self.has_same_pod_spec || !violation.field.starts_with("spec.template"))
    }
}
