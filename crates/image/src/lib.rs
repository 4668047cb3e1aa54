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

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;

pub use self::attestor::{
    Attestor, Hash, Identity, Key, KmsKey, Pattern, Signer, Transparency, certificates_in,
    public_keys_in,
};
pub use self::hosts::{ecr_registry, host_in_pattern};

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_hides_a_pull_secret() {
        let secret = PullSecret("hunter2".into());
        assert!(!format!("{secret:?}").contains("hunter2"));
    }
}
