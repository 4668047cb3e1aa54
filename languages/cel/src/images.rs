//! What an ImageValidatingPolicy has beside its validations, and the functions that ask a registry.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use admission_cel_expressions::{Error, Evaluation, Expression, Value};
use admission_go::image::{Reference, usual_spelling};
use admission_go::regex::Regex;
use admission_image::Attestor;
use admission_policy::Input;
use admission_policy::images::{Credentials, Registries, SecretName, all_together};
use admission_value::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ImagePolicy {
    /// Its `matchImageReferences`. With none, it is for every image.
    pub references: Vec<ImageMatch>,
    /// Each gives one more list of `images`.
    pub extractors: Vec<(String, Expression)>,
    pub attestors: Vec<NamedAttestor>,
    /// The predicate type of each, by its name.
    pub attestations: BTreeMap<String, String>,
    pub mutate_digest: bool,
    pub verify_digest: bool,
    pub required: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum ImageMatch {
    /// A glob, as a regex.
    Glob(String),
    /// Its only input is `ref`.
    Expression(Expression),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct NamedAttestor {
    pub name: String,
    /// Its signer is incomplete until `source` has been read.
    pub attestor: Attestor,
    pub source: SignerSource,
}

/// Where an attestor's key or certificates come from.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum SignerSource {
    Written,
    KeyInSecret(SecretName),
    Key(Expression),
    Certificates { certificate: Pem, chain: Pem },
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Pem {
    Written(String),
    Computed(Expression),
}

impl ImagePolicy {
    /// Those that read what the policy's other expressions do.
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let of_attestors = self.attestors.iter().flat_map(|it| match &it.source {
            SignerSource::Written | SignerSource::KeyInSecret(_) => [None, None],
            SignerSource::Key(expression) => [Some(expression), None],
            SignerSource::Certificates { certificate, chain } => {
                [certificate, chain].map(|it| match it {
                    Pem::Written(_) => None,
                    Pem::Computed(expression) => Some(expression),
                })
            }
        });
        self.extractors
            .iter()
            .map(|(_, it)| it)
            .chain(of_attestors.flatten())
    }

    /// Pinning must not take an image out of the policy, so it is also matched without its digest.
    pub fn is_for(&self, image: &str, input: &Input<'_, '_>) -> Result<bool> {
        let unpinned = image.split_once('@').map(|(name, _)| name);
        for name in [image].into_iter().chain(unpinned) {
            for reference in &self.references {
                if reference.matches(name, input)? {
                    return Ok(true);
                }
            }
        }
        Ok(self.references.is_empty())
    }
}

impl ImageMatch {
    fn matches(&self, image: &str, input: &Input<'_, '_>) -> Result<bool> {
        match self {
            Self::Glob(regex) => {
                let regex = Regex::new(regex)?;
                Ok(regex.is_match(image) || regex.is_match(&usual_spelling(image)))
            }
            Self::Expression(expression) => {
                let inputs = [Ok(image.to_owned().into())];
                Evaluation::new(&inputs, &[], input.context.deadline).test(expression)
            }
        }
    }
}

/// The functions that ask a registry, and what they have verified in one evaluation.
pub struct ImageFunctions<'e, 'a> {
    policy: Option<&'a ImagePolicy>,
    input: &'e Input<'e, 'a>,
    pub registries: Registries<'e, 'a>,
    verified: RefCell<BTreeSet<String>>,
    /// By the image and the attestation's name.
    payloads: RefCell<BTreeMap<[String; 2], Result<Value<'a>>>>,
}

impl<'e, 'a> ImageFunctions<'e, 'a> {
    pub fn new(
        policy: Option<&'a ImagePolicy>,
        credentials: &'e Credentials,
        input: &'e Input<'e, 'a>,
        use_cache: bool,
    ) -> Self {
        Self {
            policy,
            input,
            registries: Registries::new(input.finder, credentials, use_cache),
            verified: RefCell::default(),
            payloads: RefCell::default(),
        }
    }

    pub fn has_verified(&self, image: &str) -> bool {
        self.verified.borrow().contains(image)
    }

    /// `image.GetMetadata`
    pub fn metadata(&self, image: &str) -> Result<Value<'a>> {
        let found = self.registries.metadata(image)?;
        let Reference {
            registry,
            repository,
            tag,
            digest,
        } = found.reference;
        let separator = if tag.is_empty() { "" } else { ":" };
        let texts = [
            ("image", image.to_owned()),
            (
                "resolvedImage",
                format!("{registry}/{repository}{separator}{tag}@{}", found.digest),
            ),
            ("identifier", [tag.as_str(), &digest].concat()),
            ("registry", registry),
            ("repository", repository),
            ("tag", tag),
            ("digest", found.digest),
        ];
        let texts = texts.into_iter().filter(|(_, it)| !it.is_empty());
        let documents = [
            ("imageIndex", found.index),
            ("manifest", found.manifest),
            ("config", found.config),
        ];
        let documents = documents
            .into_iter()
            .filter(|(_, it)| !matches!(it, Value::Null));
        let members = texts.map(|(key, text)| (key, text.into())).chain(documents);
        Ok(Value::object(
            members.map(|(key, value)| (key.into(), value)),
        ))
    }

    /// `verifyImageSignatures`: how many of the attestors have signed it.
    pub fn count_signatures(&self, image: &str, attestors: &[Value<'a>]) -> Result<usize> {
        let signed = self.ask_each(image, attestors, |it| self.registries.signature(image, it))?;
        Ok(signed.len())
    }

    /// `verifyAttestationSignatures`: how many of the attestors have signed such an attestation.
    pub fn count_attestations(
        &self,
        image: &str,
        name: &str,
        attestors: &[Value<'a>],
    ) -> Result<usize> {
        let predicate_type = self.policy.and_then(|it| it.attestations.get(name));
        let predicate_type = predicate_type
            .ok_or_else(|| Error::failed(format!("attestation not found in policy: {name}")))?;
        let ask = |it: &_| self.registries.attestations(image, it, predicate_type);
        let statements = self.ask_each(image, attestors, ask);
        let last = match &statements {
            Ok(statements) => statements.iter().flatten().last().cloned().map(Ok),
            Err(error) => Some(Err(error.clone())),
        };
        let key = [image, name].map(str::to_owned);
        self.payloads.borrow_mut().extend(last.map(|it| (key, it)));
        Ok(statements?.len())
    }

    /// `extractPayload`: the last statement that was verified.
    pub fn payload(&self, image: &str, name: &str) -> Result<Value<'a>> {
        let found = self
            .payloads
            .borrow()
            .get(&[image, name].map(str::to_owned))
            .cloned();
        found.unwrap_or_else(|| {
            Err(Error::failed(format!(
                "failed to get payload: verifyAttestationSignatures has verified no {name} of {image}"
            )))
        })
    }

    /// What each of the attestors that count has signed. An image that the policy is not for has none.
    fn ask_each<T>(
        &self,
        image: &str,
        attestors: &[Value<'a>],
        ask: impl Fn(&Arc<Attestor>) -> Result<Result<T, String>>,
    ) -> Result<Vec<T>> {
        if !self
            .policy
            .map_or(Ok(false), |it| it.is_for(image, self.input))?
        {
            return Ok(Vec::new());
        }
        let ask = |it: &Value<'a>| ask(it.as_opaque().ok_or_else(Error::no_overload)?);
        let signed = Vec::from_iter(
            all_together(attestors.iter().map(ask))?
                .into_iter()
                .flatten(),
        );
        if !signed.is_empty() {
            self.verified.borrow_mut().insert(image.to_owned());
        }
        Ok(signed)
    }
}
