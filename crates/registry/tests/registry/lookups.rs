//! Tokens, the referrers API, outages and the cache.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use admission_image::{Attestor, Hash, Key, Signer};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::future::join;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::json;
use sigstore_verify::types::{DerPublicKey, pae};

use super::*;

/// A registry with the referrers API, which lists one referrer on each page.
#[derive(Default)]
struct Contents {
    by_digest: BTreeMap<String, String>,
    referrers: Vec<String>,
    /// The status for every path that contains this text.
    failure: Option<(&'static str, u16)>,
}

impl Contents {
    fn add(&mut self, content: serde_json::Value) -> String {
        let digest = sha256(content.to_string().as_bytes());
        self.by_digest.insert(digest.clone(), content.to_string());
        digest
    }

    fn attest(&mut self, seed: u8, predicate: &str) {
        let subject = json!([{"digest": {"sha256": &image_digest()[7..]}}]);
        let statement = json!({"subject": subject, "predicateType": "t", "predicate": predicate});
        let (statement, in_toto) = (statement.to_string(), "application/vnd.in-toto+json");
        let signature = key_pair(seed).sign(&pae(in_toto, statement.as_bytes()));
        let media_type = "application/vnd.dev.sigstore.bundle.v0.3+json";
        let bundle = self.add(json!({
            "mediaType": media_type,
            "verificationMaterial": {"publicKey": {}},
            "dsseEnvelope": {
                "payloadType": in_toto,
                "payload": STANDARD.encode(statement),
                "signatures": [{"sig": STANDARD.encode(signature)}],
            },
        }));
        let manifest = self.add(json!({"layers": [{"mediaType": media_type, "digest": bundle}]}));
        self.referrers.push(manifest);
    }

