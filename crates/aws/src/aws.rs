//! What all calls to AWS share.

use std::error::Error;
use std::time::Duration;

use admission_cluster::http_client;
use anyhow::anyhow;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_cloudformation::error::{ProvideErrorMetadata, SdkError};

/// A read that fails after a deploy costs a rollback, so one is worth some patience.
const ATTEMPTS: u32 = 5;
/// By default the SDK waits for an answer for ever. The slowest call is that of a cold function.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(60);

/// As with the AWS CLI, a `profile` that is named outweighs keys in the environment.
pub async fn configure(region: Option<&str>, profile: Option<&str>) -> SdkConfig {
    let timeouts = TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT_TIMEOUT);
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .http_client(http_client())
        .timeout_config(timeouts.build())
        .retry_config(RetryConfig::standard().with_max_attempts(ATTEMPTS));
    if let Some(region) = region {
        loader = loader.region(Region::new(region.to_owned()));
    }
    let Some(profile) = profile else {
        return loader.load().await;
    };
    let config = loader.profile_name(profile).load().await;
    let provider = ProviderConfig::without_region()
        .with_region(config.region().cloned())
        .with_http_client(http_client());
    let credentials = ProfileFileCredentialsProvider::builder()
        .configure(&provider)
        .profile_name(profile)
        .build();
    config
        .into_builder()
        .credentials_provider(SharedCredentialsProvider::new(credentials))
        .build()
}

/// Names the action as an IAM policy would, and gives AWS's own code and words.
pub fn failure<E>(action: &str, subject: &str, error: SdkError<E>) -> anyhow::Error
where
    E: ProvideErrorMetadata + Error + Send + Sync + 'static,
{
    let mut cause = match (error.code(), error.raw_response()) {
        (Some(code), _) => anyhow!("{code}: {}", error.message().unwrap_or_default()),
        (None, Some(reply)) if !reply.status().is_success() => {
            anyhow!(
                "the answer is HTTP {}, and not one of AWS's errors",
                reply.status()
            )
        }
        (None, _) => anyhow!(error),
    };
    if let Some(error) = cause
        .chain()
        .find_map(<dyn Error>::downcast_ref::<CredentialsError>)
    {
        cause = match error {
            CredentialsError::CredentialsNotLoaded(_) => {
                anyhow!("no AWS credentials were found: set AWS_PROFILE, or pass --profile")
            }
            _ => anyhow!(
                "no AWS credentials could be had (with SSO, run `aws sso login`): {}",
                cause.root_cause()
            ),
        };
    }
    cause.context(format!("cannot call {action} for {subject}"))
}
