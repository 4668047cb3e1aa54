//! References to container images, as go-containerregistry reads them.

use admission::quote;
use admission_value::{Error, Result};

const DOCKER_HUB: &str = "index.docker.io";

/// `image` as a policy would spell it: with Docker Hub and its `library/` filled in, the host in
/// lower case, and no default port. Another spelling of the same host must not get past a glob.
pub fn usual_spelling(image: &str) -> String {
    let is_registry =
        |(first, _): &(&str, &str)| first.contains(['.', ':']) || *first == "localhost";
    let (host, rest) = (image.split_once('/').filter(is_registry)).unwrap_or((DOCKER_HUB, image));
    let host = host.to_ascii_lowercase();
    // Go dials the port 0443 as 443.
    let (name, port) = (host.rsplit_once(':'))
        .and_then(|(name, port)| Some((name, port.parse::<u16>().ok()?)))
        .unwrap_or((&host, 443));
    match (name.trim_end_matches('.'), port) {
        ("docker.io" | "registry-1.docker.io" | DOCKER_HUB, 443) => {
            let library = if rest.contains('/') { "" } else { "library/" };
            format!("docker.io/{library}{rest}")
        }
        (name, 443) => format!("{name}/{rest}"),
        (name, port) => format!("{name}:{port}/{rest}"),
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_has_one_usual_spelling() {
        for image in [
            "ghcr.io/a/b:V1",
            "GHCR.IO/a/b:V1",
            "ghcr.io:443/a/b:V1",
            "ghcr.io:0443/a/b:V1",
            "ghcr.io./a/b:V1",
        ] {
            assert_eq!(usual_spelling(image), "ghcr.io/a/b:V1");
        }
        for image in [
            "nginx:1",
            "library/nginx:1",
            "Docker.io/nginx:1",
            "index.docker.io/nginx:1",
        ] {
            assert_eq!(usual_spelling(image), "docker.io/library/nginx:1");
        }
        for image in ["a.test:5000/b", "a.test:05000/b", "A.test.:5000/b"] {
            assert_eq!(usual_spelling(image), "a.test:5000/b");
        }
        assert_eq!(usual_spelling("[::1]/a"), "[::1]/a");
    }
}
