//! Tests against scripted servers on loopback. Verdicts are compared with cosign's in tests/images.
#![allow(
    clippy::unwrap_used,
    reason = "a failed unwrap fails the test, as it should"
)]

mod guards;
mod lookups;
mod server;

use std::time::{Duration, Instant};

use admission_image::{Access, ImageError, ImageLookup, PullSecret, Question};
use admission_registry::{Registries, Review};
use ring::digest::{SHA256, digest};

use self::server::{Response, Server, ok, status, with_header};

fn sha256(content: &[u8]) -> String {
    format!("sha256:{}", hex::encode(digest(&SHA256, content)))
}

/// A lookup under a policy that spells out `registry`.
fn lookup(registry: &Server, suffix: &str, question: Question) -> ImageLookup {
    ImageLookup {
        image: format!("{}/app{suffix}", registry.host),
        question,
        access: Access {
            hosts: [registry.host.clone()].into(),
            ..Access::default()
        },
        use_cache: true,
    }
}

fn tag_lookup(registry: &Server) -> ImageLookup {
    lookup(registry, ":v1", Question::Digest)
}

/// Its credential is `Basic dTpw`.
fn with_login(mut lookup: ImageLookup, host: &str) -> ImageLookup {
    let config = format!(r#"{{"auths": {{"{host}": {{"username": "u", "password": "p"}}}}}}"#);
    lookup.access.pull_secrets.push(PullSecret(config.into()));
    lookup
}

fn listing(servers: &[&Server]) -> Registries {
    Registries::new(servers.iter().map(|it| it.host.clone()).collect(), None)
}

/// The answer in a review of its own.
async fn ask(registries: &Registries, lookup: &ImageLookup) -> Result<String, ImageError> {
    let deadline = Instant::now() + Duration::from_secs(60);
    let answer = registries
        .answer(&Review::default(), lookup, deadline)
        .await;
    (*answer).clone().map(|json| json.get().to_owned())
}

#[track_caller]
fn assert_unreadable(answer: Result<String, ImageError>, part: &str) {
    assert!(
        matches!(&answer, Err(ImageError::Unreadable(reason)) if reason.contains(part)),
        "{answer:?}"
    );
}
