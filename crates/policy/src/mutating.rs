//! Passes an object through the mutating policies, in the order of their names.

mod change;

use admission::{PatchOperation, Request};
use admission_cel_expressions::Value;
use admission_patch::{Error, Shape, diff, to_json};

use self::change::Target;
use crate::judging::hearing::Hearing;
use crate::lookups::{labels_in, metadata};
use crate::{
    Binding, Format, Occasion, Outcome, Policy, PolicySet, Round, Ruling, Scene, Unmatchable,
    template_path,
};

/// An object after the policies.
pub struct Mutated<'s, 'a> {
    /// Each policy's ruling. A failure is an error.
    pub round: Round<'s>,
    /// The policies that changed it.
    pub changers: Vec<&'s Policy>,
    original: Value<'a>,
    object: Value<'a>,
    shape: &'s Shape,
}

impl PolicySet {
    /// Mutates with what is known so far, by those of the matching bindings that are chosen.
    pub fn mutate<'s: 'a, 'a>(
        &'s self,
        request: &Request<'a>,
        scene: &Scene<'a>,
        is_chosen: impl Fn(&'s Policy, &Binding) -> bool,
    ) -> Result<Mutated<'s, 'a>, Unmatchable> {
        let hearing = Hearing::open(self, request, scene)?;
        let object = hearing.as_ref().map_or(Value::Null, Hearing::object);
        let [version, kind] = ["apiVersion", "kind"].map(|key| {
            object
                .member(key)
                .and_then(Value::as_str)
                .unwrap_or_default()
        });
        let mut mutated = Mutated {
            round: Round::default(),
            changers: Vec::new(),
            original: object.clone(),
            object: object.clone(),
            shape: Shape::of(version, kind, &self.shapes),
        };
        let Some(mut hearing) = hearing.filter(|_| matches!(object, Value::Map(_))) else {
            return Ok(mutated);
        };
        let target = Target {
            shape: mutated.shape,
            is_typed: Shape::built_in(version, kind).is_some(),
            template: template_path(
                &hearing.attributes.sent.group,
                &hearing.attributes.sent.name,
            ),
            deadline: scene.deadline,
        };

        let (mut invoked, mut changes) = (Vec::new(), 0);
        for policy in &self.policies {
            let (before, heard) = (changes, mutated.round.rulings.len());
            changes += usize::from(mutated.invoke(
                policy,
                |it| is_chosen(policy, it),
                &mut hearing,
                &target,
            ));
            // The API server runs a policy again after its own change too, and Kyverno does not.
            let seen = if policy.format == Format::Kubernetes {
                before
            } else {
                changes
            };
            let has_run = |it: &&Ruling<'_>| matches!(&it.outcome, Outcome::Judged(failures) if failures.is_empty());
            let bindings = mutated.round.rulings[heard..]
                .iter()
                .filter(has_run)
                .map(|it| &it.binding.name);
            if policy.reinvokes && scene.occasion != Occasion::Test {
                invoked.push((policy, Vec::from_iter(bindings), seen));
            }
        }
        for (policy, bindings, seen) in invoked {
            if seen < changes {
                changes += usize::from(mutated.invoke(
                    policy,
                    |it| bindings.contains(&&it.name),
                    &mut hearing,
                    &target,
                ));
            }
        }
        mutated.round.wanted = hearing.wanted();
        Ok(mutated)
    }
}

impl<'s: 'a, 'a> Mutated<'s, 'a> {
    /// What turns the request's object into this one.
    pub fn patch(&self) -> Result<Vec<PatchOperation>, Error> {
        diff(&self.original, &self.object, self.shape)
    }

    /// What turns `other` into this one.
    pub fn patch_from(&self, other: &Self) -> Result<Vec<PatchOperation>, Error> {
        diff(&other.object, &self.object, self.shape)
    }

    /// The whole object. It is null if the request has none.
    pub fn to_json(&self) -> Result<serde_json::Value, Error> {
        to_json(&self.object)
    }

    /// Says whether it changed anything.
    fn invoke(
        &mut self,
        policy: &'s Policy,
        is_chosen: impl Fn(&Binding) -> bool,
        hearing: &mut Hearing<'a>,
        target: &Target<'_>,
    ) -> bool {
        // The API server matches all its policies before it runs one, and Kyverno each in its turn.
        let selectors = [
            &policy.constraints.object_selector,
            &policy.constraints.namespace_selector,
        ];
        let selects_afresh = policy.format == Format::Kyverno
            && !self.changers.is_empty()
            && selectors.iter().any(|it| !it.is_empty());
        let labels = || {
            metadata(&self.object, "labels")
                .and_then(labels_in)
                .unwrap_or_default()
        };
        let relabelled = selects_afresh.then(|| hearing.attributes.relabelled(labels()));
        hearing.hear(
            policy,
            relabelled.as_ref(),
            is_chosen,
            &mut self.round.rulings,
            |trial, binding| trial.mutate(binding, target),
        );

        let before = std::mem::replace(&mut self.object, hearing.object());
        let has_changed = admission_patch::differs(&before, &self.object);
        if has_changed && !self.changers.iter().any(|it| it.name == policy.name) {
            self.changers.push(policy);
        }
        has_changed
    }
}
