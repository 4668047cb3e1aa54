//! Runs the user's own validating policies.
//!
//! This crate is internal to lambda-admission: its items may change in any release.

use std::collections::BTreeSet;

use admission::internal::{Hook, ModeOf};
use admission::{Judgement, Registration, Request, Role};
use admission_policy::{Lookup, PolicySet, Scene, Unmatchable};
use admission_policy_function::{Function, hook, judgement_of, registration};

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
    ) -> Result<(Judgement, BTreeSet<Lookup>), Unmatchable> {
        let round = set.judge(request, scene)?;
        Ok((judgement_of(round.rulings), round.wanted))
    }
}
