//! `verifyImages`: the mutating rule pins each tag, and the validating one verifies that digest.

use std::sync::Arc;

use admission_image::Attestor;
use admission_policy::images::{
    Registries, Verified, all_together, digest_to_pin, missing_digest, with_images,
};
use admission_value::{Budget, Error, ErrorKind, Result, Value};

use super::Verdict;
use super::report::Message;
use crate::errors::{ResultExt, all};
use crate::images::describe;
use crate::template::Template;
use crate::variables::Variables;
use crate::verify_images::attestors::{AttestorSet, Entry, Written};
use crate::verify_images::{Attestation, Image, Verification, VerifyImages};

pub(super) fn pin<'a>(
    rule: &'a VerifyImages,
    variables: &mut Variables<'_, 'a>,
    budget: &mut Budget,
) -> Result<Value<'a>> {
    let (input, mut pins) = (variables.input, Vec::new());
    for (image, is_new) in images_of(rule, variables, budget)? {
        for verification in rule
            .verifications
            .iter()
            .filter(|_| is_new && input.may_pin_images())
        {
            if verification.is_for(&image, variables, budget)? {
                let registries = Registries::new(input.finder, &verification.credentials, true);
                let pinned = |digest| (image.pointer.clone(), format!("{}@{digest}", image.parts));
                pins.push(digest_to_pin(registries, &image.written).map(|it| it.map(pinned)));
                break;
            }
        }
    }
    let pins = Vec::from_iter(all_together(pins)?.into_iter().flatten());
    with_images(variables.object(), pins, input.context.deadline)
}

pub(super) fn verify<'a>(
    rule: &'a VerifyImages,
    variables: &mut Variables<'_, 'a>,
    budget: &mut Budget,
) -> Result<Verdict<'a>> {
    let mut results = Vec::new();
    for (image, is_new) in images_of(rule, variables, budget)? {
        let mut applying = Vec::new();
        for verification in &rule.verifications {
            if verification.is_for(&image, variables, budget)? {
                applying.push(verification);
            }
        }
        let is_verified = applying.iter().any(|it| it.has_attestors());
        for verification in applying {
            results.push(match is_new {
                false => Ok(Ok(())),
                true if verification.required && !is_verified => Ok(Err(Message::plain(format!(
                    "unverified image {}",
                    image.name()
                )))),
                true => verify_image(verification, &image, variables, budget),
            });
        }
    }
    if results.is_empty() {
        return Ok(Verdict::Skip);
    }
    // A violation outweighs an outage, which `failurePolicy: Ignore` would let pass.
    let violation = results.iter().position(|it| matches!(it, Ok(Err(_))));
    let results = all_together(results.drain(violation.map_or(0..results.len(), |it| it..it + 1)))?;
    Ok(results
        .into_iter()
        .find_map(Result::err)
        .map_or(Verdict::Pass, Verdict::Fail))
}

/// The object's images, each with whether it is new: an update that leaves one alone asks no registry.
fn images_of(
    rule: &VerifyImages,
    variables: &Variables<'_, '_>,
    budget: &mut Budget,
) -> Result<Vec<(Image, bool)>> {
    let old = Image::all_in(&variables.input.old_object, &rule.extractors, budget);
    let old = old.recoverable()?.unwrap_or_default();
    let images = Image::all_in(variables.object(), &rule.extractors, budget)?;
    budget.spend(images.len() * old.len())?;
    let with_is_new = |image: Image| {
        let is_new = !old.iter().any(|it| image.is_unchanged_from(it));
        (image, is_new)
    };
    Ok(images.into_iter().map(with_is_new).collect())
}

fn verify_image<'a>(
    verification: &'a Verification,
    image: &Image,
    variables: &mut Variables<'_, 'a>,
    budget: &mut Budget,
) -> Result<Result<(), Message>> {
    let input = variables.input;
    let names = Value::object([(
        "image".into(),
        describe(image.parts.clone(), image.pointer.clone()),
    )]);
    let mut attempt = |use_cache| {
        let registries = Registries::new(input.finder, &verification.credentials, use_cache);
        variables.with_members(names.clone(), |variables| {
            let mut verifier = Verifier {
                registries,
                image,
                variables,
                budget,
            };
            verifier.verify(verification)
        })
    };
    // The image may have been signed since the answer was cached.
    if verification.has_attestors()
        && (!verification.use_cache || attempt(true)?.is_err())
        && let Err(message) = attempt(false)?
    {
        return Ok(Err(message));
    }

    let pins = verification.mutate_digest;
    let needs_digest = (pins || verification.verify_digest) && input.may_pin_images();
    if !needs_digest || pins && input.is_only_observed() || !image.parts.digest.is_empty() {
        return Ok(Ok(()));
    }
    let registries = Registries::new(input.finder, &verification.credentials, true);
    let text = match pins
        .then(|| registries.digest(&image.written))
        .transpose()
        .recoverable()?
    {
        Ok(_) => missing_digest(&image.name(), pins),
        Err(error) => format!("failed to update digest: {error}"),
    };
    Ok(Err(Message::plain(text)))
}

