//! A rule's `verifyImages` and `imageExtractors`.

mod attestors;
mod registries;

use admission_image::ImageNeeds;
use admission_jmespath::Expression;
use admission_policy::Phase;
use serde_json::json;

use self::attestors::{AttestorSetParser, deprecated_attestor, set_of};
use super::formats::{self, images};
use super::parser::Parser;
use crate::verify_images::{Attestation, Extractor, Verification, VerifyImages};

impl Parser<'_> {
    /// The `verifyImages` of the rule at `rule_path`. In the mutating phase it only pins tags.
    pub(super) fn verify_images(
        &mut self,
        rule_path: &str,
        rule: &formats::Rule,
    ) -> Option<VerifyImages> {
        let (path, outer) = (format!("{rule_path}.verifyImages"), self.names.len());
        let only_pins = self.loader.phase == Phase::Mutate;
        self.names.push("image".to_owned());
        let verifications = self.each(&path, &rule.verify_images, |parser, path, it| {
            parser.verification(path, it, only_pins)
        });
        self.names.truncate(outer);
        let mut verifications = verifications?;
        verifications.retain(|it| !only_pins || it.mutate_digest);

        let relies_on_others = |it: &Verification| it.required && !only_pins;
        if verifications.iter().any(relies_on_others)
            && !verifications.iter().any(Verification::has_attestors)
        {
            let problem = "it has no attestors, so `required` would trust Kyverno's annotation of what \
                           other rules verified: add attestors to this rule, or set required: false";
            return self.refuse(&path, problem);
        }
        let mut extractors = Vec::new();
        for (kind, written) in &rule.image_extractors {
            let path = format!("{rule_path}.imageExtractors.{kind}");
            let may_pin = verifications.iter().any(|it| it.mutate_digest);
            extractors.extend(self.each(&path, written, |parser, path, it| {
                parser.extractor(path, kind, it, may_pin)
            })?);
        }
        Some(VerifyImages {
            extractors,
            verifications,
        })
    }

    fn verification(
        &mut self,
        path: &str,
        written: &images::Verification,
        only_pins: bool,
    ) -> Option<Verification> {
        let at = |key: &str| format!("{path}.{key}");
        let problem = "Notary is not supported: sign with cosign, or leave this rule to Kyverno";
        self.require(written.r#type != images::Type::Notary, &at("type"), problem)?;
        let image = Some(&written.image).filter(|it| !it.is_empty());
        let references = Vec::from_iter(written.image_references.iter().chain(image).cloned());
        self.require(
            !references.is_empty(),
            &at("imageReferences"),
            "an image reference is required",
        )?;
        let mut needs = ImageNeeds::default();
        references.iter().for_each(|it| needs.add_images(it));

        let (mut attestors, mut attestations, mut deny) = (Vec::new(), Vec::new(), None);
        if !only_pins {
            let mut sets = AttestorSetParser {
                verification: written,
                needs: &mut needs,
            };
            let deprecated = deprecated_attestor(written);
            let own = deprecated
                .iter()
                .filter(|_| written.attestations.is_empty());
            let own = Vec::from_iter(written.attestors.iter().chain(own).cloned());
            attestors = self.each(&at("attestors"), &own, |parser, path, it| {
                sets.parse(parser, path, it)
            })?;
            attestations = self.each(
                &at("attestations"),
                &written.attestations,
                |parser, path, it| parser.attestation(path, it, deprecated.as_ref(), &mut sets),
            )?;
            if let Some(it) = &written.validate.deny {
                self.names
                    .extend(written.attestations.iter().map(|it| it.name.clone()));
                let conditions = self
                    .optional_conditions(&at("validate.deny.conditions"), it.conditions.as_ref());
                let message = self.message(&at("validate.message"), &written.validate.message);
                deny = Some((conditions?.unwrap_or_default(), message?));
            }
        }
        Some(Verification {
            image_references: self.each(
                &at("imageReferences"),
                &references,
                |parser, path, it| parser.text(path, it),
            )?,
            skip_image_references: self.each(
                &at("skipImageReferences"),
                &written.skip_image_references,
                |parser, path, it| parser.text(path, it),
            )?,
            credentials: self.credentials(
                &at("imageRegistryCredentials"),
                &written.image_registry_credentials,
                needs,
            )?,
            attestors,
            attestations,
            deny,
            mutate_digest: written.mutate_digest != Some(false),
            verify_digest: written.verify_digest != Some(false),
            required: written.required != Some(false),
            use_cache: written.use_cache != Some(false),
        })
    }

    fn attestation(
        &mut self,
        path: &str,
        written: &images::Attestation,
        deprecated: Option<&images::AttestorSet>,
        sets: &mut AttestorSetParser<'_>,
    ) -> Option<Attestation> {
        let types = [&written.r#type, &written.predicate_type];
        let predicate_type = types.into_iter().find(|it| !it.is_empty());
        let predicate_type =
            predicate_type.or_else(|| self.refuse(path, "an attestation needs a `type`"))?;
        let mut attestors = Vec::from_iter(written.attestors.iter().chain(deprecated).cloned());
        let (has_none, warnings) = (attestors.is_empty(), self.output.warnings.len());
        if has_none {
            attestors.push(set_of(json!({"keyless": {}})));
        }
        let attestors = self.each(
            &format!("{path}.attestors"),
            &attestors,
            |parser, path, it| sets.parse(parser, path, it),
        );
        if has_none {
            // The warning about the missing subject points at what is not in the file.
            self.output.warnings.truncate(warnings);
            let problem = "it has no attestors of its own, so anyone who signs through Sigstore \
                           passes: add them";
            self.warn(path, problem);
        }
        self.has_predicate = true;
        let conditions = self.each(
            &format!("{path}.conditions"),
            &written.conditions,
            Self::conditions,
        );
        self.has_predicate = false;
        Some(Attestation {
            name: written.name.clone(),
            predicate_type: self.text(&format!("{path}.type"), predicate_type)?,
            attestors: attestors?,
            conditions: conditions?,
        })
    }

    fn extractor(
        &mut self,
        path: &str,
        kind: &str,
        written: &images::Extractor,
        may_pin: bool,
    ) -> Option<Extractor> {
        let steps = written
            .path
            .split('/')
            .map(str::trim)
            .filter(|it| !it.is_empty());
        let mut steps = Vec::from_iter(steps.map(str::to_owned));
        let value = Some(written.value.clone())
            .filter(|it| !it.is_empty())
            .or_else(|| steps.pop());
        let value = value.or_else(|| self.refuse(path, "an image extractor needs a `path`"))?;
        let jmes_path = match written.jmes_path.as_str() {
            "" => None,
            _ if may_pin => {
                return self.refuse(
                    path,
                    "what a jmesPath gives cannot be pinned: set mutateDigest: false",
                );
            }
            text => Some(
                Expression::parse(text)
                    .map_or_else(|it| self.refuse(&format!("{path}.jmesPath"), it), Some)?,
            ),
        };
        Some(Extractor {
            kind: kind.to_owned(),
            path: steps,
            key: written.key.clone(),
            value,
            jmes_path,
        })
    }
}
