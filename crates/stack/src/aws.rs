//! What all calls to AWS share.

use std::error::Error;

use anyhow::anyhow;
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_cloudformation::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;

/// A read that fails after a deploy costs a rollback, so one is worth some patience.
const ATTEMPTS: u32 = 5;

pub async fn configure(region: Option<&str>) -> SdkConfig {
    let http = aws_smithy_http_client::Builder::new()
        .tls_provider(Provider::Rustls(CryptoMode::Ring))
        .build_https();
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .http_client(http)
        .retry_config(RetryConfig::standard().with_max_attempts(ATTEMPTS));
    if let Some(region) = region {
        loader = loader.region(Region::new(region.to_owned()));
    }
    loader.load().await
}

/// Names the action as an IAM policy would, and gives AWS's own code and words.
pub fn failure<E>(action: &str, subject: &str, error: SdkError<E>) -> anyhow::Error
where
    E: ProvideErrorMetadata + Error + Send + Sync + 'static,
{
    let mut cause = match error.code() {
        Some(code) => anyhow!("{code}: {}", error.message().unwrap_or_default()),
        None => anyhow!(error),
    };
    if cause.chain().any(<dyn Error>::is::<CredentialsError>) {
        cause = anyhow!(
            "no AWS credentials were found. With SSO or credential_process, first run: \
             eval \"$(aws configure export-credentials --format env)\""
        );
    }
    cause.context(format!("cannot call {action} for {subject}"))
}