/// One attempt to verify one image.
struct Verifier<'v, 'e, 'a> {
    registries: Registries<'v, 'a>,
    image: &'v Image,
    variables: &'v mut Variables<'e, 'a>,
    budget: &'v mut Budget,
}

/// What an attestor is asked for.
#[derive(Clone, Copy)]
enum Wanted<'a> {
    Signature,
    Attestation(&'a Attestation),
}

/// Why a set is not satisfied.
struct Unsatisfied {
    verified: usize,
    required: usize,
    reasons: String,
}

impl<'a> Verifier<'_, '_, 'a> {
    fn verify(&mut self, verification: &'a Verification) -> Result<Result<(), Message>> {
        let (name, mut results) = (self.image.name(), Vec::new());
        for (index, set) in verification.attestors.iter().enumerate() {
            let result = self.satisfy(set, &format!(".attestors[{index}]"), Wanted::Signature)?;
            let explain =
                |it: Unsatisfied| format!("failed to verify image {name}: {}", it.reasons);
            results.push(result.map(|it| it.map(|predicate| ("", predicate)).map_err(explain)));
        }
        for (place, attestation) in verification.attestations.iter().enumerate() {
            for (index, set) in attestation.attestors.iter().enumerate() {
                let path = format!(".attestations[{place}].attestors[{index}]");
                let result = self.satisfy(set, &path, Wanted::Attestation(attestation))?;
                let explain = |Unsatisfied {
                                   verified,
                                   required,
                                   reasons,
                               }| {
                    format!(
                        "image attestations verification failed, verifiedCount: {verified}, \
                         requiredCount: {required}, error: {reasons}"
                    )
                };
                results.push(result.map(|it| {
                    it.map(|predicate| (&*attestation.name, predicate))
                        .map_err(explain)
                }));
            }
        }
        let predicates = match all_together(results)?
            .into_iter()
            .collect::<Verified<Vec<_>>>()
        {
            Ok(predicates) => predicates,
            Err(text) => {
                let quotes_values = verification.has_variables();
                return Ok(Err(Message {
                    quotes_values,
                    ..Message::plain(text)
                }));
            }
        };

        let Some((conditions, message)) = &verification.deny else {
            return Ok(Ok(()));
        };
        let named = Value::object(predicates.into_iter().map(|(name, it)| (name.into(), it)));
        self.variables.with_members(named, |variables| {
            let message = match conditions.hold(variables, self.budget).recoverable()? {
                Ok(false) => return Ok(Ok(())),
                Ok(true) => Message::fill(message, variables, self.budget)?,
                Err(error) => Message {
                    quotes_values: true,
                    ..Message::plain(format!("failed to check deny conditions: {error}"))
                },
            };
            let heading = Message::plain("validation in verifyImages failed".to_owned());
            Ok(Err(heading.followed_by(": ", message)))
        })
    }

    /// Gives a predicate that was verified, or null. The inner error is a lookup's, and the caller
    /// goes on after it, so that all are fetched together.
    fn satisfy(
        &mut self,
        set: &'a AttestorSet,
        path: &str,
        wanted: Wanted<'a>,
    ) -> Result<Result<Result<Value<'a>, Unsatisfied>>> {
        let mut results = Vec::new();
        for entry in &set.entries {
            let path = |place| format!("{path}.entries[{place}]");
            match entry {
                Entry::Nested(inner) => {
                    let result =
                        self.satisfy(inner, &(path(results.len()) + ".attestor"), wanted)?;
                    results.push(result.map(|it| it.map_err(|it| it.reasons)));
                }
                Entry::Attestor {
                    template,
                    names_its_secret,
                } => {
                    let (field, mut attestors) = match self.attestors(template, *names_its_secret) {
                        Ok(found) => found,
                        Err(error) if error.kind == ErrorKind::Failed => return Err(error),
                        Err(error) => return Ok(Err(error)),
                    };
                    // Kyverno reads only the first of several keys here.
                    if matches!(wanted, Wanted::Attestation(_)) {
                        attestors.truncate(1);
                    }
                    for attestor in attestors {
                        let path = path(results.len());
                        // An image that cannot be read is one that is not verified.
                        let result = self.ask(&attestor.into(), wanted).recoverable();
                        let result =
                            result.map(|it| it.unwrap_or_else(|error| Err(error.to_string())));
                        results.push(
                            result
                                .map(|it| it.map_err(|reason| format!("{path}{field}: {reason}"))),
                        );
                    }
                }
            }
        }

