//! What only an ImageValidatingPolicy has. It is a validating rule, and with `mutateDigest` a
//! mutating one too.

mod glob;

use admission_cel_expressions::{Environment, Expression};
use admission_go::regex::Regex;
use admission_image::{Attestor, Hash, Identity, ImageNeeds, Key, Pattern, Signer, Transparency};
use admission_policy::images::{Credentials, SecretName};
use admission_policy::{Match, ResourceRule};

use self::glob::regex_of;
use super::Loader;
use super::expressions::Names;
use super::formats::{Policy, images as formats};
use crate::images::{ImageMatch, ImagePolicy, NamedAttestor, Pem, SignerSource};
use crate::lookups::External;
use crate::program::Program;

const NO_NOTARY: &str =
    "Notary is not supported: sign with cosign, or leave this policy to Kyverno";

/// Without this, `kubectl debug` would add any image to a Pod.
pub fn add_ephemeral_containers(constraints: &mut Match) {
    let for_pods = constraints.resource_rules.iter().filter(|it| {
        let has = |entries: &[String], name| entries.iter().any(|it| it == name);
        let is_for_the_core_group = has(&it.api_groups, "") || has(&it.api_groups, "*");
        is_for_the_core_group
            && (has(&it.resources, "pods") || has(&it.resources, "*"))
            && !has(&it.resources, "pods/ephemeralcontainers")
            && it.operations != ["DELETE"]
    });
    let rules = Vec::from_iter(for_pods.map(|it| ResourceRule {
        resources: vec!["pods/ephemeralcontainers".to_owned()],
        operations: vec!["UPDATE".to_owned()],
        ..it.clone()
    }));
    constraints.resource_rules.extend(rules);
}

/// Adds the images that the program passes to `image.GetMetadata` to its needs. It may then reach
/// each host that it spells out, even at a private address.
pub fn allow_metadata(program: &mut Program) {
    let calls = program.expressions().flat_map(Expression::externals);
    let images = calls.filter(|(function, _)| *function == External::ImageMetadata as usize);
    // An ImageValidatingPolicy has said which images it is for.
    let computed = program.images.is_none().then_some("*");
    let patterns =
        images.filter_map(|(_, arguments)| Some(arguments.first()?.or(computed)?.to_owned()));
    let patterns = Vec::from_iter(patterns);
    program.image_needs.images.extend(patterns);
    program.credentials.hosts = program.image_needs.hosts();
}

