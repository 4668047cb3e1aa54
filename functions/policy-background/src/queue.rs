//! The stack's queue, and its dead-letter queue.

use std::time::Duration;

use admission_background::{Error, Message, Queue};
use aws_config::BehaviorVersion;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::error::ProvideErrorMetadata;
use aws_sdk_sqs::types::QueueAttributeName::ApproximateNumberOfMessages;
use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

/// A connection may have died while Lambda had the process frozen, and a write is waiting.
const ATTEMPT_TIMEOUT: Duration = Duration::from_millis(1200);
const FIRST_BACKOFF: Duration = Duration::from_millis(50);

/// It sets the SDK up at its first call, which a probe never makes.
#[derive(Default)]
pub struct Sqs(OnceCell<Client>);

impl Sqs {
    /// About how many messages the dead-letter queue holds.
    pub async fn dead_letters(&self) -> Result<u64, Error> {
        let request = self.client().await.get_queue_attributes();
        let request = request.queue_url(url("ADMISSION_DEAD_LETTER_QUEUE_URL")?);
        let reply = request
            .attribute_names(ApproximateNumberOfMessages)
            .send()
            .await;
        let reply = reply.map_err(|error| failure("sqs:GetQueueAttributes", &error))?;
        let count = reply
            .attributes
            .and_then(|it| it.get(&ApproximateNumberOfMessages)?.parse().ok());
        count.ok_or_else(|| {
            Error::Other("SQS did not say how many dead letters there are".to_owned())
        })
    }

    async fn client(&self) -> &Client {
        let connect = async || {
            let timeouts = TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT_TIMEOUT);
            let loader = aws_config::defaults(BehaviorVersion::latest())
                .http_client(admission_cluster::http_client())
                .retry_config(RetryConfig::standard().with_initial_backoff(FIRST_BACKOFF))
                .timeout_config(timeouts.build());
            Client::new(&loader.load().await)
        };
        self.0.get_or_init(connect).await
    }
}

impl Queue for Sqs {
    fn send(&self, message: Message, delay: Duration) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async move {
            let request = self
                .client()
                .await
                .send_message()
                .queue_url(url("ADMISSION_QUEUE_URL")?);
            let request = request.message_body(serde_json::json!(message).to_string());
            let sent = request
                .set_delay_seconds(delay.as_secs().try_into().ok())
                .send()
                .await;
            sent.map(drop)
                .map_err(|error| failure("sqs:SendMessage", &error))
        })
    }
}

fn url(variable: &str) -> Result<String, Error> {
    std::env::var(variable).map_err(|_| Error::Other(format!("{variable} is not set")))
}

fn failure(action: &str, error: &(impl ProvideErrorMetadata + ToString)) -> Error {
    let cause = error
        .code()
        .map_or_else(|| error.to_string(), str::to_owned);
    Error::Other(format!("{action} failed: {cause}"))
}
