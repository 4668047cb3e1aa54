//! Configures the AWS SDK for calls that must fit in an admission deadline.

use std::error::Error as StdError;
use std::fmt;
use std::time::Duration;

use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::meta::region::ProvideRegion;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_sts::config::{RuntimeComponents, SharedHttpClient};
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;

use crate::Error;
use crate::error::{find_cause, network_cause};
use crate::variable;

/// Three attempts of this length about fill the webhook's timeout.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);

/// How to reach AWS, where that differs from what the process's environment says.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Access {
    pub(crate) region: Option<String>,
    pub(crate) profile: Option<String>,
    pub(crate) endpoint_url: Option<String>,
    pub(crate) keys: Option<Credentials>,
}

/// The SDK's own `Debug` shows the access key's id.
impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access")
            .field("region", &self.region)
            .field("profile", &self.profile)
            .finish_non_exhaustive()
    }
}

impl Access {
    pub(crate) async fn region(&self) -> Result<Region, Error> {
        let named = (self.region.clone())
            .or_else(|| variable("AWS_REGION"))
            .or_else(|| variable("AWS_DEFAULT_REGION"));
        let region = match named {
            Some(name) => Some(Region::new(name)),
            None => {
                let mut profile = ProfileFileRegionProvider::builder();
                if let Some(name) = &self.profile {
                    profile = profile.profile_name(name);
                }
                ProvideRegion::region(&profile.build()).await
            }
        };
        match region {
            // It becomes part of a host name.
            Some(region) if is_region(region.as_ref()) => Ok(region),
            Some(_) => Err(Error::config("the AWS region is not a valid name")),
            None => Err(Error::config("no AWS region is set: set AWS_REGION")),
        }
    }

    /// A new configuration for each use. Calls are up to an hour apart, and a connection kept
    /// over a freeze would be dead.
    pub(crate) async fn load(&self) -> Result<SdkConfig, Error> {
        let timeouts = TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT_TIMEOUT);
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .region(self.region().await?)
            .http_client(http_client())
            .retry_config(RetryConfig::standard().with_initial_backoff(FIRST_BACKOFF))
            .timeout_config(timeouts.build());
        if let Some(url) = &self.endpoint_url {
            loader = loader.endpoint_url(url);
        }
        // Lambda puts the function's credentials in the environment: no chain is needed there.
        loader = match (self.keys_at_hand().await, &self.profile) {
            (Some(keys), _) => loader.credentials_provider(keys),
            (None, Some(profile)) => loader.profile_name(profile),
            (None, None) => loader,
        };
        Ok(loader.load().await)
    }

    /// The credentials of the process itself, before any role is assumed.
    pub(crate) async fn own_credentials(&self) -> Result<Credentials, Error> {
        self.region().await?;
        if let Some(keys) = self.keys_at_hand().await {
            return Ok(keys);
        }
        let chain = self.load().await?.credentials_provider();
        let chain = chain.ok_or_else(no_credentials)?;
        let found = chain.provide_credentials().await;
        found.map_err(|_| no_credentials())
    }

    async fn keys_at_hand(&self) -> Option<Credentials> {
        if self.keys.is_some() {
            return self.keys.clone();
        }
        let environment = EnvironmentVariableCredentialsProvider::new();
        environment.provide_credentials().await.ok()
    }
}

/// It honours `HTTPS_PROXY` and `NO_PROXY`, as the AWS CLI does.
pub fn http_client() -> SharedHttpClient {
    aws_smithy_http_client::Builder::new().build_with_connector_fn(|settings, components| {
        let mut connector = Connector::builder().proxy_config(ProxyConfig::from_env());
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(RuntimeComponents::sleep_impl));
        connector
            .tls_provider(Provider::Rustls(CryptoMode::Ring))
            .build()
    })
}

fn is_region(name: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    (1..=63).contains(&name.len()) && name.bytes().all(is_allowed)
}

pub(super) fn no_credentials() -> Error {
    Error::config("no AWS credentials were found (with SSO, run `aws sso login`)")
}

/// Keeps AWS's error code, and drops its message, which names accounts and keys.
pub(super) fn failure<E>(action: &'static str, error: &SdkError<E>) -> Error
where
    E: ProvideErrorMetadata + StdError + 'static,
{
    let is_code = |code: &&str| code.len() <= 64 && code.bytes().all(|b| b.is_ascii_alphanumeric());
    let cause = match (error.code().filter(is_code), error) {
        (Some(code @ ("AccessDenied" | "AccessDeniedException")), _) => {
            format!("missing permission ({code})")
        }
        (Some(code), _) => code.to_owned(),
        (None, SdkError::TimeoutError(_)) => "timed out".to_owned(),
        (None, _) if find_cause::<CredentialsError>(error).is_some() => {
            return no_credentials();
        }
        (None, _) => match error.raw_response() {
            Some(reply) => format!("HTTP {}", reply.status()),
            None => network_cause(error),
        },
    };
    Error::Aws { action, cause }
}
