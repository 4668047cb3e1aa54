//! Keeps a role's credentials and the token signed with them, and renews each before it expires.

use std::time::{Duration, SystemTime};

use aws_config::sts::AssumeRoleProvider;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sdk_sts::error::SdkError;
use aws_sdk_sts::operation::assume_role::AssumeRoleError;
use http::HeaderValue;
use tokio::time::Instant;

use super::{Identity, sdk, token};
use crate::Error;
use crate::clock::Clock;
use crate::error::find_cause;
use crate::flight::{SingleFlight, within};

/// EKS takes a token for 15 minutes. The rest is room for clocks that disagree.
const TOKEN_LIFE: Duration = Duration::from_secs(10 * 60);
/// Credentials are renewed this long before they expire, or halfway if they are short-lived.
const RENEW_AHEAD: Duration = Duration::from_secs(5 * 60);
const DEFAULT_SESSION_NAME: &str = "lambda-admission";

pub(crate) struct Signer {
    identity: Identity,
    clock: Clock,
    cache: SingleFlight<Cache>,
}

#[derive(Default)]
struct Cache {
    credentials: Option<Perishable<Credentials>>,
    token: Option<Perishable<HeaderValue>>,
}

struct Perishable<T> {
    value: T,
    made: SystemTime,
    life: Duration,
}

impl Signer {
    pub(crate) fn new(identity: Identity, clock: Clock) -> Self {
        Self {
            identity,
            clock,
            cache: SingleFlight::default(),
        }
    }

    pub(crate) fn identity(&self) -> &Identity {
        &self.identity
    }

    pub(crate) async fn credentials(&self, deadline: Instant) -> Result<Credentials, Error> {
        let fetch = async |cache: &mut Cache| self.renew(cache, deadline).await;
        self.cache.run(deadline, "STS", fetch).await
    }

    /// The value of an `Authorization` header.
    pub(crate) async fn token(&self, deadline: Instant) -> Result<HeaderValue, Error> {
        let fetch = async |cache: &mut Cache| {
            let credentials = self.renew(cache, deadline).await?;
            if let Some(token) = self.fresh(&cache.token) {
                return Ok(token);
            }
            let region = Box::pin(self.identity.access.region()).await?;
            let made = self.clock.now();
            let value = token::bearer(&self.identity.cluster, region.as_ref(), credentials, made)?;
            let life = TOKEN_LIFE;
            Ok(cache
                .token
                .insert(Perishable { value, made, life })
                .value
                .clone())
        };
        self.cache.run(deadline, "STS", fetch).await
    }

    async fn renew(&self, cache: &mut Cache, deadline: Instant) -> Result<Credentials, Error> {
        if let Some(credentials) = self.fresh(&cache.credentials) {
            return Ok(credentials);
        }
        // A token dies with the credentials that signed it.
        cache.token = None;
        let value = within(deadline, "STS", Box::pin(self.fetch_credentials())).await?;
        let made = self.clock.now();
        let life = value.expiry().map_or(TOKEN_LIFE, |expiry| {
            let left = expiry.duration_since(made).unwrap_or_default();
            left - RENEW_AHEAD.min(left / 2)
        });
        Ok(cache
            .credentials
            .insert(Perishable { value, made, life })
            .value
            .clone())
    }

    fn fresh<T: Clone>(&self, cached: &Option<Perishable<T>>) -> Option<T> {
        let cached = cached.as_ref()?;
        let is_fresh = self.clock.is_within(cached.life, cached.made);
        is_fresh.then(|| cached.value.clone())
    }

    async fn fetch_credentials(&self) -> Result<Credentials, Error> {
        let identity = &self.identity;
        let Some(role) = &identity.role else {
            return identity.access.own_credentials().await;
        };
        let mut provider = AssumeRoleProvider::builder(role)
            .configure(&identity.access.load().await?)
            .session_name(
                identity
                    .session_name
                    .as_deref()
                    .unwrap_or(DEFAULT_SESSION_NAME),
            );
        if let Some(id) = &identity.external_id {
            provider = provider.external_id(id);
        }
        let assumed = provider.build().await.provide_credentials().await;
        assumed.map_err(|error| {
            let action = "sts:AssumeRole";
            match find_cause::<SdkError<AssumeRoleError>>(&error) {
                Some(error) => sdk::failure(action, error),
                None => Error::Aws {
                    action,
                    cause: "the reply holds no credentials".to_owned(),
                },
            }
        })
    }
}
