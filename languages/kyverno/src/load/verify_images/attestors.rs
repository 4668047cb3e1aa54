//! The `attestors` of an entry of `verifyImages`, checked as far as their variables allow.

use admission_go::regex::Regex;
use admission_image::{ImageNeeds, Key, Pattern, Signer};
use serde_json::{Map, Value, json};

use crate::load::formats::images;
use crate::load::parser::Parser;
use crate::template::Template;
use crate::verify_images::attestors::{AttestorSet, Entry, Written};

/// Parses the attestors of one entry of `verifyImages`.
pub struct AttestorSetParser<'s> {
    pub verification: &'s images::Verification,
    pub needs: &'s mut ImageNeeds,
}

impl AttestorSetParser<'_> {
    pub fn parse(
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

    /// Adds its KMS keys and repositories to `needs`. It gives a warning if it trusts any signer.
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

/// Drops the fields whose value is `""`, as Go does. An annotation's value may be empty, so it stays.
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

/// The attestor that the deprecated `key`, `issuer` and `subject` stand for.
pub fn deprecated_attestor(written: &images::Verification) -> Option<images::AttestorSet> {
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

pub fn set_of(entry: Value) -> images::AttestorSet {
    images::AttestorSet {
        count: None,
        entries: entry.as_object().into_iter().cloned().collect(),
    }
}
