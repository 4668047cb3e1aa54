//! A rule's `verifyImages` and `imageExtractors`, and what reaching a registry needs.

use admission::RbacRule;
use admission_go::regex::Regex;
use admission_image::{ImageNeeds, Key, Pattern, Signer, unsupported_provider};
use admission_jmespath::Expression;
use admission_policy::Phase;
use admission_policy::images::{Credentials, SecretName};
use serde_json::{Map, Value, json};

use super::formats::{self, images};
use super::parser::Parser;
use crate::context::Source;
use crate::template::Template;
use crate::verify_images::attestors::{AttestorSet, Entry, Written};
use crate::verify_images::{Attestation, Extractor, Verification, VerifyImages};

impl Parser<'_> {
    /// That of the rule at `rule_path`, for the phase that is being loaded.
    pub(super) fn verify_images(
        &mut self,
        rule_path: &str,
        rule: &formats::Rule,
    ) -> Option<VerifyImages> {
        let (path, outer) = (format!("{rule_path}.verifyImages"), self.names.len());
        let pins = self.loader.phase == Phase::Mutate;
        self.names.push("image".to_owned());
        let verifications = self.each(&path, &rule.verify_images, |parser, path, it| {
            parser.verification(path, it, pins)
        });
        self.names.truncate(outer);
        let mut verifications = verifications?;
        verifications.retain(|it| !pins || it.mutate_digest);

        let relies_on_others = |it: &Verification| it.required && !pins;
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

    pub(super) fn image_registry(
        &mut self,
        path: &str,
        written: &images::ImageRegistry,
    ) -> Option<Source> {
        let mut needs = ImageNeeds::default();
        needs.add_images(&written.reference);
        let image = self.text(&format!("{path}.reference"), &written.reference);
        let credentials = self.credentials(
            &format!("{path}.imageRegistryCredentials"),
            &written.image_registry_credentials,
            needs,
        );
        Some(Source::ImageRegistry(image?, credentials?))
    }

    /// `needs` are those of one entry, whose hosts it may reach at a private address.
    fn credentials(
        &mut self,
        path: &str,
        written: &images::Credentials,
        needs: ImageNeeds,
    ) -> Option<Credentials> {
        if let Some(problem) = unsupported_provider(&written.providers) {
            self.warn(&format!("{path}.providers"), problem);
        }
        let secrets = self.each(
            &format!("{path}.secrets"),
            &written.secrets,
            |parser, path, name| {
                parser.allow_secret(path, SecretName::parse(name, parser.namespace))
            },
        );
        let hosts = needs.hosts();
        self.image_needs.extend(needs);
        Some(Credentials {
            hosts,
            secrets: secrets?,
            allow_insecure: written.allow_insecure_registry,
        })
    }

    fn allow_secret<T>(&mut self, path: &str, secret: Result<T, String>) -> Option<T> {
        self.needs
            .lookups
            .insert(RbacRule::new("get", "v1", "secrets"));
        secret.map_or_else(|problem| self.refuse(path, problem), Some)
    }

    fn verification(
        &mut self,
        path: &str,
        written: &images::Verification,
        pins: bool,
    ) -> Option<Verification> {
        let at = |key: &str| format!("{path}.{key}");
        let problem = "Notary is not supported: sign with cosign, or leave this rule to Kyverno";
        self.require(written.r#type != images::Type::Notary, &at("type"), problem)?;
        let older = Some(&written.image).filter(|it| !it.is_empty());
        let references = Vec::from_iter(written.image_references.iter().chain(older).cloned());
        self.require(
            !references.is_empty(),
            &at("imageReferences"),
            "an image reference is required",
        )?;
        let mut needs = ImageNeeds::default();
        references.iter().for_each(|it| needs.add_images(it));

        let (mut attestors, mut attestations, mut deny) = (Vec::new(), Vec::new(), None);
        if !pins {
            let mut sets = SetParser {
                verification: written,
                needs: &mut needs,
            };
            let older = older_attestor(written);
            let own = older.iter().filter(|_| written.attestations.is_empty());
            let own = Vec::from_iter(written.attestors.iter().chain(own).cloned());
            attestors = self.each(&at("attestors"), &own, |parser, path, it| {
                sets.parse(parser, path, it)
            })?;
            attestations = self.each(
                &at("attestations"),
                &written.attestations,
                |parser, path, it| parser.attestation(path, it, older.as_ref(), &mut sets),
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
        older: Option<&images::AttestorSet>,
        sets: &mut SetParser<'_>,
    ) -> Option<Attestation> {
        let types = [&written.r#type, &written.predicate_type];
        let predicate_type = types.into_iter().find(|it| !it.is_empty());
        let predicate_type =
            predicate_type.or_else(|| self.refuse(path, "an attestation needs a `type`"))?;
        let mut attestors = Vec::from_iter(written.attestors.iter().chain(older).cloned());
        if attestors.is_empty() {
            attestors.push(set_of(json!({"keyless": {}})));
        }
        let attestors = self.each(
            &format!("{path}.attestors"),
            &attestors,
            |parser, path, it| sets.parse(parser, path, it),
        );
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

/// Parses the attestors of one entry of `verifyImages`.
struct SetParser<'s> {
    verification: &'s images::Verification,
    needs: &'s mut ImageNeeds,
}

impl SetParser<'_> {
    fn parse(
        &mut self,
        parser: &mut Parser<'_>,
        path: &str,
        written: &images::AttestorSet,
    ) -> Option<AttestorSet> {
        parser.require(!written.entries.is_empty(), path, "an entry is required")?;
        let entries = parser.each(
            &format!("{path}.entries"),
            &written.entries,
            |parser, path, it| self.entry(parser, path, it),
        );
        Some(AttestorSet {
            count: written.count.filter(|it| *it > 0),
            entries: entries?,
        })
    }

    fn entry(
        &mut self,
        parser: &mut Parser<'_>,
        path: &str,
        written: &Map<String, Value>,
    ) -> Option<Entry> {
        let signers = ["keys", "certificates", "keyless", "attestor"].into_iter();
        let problem = "give exactly one of keys, certificates, keyless and attestor";
        parser.require(
            signers.filter(|it| written.contains_key(*it)).count() == 1,
            path,
            problem,
        )?;
        if let Some(nested) = written.get("attestor") {
            let path = format!("{path}.attestor");
            let nested = parser.read(&path, nested)?;
            return self.parse(parser, &path, &nested).map(Entry::Nested);
        }

        let mut json = without_empty_texts(&Value::from(written.clone()));
        let images::Verification {
            annotations,
            repository,
            ..
        } = self.verification;
        if json["annotations"].is_null() && !annotations.is_empty() {
            json["annotations"] = json!(annotations);
        }
        if json["repository"].is_null() && !repository.is_empty() {
            json["repository"] = json!(repository);
        }
        let attestor: Written = parser.read(path, &json)?;
        let template = parser.template(path, &json)?;
        let secret = attestor.secret();
        let names_its_secret = secret.as_ref().is_some_and(|it| !it.contains("{{"));
        if secret.is_some() {
            let name = if names_its_secret {
                attestor.secret_name(parser.namespace)
            } else {
                Ok(None)
            };
            parser.allow_secret(path, name)?;
        }
        self.needs
            .images
            .extend(json["repository"].as_str().map(str::to_owned));
        match self.check(&attestor, secret.is_some()) {
            Ok(warning) => warning.into_iter().for_each(|it| parser.warn(path, it)),
            // What is wrong may be only that its variables are not filled in.
            Err(_)
                if !matches!(template, Template::Constant(_)) && !has_other_key_service(&json) => {}
            Err(problem) => return parser.refuse(path, problem),
        }
        Some(Entry::Attestor {
            template,
            names_its_secret,
        })
    }

    /// Notes what it needs, and gives a warning.
    fn check(
        &mut self,
        written: &Written,
        has_secret: bool,
    ) -> Result<Option<&'static str>, String> {
        let mut warning = None;
        for attestor in written.attestors(has_secret.then(|| Key::Pem(String::new())))? {
            self.needs.add_attestor(&attestor);
            warning = attestor.signer.trusts_anyone();
            if !has_secret {
                attestor.check()?;
            }
            if let Signer::Keyless { identities, .. } = &attestor.signer {
                for pattern in identities
                    .iter()
                    .flat_map(|it| it.subject.iter().chain(&it.issuer))
                {
                    if let Pattern::Regex(regex) = pattern {
                        Regex::new(regex).map_err(|it| it.to_string())?;
                    }
                }
            }
        }
        Ok(warning)
    }
}

/// Whether its key is surely in a service other than AWS KMS, whatever its variables are.
fn has_other_key_service(entry: &Value) -> bool {
    let schemes = ["publicKeys", "kms"].into_iter();
    let mut schemes =
        schemes.filter_map(|key| entry["keys"][key].as_str()?.trim().split_once("://"));
    schemes.any(|(scheme, _)| !scheme.contains('{') && !["awskms", "k8s"].contains(&scheme))
}

/// An empty text is one that is left out. An annotation's value is no such text.
fn without_empty_texts(value: &Value) -> Value {
    let Value::Object(members) = value else {
        return value.clone();
    };
    let given = members.iter().filter(|(_, it)| *it != "");
    let kept = |(key, it): (&String, &Value)| match key.as_str() {
        "annotations" => (key.clone(), it.clone()),
        _ => (key.clone(), without_empty_texts(it)),
    };
    given.map(kept).collect()
}

/// The attestor that the fields from before `attestors` stand for.
fn older_attestor(written: &images::Verification) -> Option<images::AttestorSet> {
    if !written.key.is_empty() {
        return Some(set_of(json!({"keys": {"publicKeys": written.key}})));
    }
    let keyless = json!({
        "issuer": written.issuer,
        "subject": written.subject,
        "roots": written.roots,
        "additionalExtensions": written.additional_extensions,
    });
    let is_given = !written.issuer.is_empty() || !written.subject.is_empty();
    is_given.then(|| set_of(json!({"keyless": keyless})))
}

fn set_of(entry: Value) -> images::AttestorSet {
    images::AttestorSet {
        count: None,
        entries: entry.as_object().into_iter().cloned().collect(),
    }
}