impl Loader<'_> {
    /// It adds its pull Secrets to `credentials`, and what it spells out to `needs`.
    pub fn images(
        &mut self,
        spec: &Policy,
        names: Names<'_>,
        credentials: &mut Credentials,
        needs: &mut ImageNeeds,
    ) -> ImagePolicy {
        credentials.allow_insecure = spec.credentials.allow_insecure_registry;
        for name in &spec.credentials.secrets {
            credentials
                .secrets
                .extend(self.secret("spec.credentials.secrets", name));
        }
        if let Some(problem) = spec.credentials.unsupported_provider() {
            self.warn("spec.credentials.providers", problem);
        }

        let references = spec.match_image_references.iter().enumerate();
        let references = Vec::from_iter(references.filter_map(|(index, it)| {
            needs.add_images(if it.glob.is_empty() { "*" } else { &it.glob });
            self.image_match(&format!("spec.matchImageReferences[{index}]"), it)
        }));
        if references.is_empty() {
            needs.add_images("*");
        }
        let extractors = spec.images.iter().enumerate().filter_map(|(index, it)| {
            let path = format!("spec.images[{index}].expression");
            Some((it.name.clone(), self.compile(&path, &it.expression, names)?))
        });
        let extractors = extractors.collect();

        let mut attestors = Vec::<NamedAttestor>::new();
        for (index, written) in spec.attestors.iter().enumerate() {
            let path = format!("spec.attestors[{index}]");
            if attestors.iter().any(|it| it.name == written.name) {
                self.refuse(&format!("{path}.name"), "duplicate name: rename one");
            }
            let (Some(cosign), None) = (&written.cosign, &written.notary) else {
                self.refuse(&path, NO_NOTARY);
                continue;
            };
            let path = format!("{path}.cosign");
            for secret in &cosign.source.pull_secrets {
                credentials
                    .secrets
                    .extend(self.secret(&format!("{path}.source"), &secret.name));
            }
            match self.attestor(&path, &written.name, cosign, names) {
                Ok(named) => {
                    needs.add_attestor(&named.attestor);
                    attestors.push(named);
                }
                Err(problem) => self.refuse(&path, problem),
            }
        }

        let attestations = spec
            .attestations
            .iter()
            .enumerate()
            .filter_map(|(index, it)| {
                if it.intoto.is_none() || it.referrer.is_some() {
                    self.refuse(
                        &format!("spec.attestations[{index}]"),
                        format!("only intoto is read, since {NO_NOTARY}"),
                    );
                }
                Some((
                    it.name.clone(),
                    predicate_type(&it.intoto.as_ref()?.r#type).to_owned(),
                ))
            });
        let configurations = &spec.validation_configurations;
        ImagePolicy {
            references,
            extractors,
            attestors,
            attestations: attestations.collect(),
            mutate_digest: configurations.mutate_digest != Some(false),
            verify_digest: configurations.verify_digest != Some(false),
            required: configurations.required != Some(false),
        }
    }

    fn secret(&mut self, path: &str, name: &str) -> Option<SecretName> {
        SecretName::parse(name, self.namespace())
            .map_err(|it| self.refuse(path, it))
            .ok()
    }

    fn image_match(&mut self, path: &str, written: &formats::ImageMatch) -> Option<ImageMatch> {
        let compiled = match (written.glob.as_str(), written.expression.as_str()) {
            (glob, "") if !glob.is_empty() => {
                let regex = regex_of(glob);
                (Regex::new(&regex).map(|_| ImageMatch::Glob(regex)))
                    .map_err(|_| "the glob has a bracket or a brace that is not closed".to_owned())
            }
            ("", expression) if !expression.is_empty() => {
                let environment = Environment {
                    is_checked: true,
                    inputs: &|path| (path[0] == "ref").then_some(Ok(0)),
                    variables: None,
                };
                let compiled = Expression::compile(expression, &environment);
                compiled
                    .map(ImageMatch::Expression)
                    .map_err(|it| it.to_string())
            }
            _ => Err("either a glob or an expression is required".to_owned()),
        };
        compiled.map_err(|it| self.refuse(path, it)).ok()
    }

    fn attestor(
        &mut self,
        path: &str,
        name: &str,
        cosign: &formats::Cosign,
        names: Names<'_>,
    ) -> Result<NamedAttestor, String> {
        if cosign.tuf.is_some() {
            return Err("tuf is not supported, since verification is offline: \
                        give that instance's trusted root as the setting trustedRoot"
                .to_owned());
        }
        let (signer, source) = match (&cosign.key, &cosign.keyless, &cosign.certificate) {
            (Some(key), None, None) => self.key(path, key, names)?,
            (None, Some(keyless), None) => (self.keyless(path, keyless)?, SignerSource::Written),
            (None, None, Some(certificates)) => self.certificates(path, certificates, names)?,
            _ => return Err("exactly one of key, keyless and certificate is required".to_owned()),
        };
        let log = &cosign.ctlog;
        let attestor = Attestor {
            signer,
            annotations: cosign.annotations.clone(),
            repository: cosign.source.repository.clone(),
            tag_prefix: cosign.source.tag_prefix.clone(),
            transparency: Transparency {
                ignore_tlog: log.insecure_ignore_tlog,
                ignore_sct: log.insecure_ignore_sct,
                rekor_key: log.rekor_pub_key.clone(),
                ct_log_key: log.ct_log_pub_key.clone(),
                tsa_chain: log.tsa_cert_chain.clone(),
            },
        };
        if matches!(source, SignerSource::Written) {
            attestor.check()?;
        }
        Ok(NamedAttestor {
            name: name.to_owned(),
            attestor,
            source,
        })
    }

    fn key(
        &mut self,
        path: &str,
        key: &formats::Key,
        names: Names<'_>,
    ) -> Result<(Signer, SignerSource), String> {
        let hash = Hash::named(&key.hash_algorithm)?;
        let source = match [&key.data, &key.kms, &key.expression].map(|it| it.trim()) {
            ["", "", ""] => return Err("a key needs data, kms or an expression".to_owned()),
            ["", "", expression] => {
                let compiled = self.compile(&format!("{path}.key.expression"), expression, names);
                SignerSource::Key(compiled.ok_or("its key's expression is refused")?)
            }
            [text, "", ""] | ["", text, ""] => match text.strip_prefix("k8s://") {
                Some(secret) => {
                    SignerSource::KeyInSecret(SecretName::parse(secret, self.namespace())?)
                }
                None => {
                    let first = Key::all_in(text)?.swap_remove(0);
                    return Ok((Signer::Key(first, hash), SignerSource::Written));
                }
            },
            _ => return Err("a key takes only one of data, kms and expression".to_owned()),
        };
        Ok((Signer::Key(Key::Pem(String::new()), hash), source))
    }

    fn keyless(&mut self, path: &str, keyless: &formats::Keyless) -> Result<Signer, String> {
        // As in cosign, a regex replaces the exact text.
        let pattern = |exact: &str, regex: &str| match (exact, regex) {
            ("", "") => Ok(Vec::new()),
            (exact, "") => Ok(vec![Pattern::Exact(exact.to_owned())]),
            (_, regex) => (Regex::new(regex).map(|_| vec![Pattern::Regex(regex.to_owned())]))
                .map_err(|it| it.to_string()),
        };
        let mut identities = Vec::new();
        for it in &keyless.identities {
            identities.push(Identity {
                subject: pattern(&it.subject, &it.subject_reg_exp)?,
                issuer: pattern(&it.issuer, &it.issuer_reg_exp)?,
            });
        }
        let signer = Signer::Keyless {
            roots: keyless.roots.clone(),
            identities,
            extensions: Default::default(),
        };
        if let Some(problem) = signer.trusts_anyone() {
            self.warn(&format!("{path}.keyless"), problem);
        }
        Ok(signer)
    }

    fn certificates(
        &mut self,
        path: &str,
        written: &formats::Certificates,
        names: Names<'_>,
    ) -> Result<(Signer, SignerSource), String> {
        let [certificate, chain] = [("cert", &written.cert), ("certChain", &written.cert_chain)]
            .map(|(key, it)| {
                if it.expression.is_empty() {
                    return Ok(Pem::Written(it.value.clone()));
                }
                let compiled = self.compile(
                    &format!("{path}.certificate.{key}.expression"),
                    &it.expression,
                    names,
                );
                compiled
                    .map(Pem::Computed)
                    .ok_or("its certificate's expression is refused")
            });
        Ok(match (certificate?, chain?) {
            (Pem::Written(certificate), Pem::Written(chain)) => (
                Signer::of_certificates(certificate, chain)?,
                SignerSource::Written,
            ),
            (certificate, chain) => {
                let unread = Signer::Key(Key::Pem(String::new()), Hash::default());
                (unread, SignerSource::Certificates { certificate, chain })
            }
        })
    }
}

