//! Container images as Kyverno's classic policies see them.
//!
//! They are read by the grammar of the Go package distribution/reference. Kyverno's CEL policies
//! use another package, which says `index.docker.io/library/nginx` for `docker.io/nginx`.

use std::fmt;

use admission::shorten;
use admission_value::{Error, Result};

/// That of an image which names none.
pub const DEFAULT_REGISTRY: &str = "docker.io";
/// The most characters that an image's path may have.
pub const LONGEST_PATH: usize = 255;

/// The parts of a reference to an image. It is shown with its digest, or else its tag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageInfo {
    /// The host, with its port if it has one.
    pub registry: String,
    /// The last segment of the path.
    pub name: String,
    /// Such as `team/app`.
    pub path: String,
    /// It is `latest` where there is neither a tag nor a digest.
    pub tag: String,
    /// Such as `sha256:…`, or empty.
    pub digest: String,
}

impl ImageInfo {
    /// Reads `image`, which is on Docker Hub unless it names a registry.
    pub fn parse(image: &str) -> Result<Self> {
        let is_registry = |first: &str| {
            first == "localhost"
                || first.contains(|it: char| ".:".contains(it) || it.is_uppercase())
        };
        let image = match image.split_once('/') {
            Some((first, _)) if is_registry(first) => image.to_owned(),
            _ => format!("{DEFAULT_REGISTRY}/{image}"),
        };
        let Some(info) = Self::split(&image) else {
            return Err(bad_image(
                &image,
                match Self::split(&image.to_lowercase()) {
                    Some(_) => "repository name must be lowercase",
                    None => "invalid reference format",
                },
            ));
        };
        match info.problem() {
            Some(problem) => Err(bad_image(&image, problem)),
            None => Ok(info),
        }
    }

    /// With its tag, even if it has a digest.
    pub fn reference_with_tag(&self) -> String {
        format!("{}:{}", self.repository(), self.tag)
    }

    fn repository(&self) -> String {
        match self.registry.as_str() {
            "" => self.path.clone(),
            registry => format!("{registry}/{}", self.path),
        }
    }

    fn split(image: &str) -> Option<Self> {
        let (named, digest) = image
            .split_once('@')
            .map_or((image, None), |(a, b)| (a, Some(b)));
        let tagged = named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (repository, tag) = tagged.map_or((named, None), |(a, b)| (a, Some(b)));
        let hosted = repository
            .split_once('/')
            .filter(|(first, _)| is_host(first));
        let (registry, path) = hosted.unwrap_or(("", repository));
        let is_valid = path.split('/').all(is_segment)
            && tag.is_none_or(is_tag)
            && digest.is_none_or(is_digest);
        is_valid.then(|| Self {
            registry: registry.to_owned(),
            name: path.rsplit('/').next().unwrap_or(path).to_owned(),
            path: path.to_owned(),
            tag: tag
                .unwrap_or(if digest.is_none() { "latest" } else { "" })
                .to_owned(),
            digest: digest.unwrap_or_default().to_owned(),
        })
    }

    /// What the grammar allows, and the package refuses all the same.
    fn problem(&self) -> Option<&'static str> {
        if self.path.len() > LONGEST_PATH {
            return Some("repository name must not be more than 255 characters");
        }
        match self.digest.split_once(':')? {
            (name, _) if !["sha256", "sha384", "sha512"].contains(&name) => {
                Some("unsupported digest algorithm")
            }
            (name, hex) if name[3..] != (4 * hex.len()).to_string() => {
                Some("invalid checksum digest length")
            }
            (_, hex) if hex.contains(char::is_uppercase) => Some("invalid checksum digest format"),
            _ => None,
        }
    }
}

impl fmt::Display for ImageInfo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.digest.as_str() {
            "" => formatter.write_str(&self.reference_with_tag()),
            digest => write!(formatter, "{}@{digest}", self.repository()),
        }
    }
}

fn bad_image(image: &str, problem: &str) -> Error {
    Error::failed(format!(
        "bad image: {}, defaultRegistry: {DEFAULT_REGISTRY}, enableDefaultRegistryMutation: true: {problem}",
        shorten(image, 2 * LONGEST_PATH)
    ))
}

fn is_made_of(text: &str, belongs: impl Fn(u8) -> bool) -> bool {
    !text.is_empty() && text.bytes().all(belongs)
}

fn is_host(text: &str) -> bool {
    let with_port = text
        .rsplit_once(':')
        .filter(|(_, port)| is_made_of(port, |it| it.is_ascii_digit()));
    let host = with_port.map_or(text, |(host, _)| host);
    match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        Some(address) => is_made_of(address, |it| it.is_ascii_hexdigit() || it == b':'),
        None => host.split('.').all(|label| {
            label.trim_matches('-') == label
                && is_made_of(label, |it| it.is_ascii_alphanumeric() || it == b'-')
        }),
    }
}

fn is_segment(text: &str) -> bool {
    let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit();
    let is_separator = |it: &str| matches!(it, "." | "_" | "__") || it.bytes().all(|it| it == b'-');
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.split(is_plain).all(is_separator)
}

fn is_tag(text: &str) -> bool {
    text.len() <= 128
        && !text.starts_with(['.', '-'])
        && is_made_of(text, |it| {
            it.is_ascii_alphanumeric() || b"_.-".contains(&it)
        })
}

fn is_digest(text: &str) -> bool {
    let is_word = |it: &str| {
        it.starts_with(char::is_alphabetic) && is_made_of(it, |it| it.is_ascii_alphanumeric())
    };
    text.split_once(':').is_some_and(|(algorithm, hex)| {
        algorithm.split(['-', '_', '+', '.']).all(is_word)
            && hex.len() >= 32
            && is_made_of(hex, |it| it.is_ascii_hexdigit())
    })
}