    fn respond(&self, path: &str) -> Response {
        if let Some((_, code)) = self.failure.filter(|(part, _)| path.contains(part)) {
            return status(code);
        }
        if !path.contains("/referrers/") {
            let content = path
                .rsplit('/')
                .next()
                .and_then(|it| self.by_digest.get(it));
            return content.map_or(status(404), ok);
        }
        let page = path
            .split_once("?page=")
            .map_or(0, |(_, page)| page.parse().unwrap());
        let link = match page + 1 {
            next if next < self.referrers.len() => format!("link: </x?page={next}>; rel=\"next\""),
            _ => String::new(),
        };
        let listed = self.referrers.get(page).map(|it| json!({"digest": it}));
        Response::Whole(
            200,
            link,
            json!({"manifests": Vec::from_iter(listed)}).to_string(),
        )
    }
}

async fn start() -> (Server, Arc<Mutex<Contents>>) {
    let contents = Arc::new(Mutex::new(Contents::default()));
    let shared = contents.clone();
    let server = Server::start(move |request| shared.lock().unwrap().respond(&request.path));
    (server.await, contents)
}

fn image_digest() -> String {
    sha256(b"image")
}

fn key_pair(seed: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
}

fn attestor(seed: u8) -> Arc<Attestor> {
    let header = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
    let key = DerPublicKey::new([header, key_pair(seed).public_key().as_ref()].concat());
    let mut attestor = Attestor::new(Signer::Key(Key::Pem(key.to_pem()), Hash::Sha256));
    attestor.transparency.ignore_tlog = true;
    attestor.into()
}

fn signature_by(registry: &Server, seed: u8) -> ImageLookup {
    lookup(
        registry,
        &format!("@{}", image_digest()),
        Question::Signature(attestor(seed)),
    )
}

#[tokio::test]
async fn a_token_is_fetched_once_and_again_when_it_is_rejected() {
    let valid = Arc::new(Mutex::new("first"));
    let current = valid.clone();
    let registry = Server::start(move |request| {
        let token = *current.lock().unwrap();
        match (&*request.path, request.authorization.as_deref()) {
            ("/token?scope=repository%3Aapp%3Apull&service=s", Some("Basic dTpw")) => {
                ok(json!({"token": token, "expires_in": 300}))
            }
            (_, Some(header)) if header == format!("Bearer {token}") => ok("{}"),
            _ => with_header(
                401,
                r#"www-authenticate: Bearer realm="/token",service="s""#.into(),
            ),
        }
    })
    .await;
    let registries = listing(&[]);
    let lookup = with_login(tag_lookup(&registry), &registry.host);
    for (token, logins) in [("first", 1), ("first", 0), ("second", 1)] {
        *valid.lock().unwrap() = token;
        assert!(ask(&registries, &lookup).await.is_ok());
        let requests = registry.requests();
        assert_eq!(
            requests
                .iter()
                .filter(|it| it.path.starts_with("/token"))
                .count(),
            logins
        );
    }
    assert_unreadable(ask(&registries, &tag_lookup(&registry)).await, "401");
}

#[tokio::test]
async fn attestations_come_from_every_page_of_referrers_and_only_from_the_attestor() {
    let (registry, contents) = start().await;
    for (seed, predicate) in [(1, "first"), (2, "forged"), (1, "last")] {
        contents.lock().unwrap().attest(seed, predicate);
    }
    let mut lookup = signature_by(&registry, 1);
    lookup.question = Question::Attestations {
        attestor: attestor(1),
        predicate_type: "t".into(),
    };
    let answer = ask(&listing(&[]), &lookup).await.unwrap();
    let statements: Vec<serde_json::Value> = serde_json::from_str(&answer).unwrap();
    assert_eq!(
        Vec::from_iter(statements.iter().map(|it| &it["predicate"])),
        ["first", "last"]
    );
}

#[tokio::test]
async fn an_outage_at_any_step_is_neither_a_verdict_nor_remembered() {
    let (registry, contents) = start().await;
    contents.lock().unwrap().attest(1, "");
    let (registries, lookup) = (listing(&[]), signature_by(&registry, 1));
    for part in ["/referrers/", ".sig", "/manifests/sha256:", "/blobs/"] {
        for code in [429, 500, 503] {
            contents.lock().unwrap().failure = Some((part, code));
            let answer = ask(&registries, &lookup).await;
            assert!(
                matches!(answer, Err(ImageError::Unavailable(_))),
                "{part} {answer:?}"
            );
        }
    }
    contents.lock().unwrap().failure = None;
    assert_eq!(ask(&registries, &lookup).await.as_deref(), Ok("true"));
}

#[tokio::test]
async fn the_cache_is_by_digest_and_attestor() {
    let (registry, contents) = start().await;
    contents.lock().unwrap().attest(1, "");
    let registries = listing(&[]);
    assert!(ask(&registries, &signature_by(&registry, 1)).await.is_ok());
    registry.requests();
    assert!(ask(&registries, &signature_by(&registry, 1)).await.is_ok());
    assert!(registry.requests().is_empty());

    let mut other = signature_by(&registry, 2);
    let unsigned = Err(ImageError::NotVerified(
        "no matching signatures: invalid signature".into(),
    ));
    assert_eq!(ask(&registries, &other).await, unsigned);
    contents.lock().unwrap().attest(2, "");
    assert_eq!(ask(&registries, &other).await, unsigned);
    other.use_cache = false;
    assert!(ask(&registries, &other).await.is_ok());
}

#[tokio::test]
async fn a_tag_is_resolved_in_every_review() {
    let manifest = Arc::new(Mutex::new(""));
    let current = manifest.clone();
    let registry = Server::start(move |_| ok(current.lock().unwrap())).await;
    let registries = listing(&[]);
    for text in ["old", "new"] {
        *manifest.lock().unwrap() = text;
        let digest = ask(&registries, &tag_lookup(&registry)).await;
        assert_eq!(digest, Ok(format!("{:?}", sha256(text.as_bytes()))));
    }
}

#[tokio::test]
async fn attestors_share_a_reviews_requests() {
    let (registry, contents) = start().await;
    contents.lock().unwrap().attest(1, "");
    let (registries, review) = (listing(&[]), Review::default());
    let deadline = Instant::now() + Duration::from_secs(60);
    let lookups = [1, 2].map(|seed| signature_by(&registry, seed));
    let [first, second] = lookups
        .each_ref()
        .map(|it| registries.answer(&review, it, deadline));
    let (first, second) = join(first, second).await;
    assert!(first.is_ok() && second.is_err());
    assert_eq!(registry.requests().len(), 4);
}

#[tokio::test]
async fn json_that_would_fill_the_memory_is_not_parsed() {
    let empty_objects = || vec![json!({}); 20_000];
    let (registry, contents) = start().await;
    let lookup = signature_by(&registry, 1);
    let refer_to = |manifest| {
        let mut contents = contents.lock().unwrap();
        contents.referrers = vec![contents.add(manifest)];
    };

    refer_to(json!({"layers": empty_objects()}));
    assert_unreadable(
        ask(&listing(&[]), &lookup).await,
        "a manifest has too many entries",
    );

    let bundle = contents.lock().unwrap().add(json!(empty_objects()));
    let media_type = "application/vnd.dev.sigstore.bundle.v0.3+json";
    refer_to(json!({"layers": [{"mediaType": media_type, "digest": bundle}]}));
    let reason = "no matching signatures: the signature has too many entries";
    assert_eq!(
        ask(&listing(&[]), &lookup).await,
        Err(ImageError::NotVerified(reason.into()))
    );

    let registry = Server::start(move |request| match request.path.contains("/referrers/") {
        true => ok(json!({"manifests": empty_objects()})),
        false => status(404),
    })
    .await;
    assert_unreadable(
        ask(&listing(&[]), &signature_by(&registry, 1)).await,
        "too many referrers",
    );
}

#[tokio::test]
async fn an_attestation_that_is_listed_twice_counts_once() {
    let (registry, contents) = start().await;
    {
        let mut contents = contents.lock().unwrap();
        contents.attest(1, "only");
        let manifest = &contents.by_digest[&contents.referrers[0]];
        let layer =
            serde_json::from_str::<serde_json::Value>(manifest).unwrap()["layers"][0].take();
        contents.referrers = vec![contents.add(json!({"layers": [layer, layer]}))];
    }
    let mut lookup = signature_by(&registry, 1);
    lookup.question = Question::Attestations {
        attestor: attestor(1),
        predicate_type: "t".into(),
    };
    let answer = ask(&listing(&[]), &lookup).await.unwrap();
    assert_eq!(answer.matches("only").count(), 1);
}

#[tokio::test]
async fn images_that_share_a_large_blob_cannot_fill_the_memory() {
    let (registry, contents) = start().await;
    let config = contents.lock().unwrap().add(json!("x".repeat(1 << 20)));
    let (registries, review) = (listing(&[]), Review::default());
    let deadline = Instant::now() + Duration::from_secs(60);
    for number in 1..=64 {
        let manifest = json!({"config": {"digest": config}, "number": number});
        let digest = contents.lock().unwrap().add(manifest);
        let lookup = lookup(&registry, &format!("@{digest}"), Question::Metadata);
        let answer = registries.answer(&review, &lookup, deadline).await;
        assert_eq!(answer.is_ok(), number < 64, "{number}");
    }
}
