//! The credential for a repository, and what a registry asks for in `WWW-Authenticate`.

use std::collections::BTreeMap;

use admission_image::PullSecret;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderValue;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::{Result, unreadable};

/// How a repository was last reached.
#[derive(Clone)]
pub(crate) struct Session {
    pub scheme: &'static str,
    pub authorization: Option<HeaderValue>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum DockerConfig {
    Current { auths: BTreeMap<String, Login> },
    Legacy(BTreeMap<String, Login>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Login {
    auth: String,
    username: String,
    password: String,
}

/// The `Authorization` header from the first Secret that has an entry for the repository. Of a
/// Secret's entries, the most specific counts, as it does for the kubelet.
pub(crate) fn from_pull_secrets(
    secrets: &[PullSecret],
    host: &str,
    path: &str,
) -> Result<Option<HeaderValue>> {
    for secret in secrets {
        let (DockerConfig::Current { auths: logins } | DockerConfig::Legacy(logins)) =
            serde_json::from_str(&secret.0)
                .map_err(|_| unreadable("a pull Secret does not hold a Docker configuration"))?;
        let matching = logins.iter().filter(|(scope, _)| covers(scope, host, path));
        if let Some((_, login)) = matching.max_by_key(|(scope, _)| scope.len()) {
            return match login.auth.as_str() {
                "" => {
                    let pair = format!("{}:{}", login.username, login.password);
                    authorization("Basic", &STANDARD.encode(pair))
                }
                auth => authorization("Basic", auth),
            }
            .map(Some);
        }
    }
    Ok(None)
}

/// Whether an entry such as `https://*.example.com/team` is for a repository. A wildcard stands
/// for a part of one label, and the port must be the same.
fn covers(scope: &str, host: &str, path: &str) -> bool {
    let scope = scope.split_once("://").map_or(scope, |(_, rest)| rest);
    let (pattern, prefix) = scope.split_once('/').unwrap_or((scope, ""));
    let pattern = match pattern {
        "docker.io" | "registry-1.docker.io" => "index.docker.io",
        other => other,
    };
    let [(pattern, wanted_port), (name, port)] =
        [pattern, host].map(|it| it.rsplit_once(':').unwrap_or((it, "")));
    let is_host = wanted_port == port
        && pattern.split('.').count() == name.split('.').count()
        && (pattern.split('.').zip(name.split('.')))
            .all(|(pattern, label)| WildMatch::new_case_insensitive(pattern).matches(label));
    let is_path = match prefix.trim_end_matches('/') {
        "" | "v1" | "v2" => true,
        prefix => {
            (path.strip_prefix(prefix)).is_some_and(|it| it.is_empty() || it.starts_with('/'))
        }
    };
    is_host && is_path
}

/// A header that `Debug` does not show.
pub(crate) fn authorization(scheme: &str, token: &str) -> Result<HeaderValue> {
    let mut header = HeaderValue::try_from(format!("{scheme} {}", token.trim()))
        .map_err(|_| unreadable("a credential has characters that HTTP cannot carry"))?;
    header.set_sensitive(true);
    Ok(header)
}

/// How a registry wants to be logged in to.
#[derive(Debug, PartialEq)]
pub(crate) enum Challenge {
    Basic,
    Bearer {
        realm: String,
        service: Option<String>,
    },
}

impl Challenge {
    pub fn parse(header: &str) -> Option<Self> {
        let (scheme, mut rest) = header.trim().split_once(' ').unwrap_or((header, ""));
        if !scheme.eq_ignore_ascii_case("bearer") {
            return scheme.eq_ignore_ascii_case("basic").then_some(Self::Basic);
        }
        let mut parameters = BTreeMap::new();
        while let Some((name, after)) = rest.split_once('=') {
            let value;
            (value, rest) = match after.strip_prefix('"') {
                Some(quoted) => quoted.split_once('"')?,
                None => after.split_once(',').unwrap_or((after, "")),
            };
            let name = name.trim_matches([' ', ',']).to_ascii_lowercase();
            parameters.insert(name, value.to_owned());
        }
        Some(Self::Bearer {
            realm: parameters.remove("realm")?,
            service: parameters.remove("service"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_covers_only_its_own_host_and_path() {
        for (scope, image, expected) in [
            ("ghcr.io", "ghcr.io/team/app", true),
            ("https://ghcr.io/", "ghcr.io/team/app", true),
            (
                "https://index.docker.io/v1/",
                "index.docker.io/team/app",
                true,
            ),
            ("docker.io", "index.docker.io/team/app", true),
            ("*.example.com", "eu.example.com/app", true),
            ("ghcr.io/team", "ghcr.io/team/app", true),
            ("ghcr.io/team", "ghcr.io/teams/app", false),
            ("ghcr.io", "ghcr.io.example.com/app", false),
            ("ghcr.io", "ghcr.io:8443/app", false),
            ("ghcr.io", "example.com/ghcr.io", false),
            ("*.example.com", "a.b.example.com/app", false),
        ] {
            let (host, path) = image.split_once('/').unwrap();
            assert_eq!(covers(scope, host, path), expected, "{scope} {image}");
        }
    }

    #[test]
    fn reads_both_formats_of_a_pull_secret() {
        for text in [
            r#"{"auths": {"a.io": {"auth": "eDp5"}, "a.io/app": {"auth": "dTpw"}}}"#,
            r#"{"a.io": {"username": "u", "password": "p"}}"#,
        ] {
            let header = from_pull_secrets(&[PullSecret(text.into())], "a.io", "app");
            assert_eq!(header.unwrap().unwrap(), "Basic dTpw");
        }
    }

    #[test]
    fn an_unreadable_pull_secret_is_an_error_that_does_not_quote_it() {
        let error = from_pull_secrets(&[PullSecret(r#""hunter2""#.into())], "a.io", "app");
        assert!(!error.unwrap_err().to_string().contains("hunter2"));
    }

    #[test]
    fn reads_challenges() {
        let header =
            r#"Bearer scope="repository:a:pull,push", Realm="https://a.io/t?b=c",service=a.io"#;
        let bearer = Challenge::Bearer {
            realm: "https://a.io/t?b=c".into(),
            service: Some("a.io".into()),
        };
        assert_eq!(Challenge::parse(header), Some(bearer));
        assert_eq!(
            Challenge::parse(r#"Basic realm="x""#),
            Some(Challenge::Basic)
        );
        assert_eq!(Challenge::parse("Negotiate"), None);
    }
}
