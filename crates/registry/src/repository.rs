//! Requests to one repository, by the OCI distribution API: logging in, and following redirects.

use std::time::Duration;

use admission_go::image::Reference;
use admission_image::{Access, ImageError, ecr_registry};
use http::header::{ACCEPT, AUTHORIZATION};
use http::{HeaderValue, Method, Request, StatusCode};
use http_body_util::Full;
use serde::Deserialize;
use url::Url;

use crate::aws::Aws;
use crate::cache::{Key, key_of};
use crate::client::{Addresses, Reply, authority};
use crate::login::{self, Challenge, Session};
use crate::review::Review;
use crate::{Registries, Result, address, unreadable};

const MOST_REDIRECTS: usize = 5;
const MOST_TOKEN_BYTES: usize = 1 << 20;
const LONGEST_SESSION: Duration = Duration::from_secs(3600);

const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json, */*;q=0.1";

/// One repository, as one rule may reach it in one review.
pub(crate) struct Repository<'a> {
    pub registries: &'a Registries,
    pub review: &'a Review,
    access: &'a Access,
    host: String,
    path: String,
    /// A hash of `access`, `host` and `path`, so that no rule gets what another's credentials fetched.
    key: Key,
}

#[derive(Deserialize)]
struct Token {
    token: Option<String>,
    access_token: Option<String>,
    expires_in: Option<u64>,
}

impl<'a> Repository<'a> {
    pub fn new(
        registries: &'a Registries,
        review: &'a Review,
        access: &'a Access,
        reference: &Reference,
    ) -> Result<Self> {
        let (host, path) = (&reference.registry, &reference.repository);
        if path.split('/').any(|it| ["", ".", ".."].contains(&it)) {
            return Err(unreadable(format!("{path:?} is not a repository's name")));
        }
        Ok(Self {
            registries,
            review,
            access,
            host: host.to_ascii_lowercase(),
            path: path.clone(),
            key: key_of(&(host, path, access)),
        })
    }

    /// The reply for `/v2/REPOSITORY/RESOURCE`. It is never a redirect, or a sign of an outage.
    pub async fn request(
        &self,
        method: Method,
        resource: &str,
        most_bytes: usize,
    ) -> Result<Reply> {
        let key = (self.key, method.as_str(), resource);
        let fetch = async {
            let (url, reply) = self.ask_registry(&method, resource, most_bytes).await?;
            self.follow_redirects(&method, url, reply, most_bytes).await
        };
        self.review.replies.get(&key, Box::pin(fetch)).await
    }

    /// The same, or `None` if there is no such thing.
    pub async fn find(
        &self,
        method: Method,
        resource: &str,
        most_bytes: usize,
    ) -> Result<Option<Reply>> {
        let reply = self.request(method, resource, most_bytes).await?;
        match reply.status {
            StatusCode::OK => Ok(Some(reply)),
            StatusCode::NOT_FOUND => Ok(None),
            status => Err(self.refusal(status)),
        }
    }

    pub fn name(&self) -> String {
        format!("{}/{}", self.host, self.path)
    }

    /// Whether `host`, with its port if it has one, may have a private address.
    pub fn is_listed(&self, host: &str) -> bool {
        let host = host.strip_suffix(":443").unwrap_or(host);
        let is_same =
            |it: &String| (it.strip_suffix(":443").unwrap_or(it)).eq_ignore_ascii_case(host);
        let name = host.rsplit_once(':').map_or(host, |(name, _)| name);
        self.access.hosts.iter().any(is_same)
            || (self.registries.hosts.iter()).any(|it| is_same(it) || it.eq_ignore_ascii_case(name))
    }

    /// The registry's own reply, after logging in if it asks for that.
    async fn ask_registry(
        &self,
        method: &Method,
        resource: &str,
        most_bytes: usize,
    ) -> Result<(Url, Reply)> {
        let send = |session: Session| async move {
            let url = self.url(session.scheme, resource)?;
            let reply = self.send(method, &url, session.authorization, most_bytes);
            reply.await.map(|reply| (url, reply))
        };
        let anonymous = |scheme| Session {
            scheme,
            authorization: None,
        };

        let (mut session, other_scheme) = match self.registries.sessions.get(&self.key) {
            Some(session) => (session, None),
            None => {
                let (first, second) = self.schemes()?;
                (anonymous(first), second)
            }
        };
        let mut result = send(session.clone()).await;
        let is_wrong_scheme = match &result {
            Ok((_, reply)) => session.scheme == "http" && reply.status == StatusCode::BAD_REQUEST,
            Err(error) => matches!(error, ImageError::Unavailable(_)),
        };
        if let Some(scheme) = other_scheme.filter(|_| is_wrong_scheme)
            && let Ok((url, reply)) = send(anonymous(scheme)).await
            // An HTTPS registry that was down for a moment may well redirect on its HTTP port.
            && !(scheme == "http" && reply.status.is_redirection())
        {
            (session, result) = (anonymous(scheme), Ok((url, reply)));
            self.keep(&session, LONGEST_SESSION);
        }

        let (url, reply) = result?;
        let challenge = reply.header("www-authenticate").and_then(Challenge::parse);
        match challenge.filter(|_| reply.status == StatusCode::UNAUTHORIZED) {
            Some(challenge) => {
                let log_in = Box::pin(self.log_in(session.scheme, challenge));
                send(self.review.sessions.get(&self.key, log_in).await?).await
            }
            None => Ok((url, reply)),
        }
    }

    /// The scheme to try first, and the one to try if that fails.
    fn schemes(&self) -> Result<(&'static str, Option<&'static str>)> {
        if address::is_loopback(&self.url("https", "")?) {
            return Ok(("http", Some("https")));
        }
        // ECR speaks only HTTPS, and its token is good for all that the role may read.
        let may_use_http = self.access.allow_insecure && ecr_registry(&self.host).is_none();
        Ok(("https", may_use_http.then_some("http")))
    }

    async fn log_in(&self, scheme: &'static str, challenge: Challenge) -> Result<Session> {
        let secrets = &self.access.pull_secrets;
        let mut credential = login::from_pull_secrets(secrets, &self.host, &self.path)?;
        if let (None, Some((_, region))) = (&credential, ecr_registry(&self.host)) {
            credential = Some(self.aws().ecr_login(region).await?);
        }
        let (authorization, life) = match challenge {
            Challenge::Basic => {
                let missing = || self.refusal(StatusCode::UNAUTHORIZED);
                (credential.ok_or_else(missing)?, LONGEST_SESSION)
            }
            Challenge::Bearer { realm, service } => {
                let registry = self.url(scheme, "")?;
                let mut realm = self.next_url(&registry, &realm)?;
                if credential.is_some()
                    && realm.scheme() != "https"
                    && realm.origin() != registry.origin()
                {
                    let host = &self.host;
                    return Err(unreadable(format!(
                        "the token realm of {host} is not HTTPS"
                    )));
                }
                (realm.query_pairs_mut())
                    .append_pair("scope", &format!("repository:{}:pull", self.path))
                    .extend_pairs(service.map(|it| ("service", it)));
                self.token(realm, credential).await?
            }
        };
        let session = Session {
            scheme,
            authorization: Some(authorization),
        };
        self.keep(&session, life);
        Ok(session)
    }

    /// A bearer token, and how long it is good for.
    async fn token(
        &self,
        realm: Url,
        credential: Option<HeaderValue>,
    ) -> Result<(HeaderValue, Duration)> {
        let reply = self
            .send(&Method::GET, &realm, credential, MOST_TOKEN_BYTES)
            .await?;
        let reply = self.follow_redirects(&Method::GET, realm, reply, MOST_TOKEN_BYTES);
        let reply = reply.await?;
        if reply.status != StatusCode::OK {
            return Err(self.refusal(reply.status));
        }
        let missing = || unreadable(format!("the token realm of {} gave no token", self.host));
        let token: Token = serde_json::from_slice(&reply.body).map_err(|_| missing())?;
        let life = Duration::from_secs(token.expires_in.unwrap_or(60)).min(LONGEST_SESSION);
        let text = token
            .access_token
            .filter(|it| !it.is_empty())
            .or(token.token);
        Ok((
            login::authorization("Bearer", &text.ok_or_else(missing)?)?,
            life,
        ))
    }

    pub(crate) fn aws(&self) -> Aws<'_> {
        let (client, review) = (&self.registries.client, self.review);
        Aws { client, review }
    }

    fn keep(&self, session: &Session, life: Duration) {
        let bytes = session.authorization.as_ref().map_or(0, HeaderValue::len);
        (self.registries.sessions).insert(self.key, session.clone(), bytes, life);
    }

    /// No credential is sent, and no challenge is answered, even on the same host.
    async fn follow_redirects(
        &self,
        method: &Method,
        mut url: Url,
        mut reply: Reply,
        most_bytes: usize,
    ) -> Result<Reply> {
        let mut redirects = 0;
        while let Some(location) = reply
            .header("location")
            .filter(|_| reply.status.is_redirection())
        {
            redirects += 1;
            if redirects > MOST_REDIRECTS {
                return Err(unreadable(format!("{} redirects too often", self.host)));
            }
            url = self.next_url(&url, location)?;
            reply = self.send(method, &url, None, most_bytes).await?;
        }
        let status = reply.status;
        let is_busy =
            [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status);
        if is_busy || status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED {
            let host = authority(&url);
            return Err(ImageError::Unavailable(format!("{host} answered {status}")));
        }
        Ok(reply)
    }

    /// The URL that a reply from `from` names. It never leads from HTTPS to HTTP.
    fn next_url(&self, from: &Url, location: &str) -> Result<Url> {
        let is_usable = |url: &Url| {
            let has_login = !url.username().is_empty() || url.password().is_some();
            ["https", from.scheme()].contains(&url.scheme()) && !has_login
        };
        (from.join(location).ok().filter(is_usable))
            .ok_or_else(|| unreadable(format!("{} names a URL that is not HTTPS", self.host)))
    }

    async fn send(
        &self,
        method: &Method,
        url: &Url,
        authorization: Option<HeaderValue>,
        most_bytes: usize,
    ) -> Result<Reply> {
        let mut request = Request::builder().method(method).uri(url.as_str());
        request = request.header(ACCEPT, MANIFEST_TYPES);
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let request = request.body(Full::default()).map_err(unreadable)?;
        let (client, limits) = (&self.registries.client, &self.review.limits);
        (client.send(limits, request, self.addresses_for(url), most_bytes)).await
    }

    /// Anyone can run a registry that is not listed. It must not be able to name a private token
    /// realm, and so be sent that realm's token.
    fn addresses_for(&self, url: &Url) -> Addresses {
        match self.is_listed(&self.host) && self.is_listed(authority(url)) {
            true => Addresses::Any,
            false => Addresses::Public,
        }
    }

    fn url(&self, scheme: &str, resource: &str) -> Result<Url> {
        let Self { host, path, .. } = self;
        Url::parse(&format!("{scheme}://{host}/v2/{path}/{resource}"))
            .map_err(|_| unreadable(format!("{host:?} is not a registry's name")))
    }

    fn refusal(&self, status: StatusCode) -> ImageError {
        let advice = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                ": it does not exist, or no credential allows reading it"
            }
            _ => "",
        };
        unreadable(format!("{} answered {status}{advice}", self.name()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_repository<T>(host: &str, access: &Access, read: impl Fn(&Repository<'_>) -> T) -> T {
        let registries = Registries::new(vec!["a.internal".into(), "b.internal".into()], None);
        let reference = Reference::parse(&format!("{host}/app:v1")).unwrap();
        read(&Repository::new(&registries, &Review::default(), access, &reference).unwrap())
    }

    #[test]
    fn only_a_listed_registry_leads_to_a_listed_private_host() {
        for (registry, next, expected) in [
            ("a.internal", "a.internal", Addresses::Any),
            ("a.internal", "b.internal", Addresses::Any),
            ("a.internal", "c.internal", Addresses::Public),
            ("example.com", "a.internal", Addresses::Public),
        ] {
            let url = Url::parse(&format!("https://{next}/token")).unwrap();
            let found = with_repository(registry, &Access::default(), |it| it.addresses_for(&url));
            assert_eq!(found, expected, "{registry} to {next}");
        }
    }

    #[test]
    fn plain_http_must_be_allowed_and_is_never_tried_for_ecr() {
        let ecr = "123456789012.dkr.ecr.eu-west-1.amazonaws.com";
        for (registry, allow_insecure, expected) in [
            ("example.com", false, None),
            ("example.com", true, Some("http")),
            (ecr, true, None),
        ] {
            let access = Access {
                allow_insecure,
                ..Access::default()
            };
            let schemes = with_repository(registry, &access, |it| it.schemes().unwrap());
            assert_eq!(schemes, ("https", expected), "{registry}");
        }
    }
}
