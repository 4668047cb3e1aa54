//! Runs the user's own mutating policies, and replies with one patch.
//!
//! This crate is internal to lambda-admission: its items may change in any release.

use std::cell::RefCell;
use std::collections::BTreeSet;

use admission::{Evaluation, Mode, Registration, Request, Role, Unreadable};
use admission::{Hook, ModeOf, Mutation};
use admission_engine::{Function, hook, judgement_of, registration, rule_name};
use admission_policy::{Binding, Lookup, Policy, PolicySet, Scene, Unmatchable};

/// What admitctl knows of it.
pub const HOOK: Hook = hook::<PolicyMutate>();

struct PolicyMutate;

impl Function for PolicyMutate {
    // Each route says for itself whether it is reinvoked.
    const REGISTRATION: Registration = registration(
        "policy-mutate",
        "mutate.policies.lambda-admission",
        "/mutate-policies",
        Role::Mutate { reinvoke: false },
    );

    /// A policy that is not in force must not show in what the next one sees. So what it would
    /// change takes a second pass, with all of them.
    fn round(
        set: &PolicySet,
        request: &Request<'_>,
        scene: &Scene<'_>,
        ceiling_of: ModeOf<'_>,
    ) -> Result<(Evaluation, BTreeSet<Lookup>), Unmatchable> {
        let mode = |policy: &Policy, binding: &Binding| {
            Some(ceiling_of(&policy.name)?.at_most(binding.mode))
        };
        let is_in_force =
            |policy: &Policy, binding: &Binding| mode(policy, binding) == Some(Mode::Deny);
        let passed_over = RefCell::new(Vec::new());
        let mut real = set.mutate(request, scene, |policy, binding| {
            let mode = mode(policy, binding);
            passed_over
                .borrow_mut()
                .extend((mode != Some(Mode::Deny)).then_some((policy.name.as_str(), mode)));
            mode == Some(Mode::Deny)
        })?;
        let passed_over = passed_over.into_inner();
        let mut round = std::mem::take(&mut real.round);
        let mut policies = Vec::from_iter(
            real.changers
                .iter()
                .map(|it| (it.name.as_str(), Some(Mode::Deny))),
        );
        policies.extend(passed_over.iter().filter(|(_, mode)| mode.is_none()));

        let mut withheld = Vec::new();
        if passed_over.iter().any(|(_, mode)| mode.is_some()) {
            let all = set.mutate(request, scene, |policy, binding| {
                mode(policy, binding).is_some()
            })?;
            // What only warns must deny nothing.
            withheld = all.patch_from(&real).unwrap_or_default();
            policies.extend(
                passed_over
                    .iter()
                    .filter(|(name, _)| all.changers.iter().any(|it| it.name == *name)),
            );
            round.rulings.extend(
                all.round
                    .rulings
                    .into_iter()
                    .filter(|it| !is_in_force(it.policy, it.binding)),
            );
            round.wanted.extend(all.round.wanted);
        }
        let mut evaluation = judgement_of(round.rulings);
        let patch = real
            .patch()
            .map_err(|error| Unreadable::new("object".to_owned(), error.to_string()));
        let patch = evaluation.read(patch).unwrap_or_default();
        evaluation.mutate(Mutation {
            patch,
            withheld,
            policies: policies
                .into_iter()
                .map(|(name, mode)| (rule_name(name), mode))
                .collect(),
        });
        Ok((evaluation, round.wanted))
    }
}
