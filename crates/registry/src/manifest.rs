//! Manifests, indexes and blobs, each checked against its digest.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::Method;
use ring::digest::{SHA256, digest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::limits::has_few_values;
use crate::repository::Repository;
use crate::{Result, unreadable};

/// The OCI distribution specification asks every client to accept this much.
pub(crate) const MOST_MANIFEST_BYTES: usize = 4 << 20;
const MOST_BLOB_BYTES: usize = 16 << 20;

/// An image's manifest, or an index.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Manifest {
    config: Option<Descriptor>,
    pub layers: Option<Vec<Descriptor>>,
    pub manifests: Option<Vec<Descriptor>>,
    pub annotations: Option<BTreeMap<String, String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Descriptor {
    pub media_type: String,
    pub artifact_type: Option<String>,
    pub digest: String,
    pub annotations: Option<BTreeMap<String, String>>,
    platform: Option<Platform>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
}

#[derive(Serialize)]
pub(crate) struct Metadata {
    index: Option<Box<RawValue>>,
    manifest: Box<RawValue>,
    config: Box<RawValue>,
}

impl Manifest {
    pub fn parse(text: &[u8]) -> Result<Self> {
        if !has_few_values(text) {
            return Err(unreadable("a manifest has too many entries"));
        }
        parse(text)
    }
}

impl Descriptor {
    pub fn annotation(&self, name: &str) -> Option<&str> {
        let value = self.annotations.as_ref()?.get(name)?;
        Some(value.as_str()).filter(|it| !it.is_empty())
    }
}

/// The digest that a tag names now. `HEAD` is tried first, which Docker Hub does not count as a pull.
pub(crate) async fn digest_of(repository: &Repository<'_>, tag: &str) -> Result<String> {
    let resource = tag_resource(tag)?;
    let missing = || unreadable(format!("{}:{tag} was not found", repository.name()));
    let head = repository
        .request(Method::HEAD, &resource, MOST_MANIFEST_BYTES)
        .await?;
    match head.header("docker-content-digest") {
        Some(digest) if head.status.is_success() && is_digest(digest) => Ok(digest.to_owned()),
        _ => {
            let reply = repository
                .find(Method::GET, &resource, MOST_MANIFEST_BYTES)
                .await?;
            Ok(sha256(&reply.ok_or_else(missing)?.body))
        }
    }
}

/// An image's manifest and configuration. Of an index, it is the image for linux/amd64, as it is
/// for crane and Kyverno.
pub(crate) async fn metadata(repository: &Repository<'_>, digest: &str) -> Result<Metadata> {
    let mut index = None;
    let mut text = manifest_text(repository, digest).await?;
    if let Some(images) = Manifest::parse(&text)?.manifests {
        let is_wanted = |it: &Platform| it.os == "linux" && it.architecture == "amd64";
        let image = (images
            .iter()
            .find(|it| it.platform.as_ref().is_none_or(is_wanted)))
        .ok_or_else(|| unreadable("no child with platform linux/amd64 in index"))?;
        index = Some(parse(&text)?);
        text = manifest_text(repository, &image.digest).await?;
    }
    let config = Manifest::parse(&text)?.config;
    let config = config.ok_or_else(|| unreadable("the image's manifest has no config"))?;
    Ok(Metadata {
        index,
        manifest: parse(&text)?,
        config: parse(&blob(repository, &config.digest).await?)?,
    })
}

/// The manifest with a tag. It is empty if there is none.
pub(crate) async fn tagged(repository: &Repository<'_>, tag: &str) -> Result<Manifest> {
    let resource = tag_resource(tag)?;
    let reply = repository
        .find(Method::GET, &resource, MOST_MANIFEST_BYTES)
        .await?;
    reply.map_or_else(|| Ok(Manifest::default()), |it| Manifest::parse(&it.body))
}

pub(crate) async fn manifest_text(repository: &Repository<'_>, digest: &str) -> Result<Bytes> {
    let found = find_by_digest(repository, "manifests", digest, MOST_MANIFEST_BYTES).await?;
    found.ok_or_else(|| unreadable(format!("{}@{digest} was not found", repository.name())))
}

pub(crate) async fn blob(repository: &Repository<'_>, digest: &str) -> Result<Bytes> {
    let found = find_by_digest(repository, "blobs", digest, MOST_BLOB_BYTES).await?;
    found.ok_or_else(|| unreadable(format!("{} has no blob {digest}", repository.name())))
}

pub(crate) async fn find_by_digest(
    repository: &Repository<'_>,
    kind: &str,
    digest: &str,
    most_bytes: usize,
) -> Result<Option<Bytes>> {
    if !is_digest(digest) {
        return Err(unreadable("a manifest has a digest that is not SHA-256"));
    }
    let resource = format!("{kind}/{digest}");
    match repository.find(Method::GET, &resource, most_bytes).await? {
        Some(reply) if sha256(&reply.body) != digest => Err(unreadable(format!(
            "the registry's content for {digest} has another digest"
        ))),
        reply => Ok(reply.map(|it| it.body)),
    }
}

/// The error does not quote the reply.
fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T> {
    serde_json::from_slice(text).map_err(|_| unreadable("the registry's reply could not be read"))
}

fn tag_resource(tag: &str) -> Result<String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    if tag.is_empty() || tag.starts_with('.') || !tag.bytes().all(is_allowed) {
        return Err(unreadable(format!("{tag:?} is not a tag")));
    }
    Ok(format!("manifests/{tag}"))
}

fn is_digest(text: &str) -> bool {
    let is_hex = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    (text.strip_prefix("sha256:")).is_some_and(|hex| hex.len() == 64 && hex.bytes().all(is_hex))
}

fn sha256(content: &[u8]) -> String {
    format!("sha256:{}", hex::encode(digest(&SHA256, content)))
}
