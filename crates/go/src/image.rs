//! References to container images, as go-containerregistry reads them.

use admission::quote;
use admission_value::{Error, Result};

const DOCKER_HUB: &str = "index.docker.io";

/// A reference to a container image.
#[derive(Debug, PartialEq, Eq)]
pub struct Reference {
    /// The host, with its port if it has one.
    pub registry: String,
    /// The path, such as `library/nginx`.
    pub repository: String,
    /// It is empty where there is a digest.
    pub tag: String,
    /// Such as `sha256:…`, or empty.
    pub digest: String,
}

impl Reference {
    /// Reads `text`, and fills in Docker Hub and the tag `latest` where it has none.
    pub fn parse(text: &str) -> Result<Self> {
        let (name, digest) = text.split_once('@').unwrap_or((text, ""));
        let tagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (name, tag) = tagged.unwrap_or((name, ""));
        let is_registry = |first: &str| first.contains(['.', ':']) || first == "localhost";
        let (registry, repository) = match name.split_once('/') {
            Some(("docker.io", rest)) => (DOCKER_HUB, rest),
            Some((first, rest)) if is_registry(first) => (first, rest),
            _ => (DOCKER_HUB, name),
        };

        let is_word = |it: u8| it.is_ascii_alphanumeric() || b"_-.".contains(&it);
        let is_sha256 = |hex: &str| {
            hex.len() == 64
                && hex
                    .bytes()
                    .all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
        };
        let is_valid = registry
            .bytes()
            .all(|it| is_word(it) || b":[]".contains(&it))
            && (2..=255).contains(&repository.len())
            && repository
                .bytes()
                .all(|it| it == b'/' || is_word(it) && !it.is_ascii_uppercase())
            && tag.len() <= 128
            && tag.bytes().all(is_word)
            && (!text.contains('@') || digest.strip_prefix("sha256:").is_some_and(is_sha256));
        if !is_valid {
            return Err(Error::failed(format!(
                "could not parse reference: {}",
                quote(text)
            )));
        }

        let is_official = registry == DOCKER_HUB && !repository.contains('/');
        Ok(Self {
            registry: registry.to_owned(),
            repository: format!("{}{repository}", if is_official { "library/" } else { "" }),
            tag: match (tag, digest) {
                ("", "") => "latest",
                (tag, "") => tag,
                _ => "",
            }
            .to_owned(),
            digest: digest.to_owned(),
        })
    }
}