/// cosign's short names stand for these.
fn predicate_type(name: &str) -> &str {
    match name {
        "custom" => "https://cosign.sigstore.dev/attestation/v1",
        "cyclonedx" => "https://cyclonedx.org/bom",
        "link" => "https://in-toto.io/Link/v1",
        "openvex" => "https://openvex.dev/ns",
        "slsaprovenance" | "slsaprovenance02" => "https://slsa.dev/provenance/v0.2",
        "slsaprovenance1" => "https://slsa.dev/provenance/v1",
        "spdx" | "spdxjson" => "https://spdx.dev/Document",
        "vuln" => "https://cosign.sigstore.dev/attestation/vuln/v1",
        uri => uri,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_that_covers_pods_gains_their_ephemeral_containers() {
        for (group, resource, expected) in [
            ("", "pods", true),
            ("", "*", true),
            ("*", "*", true),
            ("apps", "*", false),
            ("", "services", false),
        ] {
            let rule = serde_json::json!({
                "apiGroups": [group],
                "apiVersions": ["v1"],
                "resources": [resource],
                "operations": ["CREATE"],
            });
            let mut constraints = Match {
                resource_rules: vec![serde_json::from_value(rule).unwrap()],
                ..Match::default()
            };
            add_ephemeral_containers(&mut constraints);
            let added = constraints.resource_rules.get(1);
            assert_eq!(
                added.is_some_and(|it| it.resources == ["pods/ephemeralcontainers"]),
                expected,
                "{group}/{resource}"
            );
        }
    }
}
