//! The Lambda bootstrap of the one function that writes for users' policies.
//!
//! It has three kinds of event: a review from API Gateway, which it turns into a hint on SQS; a
//! message from that queue; and a schedule's input, which is a [`Message`] too. The work itself is
//! `admission-background`'s.

mod queue;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use admission::{Lookups, Reviewer, Settings, SettingsError};
use admission_background::{Error, Heartbeat, Message, Service, Worker, webhook};
use admission_cluster::ApiServer;
use admission_engine::{BACKGROUND, BackgroundRules};
use serde::Deserialize;
use serde_json::{Value, json};

use self::queue::Sqs;

/// Work ends this much before Lambda would stop it, so that its failure is logged.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

struct Function {
    service: Arc<Service>,
    sqs: Arc<Sqs>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Event {
    Queued {
        #[serde(rename = "Records")]
        records: Vec<Record>,
    },
    Scheduled(Box<Message>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    message_id: String,
    body: String,
}

fn main() -> ExitCode {
    admission_runtime::run_with_other_events(&BACKGROUND.spec, Function::new, Function::invoke)
}

impl Function {
    fn new(settings: &Settings) -> Result<(Reviewer, Self), SettingsError> {
        let rules = BackgroundRules::from_bundle(settings, Lookups::Environment)?;
        let sqs = Arc::new(Sqs::default());
        let service = Arc::new(Service {
            worker: Worker::new(rules, ApiServer::from_env()),
            queue: sqs.clone(),
            needs_registration: true,
        });
        let reviewer = webhook(service.worker.rules(), Some(service.clone()))?;
        Ok((reviewer, Self { service, sqs }))
    }

    async fn invoke(&self, event: Value, time_left: Duration) -> Result<Value, String> {
        let deadline = Instant::now() + time_left.saturating_sub(TIME_TO_ANSWER);
        match Event::deserialize(event) {
            Ok(Event::Queued { records }) => Ok(self.consume(records, deadline).await),
            Ok(Event::Scheduled(message)) => {
                let done = self.run_scheduled(&message, deadline).await;
                done.map(|()| json!({})).map_err(|error| error.to_string())
            }
            Err(_) => Err("the event is from neither API Gateway, SQS nor a schedule".to_owned()),
        }
    }

    /// SQS delivers the messages that the reply lists again, and in the end makes them dead letters.
    async fn consume(&self, records: Vec<Record>, deadline: Instant) -> Value {
        let mut failures = Vec::new();
        for record in records {
            let is_done = match serde_json::from_str(&record.body) {
                Ok(message) => self
                    .service
                    .handle(&message, deadline, &|_| {})
                    .await
                    .is_ok(),
                Err(_) => false,
            };
            failures.extend((!is_done).then(|| json!({"itemIdentifier": record.message_id})));
        }
        json!({"batchItemFailures": failures})
    }

    /// New rules take their baseline from their first sweep, so that does not wait for its schedule.
    async fn run_scheduled(&self, message: &Message, deadline: Instant) -> Result<(), Error> {
        let function_version = std::env::var("AWS_LAMBDA_FUNCTION_VERSION").unwrap_or_default();
        let sweeps = match message {
            Message::Schedules => {
                let last = Heartbeat::read(self.service.worker.client(deadline)).await?;
                last.function_version != function_version
            }
            other => *other == Message::Sweep,
        };
        if !sweeps {
            return self.service.handle(message, deadline, &|_| {}).await;
        }
        self.service
            .handle(&Message::Sweep, deadline, &|_| {})
            .await?;
        let heartbeat = Heartbeat {
            dead_letters: self.sqs.dead_letters().await?,
            function_version,
            ..Heartbeat::default()
        };
        self.service.record_sweep(heartbeat, deadline).await
    }
}
