//! An ImageValidatingPolicy: its images are pinned in the mutating phase, and its validations see
//! them in the validating one.

use std::sync::Arc;

use admission::{Cause, Mode};
use admission_cel_expressions::{Error, ErrorKind, Expression, Value};
use admission_image::{Key, Signer};
use admission_policy::images::{
    CONTAINER_LISTS, all_together, digest_to_pin, missing_digest, with_images,
};
use admission_policy::{Phase, template_path};
use admission_value::{Opaque, Result};

use super::failure::Failure;
use super::{Attempt, Evaluator};
use crate::images::{ImagePolicy, NamedAttestor, Pem, SignerSource};
use crate::inputs::Input;

/// One of the object's images that the policy is for.
struct Image<'a> {
    list: &'a str,
    name: String,
    /// Only a container's is known.
    pointer: Option<String>,
    /// Whether the old object does not have it in the same place.
    is_new: bool,
}

impl<'a> Evaluator<'_, 'a> {
    /// Gives whether it had anything to do.
    pub fn pin_images(&mut self, policy: &'a ImagePolicy) -> bool {
        let pinned = self.images_of_containers(policy).and_then(|images| {
            let images = images
                .into_iter()
                .filter(|it| it.is_new && self.input.may_pin_images());
            let pins = all_together(images.map(|it| {
                let digest = digest_to_pin(self.image_functions.registries, &it.name)?;
                Ok(it
                    .pointer
                    .zip(digest.map(|digest| format!("{}@{digest}", it.name))))
            }))?;
            let pins = Vec::from_iter(pins.into_iter().flatten());
            let deadline = self.input.context.deadline;
            (!pins.is_empty())
                .then(|| with_images(&self.input.object, pins, deadline))
                .transpose()
        });
        match pinned {
            Ok(object) => self.output.object = object,
            Err(error) => self.fail_on_images(&error),
        }
        self.output.object.is_some() || self.unknown.is_some()
    }

    pub fn validate_images(&mut self, policy: &'a ImagePolicy, attempt: Attempt) {
        let images = match self.set_inputs(policy, attempt) {
            Ok(images) => images,
            Err(error) => return self.fail_on_images(&error),
        };
        self.validate();
        if !self.failures.is_empty() || self.unknown.is_some() {
            return;
        }
        let new = images.iter().filter(|it| it.is_new);
        let results = Vec::from_iter(new.map(|it| self.check_image(policy, it)));
        // A violation outweighs an outage, which `failurePolicy: Ignore` would let pass.
        if let Some(problem) = results.iter().flatten().flatten().next() {
            let cause = Cause::Validation(self.program.validations.len());
            (self.failures).push(Failure::new(problem.clone(), cause, &self.program.origin));
        } else if let Err(error) = all_together(results) {
            self.fail_on_images(&error);
        }
    }

    /// What `required` or `verifyDigest` finds wrong. An image that no validation has verified
    /// needs a signature by any of the attestors.
    fn check_image(&self, policy: &ImagePolicy, image: &Image<'a>) -> Result<Option<String>> {
        let (functions, name) = (self.image_functions, &image.name);
        if policy.required && !policy.attestors.is_empty() && !functions.has_verified(name) {
            let Value::Map(attestors) = self.evaluation.input(Input::Attestors as usize)? else {
                return Err(Error::no_overload());
            };
            let attestors = Vec::from_iter(attestors.iter().map(|(_, it)| it.clone()));
            if functions.count_signatures(name, &attestors)? == 0 {
                return Ok(Some(format!("unverified image {name}")));
            }
        }
        let pins = policy.mutate_digest && image.pointer.is_some();
        let is_enforcing = !self.input.is_only_observed() && self.input.binding.mode == Mode::Deny;
        let would_be_pinned = pins && !is_enforcing;
        let needs_digest = (pins || policy.verify_digest) && self.input.may_pin_images();
        if !needs_digest || would_be_pinned || name.contains('@') {
            return Ok(None);
        }
        if pins {
            // This says why it was not pinned.
            functions.registries.digest(name)?;
        }
        Ok(Some(missing_digest(name, pins)))
    }

    /// Sets `images`, `attestations` and `attestors`.
    fn set_inputs(&mut self, policy: &'a ImagePolicy, attempt: Attempt) -> Result<Vec<Image<'a>>> {
        let mut images = self.images_of_containers(policy)?;
        for (list, expression) in &policy.extractors {
            let old = self.of_old_object(|this| this.texts(expression).unwrap_or_default());
            for name in self.texts(expression)? {
                if policy.is_for(&name, self.input)? {
                    let (pointer, is_new) = (None, !old.contains(&name));
                    images.push(Image {
                        list,
                        name,
                        pointer,
                        is_new,
                    });
                }
            }
        }
        let extracted = policy.extractors.iter().map(|(list, _)| list.as_str());
        let lists = CONTAINER_LISTS.into_iter().chain(extracted).map(|list| {
            let is_shown =
                |it: &&Image<'_>| it.list == list && (it.is_new || attempt == Attempt::Full);
            let names = images
                .iter()
                .filter(is_shown)
                .map(|it| Value::from(it.name.clone()));
            (list.into(), Vec::from_iter(names).into())
        });
        self.evaluation
            .set_input(Input::Images as usize, Ok(Value::object(lists)));

        let attestations = policy
            .attestations
            .keys()
            .map(|it| (it.into(), it.as_str().into()));
        self.evaluation.set_input(
            Input::Attestations as usize,
            Ok(Value::object(attestations)),
        );
        let attestors = all_together(
            policy
                .attestors
                .iter()
                .map(|it| Ok((it.name.as_str().into(), self.attestor(it)?))),
        );
        self.evaluation
            .set_input(Input::Attestors as usize, attestors.map(Value::object));
        Ok(images)
    }

    fn images_of_containers(&self, policy: &ImagePolicy) -> Result<Vec<Image<'a>>> {
        let resource = &self.input.attributes.sent;
        let template = template_path(&resource.group, &resource.name);
        let mut images = Vec::new();
        if template.is_empty() && !(resource.group.is_empty() && resource.name == "pods") {
            return Ok(images);
        }
        for list in CONTAINER_LISTS {
            let path = [template, &["spec", list]].concat();
            let [new, old] = [&self.input.object, &self.input.old_object].map(|object| match path
                .iter()
                .try_fold(object, |it, key| it.member(key))
            {
                Some(Value::List(containers)) => {
                    Vec::from_iter(containers.iter().map(|container| {
                        ["name", "image"].map(|key| container.member(key).and_then(Value::as_str))
                    }))
                }
                _ => Vec::new(),
            });
            for (index, container) in new.iter().enumerate() {
                if let [_, Some(name)] = container
                    && policy.is_for(name, self.input)?
                {
                    images.push(Image {
                        list,
                        name: (*name).to_owned(),
                        pointer: Some(format!("/{}/{index}/image", path.join("/"))),
                        is_new: !old.contains(container),
                    });
                }
            }
        }
        Ok(images)
    }

    fn attestor(&mut self, named: &'a NamedAttestor) -> Result<Value<'a>> {
        let mut attestor = named.attestor.clone();
        let invalid = |it| Error::failed(format!("the attestor {}: {it}", named.name));
        let keys = match &named.source {
            SignerSource::Written => None,
            SignerSource::KeyInSecret(secret) => {
                Some(self.image_functions.registries.keys_in(secret, true)?)
            }
            SignerSource::Key(expression) => {
                Some(Key::all_in(&self.text(expression)?).map_err(invalid)?)
            }
            SignerSource::Certificates { certificate, chain } => {
                let [certificate, chain] = [certificate, chain].map(|it| match it {
                    Pem::Written(text) => Ok(text.clone()),
                    Pem::Computed(expression) => self.text(expression),
                });
                attestor.signer = Signer::of_certificates(certificate?, chain?).map_err(invalid)?;
                None
            }
        };
        // Kyverno reads only the first.
        if let (Signer::Key(key, _), Some(first)) =
            (&mut attestor.signer, keys.into_iter().flatten().next())
        {
            *key = first;
        }
        Ok(Opaque::new("imageverify.attestor", Arc::new(attestor)).into())
    }

    fn text(&mut self, expression: &'a Expression) -> Result<String> {
        let value = self.evaluation.evaluate(expression)?;
        let wrong = || {
            Error::failed(format!(
                "must evaluate to string, not {}",
                value.type_name()
            ))
        };
        value.as_str().map(str::to_owned).ok_or_else(wrong)
    }

    fn texts(&mut self, expression: &'a Expression) -> Result<Vec<String>> {
        let texts = match self.evaluation.evaluate(expression)? {
            Value::List(items) => items
                .iter()
                .map(|it| it.as_str().map(str::to_owned))
                .collect(),
            _ => None,
        };
        texts.ok_or_else(|| Error::failed("an expression of `images` must give a list of strings"))
    }

    fn fail_on_images(&mut self, error: &Error) {
        let (message, origin) = (self.describe(error), &self.program.origin);
        match error.kind {
            ErrorKind::Unknown => self.unknown = Some(message),
            ErrorKind::Unavailable => {
                self.failures
                    .push(Failure::new(message, Cause::FailedLookup, origin))
            }
            // As in a validation, `failurePolicy: Ignore` does not cover it.
            _ => self.failures.push(Failure {
                can_be_ignored: self.input.rule.phase == Phase::Mutate,
                ..Failure::new(message, Cause::Error, origin)
            }),
        }
    }
}
