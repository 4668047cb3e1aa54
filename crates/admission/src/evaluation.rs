//! What a webhook's rules found, before modes and exemptions.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use serde_json::Value;

use crate::existing::Memory;
use crate::violation::Class;
use crate::{Field, Outcome, PatchOperation, RuleResult, Unreadable, Violation, patch};

/// Past this many, violations are only counted.
pub(crate) const MOST_VIOLATIONS: usize = 200;

/// Past this many, the rest of a list is not looked at.
const MOST_VIOLATIONS_IN_A_LIST: usize = 1000;
/// The rule that such a list breaks.
pub(crate) const TOO_MANY: &str = "too-many-violations";

/// What a webhook's rules found. The default allows the request as it is.
#[derive(Debug, Default)]
pub struct Evaluation {
    pub(crate) new: Vec<Violation>,
    /// Those that the stored object has too.
    pub(crate) existing: Vec<Violation>,
    pub(crate) advice: Vec<String>,
    pub(crate) patch: Vec<PatchOperation>,
    /// The results that are no violations.
    pub(crate) others: Vec<RuleResult>,
    /// What policies in `deny` mode do to the object, and what the others would do to that result.
    pub(crate) policy_patches: (Vec<PatchOperation>, Vec<PatchOperation>),
    pub(crate) annotations: Vec<(String, String)>,
    pub(crate) memory: Memory,
    pub(crate) violations_seen: usize,
}

impl Evaluation {
    /// Records a violation.
    pub fn violate(&mut self, violation: Violation) {
        self.violations_seen += 1;
        match &mut self.memory {
            Memory::Recording(seen) => seen.record(&violation),
            Memory::Forgiving(stored) if stored.forgives(&violation) => {
                list(&mut self.existing, violation);
            }
            _ => list(&mut self.new, violation),
        }
    }

    /// Runs `rules` on the items of `list`, until they have found more than a reply holds. What is
    /// left is then a violation of its own, or an exemption from one rule would hide the others.
    pub fn each<'a>(&mut self, list: &Field<'a>, mut rules: impl FnMut(Field<'a>, &mut Self)) {
        let most = self.violations_seen + MOST_VIOLATIONS_IN_A_LIST;
        for item in self.read(list.items()).into_iter().flatten() {
            if self.violations_seen > most {
                let detail = format!(
                    "it has over {MOST_VIOLATIONS_IN_A_LIST} violations, so the rest of it was not checked"
                );
                return self.violate(Violation::invalid(TOO_MANY, list, "[…]", &detail));
            }
            rules(item, self);
        }
    }

    /// Unwraps what was read from a field, or records that it could not be read.
    pub fn read<T>(&mut self, value: Result<T, Unreadable>) -> Option<T> {
        value.map_err(|cause| self.violate(cause.into())).ok()
    }

    /// Warns of something that is allowed, and probably a mistake.
    pub fn warn(&mut self, advice: impl Into<String>) {
        self.advice.push(advice.into());
    }

    /// Patches `field`, creating its missing parents. Below a mistyped parent, it does nothing.
    pub fn set(&mut self, field: &Field<'_>, value: impl Into<Value>) {
        if field.raw().is_ok() {
            patch::set(&mut self.patch, field.path(), value.into());
        }
    }

    /// As [`Self::set`], for bookkeeping that no author could write themselves. `warn` mode does
    /// not warn of it, and an audit does not list it.
    pub fn stamp(&mut self, field: &Field<'_>, value: impl Into<Value>) {
        let before = self.patch.len();
        self.set(field, value);
        for operation in &mut self.patch[before..] {
            operation.is_bookkeeping = true;
        }
    }

    /// Records a policy's result.
    pub fn record(&mut self, result: RuleResult) {
        match result.outcome {
            Outcome::Fail(violation) => self.violate(Violation {
                rule: result.rule,
                own_mode: result.mode,
                ..violation
            }),
            _ => self.others.push(result),
        }
    }

    /// Records what the policies in `deny` mode do to the object, and what the others would do to
    /// that result. Each builds on those before it, so the caller has applied their modes already.
    pub fn mutate(&mut self, patch: Vec<PatchOperation>, unapplied: Vec<PatchOperation>) {
        self.policy_patches = (patch, unapplied);
    }

    /// Adds a policy's own entry to the API server's audit log.
    pub fn annotate(&mut self, key: String, value: String) {
        self.annotations.push((key, value));
    }

    pub(crate) async fn unless_it_panics(rules: impl Future<Output = Self>) -> Self {
        let evaluated = AssertUnwindSafe(rules).catch_unwind().await;
        evaluated.unwrap_or_else(|_| Violation::panic().into())
    }

    pub(crate) fn take_violations(&mut self) -> Vec<Violation> {
        std::mem::take(&mut self.new)
    }

    pub(crate) fn keep_only_violations(&mut self) {
        *self = Self {
            new: self.take_violations(),
            ..Self::default()
        };
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.new.is_empty()
            && self.existing.is_empty()
            && self.advice.is_empty()
            && self.patch.is_empty()
    }
}

impl From<Violation> for Evaluation {
    fn from(violation: Violation) -> Self {
        let mut evaluation = Self::default();
        evaluation.violate(violation);
        evaluation
    }
}

impl From<Unreadable> for Evaluation {
    fn from(cause: Unreadable) -> Self {
        Violation::from(cause).into()
    }
}

/// Past the cap, one violation of each rule is still listed and counts the rest. Otherwise someone
/// who is exempt from one rule could break it 200 times to hide another.
fn list(listed: &mut Vec<Violation>, violation: Violation) {
    // Every rule that reads below a mistyped field reports that same field.
    if violation.class == Class::Unreadable && listed.contains(&violation) {
        return;
    }
    let mut past_the_cap = listed.iter_mut().skip(MOST_VIOLATIONS);
    match past_the_cap.find(|first| first.is_treated_as(&violation)) {
        Some(first) => first.stands_for += 1,
        None => listed.push(violation),
    }
}
