//! Reads container images from their registries, and verifies their cosign signatures.
//!
//! The main type is [`Registries`], which answers the [`ImageLookup`]s of one [`Review`] after
//! another. An image's name comes from the cluster's user, so a registry is treated as hostile.
//!
//! # Invariants
//!
//! - A private address is dialled only for a host that a policy or the settings list.
//! - A credential goes only to its own host, or to the HTTPS token realm that this host names. It
//!   never follows a redirect.
//! - A review's requests are bounded in number, size and time.
//! - What is fetched by digest is checked against that digest.
//! - Verification is offline: Rekor, Fulcio and TUF are never called.
//! - A failure to fetch is never taken for a missing signature, and is never cached.
//! - Answers are cached by digest, for at most an hour. A tag is resolved in every review.
//!
//! A lookup passes through these layers, from the top:
//!
//! | Module | Job |
//! | --- | --- |
//! | `verify` | Whether a signature is an attestor's |
//! | `signatures`, `manifest` | Find an image's signatures, digest and configuration |
//! | `repository`, `login`, `aws` | The distribution API, and its credentials |
//! | `review` | A review's limits, and what it has fetched |
//! | `client`, `address` | HTTP, and which addresses may be dialled |

mod address;
mod aws;
mod cache;
mod client;
mod limits;
mod login;
mod manifest;
mod repository;
mod review;
mod signatures;
mod verify;

use std::sync::Arc;
use std::time::{Duration, Instant};

use admission_go::image::Reference;
use admission_image::{ImageAnswer, ImageError, ImageLookup, Question};
use serde_json::value::{RawValue, to_raw_value};

use self::cache::{Cache, key_of};
use self::client::Client;
use self::login::Session;
use self::repository::Repository;
pub use self::review::Review;
pub use self::verify::check_trusted_root;

const ANSWER_LIFE: Duration = Duration::from_secs(3600);
const MOST_CACHED_ANSWER_BYTES: usize = 16 << 20;
const MOST_CACHED_SESSION_BYTES: usize = 1 << 20;

type Result<T, E = ImageError> = std::result::Result<T, E>;

/// All registries. It reads no file and opens no connection before the first lookup.
pub struct Registries {
    hosts: Vec<String>,
    trusted_root: Option<String>,
    client: Client,
    sessions: Cache<Session>,
    answers: Cache<ImageAnswer>,
}

impl Registries {
    /// `hosts` may be reached at a private address: on any port, unless they name one.
    /// `trusted_root` is JSON, and replaces that of Sigstore's public instance.
    pub fn new(hosts: Vec<String>, trusted_root: Option<String>) -> Self {
        Self {
            hosts,
            trusted_root,
            client: Client::default(),
            sessions: Cache::new(MOST_CACHED_SESSION_BYTES),
            answers: Cache::new(MOST_CACHED_ANSWER_BYTES),
        }
    }

    /// Answers one of `review`'s lookups, by the deadline. They may run side by side.
    pub async fn answer(
        &self,
        review: &Review,
        lookup: &ImageLookup,
        deadline: Instant,
    ) -> ImageAnswer {
        let key = (lookup.question != Question::Digest).then(|| key_of(lookup));
        let cached = key.filter(|_| lookup.use_cache);
        if let Some(answer) = cached.and_then(|key| self.answers.get(&key)) {
            return answer;
        }

        let ask = async {
            let json = self.ask(review, lookup).await?;
            review.limits.count_answer_bytes(json.get().len())?;
            Ok(json)
        };
        let answer = tokio::time::timeout_at(deadline.into(), ask).await;
        let timed_out = || ImageError::Unavailable("timed out waiting for the registry".into());
        let answer = Arc::new(answer.unwrap_or_else(|_| Err(timed_out())));
        let size = match &*answer {
            Ok(json) => json.get().len(),
            Err(ImageError::NotVerified(reason)) => reason.len(),
            Err(_) => return answer,
        };
        if let Some(key) = key {
            self.answers.insert(key, answer.clone(), size, ANSWER_LIFE);
        }
        answer
    }

    async fn ask(&self, review: &Review, lookup: &ImageLookup) -> Result<Box<RawValue>> {
        let open = |name: &str| {
            let reference = Reference::parse(name).map_err(unreadable)?;
            let repository = Repository::new(self, review, &lookup.access, &reference)?;
            Ok((repository, reference))
        };
        let (repository, image) = open(&lookup.image)?;
        let (attestor, predicate_type) = match &lookup.question {
            Question::Digest => return json(&manifest::digest_of(&repository, &image.tag).await?),
            _ if image.digest.is_empty() => return Err(unreadable("the image has no digest")),
            Question::Metadata => {
                return json(&manifest::metadata(&repository, &image.digest).await?);
            }
            Question::Signature(attestor) => (attestor, None),
            Question::Attestations {
                attestor,
                predicate_type,
            } => (attestor, Some(predicate_type)),
        };

        let repository = match attestor.repository.as_str() {
            "" => repository,
            other => open(other)?.0,
        };
        let search = signatures::Search {
            repository: &repository,
            digest: &image.digest,
            attestor,
        };
        match predicate_type {
            None => search.signature().await.and_then(|()| json(&true)),
            Some(predicate_type) => json(&search.attestations(predicate_type).await?),
        }
    }
}

fn json(value: &impl serde::Serialize) -> Result<Box<RawValue>> {
    to_raw_value(value).map_err(unreadable)
}

fn unreadable(reason: impl ToString) -> ImageError {
    ImageError::Unreadable(reason.to_string())
}
