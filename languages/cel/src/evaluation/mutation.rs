//! One policy's mutations, each on the result of the one before.

use admission::Cause;
use admission_cel_expressions::Value;
use admission_patch::{Atomics, Schema, ensure_storable, merge, patch};
use admission_policy::{HIDDEN, template_path};

use super::Evaluator;
use super::failure::Failure;
use crate::inputs::{Input, value_at};
use crate::program::{Format, Mutation};

/// Why a mutation does not apply, and whether `failurePolicy: Ignore` lets that pass.
type Inapplicable = (String, bool);

impl<'a> Evaluator<'_, 'a> {
    /// After an error the API server goes on with the next mutation, and Kyverno undoes them all.
    pub fn mutate(&mut self, mut object: Value<'a>, schema: (&Schema, bool)) -> Option<Value<'a>> {
        let (program, resource) = (self.program, &self.input.attributes.sent);
        let template = match program.mutates_templates {
            true => template_path(&resource.group, &resource.name),
            false => &[],
        };
        // A JSONPatch has a Pod's paths. It waits for the Pods.
        let mutations = program.mutations.iter();
        for mutation in mutations.filter(|it| !it.is_patch || template.is_empty()) {
            match self.apply(mutation, &object, template, schema) {
                Some(mutated) => object = mutated,
                None if program.format == Format::Kyverno || self.unknown.is_some() => return None,
                None => continue,
            }
            (self.evaluation).set_input(Input::Object as usize, Ok(object.clone()));
            (self.evaluation).set_input(Input::Pod as usize, value_at(&object, template));
        }
        Some(object)
    }

    fn apply(
        &mut self,
        mutation: &'a Mutation,
        object: &Value<'a>,
        template: &[&'static str],
        (schema, is_built_in): (&Schema, bool),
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
            true => self.patched(object, &value, is_built_in.then_some(schema)),
            false => self.merged(object, value, template, schema),
        };
        let fail = |(mut message, can_be_ignored)| {
            if self.has_a_secret {
                message = format!("its patch does not apply: {HIDDEN}");
            }
            self.failures.push(Failure {
                can_be_ignored,
                ..Failure::new(message, Cause::Error, origin)
            });
        };
        applied.map_err(fail).ok()
    }

    /// The API server denies a JSONPatch that makes what a `built_in` kind cannot hold, whatever the
    /// `failurePolicy`. From a custom kind, or a webhook's patch such as Kyverno's, it drops the field.
    fn patched(
        &self,
        object: &Value<'a>,
        operations: &Value<'a>,
        built_in: Option<&Schema>,
    ) -> Result<Value<'a>, Inapplicable> {
        let worded = |can_be_ignored| move |error| (format!("JSON Patch: {error}"), can_be_ignored);
        let patched =
            patch(object, operations, self.input.context.deadline).map_err(worded(true))?;
        if let Some(schema) = built_in.filter(|_| self.program.format == Format::Kubernetes) {
            ensure_storable(object, &patched, schema).map_err(worded(false))?;
        }
        Ok(patched)
    }

    fn merged(
        &self,
        object: &Value<'a>,
        configuration: Value<'a>,
        template: &[&'static str],
        schema: &Schema,
    ) -> Result<Value<'a>, Inapplicable> {
        let nested = template.iter().rfold(configuration, |inner, key| {
            Value::object([((*key).into(), inner)])
        });
        let atomics = match self.program.replaces_atomics {
            true => Atomics::Replace,
            false => Atomics::Refuse,
        };
        merge(object, &nested, schema, atomics)
            .map_err(|error| (format!("error applying patch: {error}"), true))
    }
}
