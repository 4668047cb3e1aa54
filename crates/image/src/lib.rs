//! What a policy can ask about a container image.
//!
//! The main type is [`ImageLookup`]. The policy languages ask, and `admission-registry` answers.
//! This crate stands between them, so that no language depends on the network or on cryptography.
//!
//! # Invariants
//!
//! - It does no I/O.
//! - A lookup holds all that its answer depends on, so it can be the key of a cache.
//! - `Debug` shows no credential.

mod attestor;
mod hosts;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use self::attestor::{
    Attestor, Hash, Identity, Key, KmsKey, Pattern, Signer, Transparency, certificates_in,
    public_keys_in,
};
pub use self::hosts::{ecr_registry, host_in_pattern, is_host};

/// One question to a registry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ImageLookup {
    /// `REGISTRY/REPOSITORY:TAG` for [`Question::Digest`], and otherwise
    /// `REGISTRY/REPOSITORY@DIGEST`.
    pub image: String,
    /// What is asked.
    pub question: Question,
    /// How registries may be reached.
    pub access: Access,
    /// Whether an answer of the last hour will do. A tag's digest is never cached.
    #[serde(skip)]
    pub use_cache: bool,
}

/// What is asked about an image. Each answer is JSON.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Question {
    /// The digest that its tag names now, as a string.
    Digest,
    /// An object with its `manifest`, its `config`, and its `index` or null. Of an index, the image
    /// for linux/amd64 is described.
    Metadata,
    /// Whether the attestor has signed it. The answer is `true`, or [`ImageError::NotVerified`].
    Signature(Arc<Attestor>),
    /// A list of the in-toto statements about it that the attestor has signed. It is never empty.
    Attestations {
        /// Who must have signed them.
        attestor: Arc<Attestor>,
        /// Their `predicateType`.
        predicate_type: String,
    },
}

/// How one rule may reach registries.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Access {
    /// The hosts that the policy spells out, with their ports. They may have a private address.
    pub hosts: BTreeSet<String>,
    /// The first that has a credential for a registry is used.
    pub pull_secrets: Vec<PullSecret>,
    /// Whether a registry that does not speak HTTPS is asked over HTTP.
    pub allow_insecure: bool,
}

/// The text of a Secret's `.dockerconfigjson` or `.dockercfg`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct PullSecret(pub Arc<str>);

impl fmt::Debug for PullSecret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("PullSecret(..)")
    }
}

/// The answer to an [`ImageLookup`].
pub type ImageAnswer = Arc<Result<Box<RawValue>, ImageError>>;

/// The results of a review's lookups so far.
pub type ImageAnswers = BTreeMap<ImageLookup, ImageAnswer>;

/// What a rule may ask of registries and of KMS, as far as its text shows.
#[derive(Clone, Debug, Default)]
pub struct ImageNeeds {
    /// Patterns for the images and the repositories of their signatures. `*` stands for all that
    /// the rule computes.
    pub images: BTreeSet<String>,
    /// The keys that it names.
    pub kms_keys: BTreeSet<KmsKey>,
}

impl ImageNeeds {
    /// Adds a pattern, in which `*`, `?`, `[` and `{` begin what is not spelled out.
    pub fn add_images(&mut self, pattern: &str) {
        self.images.insert(pattern.to_owned());
    }

    /// Adds its KMS key, and the repository of its signatures.
    pub fn add_attestor(&mut self, attestor: &Attestor) {
        if let Signer::Key(Key::Kms(key), _) = &attestor.signer {
            self.kms_keys.insert(key.clone());
        }
        if !attestor.repository.is_empty() {
            self.add_images(&attestor.repository);
        }
    }

    /// Adds all that `other` needs.
    pub fn extend(&mut self, other: Self) {
        self.images.extend(other.images);
        self.kms_keys.extend(other.kms_keys);
    }

    /// The hosts that are spelled out, which may therefore have a private address.
    pub fn hosts(&self) -> BTreeSet<String> {
        let registries = self.images.iter().filter_map(|it| host_in_pattern(it));
        let endpoints = self.kms_keys.iter().map(|it| it.endpoint.as_str());
        let hosts = registries.chain(endpoints).filter(|it| !it.is_empty());
        let as_dialled = |host| {
            if host == "docker.io" {
                "index.docker.io"
            } else {
                host
            }
        };
        hosts.map(as_dialled).map(str::to_owned).collect()
    }
}

/// Why a question has no answer. The text is shown to whoever was denied.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImageError {
    /// A registry or AWS is down, slow or throttling. Nothing is known about the image.
    #[error("{0}")]
    Unavailable(String),
    /// The image or the key does not exist, may not be read, or is not what it should be.
    #[error("{0}")]
    Unreadable(String),
    /// All the image's signatures were read, and none is the attestor's.
    #[error("{0}")]
    NotVerified(String),
}

/// A classic rule's `imageRegistryCredentials`, or an ImageValidatingPolicy's `credentials`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct RegistryCredentials {
    /// Whether a registry that does not speak HTTPS is asked over HTTP.
    pub allow_insecure_registry: bool,
    /// The names of pull Secrets.
    pub secrets: Vec<String>,
    providers: Vec<String>,
}

impl RegistryCredentials {
    /// A warning, if one of its `providers` gives no credential here.
    pub fn unsupported_provider(&self) -> Option<String> {
        let mut providers = self.providers.iter();
        let provider = providers.find(|it| !["amazon", "default"].contains(&it.as_str()))?;
        Some(format!(
            "{provider:?} has no effect, since only ECR is read with the function's own identity: \
             name a pull Secret for a private registry"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_hides_a_pull_secret() {
        let secret = PullSecret("hunter2".into());
        assert!(!format!("{secret:?}").contains("hunter2"));
    }
}
