//! One policy's mutations, each on the result of the one before.

use std::time::Instant;

use admission_cel_expressions::Value;
use admission_patch::{Atomics, Shape, ensure_storable, merge, patch};

use crate::inputs::value_at;
use crate::judging::hearing::Tried;
use crate::judging::trial::Trial;
use crate::{Binding, Cause, Failure, Format, HIDDEN, Input, Mutation};

/// What is known of the object's kind.
pub(crate) struct Target<'t> {
    pub shape: &'t Shape,
    /// Whether the API server decodes it into a Go type. From a custom one it prunes instead.
    pub is_typed: bool,
    pub template: &'static [&'static str],
    pub deadline: Instant,
}

impl<'s: 'a, 'a> Trial<'s, '_, 'a> {
    pub fn mutate(self, binding: &'s Binding, target: &Target<'_>) -> Tried<'s, 'a> {
        let mut object = None;
        let ruling = self.rule(binding, |trial| object = trial.apply_each(target));
        (ruling, object)
    }

    /// After an error the API server goes on with the next mutation, and Kyverno undoes them all.
    fn apply_each(&mut self, target: &Target<'_>) -> Option<Value<'a>> {
        let (policy, mut object) = (
            self.policy,
            self.evaluation.input(Input::Object as usize).ok()?,
        );
        let template = if policy.mutates_templates {
            target.template
        } else {
            &[]
        };
        // A JSONPatch has a Pod's paths. It waits for the Pods.
        for mutation in policy
            .mutations
            .iter()
            .filter(|it| !it.is_patch || template.is_empty())
        {
            match self.apply(mutation, &object, template, target) {
                Some(mutated) => object = mutated,
                None if policy.format == Format::Kyverno || self.unknown.is_some() => return None,
                None => continue,
            }
            self.evaluation
                .set_input(Input::Object as usize, Ok(object.clone()));
            self.evaluation
                .set_input(Input::Pod as usize, value_at(&object, template));
        }
        Some(object)
    }

    fn apply(
        &mut self,
        mutation: &'s Mutation,
        object: &Value<'a>,
        template: &[&'static str],
        target: &Target<'_>,
    ) -> Option<Value<'a>> {
        let Mutation {
            origin,
            expression,
            is_patch,
        } = mutation;
        self.start_budget();
        let value = self.evaluation.evaluate(expression);
        self.is_within_budget(self.failures.len()).then_some(())?;
        let value = value
            .map_err(|error| self.fail(expression, &error, origin))
            .ok()?;
        let applied = match is_patch {
            true => self.patched(object, &value, target),
            false => self.merged(object, value, template, target),
        };
        applied
            .map_err(|(cause, mut message)| {
                if self.traits.has_a_secret {
                    message = format!("its patch does not apply: {HIDDEN}");
                }
                self.failures.push(Failure::new(message, cause, origin))
            })
            .ok()
    }

    fn patched(
        &self,
        object: &Value<'a>,
        operations: &Value<'a>,
        target: &Target<'_>,
    ) -> Result<Value<'a>, (Cause, String)> {
        let worded = |cause| move |error| (cause, format!("JSON Patch: {error}"));
        let patched = patch(object, operations, target.deadline).map_err(worded(Cause::Error))?;
        // From a webhook's patch, such as Kyverno's, the API server drops an unknown field.
        if target.is_typed && self.policy.format == Format::Kubernetes {
            ensure_storable(object, &patched, target.shape).map_err(worded(Cause::Unstorable))?;
        }
        Ok(patched)
    }

    fn merged(
        &self,
        object: &Value<'a>,
        configuration: Value<'a>,
        template: &[&'static str],
        target: &Target<'_>,
    ) -> Result<Value<'a>, (Cause, String)> {
        let nested = template.iter().rfold(configuration, |inner, key| {
            Value::object([((*key).into(), inner)])
        });
        let atomics = if self.policy.replaces_atomics {
            Atomics::Replace
        } else {
            Atomics::Refuse
        };
        merge(object, &nested, target.shape, atomics)
            .map_err(|error| (Cause::Error, format!("error applying patch: {error}")))
    }
}