        let required = set.count.unwrap_or(results.len());
        let passed = Vec::from_iter(results.iter().flatten().flatten());
        if let Some(predicate) = passed.last().filter(|_| passed.len() >= required) {
            return Ok(Ok(Ok((*predicate).clone())));
        }
        let verified = passed.len();
        Ok(all_together(results).map(|results| {
            let mut reasons =
                Vec::from_iter(results.into_iter().filter_map(Result::err)).join("; ");
            if reasons.is_empty() {
                reasons =
                    format!("{path}: count is {required}, and there are {verified} attestors");
            }
            Err(Unsatisfied {
                verified,
                required,
                reasons,
            })
        }))
    }

    fn attestors(
        &mut self,
        template: &'a Template,
        names_its_secret: bool,
    ) -> Result<(&'static str, Vec<Attestor>)> {
        let invalid = |problem: String| Error::failed(format!("invalid attestor: {problem}"));
        let filled = template
            .fill(self.variables, self.budget)
            .context(|| "failed to substitute variables")?;
        let json = admission_patch::to_json(&filled).map_err(|it| invalid(it.to_string()))?;
        if let Some(key) = emptied_requirement(&json) {
            return Err(invalid(format!("its {key} is empty")));
        }
        let written: Written =
            serde_json::from_value(json).map_err(|it| invalid(it.to_string()))?;
        let namespace = self.variables.input.rule.name.namespace();
        let key = match written.secret_name(namespace).map_err(invalid)? {
            Some(secret) => self
                .registries
                .keys_in(&secret, names_its_secret)?
                .into_iter()
                .next(),
            None => None,
        };
        Ok((written.field(), written.attestors(key).map_err(invalid)?))
    }

    fn ask(&mut self, attestor: &Arc<Attestor>, wanted: Wanted<'a>) -> Result<Verified<Value<'a>>> {
        let image = &self.image.written;
        let Wanted::Attestation(attestation) = wanted else {
            return Ok(self
                .registries
                .signature(image, attestor)?
                .map(|()| Value::Null));
        };
        let predicate_type = attestation
            .predicate_type
            .fill_string(self.variables, self.budget)?;
        let statements = match self
            .registries
            .attestations(image, attestor, &predicate_type)?
        {
            Ok(statements) => statements,
            Err(reason) => return Ok(Err(reason)),
        };
        let predicates = statements
            .iter()
            .map(|it| it.member("predicate").cloned().unwrap_or(Value::Null));
        let predicates = Vec::from_iter(predicates);
        for predicate in &predicates {
            let hold = self.variables.with_members(predicate.clone(), |variables| {
                all(&attestation.conditions, |it| {
                    it.hold(variables, self.budget)
                })
            });
            if !hold.context(|| "failed to check attestations")? {
                let name = self.image.name();
                return Ok(Err(format!(
                    "attestation checks failed for {name} and predicate {}",
                    &*predicate_type
                )));
            }
        }
        Ok(Ok(predicates.into_iter().next().unwrap_or(Value::Null)))
    }
}

/// A field of an attestor that a variable has left empty, which would be read as "any signer will
/// do". Fields that the policy itself leaves empty were dropped when it was loaded.
fn emptied_requirement(attestor: &serde_json::Value) -> Option<&String> {
    let (keyless, certificates) = (&attestor["keyless"], &attestor["certificates"]);
    [keyless, &keyless["additionalExtensions"], certificates]
        .into_iter()
        .filter_map(serde_json::Value::as_object)
        .flatten()
        .find_map(|(key, value)| value.as_str()?.trim().is_empty().then_some(key))
}
