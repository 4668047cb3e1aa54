//! What a rule is handed beside the request.

use std::time::Instant;

use jiff::Timestamp;

use crate::existing::{Fingerprints, Memory, StoredObject};
use crate::settings::ExistingViolations;
use crate::{Evaluation, Field, Language, Request};

/// What a rule is handed beside the request.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Context {
    /// The time of the request.
    pub now: Timestamp,
    /// When the answer is due.
    pub deadline: Instant,
    /// The language of messages.
    pub language: Language,
    pub(crate) existing_violations: ExistingViolations,
}

impl Context {
    /// Runs `rules` on the request's object. On an UPDATE, a violation that they also find in the
    /// stored object, with the same value, becomes a warning; one inside `spec.template` does so
    /// only while `spec.template.spec` is unchanged.
    pub fn inspect<'a>(
        &self,
        request: &Request<'a>,
        rules: impl Fn(&Field<'a>, &mut Evaluation),
    ) -> Evaluation {
        let run = |object, memory| {
            let mut evaluation = Evaluation {
                memory,
                ..Evaluation::default()
            };
            rules(object, &mut evaluation);
            evaluation
        };
        let object = request.object();
        let strict = run(&object, Memory::None);
        if strict.new.is_empty() || self.existing_violations == ExistingViolations::Deny {
            return strict;
        }
        let Some(old) = request.old_object() else {
            return strict;
        };
        let recorded = run(&old, Memory::Recording(Fingerprints::default()));
        let Memory::Recording(violations) = recorded.memory else {
            return strict;
        };
        let has_same_pod_spec = !pod_spec(&object).differs_from(&pod_spec(&old));
        run(
            &object,
            Memory::Forgiving(StoredObject {
                violations,
                has_same_pod_spec,
            }),
        )
    }
}

fn pod_spec<'a>(object: &Field<'a>) -> Field<'a> {
    object.get("spec").get("template").get("spec")
}
