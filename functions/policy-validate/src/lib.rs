//! Runs the user's own validating policies.
//!
//! This crate is internal to lambda-admission: its items may change in any release.

use std::collections::BTreeSet;

use admission::{Evaluation, Registration, Request, Role};
use admission::{Hook, ModeOf};
use admission_engine::{Function, hook, judgement_of, registration};
use admission_policy::{Lookup, PolicySet, Scene, Unmatchable};

/// What admitctl knows of it.
pub const HOOK: Hook = hook::<PolicyValidate>();

struct PolicyValidate;

impl Function for PolicyValidate {
    const REGISTRATION: Registration = registration(
        "policy-validate",
        "validate.policies.lambda-admission",
        "/validate-policies",
        Role::Validate,
    );

    fn round(
        set: &PolicySet,
        request: &Request<'_>,
        scene: &Scene<'_>,
        _: ModeOf<'_>,
    ) -> Result<(Evaluation, BTreeSet<Lookup>), Unmatchable> {
        let round = set.evaluate(request, scene)?;
        Ok((judgement_of(round.rulings), round.wanted))
    }
}
